//! Notes refs: what is new on them, which rules they answer to, and what they give a branch.

use std::sync::Arc;

use pack_review::{Action, Effect, Oid, Policy};

use crate::world::*;

const NOTES: &str = "refs/notes/ai";

fn note(number: usize, text: &str) -> String {
    put(&format!("00/{number:038x}"), text)
}

#[test]
fn only_the_notes_since_the_old_tip_are_new() {
    let (mut world, _) = World::with_main("");
    let first = world.commit(&[], &note(0, &token(1)));
    let old = *world.line(first, 300, |at| note(at, "earlier")).last().unwrap();
    world.publish(&[(NOTES, old)]);
    let tip = world.commit(&[old], &note(301, "later"));
    let review = world.review(NOTES, tip);
    let report = review.report();
    assert_eq!((report.commits.len(), report.updates[0].action), (1, Action::Update));
    assert_eq!(report.verdict, Effect::Allow);
    assert_eq!(Vec::from_iter(review.tips().iter().map(|it| (it.id, it.base))), [(tip, None)]);

    let rewound = world.review(NOTES, first);
    assert_eq!(rules(rewound.report()), ["notes-rewrite"]);
    assert!(rewound.report().dropped.is_empty());
}

#[test]
fn what_a_branch_takes_from_notes_is_new() {
    let (mut world, root) = World::with_main("");
    let workflow = world.commit(&[root], &put(WORKFLOW, "on: push"));
    let old = world.commit(&[workflow], &note(1, "a"));
    world.publish(&[(NOTES, old)]);
    let next = world.commit(&[old], &note(2, "b"));
    for branch in [workflow, old, next] {
        let pushes: [&[(&str, Oid)]; 3] = [
            &[(TOPIC, branch)],
            &[(TOPIC, branch), (NOTES, next)],
            &[(NOTES, next), (TOPIC, branch)],
        ];
        for moves in pushes {
            let review = world.try_review(world.push(moves)).unwrap();
            let report = review.report();
            assert!(report.findings.iter().any(|it| it.name == TOPIC && it.rule == "workflows"));
            assert!(report.updates.iter().all(|it| it.action != Action::Force));
            assert!(review.tips().iter().any(|it| it.id == branch && it.base == Some(root)));
        }
    }
}

#[test]
fn notes_answer_to_rules_on_content_and_other_files_to_every_rule() {
    let policy = "extends = 'hardened'\nrequire_signed_commits = true\n\
        [rules.ticket]\neffect = 'deny'\nexcept_message = '^APP-'\n\
        [rules.source]\neffect = 'deny'\nexcept_paths = ['src/**']\n\
        [rules.word]\neffect = 'ask'\nadded_text = 'internal'";
    let (mut world, _) = World::with_main("");
    for (edits, expected) in [
        (note(1, "plain"), ""),
        (note(1, "internal"), "word"),
        (note(1, &token(1)), "secrets"),
        (put(WORKFLOW, "on: push"), "signed-commits source ticket workflows"),
    ] {
        let tip = world.commit(&[], &edits);
        let mut push = world.push(&[(NOTES, tip)]);
        push.policy = Arc::new(Policy::parse(policy).unwrap());
        assert_eq!(rules(&world.report(push)).join(" "), expected);
    }
}

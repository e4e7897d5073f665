//! Secrets, and rules about what files hold.

use std::sync::Arc;

use pack_review::{Effect, Error, Policy, Report, ReviewInput, Secret};

use crate::{
    upstream::Fault,
    world::{MAIN, TOPIC, World, put, put_as, remove, rules, token},
};

fn secrets(report: &Report) -> Vec<Secret> {
    report.findings.iter().flat_map(|finding| finding.secrets.clone()).collect()
}

#[test]
fn a_secret_is_found_though_removed_again_and_is_stored_nowhere() {
    let (mut world, root) = World::with_main("");
    let added = world.commit(&[root], &put("config", &format!("one\ntoken = {}\n", token(1))));
    let removed = world.commit(&[added], &remove("config"));
    let report = world.report(world.push(&[(TOPIC, removed)]));
    let [Secret { commit, path: Some(path), line, .. }] = &secrets(&report)[..] else {
        panic!("{report:?}")
    };
    assert_eq!(
        (report.verdict, *commit, path.to_string().as_str(), *line),
        (Effect::Deny, added, "config", 2)
    );
    assert!(!serde_json::to_string(&report).unwrap().contains(&token(1)[4..]));
}

#[test]
fn a_secret_is_found_in_a_merge_a_link_and_a_binary_file() {
    let (mut world, root) = World::with_main("");
    let [left, right] = ["a", "b"].map(|path| world.commit(&[root], &put(path, "1")));
    let edits = put("b", "1")
        + &put_as("120000", "link", &token(1))
        + &put("data", &format!("\0\x01 {} \0", token(2)));
    let merge = world.commit(&[left, right], &edits);
    let found = secrets(world.review(TOPIC, merge).report());
    assert_eq!(Vec::from_iter(found.iter().map(|secret| secret.commit)), [merge, merge]);
}

#[test]
fn a_secret_is_found_and_masked_in_messages() {
    let (mut world, root) = World::with_main("");
    let commit = world.commit_saying(&[root], &format!("Log in\n\nwith {}", token(1)), "");
    let inner = world.tag(commit, "commit", &token(2));
    let report = world.report(world.push(&[("refs/tags/v1", world.tag(inner, "tag", "Clean"))]));
    let found = Vec::from_iter(
        secrets(&report).into_iter().map(|secret| (secret.commit, secret.path, secret.line)),
    );
    assert_eq!(found, [(commit, None, 3), (inner, None, 1)]);
    assert_eq!(report.commits[0].message, "Log in\n\nwith ghp_********");
}

#[test]
fn a_secret_that_the_parent_had_is_not_new() {
    let old = format!("token = {}\n", token(1));
    let (mut world, root) = World::with_main(&put("config", &old));
    for (edits, count) in [
        (put("other", "1"), 0),
        (put("config", &format!("# note\n{old}")), 0),
        (put_as("100755", "config", &old), 0),
        (remove("config") + &put("renamed", &old), 0),
        (remove("config") + &put("renamed", &format!("# note\n{old}")), 0),
        (remove("config") + &put("renamed", &format!("{old}more = {}\n", token(2))), 1),
        (remove("README") + &put("copy", &old), 1),
        (put("copy", &old), 1),
        (put("config", &format!("{old}more = {}\n", token(2))), 1),
    ] {
        let tip = world.commit(&[root], &edits);
        assert_eq!(secrets(world.review(TOPIC, tip).report()).len(), count, "{edits}");
    }
}

#[test]
fn a_waiver_survives_a_rebase_and_covers_one_value() {
    let (mut world, root) = World::with_main("");
    let first = world.commit(&[root], &put("config", &token(1)));
    let waivers = [secrets(world.review(TOPIC, first).report()).remove(0).fingerprint].into();
    let base = world.commit(&[root], &put("a", "1"));
    let rebased = world.commit(&[base], &put("config", &format!("{}\n{}\n", token(2), token(1))));
    let found = secrets(&world.report(ReviewInput { waivers, ..world.push(&[(TOPIC, rebased)]) }));
    assert_eq!(Vec::from_iter(found.iter().map(|secret| secret.line)), [1]);
}

#[test]
fn a_parked_commit_is_scanned_and_an_unreadable_one_is_never_clean() {
    let (mut world, root) = World::with_main("");
    let parked = world.commit(&[root], &put("config", &token(1)));
    world.publish(&[("refs/pull/1/head", parked)]);
    assert_eq!(rules(world.review(TOPIC, parked).report()), ["secrets"]);
    for fault in [Fault::Down, Fault::CorruptPack] {
        *world.upstream.fault.lock().unwrap() =
            Some((world.clone.id(&format!("{parked}:config")), fault));
        assert!(matches!(
            world.try_review(world.push(&[(TOPIC, parked)])),
            Err(Error::Unavailable(_))
        ));
    }
}

#[test]
fn rules_see_added_lines_sizes_and_binary_files() {
    let rule = |name, condition| {
        format!("[rules.{name}]\neffect = 'ask'\nreason = 'Look.'\n{condition}\n")
    };
    let text = rule("pipe", "added_text = 'curl'")
        + &rule("big", "larger_than = '1KiB'")
        + &rule("blob", "binary = true");
    let policy = Arc::new(Policy::parse(&format!("protected = ['main']\n{text}")).unwrap());
    let (mut world, root) = World::with_main(&put("run", "curl a\n"));
    let piped = put("run", "curl a\ncurl b\n");
    for (edits, expected) in [
        (put("run", "echo\ncurl a\n"), &[][..]),
        (piped.clone(), &["pipe"]),
        (put("new", &"x".repeat(1_025)), &["big"]),
        (put("new", "\0"), &["blob"]),
    ] {
        let tip = world.commit(&[root], &edits);
        assert_eq!(
            rules(
                &world
                    .report(ReviewInput { policy: policy.clone(), ..world.push(&[(TOPIC, tip)]) })
            ),
            expected
        );
    }
    let elsewhere = world.commit(&[root], &piped);
    world.publish(&[(TOPIC, elsewhere)]);
    assert_eq!(
        rules(&world.report(ReviewInput { policy, ..world.push(&[(MAIN, elsewhere)]) })),
        ["pipe"]
    );
}

fn asking_about_drop(conditions: &str) -> Arc<Policy> {
    let rule = "[rules.drop]\neffect = 'ask'\nadded_text = 'DROP'";
    Arc::new(Policy::parse(&format!("protected = ['main']\n{rule}\n{conditions}")).unwrap())
}

#[test]
fn one_matching_change_flags_the_whole_history_of_its_file() {
    let (mut world, root) = World::with_main("");
    let versions = ["DROP a;\n", "DROP a;\nDELETE b;\n", "DELETE b;\n"];
    let commits = world.line(root, 3, |at| put("m.sql", versions[at - 1]));
    let policy = asking_about_drop("");
    let report = world.report(ReviewInput { policy, ..world.push(&[(TOPIC, commits[2])]) });
    assert_eq!(Vec::from_iter(report.flagged.iter().filter_map(|it| it.commit)), commits);
    assert_eq!(report.in_passing.len(), 2);
}

#[test]
fn a_side_branch_cannot_stand_in_for_a_change_that_came_by_another_branch() {
    let (mut world, root) = World::with_main(&put("m.sql", "start\n"));
    let elsewhere = world.commit(&[root], &put("m.sql", "DROP a;\n"));
    world.publish(&[(TOPIC, elsewhere)]);
    let there_and_back = world.line(root, 2, |at| put("m.sql", ["other\n", "start\n"][at - 1]))[1];
    let edit = put("m.sql", "DROP a;\n-- harmless\n");
    let edited = world.commit(&[elsewhere], &edit);
    for parents in [[there_and_back, edited], [edited, there_and_back]] {
        let (merge, policy) =
            (world.commit(&parents, &edit), asking_about_drop("protected = true"));
        assert_eq!(
            rules(&world.report(ReviewInput { policy, ..world.push(&[(MAIN, merge)]) })),
            ["drop"]
        );
    }
}

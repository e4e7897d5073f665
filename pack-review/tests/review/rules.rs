//! What a push changes, case by case.

use std::sync::Arc;

use pack_review::{Action, Effect, Error, Policy, Scanner, replay};

use crate::world::{MAIN, TOPIC, WORKFLOW, World, paths, put, remove, rules, token};

#[test]
fn a_merge_is_free_unless_it_edits_drops_or_revives() {
    let (mut world, root) = World::with_main(&put(WORKFLOW, "old"));
    let main = world.commit(&[root], &put(WORKFLOW, "new"));
    let topic = world.commit(&[root], &put("a", "1"));
    world.publish(&[(MAIN, main), (TOPIC, topic)]);
    for (edits, expected) in [
        (put(WORKFLOW, "new"), &[][..]),
        (put(WORKFLOW, "other"), &[WORKFLOW]),
        (remove(WORKFLOW), &[WORKFLOW]),
        (put(WORKFLOW, "old"), &[WORKFLOW]),
    ] {
        let merge = world.commit(&[topic, main], &edits);
        assert_eq!(paths(world.review(TOPIC, merge).report()), expected, "{edits}");
    }
}

#[test]
fn a_held_commit_is_reviewed_again_though_cached_and_upstream() {
    let (mut world, root) = World::with_main("");
    let risky = world.commit(&[root], &put(WORKFLOW, "on: push"));
    world.review(TOPIC, risky).remember();
    world.publish(&[("refs/vaubaan/held", risky)]);
    let harmless = world.commit(&[risky], &put("a", "1"));
    let report = world.report(world.push(&[("refs/heads/other", harmless)]));
    assert_eq!((report.commits.len(), rules(&report)), (2, vec!["workflows"]));
}

#[test]
fn nothing_reaches_a_protected_branch_by_way_of_another() {
    let (mut world, root) = World::with_main("");
    let topic = world.commit(&[root], &put(WORKFLOW, "on: push"));
    world.publish(&[(TOPIC, topic)]);
    assert_eq!(world.review("refs/heads/other", topic).report().verdict, Effect::Allow);
    let report = world.report(world.push(&[(MAIN, topic)]));
    assert_eq!((report.commits.len(), rules(&report)), (0, vec!["protected-update", "workflows"]));
    assert_eq!((report.files[0].commit, report.updates[0].action), (None, Action::Update));
}

#[test]
fn dates_that_mislead_git_do_not_mislead_the_review() {
    let (mut world, root) = World::with_main("");
    let base = world.commit(&[root], &put(WORKFLOW, "on: push"));
    world.clock -= 1_000_000;
    let main = world.line(base, 30, |at| put("a", &at.to_string()))[29];
    world.publish(&[(MAIN, main), ("refs/heads/behind", root)]);
    assert_ne!(
        world.upstream.repo.ids(&format!("rev-list {base} ^{main}"), b""),
        [],
        "git is misled"
    );
    world.clock += 2_000_000;
    let tip = world.commit(&[base], &put("b", "1"));
    assert_eq!(paths(world.review(TOPIC, tip).report()), ["b"]);

    world.publish(&[(TOPIC, base)]);
    world.cache = pack_review::Cache::new(0);
    assert_eq!(world.review(TOPIC, main).report().updates[0].action, Action::Update);
}

#[test]
fn a_version_held_in_passing_is_not_trusted_afterwards() {
    let (mut world, root) = World::with_main(&put(WORKFLOW, "start"));
    let commits = world.line(root, 3, |at| put(WORKFLOW, ["passing", "start", "approved"][at - 1]));
    let review = world.review(TOPIC, commits[2]);
    let distrusted = review.report().in_passing.clone();
    let passing = world.clone.id(&format!("{}:{WORKFLOW}", commits[0]));
    assert_eq!(Vec::from_iter(distrusted.iter().map(|version| version.entry.id)), [passing]);
    world.land(review);

    let report = |world: &World, name, tip| {
        world.report(pack_review::ReviewInput {
            distrusted: distrusted.clone(),
            ..world.push(&[(name, tip)])
        })
    };
    let cut = report(&world, "refs/heads/cut", commits[0]);
    assert_eq!(
        (rules(&cut), cut.commits.len(), cut.flagged[0].commit),
        (vec!["workflows"], 0, None)
    );
    assert_eq!(rules(&report(&world, "refs/tags/v1", commits[0])), ["tags", "workflows"]);
    assert_eq!(report(&world, "refs/heads/cut", commits[2]).verdict, Effect::Allow);

    world.publish(&[("refs/heads/cut", commits[0])]);
    let more = world.commit(&[commits[0]], &put("a", "1"));
    assert_eq!(report(&world, "refs/heads/cut", more).verdict, Effect::Allow);

    let revert = world.commit(&[commits[2]], &put(WORKFLOW, "passing"));
    world.publish(&[(MAIN, revert)]);
    let from_main = world.commit(&[revert], &put("a", "1"));
    assert_eq!(report(&world, "refs/heads/next", from_main).verdict, Effect::Allow);
}

#[test]
fn a_file_that_both_sides_of_a_merge_changed_is_shown_as_the_tip_has_it() {
    let (mut world, root) = World::with_main(&put("run", "start"));
    let edited = world.commit(&[root], &put("run", "edited"));
    let there_and_back = world.line(root, 2, |at| put("run", ["other", "start"][at - 1]))[1];
    for parents in [[there_and_back, edited], [edited, there_and_back]] {
        let merge = world.commit(&parents, &put("run", "edited"));
        let report = world.report(world.push(&[(TOPIC, merge)]));
        let [old, new] = [root, merge].map(|commit| world.clone.id(&format!("{commit}:run")));
        let sides = [report.files[0].old, report.files[0].new].map(|side| side.unwrap().id);
        assert_eq!(sides, [old, new]);
    }
}

#[test]
fn the_limit_on_paths_counts_new_commits_only_and_counts_them_all() {
    let (mut world, root) = World::with_main("");
    let tip = world.commit(&[root], &["a", "b", "c", "d"].map(|path| put(path, "1")).concat());
    let limited = |world: &World, name| {
        let mut push = world.push(&[(name, tip)]);
        Arc::make_mut(&mut push.policy).limits.paths = 1;
        world.try_review(push).err()
    };
    assert!(
        matches!(limited(&world, TOPIC), Some(Error::Limit(text)) if text.contains("reached 4;"))
    );
    world.publish(&[(TOPIC, tip)]);
    assert_eq!(limited(&world, MAIN), None);
}

#[test]
fn limits_name_the_value_and_the_limit() {
    let (mut world, root) = World::with_main("");
    let tip = world.line(root, 3, |at| put(&format!("file{at}"), &"x".repeat(10 * at)))[2];
    let limited = |bounds| {
        let mut push = world.push(&[(TOPIC, tip)]);
        let limits = &mut Arc::make_mut(&mut push.policy).limits;
        (limits.commits, limits.paths, limits.file_size) = bounds;
        world.try_review(push).err()
    };
    assert_eq!(limited((3, 3, 30)), None);
    for (limits, words) in [
        ((2, 3, 30), "commits reached 3; the limit is 2"),
        ((3, 2, 30), "paths reached 3; the limit is 2"),
        ((3, 3, 29), "has 30 bytes; the limit is 29 bytes"),
    ] {
        assert!(
            matches!(limited(limits), Some(Error::Limit(text)) if text.contains(words)),
            "{words}"
        );
    }
}

#[test]
fn replay_judges_each_first_parent_step() {
    let (mut world, root) = World::with_main("");
    let side =
        world.line(root, 2, |at| if at == 1 { put("key", &token(1)) } else { remove("key") })[1];
    let workflow = world.commit(&[root], &put(WORKFLOW, "on: push"));
    let merge = world.commit(&[workflow, side], "");
    let last = world.commit(&[merge], &put("a", "1"));
    let (policy, scanner) = (Policy::preset("guarded").unwrap(), Scanner::builtin());
    let run = |rev: &str, max| {
        let mut steps = Vec::new();
        let result =
            replay(&world.clone.0, rev, max, &policy, &scanner, &mut |total, commit, findings| {
                steps.push((
                    total,
                    commit.id,
                    String::from_iter(findings.iter().map(|it| it.rule.as_str())),
                ));
            });
        result.map(|()| steps)
    };
    let steps = |total, steps: &[(_, &str)]| {
        Ok(Vec::from_iter(steps.iter().map(|&(id, rule)| (total, id, rule.to_owned()))))
    };
    let all = [(root, ""), (workflow, "workflows"), (merge, "secrets"), (last, "")];
    assert_eq!(run(&last.to_string(), None), steps(4, &all));
    assert_eq!(run(&last.to_string(), Some(2)), steps(2, &all[2..]));
    assert!(matches!(run("no-such-branch", None), Err(Error::Invalid(_))));
    std::fs::write(world.clone.0.join("shallow"), format!("{merge}\n")).unwrap();
    assert_eq!(run(&last.to_string(), None), steps(1, &all[3..]));
}

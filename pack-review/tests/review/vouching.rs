//! Branches that vouch for their commits only up to a limit.

use std::collections::BTreeSet;

use pack_review::{
    Bases, Cache, Effect, Moves, Oid, Report, Review, VouchesUpTo, review_with_limits,
};

use crate::world::{MAIN, Script, TOPIC, WORKFLOW, World, lines, paths, put, token};

const OTHER: &str = "refs/heads/other";

fn review(world: &World, name: &str, tip: Oid, limits: &[(&str, Option<Oid>)]) -> Review {
    let limits = VouchesUpTo::from_iter(limits.iter().map(|&(name, id)| (name.to_owned(), id)));
    review_with_limits(world.push(&[(name, tip)]), &limits, world.source()).unwrap()
}

fn new_commits(report: &Report) -> BTreeSet<Oid> {
    report.commits.iter().map(|commit| commit.id).collect()
}

/// The base of the ref's diff, and the files in it.
fn shown(world: &World, review: &mut Review) -> (Option<Oid>, Vec<String>) {
    world.stage(review);
    let report = review.report();
    let moves = Moves::open(report, &report.updates, None, world.source()).unwrap();
    let diff = moves.differences(Bases::Usual).unwrap().remove(0);
    (
        diff.base.map(|it| it.commit),
        diff.files.iter().map(|it| it.change.path.to_string()).collect(),
    )
}

#[test]
fn commits_past_a_limit_are_reviewed_compared_and_shown_whichever_ref_takes_them() {
    for limited in [TOPIC, MAIN] {
        let (mut world, root) = World::with_main("");
        let around = world.commit(&[root], &put(WORKFLOW, "on: push\n"));
        world.publish(&[(limited, around)]);
        let own = world.commit(&[around], &put("own", "own\n"));
        assert_eq!(paths(review(&world, OTHER, own, &[]).report()), ["own"]);

        for (name, tip) in [(limited, own), (OTHER, own), (OTHER, around), ("refs/tags/v1", around)]
        {
            let mut review = review(&world, name, tip, &[(limited, Some(root))]);
            let report = review.report().clone();
            assert_eq!(new_commits(&report), BTreeSet::from([around, tip]), "{name}");
            assert_eq!(report.unvouched.commits, BTreeSet::from([around]));
            assert_eq!(report.unvouched.branches, BTreeSet::from([limited.to_owned()]));
            assert!(report.findings.iter().any(|finding| finding.rule == "workflows"), "{name}");
            assert_eq!(review.tips()[0].base, Some(root));
            let (base, files) = shown(&world, &mut review);
            assert_eq!((base, &*files[0]), (Some(root), WORKFLOW), "{name} after {limited}");
        }
    }
}

#[test]
fn a_limit_that_upstream_lacks_vouches_for_nothing_and_one_on_no_branch_adds_nothing() {
    let (mut world, root) = World::with_main("");
    let [dropped, around, unknown] = ["a", "b", "c"].map(|it| world.commit(&[root], &put(it, it)));
    world.publish(&[(TOPIC, dropped)]);
    world.publish(&[(TOPIC, around)]);
    for (tip, limit) in
        [(around, None), (around, Some(unknown)), (around, Some(dropped)), (dropped, Some(dropped))]
    {
        let review = review(&world, OTHER, tip, &[(TOPIC, limit)]);
        assert_eq!(new_commits(review.report()), BTreeSet::from([tip]));
    }
    let mut review = review(&world, OTHER, around, &[(TOPIC, None), (MAIN, None)]);
    assert_eq!(new_commits(review.report()), BTreeSet::from([root, around]));
    assert_eq!(shown(&world, &mut review).0, None);
}

#[test]
fn the_pusher_is_not_told_to_rewrite_a_commit_that_a_branch_has() {
    let (mut world, root) = World::with_main("");
    let leak = put("settings.py", &format!("TOKEN = '{}'\n", token(1)));
    let [harmless, leaking] = [put("a", "a"), leak.clone()].map(|it| world.commit(&[root], &it));
    for (around, edits, is_at_fault) in [(harmless, leak, false), (leaking, put("a", "a"), true)] {
        world.publish(&[(TOPIC, around)]);
        let tip = world.commit(&[around], &edits);
        let report = review(&world, TOPIC, tip, &[(TOPIC, Some(root))]).report().clone();
        assert_eq!((report.verdict, report.unvouched.is_at_fault), (Effect::Deny, is_at_fault));
        assert_eq!(report.remedy.rewrites.is_empty(), is_at_fault);
    }
}

#[test]
fn in_random_histories_the_new_commits_are_those_that_git_finds() {
    for seed in 0..25 {
        let (mut rng, (mut world, root)) = (fastrand::Rng::with_seed(seed), World::with_main(""));
        let (mut script, mut marks) = (Script::default(), vec![root.to_string()]);
        for at in 0..14 {
            let recent = &marks[marks.len().saturating_sub(4)..];
            let parents = BTreeSet::from_iter(
                (0..rng.usize(1..3)).map(|_| rng.choice(recent).unwrap().clone()),
            );
            let time = world.clock + rng.i64(0..20);
            marks.push(script.commit(
                &Vec::from_iter(parents),
                time,
                "Step",
                &put(&format!("f{at}"), "x"),
            ));
        }
        let all = [vec![root], world.import(&script)].concat();
        let mut any = |below: usize| all[rng.usize(..below)];
        world.publish(&[(MAIN, any(6)), (TOPIC, any(13)), (OTHER, any(13))]);
        for round in 0..4 {
            let limits =
                [(TOPIC, Some(any(15))), (if round % 2 == 0 { MAIN } else { OTHER }, Some(any(8)))];
            let (name, tip) = ([TOPIC, MAIN, "refs/heads/new", OTHER][round], any(15));
            let is_upstream = |id: &Oid| {
                world.upstream.repo.try_run(&format!("cat-file -e {id}"), b"").status.success()
            };
            let mut vouching = world.branches();
            vouching.retain(|name, _| limits.iter().all(|(limited, _)| limited != name));
            let vouching = vouching
                .into_values()
                .chain(limits.iter().filter_map(|it| it.1).filter(is_upstream));
            let outside = |others: String| {
                world.clone.ids("rev-list --stdin", format!("{tip}\n{others}").as_bytes())
            };
            let expected = [
                outside(lines("^", vouching)),
                outside(lines("^", world.branches().into_values())),
            ];
            let mut review = review(&world, name, tip, &limits);
            assert_eq!(
                new_commits(review.report()),
                BTreeSet::from_iter(expected.concat()),
                "seed {seed}"
            );
            let (base, _) = shown(&world, &mut review);
            let below_base = world.clone.ids("rev-list --stdin", lines("", base).as_bytes());
            assert!(
                review.report().unvouched.commits.is_disjoint(&below_base.into_iter().collect()),
                "seed {seed}"
            );
            if round == 1 {
                world.cache = Cache::new(32 << 20);
            }
        }
    }
}

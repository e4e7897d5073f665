//! Reviews in a repository with many branches, a long history or large files.

use std::{cell::Cell, collections::BTreeMap, io::Read};

use pack_review::{Forge, Oid, Report};

use crate::world::{MAIN, TOPIC, WORKFLOW, World, paths, put};

const BRANCHES: usize = 100;

/// `main`, and other branches with a commit each. Gives the tip of `main`.
fn busy() -> (World, Oid) {
    let (mut world, root) = World::with_main("");
    let tips = world.line(root, BRANCHES, |at| put("people", &at.to_string()));
    let names = Vec::from_iter((0..BRANCHES).map(|n| format!("refs/heads/people/{n}")));
    world.publish(&Vec::from_iter(names.iter().map(String::as_str).zip(tips)));
    (world, root)
}

/// The most ids that a request since the last review began has wanted, or has named as a `have`.
fn most_ids(world: &World) -> usize {
    let requests = world.traffic().requests;
    let words = requests.iter().flat_map(|request| request.split([' ', ',']));
    words.filter_map(|word| word.parse().ok()).max().unwrap()
}

fn dropped(report: &Report) -> Vec<Oid> {
    report.dropped.iter().map(|commit| commit.id).collect()
}

#[test]
fn a_parent_below_the_default_branchs_tip_is_found_without_naming_every_branch() {
    let (mut world, root) = busy();
    let main = world.line(root, 3, |at| put("main", &at.to_string()));
    world.publish(&[(MAIN, main[2])]);
    let tip = world.commit(&[main[0]], &put("a", "a"));
    assert_eq!(paths(world.review(TOPIC, tip).report()), ["a"]);
    assert!(most_ids(&world) <= 2);
}

#[test]
fn a_rewrite_asks_only_about_the_branches_that_have_moved_since_its_commits_were_pushed() {
    let (mut world, root) = busy();
    let old = world.line(root, 2, |at| put("a", &at.to_string()));
    world.land(world.review(TOPIC, old[1]));
    let on_the_first = world.commit(&[old[0]], &put("b", "b"));
    world.publish(&[("refs/heads/people/7", on_the_first)]);
    let rewritten = world.commit(&[root], &put("a", "again"));
    assert_eq!(dropped(world.review(TOPIC, rewritten).report()), [old[1]]);
    assert!(most_ids(&world) <= 4);
}

#[test]
fn the_other_branches_are_listed_only_if_the_result_depends_on_them() {
    let (mut world, root) = busy();
    let develop = world.commit(&[root], &put(WORKFLOW, "on: push"));
    let parked = world.commit(&[root], &put(WORKFLOW, "on: pull_request"));
    let old = world.commit(&[root], &put("old", "old"));
    let (shared, kept) = (("refs/heads/shared", old), ("refs/heads/kept", old));
    world.publish(&[("refs/heads/develop", develop), ("refs/parked/1", parked), shared, kept]);
    for (name, parent, expected, lists_all) in [
        (TOPIC, root, &["a"][..], false),
        (shared.0, old, &["a"], false),
        (TOPIC, develop, &["a"], true),
        (TOPIC, parked, &[WORKFLOW, "a"], true),
        (shared.0, root, &["a"], true),
    ] {
        let tip = world.commit(&[parent], &put("a", "a"));
        let (mut push, has_listed) = (world.push(&[(name, tip)]), Cell::new(false));
        push.branches.retain(|branch, _| [MAIN, name].contains(&branch.as_str()));
        let list_all = || {
            has_listed.set(true);
            Ok((world.branches(), BTreeMap::new()))
        };
        let (limits, source) = (BTreeMap::new(), world.source());
        let review =
            pack_review::review_with_some_branches(Forge::GitHub, push, &limits, source, list_all);
        let report = review.as_ref().unwrap().report();
        assert_eq!(paths(report), expected);
        assert_eq!((dropped(report), has_listed.get()), (Vec::new(), lists_all));
    }
}

#[test]
fn a_large_pack_goes_upstream_as_deltas_on_the_files_that_it_edits() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = || {
        String::from_iter(
            (0..800_000)
                .map(|_| rng.choice("abcdefgh \n".as_bytes()).copied().map_or(' ', char::from)),
        )
    };
    let texts = [text(), text(), text()];
    let files = |end: &str| {
        String::from_iter((0..3).map(|n| put(&n.to_string(), &(texts[n].clone() + end))))
    };
    let (mut world, root) = World::with_main(&files(""));
    let tip = world.commit(&[root], &files("more"));
    let (mut review, mut thin) = (world.review(TOPIC, tip), Vec::new());
    assert!(review.write_pack().unwrap().metadata().unwrap().len() > 1 << 20);
    review.write_thin_pack().unwrap().read_to_end(&mut thin).unwrap();
    assert!(thin.len() < 1_000, "{}", thin.len());
    world.upstream.repo.run("index-pack --strict --fix-thin --stdin", &thin);
    assert!(world.upstream.repo.text(&format!("show {tip}:2"), b"").ends_with("more"));
}

#[test]
fn a_merge_of_a_subtree_does_not_fetch_the_whole_history() {
    let (mut world, root) = World::with_main("");
    let long = world.line(root, 2_000, |_| String::new())[1_999];
    let subtree = world.commit(&[], &put("sub/a", "1"));
    let joined = world.commit(&[long, subtree], &put("sub/a", "1"));
    let main = world.line(joined, 30, |_| String::new());
    world.publish(&[(MAIN, main[29])]);
    let update = world.commit(&[subtree], &put("sub/a", "2"));
    let one_way = world.commit(&[update, main[1]], &put("README", "hello\n"));
    let other_way = world.commit(&[main[2], update], &put("sub/a", "2"));
    let mut tip = world.commit(&[one_way, other_way], "");
    for fork in main.into_iter().step_by(4) {
        let topic = world.commit(&[fork], "");
        tip = world.commit(&[tip, topic], "");
    }
    assert_eq!(paths(world.review(TOPIC, tip).report()), ["sub/a"]);
    let traffic = world.traffic();
    assert!(traffic.bytes < 20_000, "{traffic:#?}");
}

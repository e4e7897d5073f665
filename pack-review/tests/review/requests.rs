//! What a review asks of upstream, and pushes that are large.

use pack_review::{Action, Cache, Oid};

use crate::world::{MAIN, Script, TOPIC, WORKFLOW, World, lines, paths, put, remove, rules};

fn file(number: usize) -> String {
    format!("src/{}/{}/{number}.txt", number % 10, number % 200)
}

#[track_caller]
fn assert_traffic(world: &World, requests: usize, kibibytes: usize) {
    let traffic = world.traffic();
    println!("{traffic:?}");
    assert!(traffic.requests.len() <= requests && traffic.bytes <= kibibytes << 10, "{traffic:#?}");
}

/// `topic` has landed through a review, so the cache is warm.
fn warm() -> (World, Oid, Oid) {
    let (mut world, root) =
        World::with_main(&String::from_iter((0..20).map(|at| put(&file(at), "old"))));
    let tip = world.commit(&[root], &put(&file(0), "first"));
    world.land(world.review(TOPIC, tip));
    (world, root, tip)
}

#[test]
fn a_warm_push_takes_no_request_if_the_cache_shows_every_branch() {
    let (mut world, _, old) = warm();
    let tip = world.commit(&[old], &(put(&file(0), "second") + &put(&file(1), "second")));
    let mut review = world.review(TOPIC, tip);
    let changed: Vec<_> = review.report().files.iter().map(|change| change.path.clone()).collect();
    assert_eq!(review.cross_check(&review.tips()[0], old, &changed, &[tip]), Ok(Vec::new()));
    world.land(review);
    assert_traffic(&world, 0, 0);
}

#[test]
fn a_warm_push_takes_one_request_beside_unknown_branches() {
    let (mut world, root, old) = warm();
    let other = world.line(root, 3, |at| put("other", &at.to_string()))[2];
    world.publish(&[("refs/heads/other", other)]);
    let commits = world.line(old, 500, |at| put(&file(at % 20), &at.to_string()));
    for count in [1, 500] {
        assert_eq!(world.review(TOPIC, commits[count - 1]).report().commits.len(), count);
        assert_traffic(&world, 1, 1);
    }
}

#[test]
fn a_cold_push_costs_little_in_a_long_history() {
    let (mut world, root) =
        World::with_main(&String::from_iter((0..5_000).map(|at| put(&file(at), &at.to_string()))));
    let count = std::env::var("HISTORY_COMMITS").map_or(8_000, |count| count.parse().unwrap());
    let history = world.line(root, count, |at| {
        if at % 100 == 0 { put(WORKFLOW, &at.to_string()) } else { String::new() }
    });
    let (early, recent, main) = (history[10], history[count - 300], history[count - 1]);
    let pushed = world.commit(&[recent], &put("a", "1"));
    world.publish(&[(MAIN, main), (TOPIC, pushed)]);

    let on_main = world.commit(&[main], &put("a", "1"));
    let far_behind = world.commit(&[early], &put("a", "1"));
    let take_main = put(WORKFLOW, &count.to_string());
    let merge_from_far = world.commit(&[far_behind, main], &take_main);
    let merge_into_pushed = world.commit(&[pushed, main], &take_main);
    for (name, tip, expected, requests) in [
        ("refs/heads/new", on_main, &["a"][..], 3),
        ("refs/heads/new", far_behind, &["a"], 4),
        ("refs/heads/new", merge_from_far, &["a"], 5),
        (TOPIC, merge_into_pushed, &[], 4),
        ("refs/tags/v1", early, &[], 2),
    ] {
        world.cache = Cache::new(32 << 20);
        assert_eq!(paths(world.review(name, tip).report()), expected);
        assert_traffic(&world, requests, 300);
    }
}

#[test]
fn a_resent_history_is_not_new() {
    let (mut world, root) = World::with_main(&put(WORKFLOW, "on: push"));
    let history = world.line(root, 400, |at| put("a", &at.to_string()));
    world.publish(&[(MAIN, history[399])]);
    let tip = world.commit(&[history[395]], &put("b", "1"));
    let mut review = world
        .try_review(world.push_of(&[(TOPIC, Some(tip))], &world.pack("", &lines("", [tip]))))
        .unwrap();
    assert_eq!((paths(review.report()), review.report().commits.len()), (vec!["b".to_owned()], 1));
    assert_traffic(&world, 4, 1);
    assert_eq!(world.stage(&mut review).len(), 3);
}

#[test]
fn a_thin_pack_gets_its_bases_in_batches() {
    let files = |count, text: &str| {
        String::from_iter((0..count).map(|at| put(&file(at), &format!("{at:0200}{text}"))))
    };
    let (mut world, root) = World::with_main(&files(400, "old"));
    let tip = world.commit(&[root], &files(2, "new"));
    let pack = world.pack("--thin --delta-base-offset", &(lines("", [tip]) + &lines("^", [root])));
    assert!(
        !world.upstream.repo.try_run("index-pack --stdin", &pack).status.success(),
        "it is thin"
    );
    let mut review = world.try_review(world.push_of(&[(TOPIC, Some(tip))], &pack)).unwrap();
    assert_eq!(paths(review.report()), [file(0), file(1)]);
    assert_traffic(&world, 4, 50);
    assert_eq!(world.stage(&mut review).len(), 9);
}

#[test]
fn many_merges_of_main_share_their_requests() {
    let (mut world, root) = World::with_main("");
    let main = world.line(root, 200, |at| put(WORKFLOW, &at.to_string()));
    world.publish(&[(MAIN, main[199])]);
    let (mut script, mut tip) = (Script::default(), root.to_string());
    for at in (1..200).step_by(2) {
        tip = script.commit(&[tip], world.clock + at as i64, "Work", &put("a", &at.to_string()));
        tip = script.commit(
            &[tip, main[at - 1].to_string()],
            world.clock + at as i64,
            "Merge",
            &put(WORKFLOW, &at.to_string()),
        );
    }
    let tip = *world.import(&script).last().unwrap();
    assert_eq!(paths(world.review(TOPIC, tip).report()), ["a"]);
    assert_traffic(&world, 6, 100);
}

#[test]
fn a_thousand_rebased_branches_share_their_requests() {
    let (mut world, root) = World::with_main("");
    let main = world.line(root, 50, |at| put("main", &at.to_string()));
    let mut script = Script::default();
    for at in 0..2_000 {
        let base = if at < 1_000 { main[at % 40] } else { main[49] };
        script.commit(&[base.to_string()], world.clock + 1, "Work", &put("a", &at.to_string()));
    }
    let (commits, names) =
        (world.import(&script), Vec::from_iter((0..1_000).map(|at| format!("refs/heads/b{at}"))));
    let refs =
        |tips: &[Oid]| names.iter().map(String::as_str).zip(tips.to_vec()).collect::<Vec<_>>();
    world.publish(&[refs(&commits[..1_000]), vec![(MAIN, main[49])]].concat());
    let review = world.try_review(world.push(&refs(&commits[1_000..]))).unwrap();
    let report = review.report();
    assert!(report.updates.iter().all(|update| update.action == Action::Force));
    assert_eq!(
        (report.commits.len(), report.dropped.len(), review.tips().len()),
        (1_000, 1_000, 1_000)
    );
    assert_traffic(&world, 6, 500);
}

#[test]
fn five_thousand_commits_are_reviewed_whole() {
    let (mut world, root) = World::with_main("");
    let commits = world.line(root, 5_000, |at| match at {
        2_500 => put(WORKFLOW, "on: push"),
        2_501 => remove(WORKFLOW),
        _ => put("a", &at.to_string()),
    });
    let report = world.report(world.push(&[(TOPIC, commits[4_999])]));
    assert_eq!((report.commits.len(), rules(&report)), (5_000, vec!["large-push", "workflows"]));
    assert_eq!(
        Vec::from_iter(report.flagged.iter().filter_map(|change| change.commit)),
        commits[2_499..2_501]
    );
    assert_eq!(
        (report.files[0].old, report.files[0].new, report.in_passing.len()),
        (None, None, 1)
    );
    assert_traffic(&world, 2, 1);
}

#[test]
fn twenty_thousand_files_are_reviewed_whole() {
    let (mut world, root) = World::with_main("");
    let files = String::from_iter((0..19_999).map(|at| put(&file(at), &at.to_string())));
    let tip = world.commit(&[root], &(files + &put("zz/.gitattributes", "* -diff")));
    let report = world.report(world.push(&[(TOPIC, tip)]));
    assert_eq!((report.files.len(), rules(&report)), (20_000, vec!["large-push", "repo-control"]));
    assert_traffic(&world, 2, 1);
}

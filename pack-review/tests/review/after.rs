//! What follows a verdict: staging, the cross-check, and showing diffs.

use std::io::{BufReader, Read};

use pack_review::{Cache, FileDiff, LineKind, RepoPath, Review, diffs};

use crate::world::{MAIN, TOPIC, World, lines, put};

#[test]
fn tips_are_minimal() {
    let (mut world, root) = World::with_main("");
    let line = world.line(root, 2, |at| put("a", &at.to_string()));
    let (tagged, unrelated) =
        (world.commit(&[root], &put("b", "1")), world.commit(&[], &put("c", "1")));
    let [tag, old_tag] = [tagged, root].map(|commit| world.tag(commit, "commit", "Release"));
    let moves = [
        ("refs/heads/inner", line[0]),
        ("refs/heads/outer", line[1]),
        ("refs/heads/same", line[1]),
        ("refs/heads/old", root),
        ("refs/heads/tagged", tagged),
        ("refs/heads/unrelated", unrelated),
        ("refs/tags/new", tag),
        ("refs/tags/old", old_tag),
    ];
    let expected = [
        (tag, tagged, Some(root)),
        (old_tag, root, None),
        (line[1], line[1], Some(root)),
        (unrelated, unrelated, None),
    ];
    let tips = world.try_review(world.push(&moves)).unwrap().tips();
    assert_eq!(Vec::from_iter(tips.iter().map(|tip| (tip.id, tip.commit, tip.base))), expected);
}

#[test]
fn a_clean_pack_is_passed_on_as_it_came_and_a_delete_needs_none() {
    fn is_send(_: &impl Send) {}
    let bytes = |review: &mut Review| {
        BufReader::new(review.write_pack().unwrap()).bytes().map(Result::unwrap).collect::<Vec<_>>()
    };
    let (mut world, root) = World::with_main("");
    let tip = world.commit(&[root], &put("a", "1"));
    let pack = world.pack("", &(lines("", [tip]) + &lines("^", [root])));
    let mut review = world.try_review(world.push_of(&[(TOPIC, Some(tip))], &pack)).unwrap();
    is_send(&review);
    assert_eq!([bytes(&mut review), bytes(&mut review)], [pack.clone(), pack]);
    world.land(review);
    let mut review = world
        .try_review(pack_review::Push { pack: None, ..world.push_of(&[(TOPIC, None)], b"") })
        .unwrap();
    assert_eq!((bytes(&mut review), review.report().dropped[0].id), (world.pack("", ""), tip));
}

#[test]
fn the_cross_check_accepts_main_and_names_what_is_strange() {
    let (mut world, root) = World::with_main("");
    let main = world.line(root, 3, |at| put("main", &at.to_string()));
    let [topic, parked] = ["a", "b"].map(|path| world.commit(&[root], &put(path, "1")));
    world.publish(&[(MAIN, main[2]), (TOPIC, topic), ("refs/pull/1/head", parked)]);
    let merge = world.commit(&[topic, main[2]], &put("main", "3"));
    let mut review = world.review(TOPIC, merge);
    let mut check = |base, path: &str, commits: &[_]| {
        review
            .cross_check(&review.tips()[0], base, &[RepoPath::from(path.as_bytes())], commits)
            .unwrap()
    };
    world.traffic();
    assert_eq!(check(topic, "main", &[main[0], main[1], main[2], merge]), [""; 0]);
    assert_eq!(world.traffic().requests, [""; 0]);
    assert!(check(topic, "README", &[merge])[0].contains("\"README\", which is the same"));
    assert!(check(topic, "main", &[parked, merge])[0].contains(&parked.short()));
    assert!(check("1".repeat(40).parse().unwrap(), "main", &[])[0].contains("does not serve"));
}

#[test]
fn diffs_come_from_a_held_pack_and_one_request() {
    let numbers =
        |edit: fn(u32) -> u32| String::from_iter((1..=20).map(|at| format!("{}\n", edit(at))));
    let (mut world, root) = World::with_main(&put("text", &numbers(|at| at)));
    let edits = [
        put("binary", "\0\x01\x02\x03"),
        put("hidden", &format!("run this script\n{}", "\0".repeat(100))),
        put("large", &"x".repeat((1 << 20) + 1)),
        format!("M 160000 {root} module\n"),
        put("text", &numbers(|at| if [2, 9, 20].contains(&at) { 0 } else { at })),
    ];
    let tip = world.commit(&[root], &edits.concat());
    let mut review = world.review(TOPIC, tip);
    let pack = review.write_pack().unwrap();
    world.cache = Cache::new(0);
    world.traffic();
    let shown = diffs(&review.report().files, Some(pack), &world.source()).unwrap();
    assert_eq!(world.traffic().requests.len(), 1);
    let [binary, FileDiff::Text { .. }, large, FileDiff::Submodule, FileDiff::Text { hunks, .. }] =
        &shown[..]
    else {
        panic!("{shown:?}")
    };
    assert_eq!(*binary, FileDiff::Binary { old_size: 0, new_size: 4 });
    assert_eq!(*large, FileDiff::TooLarge { old_size: 0, new_size: (1 << 20) + 1 });
    let line = |(kind, text): &(LineKind, Vec<u8>)| {
        let sign = [(LineKind::Added, "+"), (LineKind::Removed, "-")]
            .into_iter()
            .find(|(it, _)| it == kind);
        format!(
            "{}{}",
            sign.map_or("", |(_, sign)| sign),
            String::from_utf8_lossy(text).replace('\n', " ")
        )
    };
    let hunks = Vec::from_iter(
        hunks
            .iter()
            .map(|it| (it.old_start, it.new_start, String::from_iter(it.lines.iter().map(line)))),
    );
    assert_eq!(
        hunks,
        [
            (1, 1, "1 -2 +0 3 4 5 6 7 8 -9 +0 10 11 12 ".to_owned()),
            (17, 17, "17 18 19 -20 +0 ".to_owned())
        ]
    );
}

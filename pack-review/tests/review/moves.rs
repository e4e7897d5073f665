//! What is shown of each ref: renames, tags, and the cost of asking. The oracle checks the rest.

use pack_review::{
    Bases, Branches, Cache, Change, Entry, Error, Moves, Oid, Place, Report, Scanner, diff_each,
};

use crate::world::{MAIN, Script, TOPIC, World, put, put_as, remove, token};

fn numbered(word: &str, lines: usize) -> String {
    String::from_iter((0..lines).map(|at| format!("{word} {at}\n")))
}

/// Reviews and stages a push, and forgets its objects.
fn staged(world: &mut World, moves: &[(&str, Oid)]) -> Report {
    let mut review = world.try_review(world.push(moves)).unwrap();
    world.stage(&mut review);
    world.cache = Cache::new(32 << 20);
    world.traffic();
    review.report().clone()
}

fn open<'a>(world: &World, report: &'a Report) -> Moves<'a> {
    Moves::open(report, &report.updates, None, world.source()).unwrap()
}

#[test]
fn files_that_are_the_same_or_alike_are_paired_and_no_others() {
    let before = [
        put("same", "same\n"),
        put("edited", &numbered("edited", 300)),
        put("crlf", &numbered("crlf", 30)),
        put("rewritten", &numbered("old", 30)),
        put("empty", ""),
        put("target", "elsewhere"),
    ];
    let (mut world, root) = World::with_main(&before.concat());
    let after = [
        put("new/same", "same\n"),
        put("new/edited", &numbered("edited", 300).replace("edited 150\n", "changed\n")),
        put("new/copy", &numbered("edited", 200)),
        put("new/crlf", &numbered("crlf", 30).replace('\n', "\r\n")),
        put("new/rewritten", &(numbered("old", 10) + &numbered("new", 20))),
        put("new/empty", ""),
        put_as("120000", "new/link", "elsewhere"),
    ];
    let removed = ["same", "edited", "crlf", "rewritten", "empty", "target"].map(remove);
    let tip = world.commit(&[root], &(removed.concat() + &after.concat()));
    let report = staged(&mut world, &[(TOPIC, tip)]);
    let diffs = open(&world, &report).differences(Bases::Usual).unwrap();
    let renames = diffs[0]
        .files
        .iter()
        .filter_map(|it| Some(format!("{} {}", it.renamed_from.as_ref()?, it.change.path)));
    assert_eq!(Vec::from_iter(renames), ["crlf new/crlf", "edited new/edited", "same new/same"]);
    assert_eq!((diffs[0].files.len(), report.files.len()), (10, 13));
}

#[test]
fn a_tags_message_is_shown_without_its_secrets() {
    let (mut world, root) = World::with_main("");
    let inner = world.tag(root, "commit", &format!("Release\n\n{}", token(1)));
    let outer = world.tag(inner, "tag", &"Signed off. ".repeat(2000));
    let report = staged(&mut world, &[("refs/tags/v1", outer)]);
    let branches = Branches {
        tips: &world.branches(),
        default: Some(MAIN),
        are_upstream: false,
        default_now: None,
    };
    let history =
        open(&world, &report).histories(&branches, &Scanner::builtin()).unwrap().remove(0);
    let tagged = history.new_tag.unwrap();
    let messages = Vec::from_iter(tagged.tags.iter().map(|tag| tag.message.as_str()));
    assert!(messages[0].len() == 16 << 10 && messages[0].ends_with("cut here]"));
    assert_eq!(messages[1], "Release\n\nghp_********");
    assert_eq!((tagged.commit.commit.id, tagged.commit.place), (root, Some(Place::DefaultBranch)));
}

#[test]
fn the_differences_of_many_refs_share_their_requests() {
    let (mut world, root) = World::with_main("");
    let main = world.line(root, 300, |at| put("main", &at.to_string()));
    world.publish(&[(MAIN, main[299])]);
    let mut script = Script::default();
    for base in &main[..200] {
        script.commit(&[base.to_string()], world.clock + 1, "Work", &put("a", "1"));
    }
    let tips = [world.import(&script), main[..200].to_vec()].concat();
    let names =
        Vec::from_iter((0..400).map(|at| format!("refs/{}/r{at}", ["heads", "tags"][at / 200])));
    let report = staged(&mut world, &Vec::from_iter(names.iter().map(String::as_str).zip(tips)));
    let diffs = open(&world, &report).differences(Bases::Usual).unwrap();
    for (at, diff) in diffs.iter().enumerate() {
        assert_eq!((diff.base.unwrap().commit, diff.files.len()), (main[at % 200], 1 - at / 200));
    }
    let requests = world.traffic().requests;
    assert!(requests.len() <= 4, "{requests:?}");
}

#[test]
fn a_file_that_upstream_lacks_fails_alone() {
    let (mut world, root) = World::with_main("");
    let tip = world.commit(&[root], &put("a", "1"));
    let there = staged(&mut world, &[(TOPIC, tip)]).files.remove(0);
    let gone = Some(Entry { mode: 0o100_644, id: "1".repeat(40).parse().unwrap() });
    let changes = [Change { new: gone, ..there.clone() }, there];
    let shown = diff_each(&changes, None, &world.source()).unwrap();
    assert!(matches!(shown[..], [Err(Error::Missing(_)), Ok(_)]), "{shown:?}");
}

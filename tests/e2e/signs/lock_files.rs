//! A lock file's change as a table of packages.

use tests::*;

use super::{LOCK, NPM, PACKAGES, lock, start};
use crate::console::visitor::Visitor;

fn packages(world: &World, id: &str) -> Value {
    world.cli_json(&["push", "diff", id])["patches"][0]["packages"].take()
}

#[test]
fn the_table_stands_above_a_diff_that_still_applies() {
    let (world, agent) = start("guarded");
    let changed =
        [("left", "1.0.0", "other.example.net"), ("new", "2.0.0", NPM), ("right", "1.1.0", NPM)];
    agent.commit_file(LOCK, lock(&changed));
    let pushed =
        agent.push("fix").fails().says("package-sources (ask)").says("new-packages (warn)");
    let (id, summary) = (pushed.push_id(), "Packages: 1 added, 1 removed, 2 moved.");
    assert_eq!(world.upstream().tip("fix"), None);

    let first = &packages(&world, &id)["rows"][0];
    assert_eq!([&first["change"], &first["name"]], ["moved", "left"]);
    Visitor::admin(&world).reads(&format!("/pushes/{id}")).says(summary).says("1.0.0 → 1.1.0");
    world.cli(&["push", "show", &id]).succeeds().says(summary);
    let printed = world.cli(&["push", "diff", &id]).succeeds().stdout;
    let (above, hunks) = printed.split_once("\n@@").unwrap();
    assert!(above.contains(summary) && above.contains("from other.example.net"), "{above}");

    let person = world.person();
    let patch = format!("--- a/{LOCK}\n+++ b/{LOCK}\n@@{hunks}");
    person.command(&["apply"]).run_with_input(patch.as_bytes()).succeeds();
    assert_eq!(person.read(LOCK), lock(&changed));
}

#[test]
fn a_lock_file_too_large_for_a_diff_has_its_first_rows_and_a_count() {
    let (world, agent) = start("open");
    let names = Vec::from_iter((0..250).map(|n| format!("p{n}")));
    let all = names.iter().map(|name| (name.as_str(), "1.0.0", NPM)).chain(PACKAGES);
    agent.commit_file(LOCK, lock(&Vec::from_iter(all)) + &" ".repeat(9 << 20));
    agent.push("fix").succeeds();
    let id = world.last_push()["id"].as_str().unwrap().to_owned();
    let table = packages(&world, &id);
    assert_eq!((&table["added"], table["rows"].as_array().unwrap().len()), (&json!(250), 200));
    world.cli(&["push", "show", &id]).says("| and 50 more").says("Too large to show");
    Visitor::admin(&world).reads(&format!("/pushes/{id}")).says("and 50 more packages");
}

#[test]
fn a_lock_file_that_cannot_be_read_says_so() {
    let (world, agent) = start("guarded");
    agent.commit_file(LOCK, "{ \"packages\": ");
    let id = agent.push("fix").fails().says("could not be read").push_id();
    world.cli(&["push", "diff", &id]).succeeds().says("The packages cannot be listed: the file ");
}

#[test]
fn a_secret_in_the_table_is_masked() {
    let (world, agent) =
        start("extends = 'guarded'\nhold_at = 'gateway'\n[rules.secrets]\neffect = 'ask'");
    let secret = String::from_iter((0..36).map(|_| fastrand::alphanumeric()));
    agent.commit_file(LOCK, lock(&[(&format!("ghp_{secret}"), "1.0.0", NPM)]));
    let id = agent.push("fix").fails().never_says(&secret).push_id();
    world.cli(&["push", "show", &id]).says("| added    ghp_*").never_says(&secret);
}

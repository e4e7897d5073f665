//! What follows once a bypass has been recorded: its list, its acknowledgement, and what its branch vouches for.

mod vouching;

use tests::*;

use crate::{audit::execute, people::add};

/// Records an open bypass of a branch of `acme/app`, as the watcher would. Gives its id.
pub(crate) fn record(world: &World, branch: &str, old: Option<&str>, new: &str) -> String {
    let id = String::from_iter((0..16).map(|_| fastrand::lowercase()));
    let (old, now) = (
        old.map_or("NULL".to_owned(), |old| format!("'{old}'")),
        jiff::Timestamp::now().as_millisecond(),
    );
    let insert = format!(
        "INSERT INTO bypasses (seq, report, id, repository, name, old_id, new_id, leaked_credential, listed, logged, seen_at)
         SELECT count(*) + 1, count(*) + 1, '{id}', '{REPOSITORY}', 'refs/heads/{branch}', {old}, '{new}', 0, 1, 0, {now}
         FROM bypasses"
    );
    execute(&world.gateway, &insert);
    id
}

#[test]
fn open_bypasses_are_listed_counted_and_acknowledged_once() {
    let world = World::new();
    let metrics = || world.gateway.request(Method::GET, "/metrics").call();
    metrics().says("vaubaan_bypasses_total 0").says("vaubaan_bypasses_open 0");
    world.cli(&["bypass", "list"]).says("No bypasses.").says("The watcher is off.");
    let tip = world.upstream().tip("main").unwrap();
    let [first, second, third] =
        ["agent/a", "agent/b", "agent/a"].map(|it| record(&world, it, None, &tip));
    let ids = |flags: &[&str]| {
        let listed = world.cli(&[&["bypass", "list", "--quiet"], flags].concat()).succeeds();
        Vec::from_iter(listed.stdout.lines().map(str::to_owned))
    };
    assert_eq!(ids(&["--repo", "Acme/App", "--ref", "agent/a"]), [&*third, &*first]);
    world.cli(&["bypass", "list", "--ref", "Agent/a"]).says("No bypass matches.");
    world.cli(&["why", &tip[..8]]).exits(1).says(&format!("around the gateway, in bypass {third}"));
    let page = world.api(Method::GET, &format!("/bypasses?before={third}&limit=1")).call().json();
    let expected = json!([{
        "id": second, "repository": REPOSITORY, "ref": "refs/heads/agent/b", "old": null, "new": tip, "actor": null,
        "leaked_credential": false, "seen_at": page[0]["seen_at"], "acknowledged": null, "report": 2,
    }]);
    assert_eq!(page, expected);
    metrics().says("vaubaan_bypasses_open 3").says("vaubaan_bypasses_open_leaked 0");
    world
        .gateway
        .local_command(&["doctor"])
        .run()
        .succeeds()
        .says("3 moves were made around the gateway");

    let outsider = add(&world, "reviewer-1 --repo other/*");
    world.gateway.cli_as(&outsider, &["bypass", "list"]).says("No bypasses.");
    world.gateway.cli_as(&outsider, &["why", &tip]).exits(1).never_says("bypass");
    world.cli(&["bypass", "acknowledge", "0"]).exits(1).says("There is no bypass 0.");
    let start = third[..8].to_uppercase();
    world
        .cli(&["bypass", "acknowledge", &start, "--note", "A fix"])
        .succeeds()
        .says("Open bypasses of it: 1.");
    world.cli(&["bypass", "acknowledge", &third]).succeeds().says("already acknowledged, by admin");
    assert_eq!(ids(&["--state", "open"]), [&*second, &*first]);

    execute(
        &world.gateway,
        &format!("UPDATE bypasses SET leaked_credential = 1 WHERE id = '{second}'"),
    );
    world.cli(&["bypass", "list"]).says("(leaked credential)").says("Give the gateway a new key");
    world.gateway.local_command(&["doctor"]).run().exits(1).says("credential has leaked");
    world
        .cli(&["bypass", "acknowledge", &third, "--earlier", "repository"])
        .says("leaked credential that are still open: 1.");
    assert_eq!(ids(&["--state", "open"]), [&*second]);
    world.cli(&["bypass", "acknowledge", &second]).succeeds();
    metrics().says("vaubaan_bypasses_open 0");
    let entries = world.api(Method::GET, "/audit?action=bypass.acknowledged").call().json();
    assert_eq!(entries.as_array().unwrap().len(), 3);
    assert!(entries[2].to_string().contains("A fix"), "{entries}");
}

//! Lists that are longer than one page come whole and in order, or a page at a time.

use tests::*;

use crate::{
    audit::execute,
    console::visitor::Visitor,
    retention::{landed, multiply},
};

/// With the model, two full pages.
const COPIES: usize = 1999;

fn column(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap().to_owned()).collect()
}

#[test]
fn missions_and_keys_come_whole_or_in_pages() {
    let world = World::new();
    assert_eq!(world.cli(&["key", "list", "--json"]).succeeds().stdout, "[]\n");
    world.mission("model", "guarded");
    let numbers = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {COPIES})"
    );
    // Several rows have each time, so that a page ends among them.
    execute(
        &world.gateway,
        &format!(
            "{numbers} INSERT INTO missions (name, repositories, policy_version, signing_keys, created_by, created_at,
                 expires_at)
             SELECT 'run-' || n, repositories, 1, signing_keys, 'runner', n / 7, n FROM numbers, missions;
             {numbers} INSERT INTO policies (mission, version, name, text, created_by, created_at)
             SELECT 'run-' || n, 1, 'guarded', '', 'admin', 0 FROM numbers;
             {numbers} INSERT INTO keys (id, mission, digest, created_at)
             SELECT CAST(1000000000000000 + n AS TEXT), 'run-' || n, 'digest-' || n, n / 7 FROM numbers"
        ),
    );
    let get = |path: &str| world.api(Method::GET, path).call().has_status(200).json();
    for (noun, field) in [("mission", "name"), ("key", "id")] {
        let all = get(&format!("/{noun}s"));
        let names = column(&all, field);
        assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), COPIES + 1);
        assert_eq!(world.cli_json(&[noun, "list"]), all);
        let page = get(&format!("/{noun}s?limit=3&before={}", names[997]));
        assert_eq!(column(&page, field), names[998..1001]);
        let table = world.cli(&[noun, "list", "--limit", "1001"]).succeeds().stdout;
        assert_eq!(table.lines().count(), 1002, "the heads are printed once");
    }
    assert_eq!(column(&get("/missions?state=active"), "name"), ["model"]);
    Visitor::admin(&world).reads("/missions").says("Over 1000 missions").says("over 1000 left");

    world.cli(&["user", "add", "runner", "--role", "launcher"]).succeeds();
    let token = world.cli_json(&["user", "token", "issue", "runner"])["token"].take();
    let as_runner = |path: &str| {
        let request = world.gateway.request(Method::GET, &format!("/api/v1{path}"));
        request.bearer_auth(token.as_str().unwrap()).call()
    };
    assert_eq!(column(&as_runner("/keys").json(), "id").len(), COPIES);
    let foreign = &column(&get("/keys?mission=MODEL"), "id")[0];
    as_runner(&format!("/keys?before={foreign}")).has_status(404);
}

#[test]
fn pushes_are_printed_as_one_array_however_many_pages_they_take() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.commit_file("a", "a");
    multiply(&world, &landed(&world, &agent, "HEAD:refs/heads/fix"), 1000);
    let ids = column(&world.cli_json(&["push", "list"]), "id");
    assert!(ids.len() == 1001 && ids.is_sorted_by(|newer, older| newer > older), "{}", ids.len());
}

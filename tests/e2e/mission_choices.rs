//! What an admin chooses for a mission is what it gets: policies, durations and rotations, in the CLI and the API.

use tests::*;

const NO_RULES: &str = "lfs = false\n";
const BARRED: &str = "extends = 'guarded'\ncreator_may_approve = false\n";

fn codes(answer: &Value) -> Vec<&str> {
    let warnings = answer["warnings"].as_array().unwrap();
    warnings.iter().map(|warning| warning["code"].as_str().unwrap()).collect()
}

fn time(value: &Value) -> jiff::Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn the_api_warns_on_create_and_on_update_and_refuses_neither() {
    let world = World::new();
    let new = json!({ "name": "m", "repositories": [REPOSITORY], "policy_text": NO_RULES });
    let created = world.api(Method::POST, "/missions").json(&new).call().has_status(201).json();
    assert_eq!(codes(&created), ["lint", "guards_nothing"]);

    let update = |change: Value| {
        world.api(Method::PATCH, "/missions/m").json(&change).call().has_status(200).json()
    };
    let text = "\u{feff}\r\n\r\nextends = 'open'\r\nprotected = ['a']\r\n[rules.workflows]\r\nreviewers = ['reviewer-1']";
    let updated = update(json!({ "policy_text": text }));
    assert_eq!(codes(&updated), ["lint", "unknown_reviewer", "cannot_be_approved"]);
    assert_eq!(
        (&updated["warnings"][0]["line"], &updated["policy_version"]),
        (&json!(4), &json!(2))
    );

    world.cli(&["user", "add", "reviewer-1", "--repo", REPOSITORY]).succeeds();
    assert_eq!(codes(&world.cli_json(&["mission", "show", "m"])), [""; 0]);
    let wider = json!({ "mission": "m", "repositories": ["acme/*"] });
    let checked = world.api(Method::POST, "/policy-check").json(&wider).call().has_status(200);
    assert_eq!(codes(&checked.json()), ["cannot_be_approved"]);
    assert_eq!(world.cli_json(&["mission", "show", "m"])["repositories"], json!([REPOSITORY]));
    assert_eq!(codes(&update(json!({ "repositories": ["acme/*"] }))), ["cannot_be_approved"]);
    let misnamed = update(json!({ "policy": "hardened", "policy_text": "extends = 'open'" }));
    assert!(misnamed["warnings"].to_string().contains("not the preset hardened"), "{misnamed}");
    assert_eq!(misnamed["policy"], "custom");
}

#[test]
fn a_script_is_warned_once_by_the_files_own_lines_and_is_not_asked() {
    let world = World::new();
    let file = world.sandbox.write("a.toml", format!("\n{BARRED}[rules.tags]\npaths = ['*.sql']"));
    let created = world.cli(&["mission", "create", "m", "--repo", REPOSITORY, "--policy", &file]);
    let created = created.succeeds().says("a.toml:5: ").says("bars the mission's creator, admin");
    assert_eq!(created.stderr.matches("warning: ").count(), 2, "{}", created.stderr);
    let file = world.sandbox.write("b.toml", NO_RULES);
    world.cli(&["mission", "update", "m", "--policy", &file]).succeeds().says("guards nothing");
    world.cli(&["mission", "update", "m", "--policy", "open"]).succeeds().never_says("warning");
}

#[test]
#[ignore = "needs script, from util-linux"]
fn a_person_at_a_terminal_is_asked_before_a_doubtful_policy_is_stored() {
    let world = World::new();
    let at_a_terminal = |args: &str, typed: &str| {
        let line = format!("'{}' mission {args}", vaubaan_binary().display());
        let mut script = world.sandbox.command("script");
        script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
        script.env("VAUBAAN_URL", world.gateway.url());
        script.env("VAUBAAN_TOKEN", world.gateway.admin_token()).run_with_input(typed.as_bytes())
    };
    let (no_rules, barred) =
        (world.sandbox.write("a.toml", NO_RULES), world.sandbox.write("b.toml", BARRED));
    let create = format!("create m --repo {REPOSITORY} --policy '{no_rules}'");
    at_a_terminal(&create, "\n").exits(1).says("guards nothing").says("Nothing was changed");
    assert_eq!(world.cli_json(&["mission", "list"]), json!([]));
    let agreed = at_a_terminal(&create, "y\n").succeeds().says("Created mission m");
    assert_eq!(agreed.stdout.matches("guards nothing").count(), 1);

    let update = format!("update m --policy '{barred}'");
    at_a_terminal(&update, "n\n").exits(1).says("Nobody can approve");
    assert_eq!(world.cli_json(&["mission", "show", "m"])["policy_version"], 1);
    at_a_terminal(&format!("{update} --yes"), "").succeeds().never_says("[y/N]");
    at_a_terminal("update m --policy hardened", "").succeeds().never_says("[y/N]");
    assert_eq!(world.cli_json(&["mission", "show", "m"])["policy_version"], 3);
}

#[test]
fn a_capital_m_is_refused_where_it_is_typed_and_warned_of_where_it_is_stored() {
    let world = World::builder().env("VAUBAAN_SESSION_FOR", "30M").start();
    assert!(world.gateway.log().contains("VAUBAAN_SESSION_FOR is read as minutes"));
    world.mission("m", "extends = 'open'\nhold_for = '30M'");
    let key = world.cli_json(&["key", "list"])[0]["id"].as_str().unwrap().to_owned();
    for command in [
        "mission create n --repo acme/app --expires",
        "mission update m --expires",
        "mission undo m --since",
        "key issue m --expires",
        &format!("key rotate {key} --grace"),
    ] {
        let args = Vec::from_iter(command.split(' ').chain(["1M"]));
        world.cli(&args).exits(2).says("Write 1min or 1month");
    }
    let issue = world.api(Method::POST, "/missions/m/keys").json(&json!({ "expires": "1M" }));
    issue.call().has_status(400).says("minutes or months");
    assert_eq!(world.cli_json(&["key", "list"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_key_rotated_during_its_grace_passes_on_the_life_that_it_was_issued_with() {
    let world = World::new();
    world.mission("m", "guarded");
    let rotated_twice = |issued: Value| {
        let id = issued["id"].as_str().unwrap();
        world.cli(&["key", "rotate", id, "--grace", "10m"]).succeeds();
        world.cli_json(&["key", "rotate", id])
    };
    let new = rotated_twice(world.cli_json(&["key", "issue", "m", "--expires", "8h"]));
    assert_eq!(
        time(&new["expires_at"]).duration_since(time(&new["created_at"])).as_secs(),
        8 * 3600
    );
    let new = rotated_twice(world.cli_json(&["key", "issue", "m"]));
    assert_eq!(new["expires_at"], world.cli_json(&["mission", "show", "m"])["expires_at"]);
}

#[test]
fn a_rotation_names_the_pushes_that_it_cancelled() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.commit_file("a", "a");
    let id = agent.push("main").fails().push_id();
    let key = world.push_record(&id)["key_id"].as_str().unwrap().to_owned();
    world.cli(&["key", "rotate", &key, "--grace", "1h"]).succeeds().says("No push was cancelled");
    world.cli(&["key", "rotate", &key]).succeeds().says("cancelled its waiting pushes").says(&id);
    assert_eq!(world.push_record(&id)["state"], "cancelled");
}

#[test]
fn missions_are_found_by_name_repository_and_state() {
    let world = World::new();
    world.mission_with("Fix-CI", &["--repo", "acme/app"]);
    world.mission_with("docs", &["--repo", "acme/*"]);
    world.mission_with("old_one", &["--repo", "tools/ci"]);
    world.cli(&["mission", "update", "old_one", "--expires", "1ms"]).succeeds();
    world.cli(&["mission", "stop", "docs"]).succeeds();
    for (filter, expected) in [
        ("--search ci", "Fix-CI old_one"),
        ("--search ACME/App", "Fix-CI docs"),
        ("--search _", "old_one"),
        ("--state Expired", "old_one"),
        ("--search acme --state stopped", "docs"),
        ("--search %", ""),
    ] {
        let args = Vec::from_iter(["mission", "list"].into_iter().chain(filter.split(' ')));
        let found = world.cli_json(&args);
        let mut names =
            Vec::from_iter(found.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
        names.sort_unstable();
        assert_eq!(names.join(" "), expected, "{filter}");
    }
    world.cli(&["mission", "list"]).succeeds().says("3 missions.");
    world.api(Method::GET, "/missions?state=revoked").call().has_status(400);
}

#[test]
fn a_mission_shows_its_activity_and_who_stopped_it() {
    let world = World::new();
    let args = ["mission", "create", "m", "--repo", "acme/*"];
    let created = world.cli(&args).succeeds().says("Replace REPO");
    let url = created.stdout.lines().find_map(|line| line.strip_prefix("  git clone ")).unwrap();
    let agent = world.clone_from(&url.replace("REPO", "app"), &[]);
    agent.commit_file("a", "a");
    agent.push("main:a").succeeds();
    agent.push("main:b").succeeds();
    agent.push("main").fails();
    let token = world.cli_json(&["user", "add", "admin-2", "--role", "admin"])["token"].take();
    world.gateway.cli_as(token.as_str().unwrap(), &["mission", "stop", "m"]).succeeds();
    world.cli(&["mission", "stop", "m"]).succeeds();

    let shown = world.cli_json(&["mission", "show", "m"]);
    assert_eq!(shown["push_counts"], json!({ "cancelled": 1, "landed": 2 }));
    let stopped = format!("Stopped:  {:.0} by admin-2", time(&shown["stopped_at"]));
    world.cli(&["mission", "show", "m"]).says(&stopped).says("1 cancelled, 2 landed");
}

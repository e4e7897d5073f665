//! `vaubaan lock`, and what `doctor` and the API say of a lock.

use tests::*;

const LOCK: [&str; 4] = ["lock", "--repo", REPOSITORY, "--branches"];

fn world_with(permissions: Permissions) -> World {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "2s").prepare();
    world.use_app_with(permissions);
    world
}

/// The gateway is an App as `github connect` makes it, and is not running.
pub(crate) fn world_without_administration() -> World {
    world_with(Permissions::all().without("administration"))
}

fn lock(world: &World, rest: &[&str], input: &str) -> Output {
    world.gateway.local_command(&[&LOCK, rest].concat()).run_with_input(input.as_bytes())
}

/// Applies with an admin's token on standard input.
pub(crate) fn apply(world: &World, branches: &str) -> Output {
    lock(world, &[branches, "--apply"], &world.github.token())
}

/// A request of an admin's, below the repository's rulesets.
fn at_github(world: &World, method: Method, path: &str, body: &Value) -> Value {
    let url = format!("{}/api/v3/repos/{REPOSITORY}/rulesets{path}", world.github.url());
    let request = request(method, &url).header("user-agent", "tests").json(body);
    let answer = request.bearer_auth(world.github.token()).call();
    assert!(answer.status < 300, "{answer:?}");
    answer.json()
}

fn ruleset(world: &World, path: &str) -> Value {
    at_github(world, Method::GET, path, &json!({}))
}

/// The result of one of doctor's checks, its detail and its fix.
fn check(world: &World, name: &str) -> String {
    let output = world.gateway.local_command(&["doctor", "--repo", REPOSITORY, "--json"]).run();
    let rows = output.json();
    let row = rows.as_array().unwrap().iter().find(|row| row["check"] == name).unwrap();
    assert!(output.is_success() || output.contains("cannot bypass"), "{output:?}");
    Vec::from_iter(["result", "detail", "fix"].iter().filter_map(|it| row[it].as_str())).join(" | ")
}

#[test]
fn a_lock_refuses_a_direct_push_while_the_gateway_lands_approves_and_undoes() {
    let world = world_without_administration();
    world.gateway.start();
    let admin = world.github.add_token("owner", Permissions::all());
    let output = lock(&world, &["agent/**", "--apply"], &format!("\u{feff}{admin}\r\n"));
    insta::assert_snapshot!(output.succeeds().never_says(&admin));
    let sent = world.github.requests().into_iter().filter(|it| it.token.as_ref() == Some(&admin));
    assert!(sent.into_iter().all(|request| request.path.contains("/rulesets")));
    let audit = world.cli(&["audit", "list", "--json"]).says("lock.applied").never_says(&admin);
    assert!(audit.contains("agent/**") && !world.gateway.log().contains(&admin));

    let agent = world.clone_as(&world.mission("fix", "guarded"));
    let first = agent.branch("agent/fix/a").commit_file("a", "a");
    agent.push("agent/fix/a").succeeds().never_says("Cannot");
    let person = world.person();
    person.git(&["switch", "agent/fix/a"]);
    person.commit_file("b", "b");
    for refspec in ["HEAD", ":agent/fix/a", "HEAD:refs/heads/agent/new"] {
        person.push(refspec).fails().says("GH013");
    }
    person.push("HEAD:main HEAD:refs/heads/other").succeeds();
    assert_eq!(world.upstream().tip("agent/fix/a"), Some(first.clone()));
    assert_eq!(world.upstream().tip("agent/new"), None);

    let second = agent.commit_file(WORKFLOW, "on: push\n");
    let held = agent.push("agent/fix/a").fails().push_id();
    world.cli(&["push", "approve", &held]).succeeds();
    world.upstream().wait_for_tip("agent/fix/a", &second);
    world.cli(&["push", "undo", &held]).succeeds();
    assert_eq!(world.upstream().tip("agent/fix/a"), Some(first));
}

#[test]
fn the_printed_ruleset_is_one_that_github_takes_and_printing_changes_nothing() {
    let world = world_without_administration();
    let printed = lock(&world, &["{agent,bot}/**"], "").succeeds();
    insta::assert_snapshot!(printed);
    assert_eq!(ruleset(&world, ""), json!([]));
    assert!(!world.gateway.data_dir().exists());
    assert!(check(&world, "lock").starts_with("warning | There is no lock"));

    at_github(&world, Method::POST, "", &printed.json());
    assert_eq!(
        check(&world, "lock"),
        "ok | A lock is in force for agent/**, bot/**. The gateway can bypass it. GitHub shows only an admin whether others can."
    );
    assert!(check(&world, "watcher").starts_with("skipped | The watcher is off"));
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/*/fix,ci/**");
    let watcher = check(&world, "watcher");
    assert!(watcher.starts_with("warning") && watcher.contains("not stopped: ci/**."), "{watcher}");
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/**");
    assert!(check(&world, "watcher").ends_with("The lock covers all of that."));
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "**");
    assert!(check(&world, "watcher").contains("| ** covers main, the default branch"));
}

#[test]
fn doctor_describes_the_watcher_that_runs_and_says_whether_it_has_the_repository() {
    let world = world_without_administration();
    world.gateway.start();
    apply(&world, "agent/**").succeeds();
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/**");
    let watcher = check(&world, "watcher");
    assert!(watcher.starts_with("warning | The watcher is off") && watcher.contains("Restart"));
    world.gateway.restart();
    world.gateway.unset("VAUBAAN_WATCH_BRANCHES");
    assert!(check(&world, "watcher").contains("not watched until a mission fetches from it"));
    world.clone_as(&world.mission("m", "guarded"));
    eventually("it is watched", || {
        check(&world, "watcher").starts_with("ok | The watcher looks at agent/**, and for a leaked")
    });
}

#[test]
fn applying_again_repairs_the_one_ruleset_and_touches_no_other() {
    let world = world_with(Permissions::all());
    let other =
        at_github(&world, Method::POST, "", &json!({ "name": "main", "enforcement": "active" }));
    // The App may administer, so no token is asked for.
    let apply = |branches| lock(&world, &[branches, "--apply"], "").succeeds();
    apply("agent/**").says("Creates the lock");
    let made = ruleset(&world, "/2");
    apply("refs/heads/agent/").says("Nothing was changed");

    let edit = |fields| at_github(&world, Method::PUT, "/2", &fields);
    let admins = json!({ "actor_type": "RepositoryRole", "actor_id": 5 });
    edit(json!({ "bypass_actors": [made["bypass_actors"][0], admins] }));
    assert!(check(&world, "lock").contains("also be bypassed by the repository's admins"));
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/**");
    assert!(check(&world, "watcher").starts_with("warning"));
    edit(json!({ "bypass_actors": [admins], "rules": [{ "type": "update" }] }));
    assert!(check(&world, "lock").starts_with("failed"));
    world.gateway.local_command(&LOCK[..3]).run().exits(1).says("To repair it: vaubaan lock");
    edit(json!({ "enforcement": "disabled" }));
    assert!(check(&world, "lock").starts_with("warning | The lock is disabled"));
    apply("agent/**").says("Enables").says("Takes the bypass from").says("create or delete");
    assert_eq!(ruleset(&world, "/2"), made);

    apply("*-*").says("Adds *-* to").says("Takes agent/** out");
    assert_eq!((ruleset(&world, "").as_array().unwrap().len(), ruleset(&world, "/1")), (2, other));
    // The lock now covers doctor's own branches.
    world.gateway.local_command(&["doctor", "--repo", REPOSITORY, "--write"]).run().succeeds();
}

#[test]
fn what_cannot_be_locked_is_refused_with_the_cause() {
    let world = world_without_administration();
    for branches in ["**", "ma*", "agent/**,{main,x}", "refs/heads/main", "~ALL"] {
        apply(&world, branches).exits(1).says("default branch");
    }
    let with_token = |token: &str| lock(&world, &["agent/**", "--apply"], token).exits(1);
    with_token("").says("write access to Administration").says("--token-file");
    with_token("ghp_wrong").says("does not accept the admin's token").never_says("ghp_wrong");
    with_token("vbt_abc").says("was not sent");
    let writer = world.github.add_token("writer", Permissions::all().without("administration"));
    with_token(&writer).says("write access to Administration");
    assert_eq!(ruleset(&world, ""), json!([]));

    world.github.switch(|switches| switches.plan_has_rulesets = false);
    apply(&world, "agent/**").exits(1).says("Upgrade to GitHub Pro");
    assert!(check(&world, "lock").contains("Upgrade to GitHub Pro"));
    world.github.switch(|switches| switches.plan_has_rulesets = true);

    let lost = Fault::new(On::Api, Effect::DropAnswer).path_contains("rulesets").skip(2).times(1);
    world.github.inject(lost);
    apply(&world, "agent/**").exits(1).says("may have been made");
    apply(&world, "agent/**").succeeds().says("Nothing was changed");
    with_token(&writer).says("write access to Administration");

    world.gateway.unset("VAUBAAN_GITHUB_APP_ID").unset("VAUBAAN_GITHUB_APP_KEY_FILE");
    world.gateway.set("VAUBAAN_GITHUB_TOKEN", &writer);
    apply(&world, "agent/**").exits(1).says("personal token").says("vaubaan github connect");
    assert!(check(&world, "lock").starts_with("failed"));
}

#[test]
fn an_admin_without_the_apps_key_locks_through_the_api_and_the_gateway_never_sees_the_token() {
    let world = world_without_administration();
    world.gateway.start();
    let args = [&LOCK[..], &["agent/**", "--branches", "bot/*"]].concat();
    let planned = world.cli_json(&args);
    assert_eq!((&planned["state"], &planned["applied"]), (&json!("unlocked"), &json!(false)));

    let file = world.sandbox.write("token", format!("\r\n{}\r\n", world.github.token()));
    let args = [&args[..], &["--apply", "--token-file", &file, "--json"]].concat();
    let apply_at = |github: &str| {
        let mut command = world.gateway.cli_command(&world.gateway.admin_token(), &args);
        // With VAUBAAN_URL, a credential on this machine is not taken for the gateway's.
        command.env("VAUBAAN_GITHUB_URL", github).env("VAUBAAN_GITHUB_TOKEN", "own").run()
    };
    let elsewhere = test_backend::Backend::start(Default::default()).unwrap();
    apply_at(&elsewhere.url()).exits(1).says("Set VAUBAAN_GITHUB_URL");
    assert!(elsewhere.requests().is_empty());
    assert_eq!(apply_at(&world.github.url()).succeeds().json()["applied"], true);
    assert_eq!(ruleset(&world, "/1")["conditions"], planned["ruleset"]["conditions"]);
    let shown = world.api(Method::GET, "/lock?repo=Acme/App").call().has_status(200).json();
    assert_eq!(
        (&shown["state"], &shown["lock"]["branches"]),
        (&json!("locked"), &json!(["agent/**", "bot/*"]))
    );
    world.api(Method::GET, "/lock?repo=acme/app&branches=*").call().has_status(400);
}

#[test]
fn a_settings_file_in_a_clone_does_not_choose_where_the_token_goes() {
    let world = world_without_administration();
    let (clone, elsewhere) =
        (world.person(), test_backend::Backend::start(Default::default()).unwrap());
    clone.write("vaubaan.toml", format!("github_api_url = '{}/api/v3'", elsewhere.url()));
    let mut command = world.gateway.local_command(&[&LOCK[..], &["agent/**", "--apply"]].concat());
    command.current_dir(clone.path()).run_with_input(world.github.token().as_bytes()).succeeds();
    assert!(elsewhere.requests().is_empty());
}

//! Shared policies: their versions, the missions and policies that follow them, and bad input.

mod waiting;

use tests::*;

const COMPANY: &str = "# Agreed with security.\nextends = \"guarded\"\n";
pub const SQL: &str = "[rules.sql]\neffect = 'ask'\npaths = ['**/*.sql']\n";

pub fn put(world: &World, name: &str, text: &str, flags: &[&str]) -> Output {
    let file = world.sandbox.write(format!("{name}.toml"), text);
    world.cli(&[&["policy", "put", name, &file], flags].concat())
}

pub fn follower(world: &World, name: &str, policy: &str) -> WorkingCopy {
    world.clone_as(&world.mission_with(name, &["--repo", REPOSITORY, "--policy", policy]))
}

fn versions(world: &World, name: &str) -> Vec<Value> {
    let history = world.cli_json(&["policy", "history", name]);
    history.as_array().unwrap().iter().map(|it| it["version"].clone()).collect()
}

#[test]
fn a_new_version_reaches_every_mission_that_follows_it_however_it_does() {
    let world = World::new();
    put(&world, "Company", COMPANY, &[]).succeeds().says("@company is now at version 1");
    put(&world, "team", "extends = '@company'\nlfs = false", &[]).succeeds();
    put(&world, "default", "extends = '@team'", &[]).succeeds();
    world.sandbox.write("base.toml", "extends = '@company'\ntags = []");
    let file = world.sandbox.write("own.toml", "# Mine\nextends = 'base.toml'");
    let agents = [
        follower(&world, "named", "@COMPANY"),
        follower(&world, "own", &file),
        world.clone_as(&world.mission_with("unnamed", &["--repo", REPOSITORY])),
    ];
    let apart = follower(&world, "apart", "guarded");
    let push = |agent: &WorkingCopy, branch: &str| {
        agent.branch(branch).commit_file(&format!("{branch}.sql"), "select 1");
        agent.push(branch)
    };
    push(&agents[0], "before").succeeds();

    let stricter = format!("{COMPANY}{}", SQL.replace("ask", "deny"));
    let tried = put(&world, "company", &stricter, &["--dry-run"]).succeeds();
    tried.says("+[rules.sql]").says("3 missions: named, own, unnamed").says("Nothing was changed");
    assert_eq!(versions(&world, "company"), [1]);
    put(&world, "company", &stricter, &[]).succeeds().says("Extended by: @team, @default");
    for (n, agent) in agents.iter().enumerate() {
        push(agent, &format!("after-{n}")).fails().says("(denied: ");
        assert_eq!(world.upstream().tip(&format!("after-{n}")), None);
    }
    push(&apart, "apart").succeeds();

    put(&world, "company", &stricter.replace('\n', "\r\n"), &[])
        .succeeds()
        .says("stays at version 2");
    assert_eq!(
        (versions(&world, "@company"), versions(&world, "team")),
        (vec![json!(2), json!(1)], vec![json!(1)])
    );
    let first = world.cli(&["policy", "show", "@company", "--written", "--version", "1"]);
    assert_eq!(first.succeeds().stdout, COMPANY);
    let own = world.cli_json(&["mission", "show", "own"]);
    assert_eq!((&own["policy_version"], &own["shared_policy"]["version"]), (&json!(1), &json!(2)));
    assert!(own["policies"][0]["written"].as_str().unwrap().contains("# Mine"), "{own}");
    assert!(own["policies"][0]["text"].as_str().unwrap().contains("[rules.sql]"), "{own}");
    let judged = world.pushes().into_iter().filter(|push| push["mission"] == "named");
    let mut judged = Vec::from_iter(judged.map(|push| push["shared_policy"]["version"].as_i64()));
    judged.sort();
    assert_eq!(judged, [Some(1), Some(2)]);
    world.cli(&["audit", "list"]).succeeds().says("policy.put");
}

#[test]
fn bad_input_gets_the_next_step_and_changes_nothing() {
    let world = World::new();
    put(&world, "company", &format!("{COMPANY}{SQL}"), &[]).succeeds();
    put(&world, "team", "extends = '@company'", &[]).succeeds();
    let agent =
        world.clone_as(&world.mission("m", "extends = '@team'\n[rules.sql]\napprovals = 1"));
    let before = world.cli_json(&["policy", "list"]);

    put(&world, "company", COMPANY, &[]).exits(1).says("would break the policy of mission m");
    put(&world, "company", "extends = '@team'", &[])
        .exits(1)
        .says("@company extends @team extends @company");
    put(&world, "new", "extends = '@new'", &[]).exits(1).says("loop");
    put(&world, "new", "extends = '@nobody'", &[]).exits(1).says("vaubaan policy put nobody FILE");
    put(&world, "team", COMPANY, &["--base-version", "7"]).exits(1).says("is at version 1");
    let unknown = ["mission", "create", "n", "--repo", REPOSITORY, "--policy", "@nobody"];
    world.cli(&unknown).exits(1).says("There is no shared policy @nobody");
    world
        .cli(&["mission", "update", "m", "--policy", "open", "--base-version", "2"])
        .exits(1)
        .says("is at version 1");
    world.cli(&["mission", "update", "m", "--adopt-rules"]).exits(1).says("follows @team");
    world.cli(&["policy", "remove", "company"]).exits(1).says("extended by @team");
    world.cli(&["policy", "remove", "team"]).exits(1).says("1 mission (m)");
    let file = json!({ "text": "extends = 'company.toml'" });
    world
        .api(Method::PUT, "/policies/new")
        .json(&file)
        .call()
        .has_status(400)
        .says("policy put NAME FILE");
    assert_eq!(world.cli_json(&["policy", "list"]), before);
    assert_eq!(world.cli_json(&["mission", "list"]).as_array().unwrap().len(), 1);

    // A finished mission uses its policy for as long as a push of it waits.
    agent.branch("fix").commit_file("a.sql", "select 1");
    let id = agent.push("fix").fails().push_id();
    world.cli(&["mission", "finish", "m"]).succeeds();
    world.cli(&["policy", "remove", "team"]).exits(1);
    world.cli(&["push", "approve", &id]).succeeds();
    put(&world, "company", COMPANY, &[]).succeeds();
    world.cli(&["policy", "remove", "team"]).succeeds();
    assert_eq!(
        (world.push_record(&id)["state"].as_str(), versions(&world, "team")),
        (Some("landed"), vec![json!(1)])
    );
    world.cli(&["mission", "show", "m"]).succeeds();
    agent.push("fix:other").fails().says("finished");
}

#[test]
fn a_template_keeps_its_policy_from_being_removed_or_broken() {
    let world = World::new();
    put(&world, "company", &format!("{COMPANY}{SQL}"), &[]).succeeds();
    let template = |verb, policy: &str| {
        world.cli(&["template", verb, "ci", "--repo", REPOSITORY, "--policy", policy])
    };
    template("create", "@nobody").exits(1).says("There is no shared policy @nobody");
    template("create", "@Company").succeeds();
    world.cli(&["policy", "remove", "company"]).exits(1).says("1 template (ci)");
    let own = world.sandbox.write("own.toml", "extends = '@company'\n[rules.sql]\napprovals = 1");
    template("update", &own).succeeds();
    world.cli(&["policy", "remove", "company"]).exits(1).says("1 template (ci)");
    put(&world, "company", COMPANY, &[]).exits(1).says("would break the policy of template ci");
    world.mission_with("run", &["--template", "ci", "--repo", REPOSITORY]);
    assert_eq!(world.cli_json(&["mission", "show", "run"])["shared_policy"]["name"], "company");
}

#[test]
fn an_expired_mission_is_not_extended_under_a_policy_that_was_removed() {
    let world = World::new();
    put(&world, "company", COMPANY, &[]).succeeds();
    world.mission_with("m", &["--repo", REPOSITORY, "--policy", "@company", "--expires", "1s"]);
    eventually("it has expired", || world.cli(&["policy", "remove", "company"]).is_success());
    world
        .cli(&["mission", "update", "m", "--expires", "1d"])
        .exits(1)
        .says("no shared policy @company");
    world.cli(&["mission", "update", "m", "--expires", "1d", "--policy", "open"]).succeeds();
}

#[test]
fn each_mission_pushes_only_under_its_own_name() {
    let world = World::new();
    let own = "extends = 'open'\nbranches = ['agent/{mission}/**']\ntags = ['{mission}-*']";
    put(&world, "own", own, &[]).succeeds();
    let agents = ["run-1", "run-2"].map(|name| follower(&world, name, "@own"));
    agents[0].push("main:agent/run-1/fix main:refs/tags/run-1-done").succeeds();
    agents[1].push("main:agent/run-1/other").fails().says("Allowed branches: agent/run-2/**");
    agents[1].push("main:refs/tags/run-1-again").fails();
    agents[1].push("main:agent/run-2/fix").succeeds();
    let refs = ["heads/agent/run-1/fix", "heads/agent/run-2/fix", "heads/main", "tags/run-1-done"];
    assert_eq!(
        Vec::from_iter(world.upstream().refs().into_keys()),
        refs.map(|it| format!("refs/{it}"))
    );
}

#[test]
fn the_offline_commands_ask_the_gateway_only_for_a_shared_policy() {
    let world = World::new();
    put(&world, "company", &format!("{COMPANY}branches = ['agent/{{mission}}']\n{SQL}"), &[])
        .succeeds();
    let person = world.person();
    person.commit_file("a.sql", "select 1");
    let (clone, file) =
        (person.path().to_str().unwrap(), world.sandbox.write("a.toml", "extends = '@company'"));
    let cases = "policy = 'a.toml'\nmission = 'm'\n[[cases]]\nbranch = 'agent/m'\npaths = ['a.sql']\nexpect = 'ask'";
    let cases = world.sandbox.write("cases.toml", cases);
    world.cli(&["policy", "show", &file]).succeeds().says("[rules.sql]");
    world.cli(&["policy", "lint", "@company", "--strict"]).succeeds();
    world.cli(&["policy", "test", &cases]).succeeds().says("1 passed");
    world.cli(&["policy", "replay", "@company", "--repo", clone]).succeeds().says("sql");
    world.cli(&["exposure", "--policy", "@company", "--repo", clone]).succeeds();
    world.gateway.kill();
    world.cli(&["policy", "show", "guarded"]).succeeds();
    world
        .cli(&["policy", "lint", &file])
        .exits(1)
        .says("a.toml:1: cannot get @company from the gateway");
}

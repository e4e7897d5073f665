//! Templates, and what a launcher may do with them.

use tests::*;

use crate::{
    console::visitor::{Visitor, Words, capture, field},
    people::add,
    waivers::commit_secret,
};

/// Runs a command of space-separated words as the holder of `token`.
#[track_caller]
fn run(world: &World, token: &str, line: &str) -> Output {
    world.gateway.cli_as(token, &Vec::from_iter(line.split(' ')))
}

#[track_caller]
fn admin(world: &World, line: &str) -> Output {
    run(world, &world.gateway.admin_token(), line)
}

/// The values of one field in a command's JSON list.
#[track_caller]
fn listed(world: &World, token: &str, line: &str, field: &str) -> Value {
    let list = run(world, token, &format!("{line} --json")).succeeds().json();
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// A gateway with the template `ci`, and the token of its launcher `runner`.
fn start() -> (World, String) {
    let world = World::new();
    let create = "template create ci --repo acme/* --policy guarded --expires 8h --launcher Runner --label team=web";
    admin(&world, create).succeeds().says("vaubaan user add Runner --role launcher");
    let token = add(&world, "runner --role launcher");
    (world, token)
}

/// Creates a mission from `ci`, and gives a clone of `repository` that has its key.
#[track_caller]
fn launch(world: &World, token: &str, name: &str, repository: &str) -> WorkingCopy {
    let line = format!("mission create {name} --template ci --repo {repository} --json");
    let created = run(world, token, &line).succeeds().json();
    let credentials = format!("://agent:{}@", created["key"].as_str().unwrap());
    world.clone_from(&created["remotes"][0].as_str().unwrap().replace("://", &credentials), &[])
}

/// Gives the held push's id and its tip.
#[track_caller]
fn hold(agent: &WorkingCopy, branch: &str) -> (String, String) {
    let tip = agent.commit_file(WORKFLOW, format!("name: {branch}\non: pull_request\n"));
    (agent.push(&format!("HEAD:refs/heads/{branch}")).fails().says("held").push_id(), tip)
}

#[test]
fn a_launcher_gets_no_more_than_its_template() {
    let (world, runner) = start();
    admin(&world, "template create wide --repo */* --policy open").succeeds();
    let audited = admin(&world, "audit list --json").json();
    for (arguments, why) in [
        ("--repo acme/app", "only from a template"),
        ("--template wide", "no template wide that names you"),
        ("--template absent", "no template absent that names you"),
        ("--template ci --repo acme/app */app", "*/app is outside template ci"),
        ("--template ci --repo acme/app.wiki", "A wiki needs"),
        ("--template ci --expires 9h", "at most 8h"),
        ("--template ci --policy open", "the template's policy"),
        ("--template ci --label Team=ops", "sets the label team=web"),
    ] {
        run(&world, &runner, &format!("mission create run {arguments}")).exits(1).says(why);
    }
    for (name, value) in
        [("policy_text", json!("extends = 'open'")), ("signing_keys", json!(["k"]))]
    {
        let request = world.gateway.request(Method::POST, "/api/v1/missions").bearer_auth(&runner);
        request
            .json(&json!({ "name": "run", "template": "ci", name: value }))
            .call()
            .has_status(403);
    }
    admin(&world, "mission create run --template ci --repo other/app").exits(1).says("outside");
    assert_eq!(admin(&world, "audit list --json").json(), audited);

    let created =
        run(&world, &runner, "mission create run --template CI --label run=1 --json").json();
    let got = ["repositories", "policy", "labels", "template", "created_by"].map(|it| &created[it]);
    assert_eq!(
        json!(got),
        json!([["acme/*"], "guarded", { "run": "1", "team": "web" }, "ci", "runner"])
    );
    let time = |field: &str| created[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("expires_at").duration_since(time("created_at")).as_secs(), 8 * 3600);
    let key = created["key_id"].as_str().unwrap();
    for line in [
        "mission update run --expires 30d",
        "key issue run",
        &format!("key rotate {key}"),
        "template update ci --repo */*",
        "template create own --repo */*",
        "template remove ci",
    ] {
        run(&world, &runner, line).exits(1).says("Only an admin");
    }
    assert_eq!(listed(&world, &runner, "template list", "name"), json!(["ci"]));
}

#[test]
fn a_launcher_sees_and_ends_only_its_own_missions_and_decides_no_push() {
    let (world, runner) = start();
    world.add_repository("acme/private");
    let other = add(&world, "nightly --role launcher");
    admin(&world, "template update ci --launcher runner,nightly").succeeds();
    let (own, tip) = hold(&launch(&world, &runner, "run-1", "acme/app"), "fix");
    let (foreign, _) = hold(&launch(&world, &other, "theirs", "acme/private"), "fix");

    assert_eq!(listed(&world, &runner, "mission list", "name"), json!(["run-1"]));
    assert_eq!(listed(&world, &runner, "key list", "mission"), json!(["run-1"]));
    assert_eq!(listed(&world, &runner, "push list --repo-part acme", "id"), json!([own]));
    assert_eq!(listed(&world, &runner, "push list --mission theirs", "id"), json!([]));
    assert_eq!(listed(&world, &runner, "template list", "launchers"), json!([["runner"]]));
    for line in ["mission show", "mission finish", "mission stop", "key list --mission"] {
        run(&world, &runner, &format!("{line} theirs")).exits(1).says("There is no mission theirs");
    }
    for verb in ["show", "diff", "wait", "approve", "cancel"] {
        run(&world, &runner, &format!("push {verb} {foreign}")).exits(1).says("There is no push");
    }
    for line in
        ["user list", "user show nightly", "audit list", "mission list --created-by nightly"]
    {
        run(&world, &runner, line).exits(1);
    }
    let visitor = Visitor::with_token(&world, &runner);
    for path in
        ["/", "/pushes", "/missions", "/missions/run-1", "/templates/ci", &format!("/pushes/{own}")]
    {
        let page = visitor.page(path);
        assert!(
            ["theirs", "private", "nightly", &foreign].iter().all(|it| !page.contains(it)),
            "{page}"
        );
    }
    assert!(visitor.page("/pushes").contains("<option value=\"acme/app\">"));

    run(&world, &runner, &format!("push approve {own}")).exits(1).says("You are a launcher");
    run(&world, &runner, &format!("push reject {own} --reason no"))
        .exits(1)
        .says("You are a launcher");
    run(&world, &runner, "mission finish run-1").succeeds();
    assert_eq!(world.upstream().tip("fix"), None);
    admin(&world, &format!("push approve {own}")).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    run(&world, &other, "mission stop theirs").succeeds();
    assert_eq!(world.push_record(&foreign)["state"], "cancelled");
    run(&world, &runner, "user token issue runner").succeeds();
}

#[test]
fn a_launcher_neither_waives_nor_sees_waivers_and_counts_as_no_approver() {
    let (world, runner) = start();
    let agent = launch(&world, &runner, "run-1", "acme/app");
    commit_secret(&agent, "deploy.env");
    let id = agent.push("HEAD:refs/heads/fix").fails().push_id();
    let record = world.push_record(&id).to_string();
    let waive = format!("push waive {id} {}", capture(&record, "\"fingerprint\":\"(\\w+)\""));
    run(&world, &runner, &waive).exits(1).says("You are a launcher");
    admin(&world, &waive).succeeds();
    assert_eq!(listed(&world, &runner, "waiver list", "id"), json!([]));

    let text = "extends = 'guarded'\n[rules.workflows]\napprovals = 2";
    let changed = world.api(Method::PATCH, "/templates/ci").json(&json!({ "policy_text": text }));
    changed.call().has_status(200).says("only admin may approve");
    let shown = run(&world, &runner, "template show ci --json").json();
    assert_eq!((&shown["policy_text"], &shown["warnings"]), (&json!(text), &json!([])));
}

#[test]
fn missions_outlive_a_change_to_their_template_which_bounds_how_many_are_active() {
    let (world, runner) = start();
    admin(&world, "template update ci --max-active 0").exits(1).says("1 to 100000");
    admin(&world, "template create CI --repo a/b").exits(1).says("There is a template ci already");
    admin(&world, "template update ci --max-active 1").succeeds().says("version 2");
    run(&world, &runner, "mission create run-1 --template ci").succeeds();
    run(&world, &runner, "mission create run-2 --template ci")
        .exits(1)
        .says("1 active mission at once");
    run(&world, &runner, "mission finish run-1").succeeds();
    run(&world, &runner, "mission create RUN-1 --template ci").exits(1).says("is taken");
    let agent = launch(&world, &runner, "run-2", "acme/app");

    admin(&world, "template update ci --repo other/* --no-launchers --max-active 5").succeeds();
    run(&world, &runner, "mission create run-3 --template ci").exits(1).says("names you");
    admin(&world, "template remove ci").succeeds().says("--template ci --state active");
    run(&world, &runner, "mission show run-2").succeeds();
    admin(&world, "user disable runner").succeeds().says("--created-by runner");
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));

    world.mission("by-hand", "guarded");
    let token = world.gateway.admin_token();
    for filter in ["--template CI", "--created-by Runner"] {
        let line = format!("mission list {filter} --state active");
        assert_eq!(listed(&world, &token, &line, "name"), json!(["run-2"]));
    }
    assert_eq!(
        listed(&world, &token, "audit list --action-part template.", "action"),
        json!(["template.removed", "template.updated", "template.updated", "template.created"])
    );
}

#[test]
fn a_stale_form_does_not_overwrite_a_template_unasked() {
    let (world, _) = start();
    let visitor = Visitor::admin(&world);
    let save = |page: &str| {
        let version = field(page, "version");
        visitor.post(
            "/templates/ci",
            &[("version", &version), ("repositories", "acme/app"), ("launchers", "runner")],
        )
    };
    let opened = visitor.page("/templates/ci");
    admin(&world, "template update ci --no-launchers").succeeds();
    let refused = save(&opened).has_status(409).text();
    Words::of(&refused).says("admin has changed template ci meanwhile").says("LaunchersNone");
    assert_eq!(world.cli_json(&["template", "show", "ci"])["launchers"], json!([]));
    save(&refused).has_status(303);
    assert_eq!(world.cli_json(&["template", "show", "ci"])["repositories"], json!(["acme/app"]));

    let auditor = Visitor::with_token(&world, &add(&world, "auditor-1 --role auditor"));
    auditor.reads("/templates/ci").says("acme/app").never_says("Save").never_says("Create mission");
    auditor.post("/templates/ci/missions", &[("name", "run")]).has_status(403);
    Visitor::with_token(&world, &add(&world, "reviewer-1")).get("/templates").has_status(403);
}

//! `vaubaan github connect`, with plain requests in place of the person's browser.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use base64::prelude::*;
use regex::Regex;
use test_backend::Membership;
use tests::*;

use crate::sign_in::browser::Browser;

/// A world whose gateway has no credential, and has never run.
pub(crate) fn unconnected() -> World {
    let world = World::builder().prepare();
    world.gateway.unset("VAUBAAN_GITHUB_TOKEN");
    world
}

pub(crate) fn connect(world: &World, flags: &[&str]) -> Command {
    let mut command = world.gateway.local_command(&["github", "connect", "--no-browser"]);
    command.args(flags).env("VAUBAAN_GITHUB_URL", world.github.url());
    command
}

fn first(pattern: &str, text: &str) -> String {
    let found = Regex::new(pattern).unwrap().captures(text);
    found.unwrap_or_else(|| panic!("no {pattern} in {text}"))[1].to_owned()
}

/// The first printed word that has `part`, once the command waits for the App.
pub(crate) fn address(run: &mut Running, part: &str) -> String {
    let said = run.wait_for_text("Waiting…");
    first(&format!(r"(\S*{part}\S*)"), &(said.stdout + &said.stderr))
}

struct Form {
    action: String,
    manifest: Value,
}

impl Form {
    fn on(page: &str) -> Self {
        let manifest = first(r#"name="manifest" value="([^"]*)""#, page).replace("&#34;", "\"");
        Self { action: first(r#"action="([^"]*)""#, page), manifest: manifest.parse().unwrap() }
    }

    fn of(run: &mut Running) -> Self {
        Self::on(&get(&address(run, "/start/")).call().has_status(200).text())
    }

    /// Gives the address that GitHub sends the browser back to.
    fn submit(&self) -> String {
        let answer = post(&self.action).form(&[("manifest", self.manifest.to_string())]).call();
        answer.has_status(302).header("location").unwrap().to_owned()
    }
}

fn install(world: &World, slug: &str, without: &str) {
    let page = format!("{}/github-apps/{slug}/installations/new", world.github.url());
    post(&page).form(&[("without", without)]).call().has_status(200);
}

fn connected() -> World {
    let world = unconnected();
    let mut run = connect(&world, &["--org", "acme"]).start();
    let back = Form::of(&mut run).submit();
    install(&world, "vaubaan-acme", "");
    get(&back).call().has_status(200);
    run.wait().succeeds();
    world
}

fn stored(world: &World, name: &str) -> String {
    fs::read_to_string(world.gateway.data_dir().join("github-app").join(name)).unwrap()
}

fn has_stored_nothing(world: &World) -> bool {
    let mut names = fs::read_dir(world.gateway.data_dir()).unwrap();
    names.all(|entry| entry.unwrap().file_name() == "tmp")
}

#[test]
fn a_connected_gateway_lands_a_push_and_signs_in_only_a_teams_members() {
    let world = unconnected();
    let mut run = connect(&world, &["--org", "acme", "--repo", REPOSITORY]).start();
    let (start, form) = (address(&mut run, "/start/"), Form::of(&mut run));
    assert!(form.action.starts_with(&format!("{}/organizations/acme/", world.github.url())));
    let permissions = json!({
        "actions": "write", "checks": "read", "contents": "write", "issues": "read", "members": "read",
        "metadata": "read", "pull_requests": "write", "statuses": "write", "workflows": "write",
    });
    assert_eq!(form.manifest["default_permissions"], permissions);
    assert_eq!(form.manifest["public"], false);
    assert_eq!(form.manifest.get("hook_attributes"), None);
    let (origin, state) = start.split_once("/start/").unwrap();
    for stray in ["/favicon.ico", "/", "/start/guess", "/created"] {
        let page = get(&format!("{origin}{stray}")).call().has_status(404);
        assert!(!page.text().contains(state));
    }

    let back = form.submit();
    for page in [&back, &back, &start] {
        get(page).call().has_status(200).says("/github-apps/vaubaan-acme/installations/new");
    }
    run.wait_for_text("/github-apps/vaubaan-acme/installations/new");
    install(&world, "vaubaan-acme", "");
    let (key, secret) = (stored(&world, "key.pem"), stored(&world, "client-secret"));
    let key = key.lines().nth(3).unwrap();
    let said = run.wait().succeeds().says("The credential may change workflows.");
    said.says("VAUBAAN_GITHUB_APP_KEY_FILE=").never_says(key).never_says(&secret);
    for (name, mode) in [("", 0o700), ("key.pem", 0o600), ("client-secret", 0o600)] {
        let file = fs::metadata(world.gateway.data_dir().join("github-app").join(name)).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, mode, "{name}");
    }

    let lock = ["lock", "--repo", REPOSITORY, "--branches", "agent/**"];
    world.gateway.local_command(&lock).run().succeeds().says("refs/heads/agent/");
    world.sandbox.write("data/vaubaan.toml", "github_reviewer_teams = ['acme/dba']");
    world.gateway.start();
    let agent = world.clone_as(&world.mission("fix", "guarded"));
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));

    world.github.sign_in_as(Some("reviewer-1"));
    assert_eq!(Browser::default().sign_in(&world.gateway, "github"), "/login?problem=no_role");
    world.github.set_membership("acme/dba", "reviewer-1", Membership::Active);
    assert_eq!(Browser::default().sign_in(&world.gateway, "github"), "/");

    world.gateway.local_command(&["backup", "copy"]).run().succeeds();
    let (mut kept, copy) =
        (world.gateway.log(), fs::read(world.sandbox.path().join("copy")).unwrap());
    flate2::read::GzDecoder::new(&copy[..]).read_to_string(&mut kept).unwrap();
    assert!(!kept.contains(key) && !kept.contains(&secret));
}

#[test]
fn with_no_tunnel_the_address_is_pasted_and_the_printed_command_lets_the_owner_in() {
    let world = unconnected();
    let mut command = connect(&world, &["--paste", "--name", "Our gateway", "--timeout", "90s"]);
    let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(run.stdout.take().unwrap());
    let page = (&mut output)
        .lines()
        .find_map(|line| BASE64_STANDARD.decode(line.unwrap().split_once(";base64,")?.1).ok());
    let form = Form::on(&String::from_utf8(page.unwrap()).unwrap());
    assert_eq!(form.manifest["default_permissions"].get("members"), None);
    let back = form.submit();
    install(&world, "our-gateway", "");
    write!(run.stdin.take().unwrap(), "\nyes\n {back}\r\n").unwrap();
    let mut said = String::new();
    output.read_to_string(&mut said).unwrap();
    assert!(run.wait().unwrap().success() && said.contains("That has no code."), "{said}");

    world.gateway.start();
    world.github.sign_in_as(Some("operator"));
    assert_eq!(Browser::default().sign_in(&world.gateway, "github"), "/login?problem=no_role");
    world.cli(&Vec::from_iter(first("vaubaan (user add .*)", &said).split(' '))).succeeds();
    assert_eq!(Browser::default().sign_in(&world.gateway, "github"), "/");
}

#[test]
fn a_wrong_state_stores_nothing_and_its_code_can_be_pasted_once() {
    let world = unconnected();
    let mut run = connect(&world, &["--org", "acme"]).start();
    let back = Form::of(&mut run).submit();
    get(&format!("{back}x")).call().has_status(400).says("that came back is wrong");
    run.wait().exits(1).says("The `state` that came back is wrong");
    connect(&world, &[]).run_with_input(back.as_bytes()).exits(1).says("`state`");
    assert!(has_stored_nothing(&world));

    install(&world, "vaubaan-acme", "");
    let code = first(r"code=(\w+)", &back);
    let result = connect(&world, &["--json"]).run_with_input(code.as_bytes()).succeeds().json();
    assert_eq!([&result["slug"], &result["doctor"][0]["result"]], ["vaubaan-acme", "ok"]);

    world.gateway.set("VAUBAAN_DATA_DIR", world.sandbox.fresh_path("data").to_str().unwrap());
    connect(&world, &[]).run_with_input(code.as_bytes()).exits(1).says("has been used already");
    assert!(has_stored_nothing(&world));
}

#[test]
fn a_second_run_resumes_at_installing_and_names_a_permission_that_was_not_accepted() {
    let world = unconnected();
    let mut run = connect(&world, &["--org", "acme"]).start();
    let back = Form::of(&mut run).submit();
    connect(&world, &[]).run().exits(1).says("Another `vaubaan github connect`");
    get(&back).call().has_status(200);
    run.kill();
    let key = stored(&world, "key.pem");

    let again = |flags| connect(&world, flags).run().says("already stored").never_says("/start/");
    again(&["--timeout", "1s"]).exits(1).says("was not installed within 1s").says("resumes here");
    again(&["--org", "other"]).exits(1).says("belongs to acme");
    install(&world, "vaubaan-acme", "workflows");
    again(&[]).exits(1).says("lacks a permission that the gateway uses (workflows: write)");
    install(&world, "vaubaan-acme", "");
    again(&["--org", "ACME"]).succeeds();
    again(&["--repo", "acme/absent"]).exits(1).says("FAILED");
    assert_eq!(stored(&world, "key.pem"), key);
}

#[test]
fn an_app_that_lacks_a_permission_is_kept_and_the_permission_is_named() {
    let world = unconnected();
    let mut run = connect(&world, &[]).start();
    let mut form = Form::of(&mut run);
    form.manifest["default_permissions"]["contents"] = "read".into();
    get(&form.submit()).call().has_status(400).says("contents: write");
    run.wait().exits(1).says("lacks a permission that the gateway uses (contents: write)");
    assert!(stored(&world, "key.pem").contains("PRIVATE KEY"));
}

#[test]
fn what_cannot_end_well_is_refused_before_github_is_asked() {
    let world = unconnected();
    let refused = |flags| connect(&world, flags).run().exits(1);
    refused(&["--timeout", "1s"]).says("no App was made within 1s");
    refused(&["--paste"]).says("Standard input was closed");
    refused(&["--org", "a/b"]).says("is not an organization's name");
    refused(&["--org", "other", "--repo", REPOSITORY]).says("Give --org acme.");
    assert!(has_stored_nothing(&world));
    world.gateway.set("VAUBAAN_DATA_DIR", &(world.sandbox.write("file", "") + "/data"));
    refused(&[]).says("cannot be written").never_says("/start/");
    assert!(world.github.requests().is_empty());
}

#[test]
fn a_settings_file_in_a_clone_does_not_choose_where_the_code_goes() {
    let (world, elsewhere) = (unconnected(), World::builder().prepare());
    let clone = world.person();
    clone.write("vaubaan.toml", format!("github_api_url = '{}/api/v3'", elsewhere.github.url()));
    let mut run = connect(&world, &["--org", "acme"]).current_dir(clone.path()).start();
    let back = Form::of(&mut run).submit();
    install(&world, "vaubaan-acme", "");
    get(&back).call().has_status(200);
    run.wait().succeeds().says("read only with --config");
    assert!(elsewhere.github.requests().is_empty());
}

#[test]
fn an_operators_own_folder_of_the_same_name_is_no_stored_app() {
    let world = World::builder().prepare();
    world.sandbox.write("data/github-app/key.pem", "An operator's own file");
    world.gateway.start();
    connect(&world, &[]).run().exits(1).says("Move it away");
}

#[test]
fn settings_that_disagree_with_the_stored_app_win_and_are_named() {
    let (world, other) = (connected(), World::builder().prepare());
    let doctor =
        |name, value: &str| world.gateway.local_command(&["doctor"]).env(name, value).run();
    doctor("VAUBAAN_LOG_LEVEL", "info").succeeds().says("App's key").never_says("stored-app");
    let with_token = doctor("VAUBAAN_GITHUB_TOKEN", &world.github.token()).succeeds();
    with_token
        .says("accepts the token")
        .says("VAUBAAN_GITHUB_TOKEN is set, so the gateway uses it");
    let moved = doctor("VAUBAAN_PUBLIC_URL", "https://git.example.com").succeeds();
    moved.says("comes back to https://git.example.com/login/github/callback");

    let made_at = format!("was made at {}", world.github.url());
    doctor("VAUBAAN_GITHUB_URL", &other.github.url()).exits(1).says(&made_at);
    connect(&world, &[])
        .env("VAUBAAN_GITHUB_URL", other.github.url())
        .run()
        .exits(1)
        .says(&made_at);
    let other_api = format!("{}/api/v3", other.github.url());
    doctor("VAUBAAN_GITHUB_API_URL", &other_api).exits(1).says(&made_at);
    assert!(other.github.requests().is_empty());

    world.gateway.set("VAUBAAN_GITHUB_TOKEN", &world.github.token()).start();
    assert!(world.gateway.log().contains("VAUBAAN_GITHUB_TOKEN is set"));
}

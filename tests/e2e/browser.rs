//! The console in real Chromium. Set `VAUBAAN_TEST_SCREENSHOTS` to a folder to keep a picture of each page.

mod bypasses;
mod chromium;
mod commit_statuses;
mod connect;
mod forms;
mod gitea;
mod live;
mod lock;
mod missions;
mod overview;
mod people;
mod policies;
mod push;
mod retention;
mod signs;
mod templates;
mod troubles;
mod trust;

use std::{env, fs, path::Path};

use chromium::Chromium;
use fantoccini::key::Key;
use tests::*;

const RISKY_WORKFLOW: &str = "\
name: CI
on: pull_request_target
permissions: write-all
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: acme/cache@main
        with:
          token: ${{ secrets.CACHE_TOKEN }}
      - run: cargo test
";

fn sign_in(world: &World, browser: &Chromium) {
    browser.open(world.cli_json(&["login"])["url"].as_str().unwrap());
    browser.shows("Sign out");
}

#[test]
#[ignore = "needs Chromium"]
fn a_push_is_seen_judged_and_landed_with_its_markup_shown_as_text() {
    let world = World::new();
    let browser = Chromium::start(&world);
    browser.open(&world.gateway.url());
    browser.shows("Sign in to vaubaan");
    sign_in(&world, &browser);
    browser.shows("Nothing is waiting");

    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    let marked = |place: &str| format!("<em>{place}\u{1b}[31m\u{202e}");
    let shown = |place: &str| format!("<em>{place}U+001B[31mU+202E");
    agent.write(WORKFLOW, RISKY_WORKFLOW).write(marked("file"), marked("line"));
    let tip = agent.write("other", "<em>unflagged").commit(&marked("message"));
    let (note, branch) = (format!("note={}", marked("note")), "<em>branch\u{202e}");
    agent
        .try_git(&["push", "-o", &note, "origin", &format!("HEAD:refs/heads/{branch}")])
        .fails()
        .says("held");

    browser.shows("Create branch <em>branchU+202E");
    browser.click(".push-row .title");
    browser.shows("Adds the trigger pull_request_target");
    ["file", "line", "message", "note"].iter().for_each(|place| browser.shows(&shown(place)));
    browser.click("#files .more");
    browser.shows("<em>unflagged");
    browser.find("#decision");
    assert_eq!(browser.evaluate("document.querySelectorAll('em').length"), 0);

    browser.click("#reject");
    browser.find("textarea:invalid:focus");
    assert_eq!(world.upstream().tip(branch), None);
    browser.type_in("textarea", &format!("Looks right{}", Key::Tab));
    browser.type_in("#approve:focus-visible", &Key::Enter);
    browser.find(".state.landed");
    browser.shows("Looks right");
    assert_eq!(world.upstream().tip(branch), Some(tip));
    assert_eq!(browser.errors(), [Value::Null; 0]);

    browser.click(".viewer button");
    browser.shows("Sign in to vaubaan");
}

/// Pushes in most states, by name.
fn a_days_work(world: &World) -> Vec<(&'static str, String)> {
    let agent = world.clone_as(&world.mission("speed-up-ci", "guarded"));
    let mut pushes = Vec::new();
    let mut push = |name, args: &[&str]| {
        agent.try_git(&[&["push", "origin", "HEAD"], args].concat());
        pushes.push((name, world.last_push()["id"].as_str().unwrap().to_owned()));
    };
    let start = |branch: &str| agent.git(&["switch", "--create", branch, "origin/main"]);

    start("docs");
    agent.commit_file("README.md", "# app\n\nIt answers.\n");
    push("landed", &[]);
    agent.git(&["commit", "--amend", "--message", "Say what the app does\n\nIt said nothing."]);
    push("forced", &["--force"]);
    start("deploy");
    let token = String::from_iter((0..36).map(|_| fastrand::alphanumeric()));
    agent.commit_file("deploy/settings.py", format!("TOKEN = 'ghp_{token}'\n"));
    push("refused", &[]);
    start(&"long-name-".repeat(12));
    agent.write("AGENTS.md", format!("Be\u{200b} careful.\r\n{}\n", "word".repeat(100)));
    agent.commit_file(WORKFLOW, RISKY_WORKFLOW);
    push("superseded", &[]);
    agent.git(&["checkout", "origin/main", "--", WORKFLOW]);
    agent.commit("Put the workflow back");
    push("superseding", &["-o", "pr"]);
    start("cache-builds");
    agent.write("src/lib.rs", "/// The answer.\npub fn answer() -> u64 {\n    42\n}\n");
    agent.commit("Widen the answer");
    agent.write(WORKFLOW, RISKY_WORKFLOW).commit("Cache builds between runs");
    push("held", &["-o", "note=Adds a build cache, so that CI is faster on pull requests."]);
    pushes
}

/// Checks the open page on a desktop and on a phone, in light and dark.
#[track_caller]
fn inspect(browser: &Chromium, name: &str) {
    for (width, scheme) in [(375, "light"), (1280, "dark"), (1280, "light")] {
        browser.emulate(width, 400, scheme);
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow), 0, "{name} is wider than {width} pixels");
        if let Some(folder) = env::var_os("VAUBAAN_TEST_SCREENSHOTS") {
            let height = browser.evaluate("document.documentElement.scrollHeight");
            browser.emulate(width, height.as_u64().unwrap() + 100, scheme);
            let file = Path::new(&folder).join(format!("{name}-{width}-{scheme}.png"));
            fs::write(file, browser.screenshot()).unwrap();
        }
    }
    browser.emulate(1280, 800, "light");
    assert_eq!(browser.errors(), [Value::Null; 0], "{name}");
}

#[test]
#[ignore = "needs Chromium"]
fn every_page_fits_a_phone_and_a_desktop() {
    let world = World::new();
    let pushes = a_days_work(&world);
    let browser = Chromium::start(&world);
    let visit = |name: &str, path: &str| {
        browser.open(&format!("{}{path}", world.gateway.url()));
        inspect(&browser, name);
    };
    visit("login", "/login");
    sign_in(&world, &browser);
    for (name, id) in &pushes {
        visit(name, &format!("/pushes/{id}"));
    }
    let held = format!("/pushes/{}", pushes.last().unwrap().1);
    visit("split", &format!("{held}?view=split"));
    visit("files", &format!("{held}/parts/files"));
    visit("history", "/pushes");
    visit("missing", "/pushes/0000000000000000");
    visit("mission", "/missions/speed-up-ci");
    visit("undo", "/missions/speed-up-ci/undo?since=1h");

    visit("missions", "/missions");
    visit("new-mission", "/missions/_new");
    browser.type_in("#new [name=name]", "docs");
    browser.type_in("#new [name=repositories]", &format!("acme/app{}", Key::Enter));
    browser.click("#key [data-copy]");
    assert_eq!(browser.evaluate("String(getSelection()).startsWith('vbk_')"), true);
    inspect(&browser, "key");
    visit("people", "/people");
    browser.type_in("#new [name=name]", &format!("dba{}", Key::Enter));
    browser.find("#token");
    inspect(&browser, "token");
    visit("person", "/people/dba");
    visit("tokens", "/tokens");
    visit("audit", "/audit");

    visit("inbox", "/");
    browser.click(".popover summary");
    inspect(&browser, "pausing");
    browser.click(".popover button");
    browser.shows("All pushes are paused");
    inspect(&browser, "paused");
}

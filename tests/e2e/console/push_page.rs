//! What a push's page shows, and what its buttons do.

use tests::*;

use super::{
    RISKY_WORKFLOW, agent, hold,
    visitor::{Visitor, Words, field, link},
};

#[test]
fn a_restarted_gateway_explains_a_hold_and_lands_it_on_approval() {
    for policy in ["guarded", "extends = 'guarded'\nhold_at = 'gateway'"] {
        let world = World::new();
        let agent = agent(&world, policy);
        agent.write("src/lib.rs", "pub fn answer() -> u32 {\n    43\n}\n");
        let id = hold(&agent);
        world.gateway.restart();
        let (admin, path) = (Visitor::admin(&world), format!("/pushes/{id}"));
        admin.reads("/").says("Create branch fix in acme/app").says("workflows");
        let page = admin.page(&path);
        Words::of(&page)
            .says("Why it is held")
            .says("Risky: Adds the trigger pull_request_target")
            .says("runs-on: ubuntu-latest")
            .says("runs-on: self-hosted")
            .says("0 of 1 from any reviewer")
            .says("src/lib.rs")
            .never_says("pub fn answer");
        admin.reads(&link(&page, "Show the diffs").unwrap()).says("pub fn answer");
        admin.get(&format!("{path}?view=split")).says("class=\"diff split");

        admin.post(&format!("{path}/approve"), &[("updates_digest", "other")]).has_status(409);
        admin.post(&format!("{path}/approve"), &[]).has_status(422);
        assert_eq!(world.upstream().tip("fix"), None);
        assert_eq!(admin.vote(&id, "approve", "").has_status(303).header("location"), Some(&*path));
        assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
        admin.reads(&path).says("Landed").says("admin approved").says("runs-on: self-hosted");
        admin.reads("/").says("Nothing is waiting");
    }
}

#[test]
fn a_rejection_needs_a_reason_which_reaches_the_agent() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let (id, admin) = (hold(&agent), Visitor::admin(&world));
    admin.vote(&id, "reject", " ").has_status(400).says("Give a reason");
    let long = "é".repeat(2001);
    admin.vote(&id, "reject", &long).has_status(400).says("Shorten it").says(&long);
    admin.vote(&id, "reject", "Keep the\r\nold trigger").has_status(303);
    agent.push("fix").fails().says("Keep the old trigger");
    assert_eq!(world.upstream().tip("fix"), None);
    admin
        .reads("/pushes?state=rejected&mission=+FIX-CI&repository=Acme/App")
        .says("Create branch fix");
    admin.reads("/pushes?state=landed&mission=&repository=").says("No pushes found");
    admin.get("/pushes?repository=a*").has_status(400).says("is not part of a name");
}

#[test]
fn text_from_a_push_stays_text() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let text = |place: &str| format!("<img>{place}\u{1b}[2J\u{202e}");
    agent.write(
        format!(".github/workflows/{}.yml", text("path")),
        format!("on: \"`<img>\"\n# {}\n", text("line")),
    );
    agent.write(text("other"), "").commit(&format!("{}\n\n{}", text("subject"), text("body")));
    let note = format!("note={}", text("note"));
    let pushed = agent.try_git(&["push", "-o", &note, "origin", "HEAD:refs/heads/<img>\u{202e}"]);
    let id = pushed.fails().push_id();
    let admin = Visitor::admin(&world);
    let of_push = ["", "?view=split", "/parts/files", "/parts/refs"]
        .map(|rest| format!("/pushes/{id}{rest}"));
    for path in of_push.iter().map(String::as_str).chain(["/", "/pushes", "/audit"]) {
        let html = admin.page(path);
        assert!(
            !html.contains("<img>") && !html.contains(['\u{1b}', '\u{202e}']),
            "{path}: {html}"
        );
    }
    let mut words = admin.reads(&of_push[0]).says("its own claim").says("adds invisible");
    for place in ["path", "line", "other", "subject", "body", "note"] {
        words = words.says(&format!("&lt;img&gt;{place}U+001B[2JU+202E"));
    }
}

#[test]
fn a_change_that_a_later_commit_undid_is_shown_and_named() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    agent.commit_file(WORKFLOW, RISKY_WORKFLOW);
    agent.git(&["revert", "--no-edit", "HEAD"]);
    let id = agent.push("fix").fails().push_id();
    let words = Visitor::admin(&world).reads(&format!("/pushes/{id}")).says("Flagged files 1");
    words.says("self-hosted").says("ends up as it is in the base").says("Show 1 more change");
}

#[test]
fn a_superseding_push_shows_what_changed_since() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let first = hold(agent.write("same.txt", "same\n"));
    agent.commit_file(WORKFLOW, RISKY_WORKFLOW.replace("cargo test", "cargo bench"));
    let second = agent.push("fix").fails().push_id();
    let admin = Visitor::admin(&world);
    let newer = link(&admin.page(&format!("/pushes/{first}")), "Go to the newer push").unwrap();
    assert_eq!(newer, format!("/pushes/{second}"));
    let since = link(&admin.page(&newer), "Show what changed in 1 file").unwrap();
    admin.reads(&since).says("cargo bench").says("+1 −1").never_says("same.txt");
}

#[test]
fn the_page_opens_while_github_is_down() {
    let world = World::new();
    let id = hold(&agent(&world, "guarded"));
    world.gateway.restart();
    let admin = Visitor::admin(&world);
    world.github.inject(Fault::new(On::Any, Effect::server_error(503)));
    let page = admin.page(&format!("/pushes/{id}"));
    Words::of(&page).says("Why it is held").says(WORKFLOW).says("The diff could not be loaded");
    assert!(!page.contains("id=\"approve\"") && page.contains("id=\"reject\""), "{page}");
    world.github.clear_faults();
    admin.reads(&link(&page, "Try again").unwrap()).says("self-hosted").says("Approve");
}

#[test]
fn a_push_of_twenty_thousand_files_opens_small_and_pages_to_its_end() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let mut script = "commit refs/heads/large\ncommitter agent <agent@example.com> 1 +0000\n\
                      data 0\nfrom refs/heads/fix\n"
        .to_owned();
    let mut add = |path: &str, text: &str| {
        script += &format!("M 644 inline {path}\ndata {}\n{text}\n", text.len());
    };
    (0..20_000)
        .for_each(|n| add(&format!("data/{:03}/{n:05}", n / 100), &format!("row {}\n", n % 100)));
    add(WORKFLOW, &String::from_iter((0..6000).map(|n| format!("# line {n}.\n"))));
    agent.command(&["fast-import", "--quiet"]).run_with_input(script.as_bytes()).succeeds();
    let id = agent.push("large").fails().push_id();
    world.gateway.restart();
    let admin = Visitor::admin(&world);

    world.github.clear_requests();
    let mut page = admin.page(&format!("/pushes/{id}"));
    assert!(page.len() < 1 << 20, "{} bytes", page.len());
    // The trees of the two commits, and the flagged file.
    assert_eq!(world.github.requests().iter().filter(|it| On::Fetch.matches(it)).count(), 2);
    Words::of(&page).says("Other files 20000").says("19900 left").never_says("# line 5999.");
    while let Some(next) = link(&page, "This diff goes on") {
        page = admin.page(&next);
    }
    Words::of(&page).says("# line 5999.");
    let part = |query: &str| admin.reads(&format!("/pushes/{id}/parts/{query}"));
    part("files?from=19990").says("data/199/19999").says("row 99").never_says("Show more");
    part(&format!("files?from={0}&row={0}", u64::MAX)).never_says("data/");
}

#[test]
fn a_waived_secret_can_be_pushed_and_is_never_shown() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let token = format!("ghp_{}", String::from_iter((0..36).map(|_| fastrand::alphanumeric())));
    agent.commit_file("fixture.txt", format!("{token}\n"));
    agent.push("fix").fails().says("denied");
    let path = format!("/pushes/{}", world.last_push()["id"].as_str().unwrap());
    let admin = Visitor::admin(&world);
    let page = admin.page(&path);
    Words::of(&page).says("fixture.txt").never_says(&token);
    admin
        .post(&format!("{path}/waive"), &[("fingerprint", &field(&page, "fingerprint"))])
        .has_status(303);
    admin.reads(&path).says("Waived");
    agent.push("fix").succeeds();
    let landed = format!("/pushes/{}", world.last_push()["id"].as_str().unwrap());
    admin.reads(&landed).says("ghp_*").never_says(&token);
}

#[test]
fn padding_does_not_hide_a_flagged_change() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    let padding = format!("# {}\n", "x".repeat(1000)).repeat(1100);
    agent.write(".github/workflows/a.yml", format!("on: pull_request_target\n{padding}"));
    agent.commit_file(WORKFLOW, "on: push\n");
    let id = agent.push("fix").fails().push_id();
    world.cli(&["push", "show", &id]).says("+on: pull_request_target");
    let flagged = admin.page(&format!("/pushes/{id}/parts/flagged"));
    admin.reads(&link(&flagged, "Open it on its own").unwrap()).says("pull_request_target");
}

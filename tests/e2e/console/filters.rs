//! Filtering the list of pushes and the audit log.

use regex::Regex;
use tests::*;

use super::visitor::{Visitor, Words, capture, link};
use crate::{audit::execute, people::add};

/// The missions `fix` and `Fix-CI` have pushed to `acme/app`, and `fix_tools` to `tools/app`.
fn with_pushes() -> World {
    let world = World::new();
    world.add_repository("tools/app");
    for (name, repository) in
        [("fix", REPOSITORY), ("Fix-CI", REPOSITORY), ("fix_tools", "tools/app")]
    {
        let mission = world.mission_with(name, &["--repo", repository]);
        let remote = mission.remote().replace(REPOSITORY, repository);
        let agent = world.clone_from(&remote, &[]);
        agent.commit_file("a", name);
        agent.push(&format!("main:{name}-branch")).succeeds();
    }
    world
}

fn offered(page: &str, field: &str) -> Vec<String> {
    let list = capture(page, &format!("<datalist id=\"known-{field}\">(.*?)</datalist>"));
    let values = Regex::new("value=\"([^\"]*)\"").unwrap();
    let mut names = Vec::from_iter(values.captures_iter(&list).map(|it| it[1].to_owned()));
    names.sort();
    names
}

/// One field of each record that a command lists, with spaces between.
fn listed(world: &World, command: &str, field: &str) -> String {
    let records = world.cli_json(&Vec::from_iter(command.split(' ')));
    let values = records.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap_or("-"));
    Vec::from_iter(values).join(" ")
}

#[test]
fn pushes_are_found_by_part_of_a_name_that_the_viewer_may_see() {
    let world = with_pushes();
    let admin = Visitor::admin(&world);
    admin.reads("/pushes?mission=+x-c+").says("Fix-CI-branch").never_says("fix-branch");
    admin.reads("/pushes?mission=FIX").says("fix-branch").never_says("Fix-CI-branch");
    admin.reads("/pushes?repository=TOOL").says("fix_tools-branch").never_says("fix-branch");
    admin.reads("/pushes?repository=Acme/App.git").says("fix-branch");
    assert_eq!(offered(&admin.page("/pushes"), "repository"), ["acme/app", "tools/app"]);
    for (query, kept) in [("mission=a*", "a*"), ("mission=fix&before=x", "fix")] {
        admin.get(&format!("/pushes?{query}")).has_status(400).says(&format!("value=\"{kept}\""));
    }

    let limited = Visitor::added(&world, &[("name", "dba"), ("repositories", "acme/*")]);
    let page = limited.page("/pushes?repository=app&mission=fi");
    assert_eq!(offered(&page, "repository"), ["acme/app"]);
    assert_eq!(offered(&page, "mission"), ["Fix-CI", "fix"]);
    Words::of(&page).says("fix-branch").never_says("tools");

    for (flags, missions) in [
        ("--mission fi", ""),
        ("--mission-part fi", "fix_tools Fix-CI fix"),
        ("--mission-part x_", "fix_tools"),
        ("--repo-part ACME --mission-part none", ""),
        ("--repo-part ACME", "Fix-CI fix"),
    ] {
        assert_eq!(listed(&world, &format!("push list {flags}"), "mission"), missions, "{flags}");
    }
}

#[test]
fn the_audit_log_is_filtered_by_parts_of_names_and_of_a_push_id() {
    let world = with_pushes();
    let (admin, push) = (Visitor::admin(&world), world.last_push());
    let id = push["id"].as_str().unwrap();
    let page = admin.page(&format!("/audit?push={}", id[..7].to_uppercase()));
    Words::of(&page).says("push.landed").says(id).never_says("acme/app");
    assert_eq!(offered(&page, "repository"), ["acme/app", "tools/app"]);
    assert!(offered(&page, "action").contains(&"push.landed".to_owned()));
    admin.reads("/audit?mission=-ci&action=LAND").says("Fix-CI").never_says("push.received");
    for (flags, missions) in [
        (&*format!("--push {} --action push.landed", &id[..7]), "fix_tools"),
        ("--action landed", ""),
        ("--action-part landed --repo-part acme", "Fix-CI fix"),
        ("--action-part landed --mission-part fix", "fix"),
    ] {
        assert_eq!(listed(&world, &format!("audit list {flags}"), "mission"), missions, "{flags}");
    }
    for bad in ["push=a-b", "since=soon", "since=1h&until=2h", "person=%00", "before=x"] {
        let answer = admin.get(&format!("/audit?mission=typed&{bad}")).has_status(400);
        answer.says("role=\"alert\"").says("name=\"mission\" value=\"typed\"");
    }
}

#[test]
fn the_audit_log_is_filtered_by_who_acted_or_is_concerned() {
    let world = World::new();
    let token = add(&world, "Lead --role admin");
    add(&world, "lead-2");
    world.gateway.cli_as(&token, &["user", "disable", "lead-2"]).succeeds();
    world.gateway.cli_as(&token, &["pause"]).succeeds();
    let of = |flags: &str, field| listed(&world, &format!("audit list {flags}"), field);
    assert_eq!(
        of("--person LEAD", "action"),
        "gateway.paused user.disabled token.issued user.added"
    );
    assert_eq!(of("--person lead", "concerns"), "- lead-2 Lead Lead");
    assert_eq!(of("--person-part ead", "concerns"), "- lead-2 lead-2 lead-2 Lead Lead");
    assert_eq!(of("--person ead", "action"), "");
    world.cli(&["audit", "list", "--action", "user.disabled"]).says("lead-2");

    let page = Visitor::admin(&world).page("/audit?person=D-2");
    Words::of(&page).says("user.disabled person:Lead concerns lead-2").never_says("gateway.paused");
    assert_eq!(offered(&page, "person"), ["Lead", "admin", "lead-2"]);
}

#[test]
fn a_period_has_exactly_its_entries_even_where_they_are_out_of_order() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    let (first_of_march, day) = (1_772_323_200_000_i64, 86_400_000);
    let times = [-1, 0, day, day - 1].into_iter().chain([2 * day; 60]).zip(1000..);
    let rows = times.map(|(at, seq)| {
        format!(
            "({seq}, {}, 'gateway', 'made.{seq}', NULL, NULL, NULL, '{{}}', '')",
            first_of_march + at
        )
    });
    execute(
        &world.gateway,
        &format!("INSERT INTO audit VALUES {}", Vec::from_iter(rows).join(", ")),
    );
    let of = |flags: &str| listed(&world, &format!("audit list {flags}"), "action");
    assert_eq!(of("--since 2026-03-01 --until 2026-03-01"), "made.1003 made.1001");
    assert_eq!(of("--until 2026-02-28T23:59:59Z"), "made.1000");
    assert_eq!(of("--until 2020-01-01"), "");
    assert_eq!(of("--since 1h"), "user.signed_in link.issued");

    let older =
        link(&admin.page("/audit?since=2026-03-02&until=2026-03-03"), "Show older").unwrap();
    admin.reads(&older).says("made.1002").never_says("made.1003").never_says("made.1063");
}

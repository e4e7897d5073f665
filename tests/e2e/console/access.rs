//! Who may see and do what, and the headers that protect a page.

use tests::*;

use super::{
    agent, hold,
    visitor::{Visitor, Words},
};

const ADMIN_PAGES: [&str; 6] = [
    "/missions",
    "/missions/fix-ci",
    "/missions/fix-ci/undo?since=1h",
    "/people",
    "/people/admin",
    "/audit",
];

fn pages(id: &str) -> Vec<String> {
    let of_push = ["", "/status", "/undo", "/parts/flagged", "/parts/commits"];
    let of_push = of_push.map(|rest| format!("/pushes/{id}{rest}"));
    ["/", "/pushes", "/tokens", "/waivers"]
        .iter()
        .chain(&ADMIN_PAGES)
        .map(ToString::to_string)
        .chain(of_push)
        .collect()
}

fn forms(id: &str, key: &str) -> Vec<String> {
    let of_push = ["approve", "reject", "cancel", "waive", "undo", "drop-restore-points"];
    let of_mission = ["", "/fix-ci/stop", "/fix-ci/adopt-rules", "/fix-ci/keys", "/fix-ci/undo"];
    let others = ["/pause", "/people", "/people/dba", "/people/dba/disable", "/people/dba/enable"];
    (of_push.iter().map(|action| format!("/pushes/{id}/{action}")))
        .chain(of_mission.map(|rest| format!("/missions{rest}")))
        .chain(["rotate", "revoke"].map(|action| format!("/keys/{key}/{action}")))
        .chain(others.into_iter().chain(["/tokens", "/tokens/any/revoke"]).map(Into::into))
        .chain(["link", "tokens", "tokens/any/revoke"].map(|rest| format!("/people/dba/{rest}")))
        .chain(["/waivers/any/revoke".into()])
        .collect()
}

#[test]
fn strangers_and_keys_are_sent_to_sign_in_and_see_nothing() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let id = hold(world.clone_as(&mission).branch("fix"));
    let key_id = world.push_record(&id)["key_id"].as_str().unwrap().to_owned();
    let gets = pages(&id).into_iter().map(|path| (Method::GET, path));
    let posts = forms(&id, &key_id).into_iter().map(|path| (Method::POST, path));
    for (method, path) in gets.chain(posts) {
        let request = || world.gateway.request(method.clone(), &path);
        for request in [
            request(),
            request().bearer_auth(&mission.key),
            request().basic_auth("agent", Some(&mission.key)),
            request().header("cookie", format!("vaubaan_session={}", mission.key)),
        ] {
            let answer = request.call().has_status(303);
            assert!(answer.header("location").unwrap().starts_with("/login"), "{path}");
            assert!(answer.body.is_empty(), "{path}");
        }
    }
    let login = world.gateway.request(Method::GET, "/login?problem=<i>made-up&next=/<i>").call();
    assert!(!login.has_status(200).says("vaubaan login").text().contains("<i>"));
    assert_eq!(world.push_record(&id)["state"], "held");
}

#[test]
fn no_form_counts_without_its_own_sessions_token() {
    let world = World::new();
    let id = hold(&agent(&world, "guarded"));
    let record = world.push_record(&id);
    let (admin, elsewhere) = (Visitor::admin(&world), Visitor::admin(&world));
    let digest = ("updates_digest", record["updates_digest"].as_str().unwrap());
    for path in forms(&id, record["key_id"].as_str().unwrap()) {
        for form in [&[digest][..], &[digest, ("csrf", "")], &[digest, ("csrf", &elsewhere.csrf)]] {
            admin.post_as_is(&path, form).has_status(403).says("Load the page again");
        }
    }
    assert_eq!(world.push_record(&id)["state"], "held");
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn every_page_is_protected_and_has_nothing_inline() {
    let world = World::new();
    let id = hold(&agent(&world, "guarded"));
    let admin = Visitor::admin(&world);
    for path in pages(&id).iter().map(String::as_str).chain(["/login", "/pushes/nonsense"]) {
        let answer = admin.get(path);
        let policy = answer.header("content-security-policy").unwrap();
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe"));
        assert_eq!(answer.header("x-content-type-options"), Some("nosniff"));
        assert_eq!(answer.header("cache-control"), Some("no-store"));
        assert_eq!(answer.header("referrer-policy"), Some("same-origin"));
        let html = answer.says("<!doctype html>").text();
        assert_eq!(html.matches("<script").count(), 1, "{path}");
        assert!(!html.contains("<style") && !html.contains(" style="), "{path}");
    }
}

#[test]
fn a_reviewer_sees_only_their_repositories_and_no_admin_page() {
    let world = World::new();
    let id = hold(&agent(&world, "guarded"));
    let outsider = Visitor::added(&world, &[("name", "reviewer-1"), ("repositories", "other/*")]);
    outsider.reads("/").says("Nothing is waiting").never_says("Missions");
    outsider.reads("/pushes?repository=acme/app").says("No pushes found");
    for rest in ["", "/status", "/parts/flagged"] {
        let answer = outsider.get(&format!("/pushes/{id}{rest}")).has_status(404);
        Words::of(&answer.text()).never_says("acme/app");
    }
    for path in ADMIN_PAGES {
        outsider.get(path).has_status(403);
    }
    outsider.post("/pause", &[("paused", "true")]).has_status(403);
    let digest = world.push_record(&id)["updates_digest"].as_str().unwrap().to_owned();
    outsider.post(&format!("/pushes/{id}/approve"), &[("updates_digest", &digest)]).has_status(404);
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn the_page_says_whose_approval_is_still_due() {
    let world = World::new();
    let policy = "extends = 'guarded'\n[rules.workflows]\nreviewers = ['ci team']\napprovals = 2";
    let agent = agent(&world, policy);
    let id = hold(&agent);
    let page = format!("/pushes/{id}");
    let admin = Visitor::admin(&world);
    admin.reads("/").says("waits for ci team");
    admin.reads(&page).says("0 of 2 from ci team").says("This push is for ci team to decide");
    admin.vote(&id, "approve", "").has_status(403);

    let member = |name| Visitor::added(&world, &[("name", name), ("groups", "ci team, other")]);
    let first = member("reviewer-1");
    first.vote(&id, "approve", "").has_status(303);
    first.reads(&page).says("1 of 2, waits for ci team").says("You have approved");
    assert_eq!(world.upstream().tip("fix"), None);
    member("reviewer-2").vote(&id, "approve", "").has_status(303);
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

//! In the console, a launcher sees and ends only its own missions.

use tests::*;

use super::{
    auditor::{crawl, submit},
    hold,
    visitor::Visitor,
};
use crate::{
    people::add,
    waivers::{commit_secret, push_and_waive},
};

#[test]
fn no_page_shows_a_launcher_anothers_work_and_no_form_of_an_admin_takes_it() {
    let world = World::new();
    let runner = add(&world, "runner --role launcher");
    let template = "template create ci --repo acme/app --launcher runner";
    world.cli(&Vec::from_iter(template.split(' '))).succeeds();
    world.cli(&["template", "create", "secluded-template", "--repo", REPOSITORY]).succeeds();
    let policy = world.api(Method::PUT, "/policies/secluded-policy");
    policy.json(&json!({ "text": "extends = 'guarded'" })).call().has_status(200);
    add(&world, "secluded-person");
    let other = world.clone_as(&world.mission("secluded-mission", "guarded"));
    commit_secret(&other, "settings.py");
    push_and_waive(&world, &other, &world.gateway.admin_token());
    let rejected = hold(&other);
    world.cli(&["push", "reject", &rejected, "--reason", "A secluded reason"]).succeeds();
    other.push("fix:secluded-branch").fails().says("held");

    let create = ["mission", "create", "own", "--template", "ci", "--json"];
    let created = world.gateway.cli_as(&runner, &create).succeeds().json();
    let login = format!("://agent:{}@", created["key"].as_str().unwrap());
    let url = created["remotes"][0].as_str().unwrap().replace("://", &login);
    let own = format!("/pushes/{}", hold(world.clone_from(&url, &[]).branch("fix")));

    let (launcher, admin) = (Visitor::with_token(&world, &runner), Visitor::admin(&world));
    let ((pages, offered), (all_pages, all_forms)) = (crawl(&launcher), crawl(&admin));
    for path in ["/missions/own", "/templates/ci", &own] {
        assert!(pages.contains(path), "{path} is not among {pages:?}");
    }
    for path in pages.union(&all_pages) {
        let answer = launcher.get(path);
        assert!([200, 403, 404].contains(&answer.status), "{path}: {answer:?}");
        // A refusal or a filter may repeat what the address has.
        let shows = |text: &str| answer.text().contains(text) && !path.contains(text);
        assert!(!shows("secluded") && !shows(&rejected), "{path}: {answer:?}");
    }

    let is_own = |path: &str| {
        let of_mission = ["/missions/own/finish", "/missions/own/stop", "/templates/ci/missions"];
        let of_person = ["/logout", "/tokens", "/people/runner/tokens", "/people/runner/link"];
        of_mission.contains(&path) || of_person.iter().any(|start| path.starts_with(start))
    };
    assert!(offered.keys().all(|path| is_own(path)), "{offered:?}");
    let audited = world.cli_json(&["audit", "list"]);
    for (path, fields) in all_forms.into_iter().filter(|(path, _)| !is_own(path)) {
        let answer = submit(&launcher, &path, fields);
        assert!([403, 404].contains(&answer.status), "{path}: {answer:?}");
        assert!(!answer.text().contains("Load the page again"), "{path}: {answer:?}");
    }
    assert_eq!(world.cli_json(&["audit", "list"]), audited);
    launcher.post("/missions/own/finish", &[]).has_status(303);
    assert_eq!(world.cli_json(&["mission", "show", "own"])["state"], "finished");
}

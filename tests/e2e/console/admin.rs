//! Missions, keys, people, undo and the pause switch.

use tests::*;

use super::{
    agent, hold,
    visitor::{Visitor, Words, capture, field},
};

fn clone_url(answer: Response) -> String {
    capture(&answer.has_status(200).text(), "git clone ([^<]+)<")
}

#[test]
fn a_missions_keys_work_from_creation_until_they_are_ended() {
    let world = World::new();
    let admin = Visitor::admin(&world);
    let works = |url: &str| world.try_git(&["ls-remote", url]).is_success();
    let draft =
        [("name", " fix-ci "), ("repositories", "acme/app,\r\nacme/lib"), ("policy", "open")];
    let mistyped = admin.post("/missions", &[&draft[..], &[("expires", "soon")]].concat());
    mistyped
        .has_status(400)
        .says("is not a duration")
        .says("acme/lib")
        .says("value=\"open\" checked");
    let first = clone_url(admin.post("/missions", &draft));
    assert!(works(&first));
    admin.reads("/missions").says("fix-ci open").says("acme/app, acme/lib");

    let newest_key = || capture(&admin.page("/missions/fix-ci"), "/keys/(\\w+)/rotate");
    let second = clone_url(admin.post(&format!("/keys/{}/rotate", newest_key()), &[]));
    assert!(!works(&first) && works(&second));
    admin.post(&format!("/keys/{}/revoke", newest_key()), &[]).has_status(303);
    let third = clone_url(admin.post("/missions/fix-ci/keys", &[("duration", "1h")]));
    assert!(!works(&second) && works(&third));
    admin.post("/missions/fix-ci/stop", &[]).has_status(303);
    assert!(!works(&third));
    admin.reads("/audit?action=mission.stopped").says("person:admin").never_says("key.issued");
}

#[test]
fn a_force_push_lists_what_it_dropped_and_can_be_undone() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    let before = agent.commit_file("lost.txt", "a");
    agent.push("fix").succeeds();
    let force = || {
        agent.git(&["commit", "--amend", "--message", "Rewritten"]);
        agent.push("--force fix").succeeds();
        format!("/pushes/{}", world.last_push()["id"].as_str().unwrap())
    };
    let path = force();
    admin
        .reads(&path)
        .says("Loses 1 commit: left on no branch")
        .says("Change lost.txt")
        .says("Undo this push");
    admin.reads(&format!("{path}/undo")).says("Restore 1 ref");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    admin.post(&format!("{path}/undo"), &[]).has_status(200).says("Restored");
    assert_eq!(world.upstream().tip("fix"), Some(before));
    admin.reads("/pushes").says("Undo: Force-push branch fix");

    let kept = world.upstream().undo_refs().len();
    admin.post(&format!("{path}/drop-restore-points"), &[]).has_status(303);
    eventually("the restore point is gone", || world.upstream().undo_refs().len() == kept - 1);
    admin.reads(&path).never_says("Drop restore points");
}

#[test]
fn undoing_a_mission_restores_only_what_its_preview_showed() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    admin.get("/missions/fix-ci/undo?since=lately").has_status(400);
    let preview = admin.page("/missions/fix-ci/undo?since=1h");
    Words::of(&preview).says("Restore 1 ref").says("will be deleted");
    agent.push("fix:later").succeeds();
    let (since, until) = (field(&preview, "since"), field(&preview, "until"));
    admin.post("/missions/fix-ci/undo", &[("since", &since), ("until", &until)]).says("Restored");
    assert_eq!(world.upstream().tip("fix"), None);
    assert_eq!(world.upstream().tip("later"), Some(agent.head()));
}

#[test]
fn an_admin_pauses_resumes_and_cancels() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    admin.post("/pause", &[("paused", "true"), ("reason", "An incident")]).has_status(303);
    admin.reads("/pushes").says("All pushes are paused. An incident");
    agent.push("fix").fails().says("An incident");
    admin.post("/pause", &[("paused", "false")]).has_status(303);
    admin.reads("/pushes").never_says("All pushes are paused");
    let id = hold(&agent);
    admin.post(&format!("/pushes/{id}/cancel"), &[]).has_status(303);
    assert_eq!(world.push_record(&id)["state"], "cancelled");
}

#[test]
fn changing_or_disabling_a_person_takes_effect_at_once() {
    let world = World::new();
    let (admin, dba) = (Visitor::admin(&world), Visitor::added(&world, &[("name", "dba")]));
    admin.post("/people", &[("name", "dba"), ("groups", "typed")]).has_status(409).says("typed");
    dba.get("/people").has_status(403);
    admin.post("/people/dba", &[("role", "admin")]).has_status(303);
    dba.reads("/people").says("Admin dba");
    admin.post("/people/dba/disable", &[]).has_status(303);
    dba.get("/").has_status(303);
    admin.post("/people/dba/enable", &[]).has_status(303);
    admin.reads("/people").never_says("Disabled");
}

#[test]
fn a_reviewer_issues_and_revokes_their_own_token() {
    let world = World::new();
    let dba = Visitor::added(&world, &[("name", "dba")]);
    dba.post("/tokens", &[("expires", "soon")]).has_status(400).says("is not a duration");
    let page = dba.post("/tokens", &[("expires", "1h")]).has_status(200).text();
    let token = capture(&page, "VAUBAAN_TOKEN=([^<]+)<");
    world.gateway.cli_as(&token, &["push", "list"]).succeeds();
    dba.reads("/tokens").never_says(&token);

    let revoke = capture(&page, "(/tokens/\\w+/revoke)");
    Visitor::added(&world, &[("name", "other")]).post(&revoke, &[]).has_status(404);
    dba.post(&revoke, &[]).has_status(303);
    world.gateway.cli_as(&token, &["push", "list"]).exits(1);
}

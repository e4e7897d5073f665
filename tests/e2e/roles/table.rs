//! Who may call each route of the API. A route has several cases where that depends on the request.

use tests::*;

use super::{
    Caller::{self, *},
    Case,
    scene::{MISSION_PREFIX, Scene, Subject, TEMPLATE, WORKLOADS},
};

const PEOPLE: &[Caller] = &[Launcher, OtherLauncher, Auditor, Reviewer, OtherReviewer, Admin];
const PUSH_READERS: &[Caller] = &[Launcher, Auditor, Reviewer, Admin];
const MISSION_READERS: &[Caller] = &[Launcher, Auditor, Admin];
const ANY_LAUNCHER_OR_AUDITOR: &[Caller] = &[Launcher, OtherLauncher, Auditor, Admin];
const AUDITORS: &[Caller] = &[Auditor, Admin];
const REVIEWERS: &[Caller] = &[Reviewer, Admin];
const OWNERS: &[Caller] = &[Launcher, Admin];
const ADMINS: &[Caller] = &[Admin];

fn case(
    route: &'static str,
    allowed: &'static [Caller],
    subject: fn(&Scene, Caller) -> Subject,
) -> Case {
    Case { route, allowed, subject, private: None, outsiders: &[] }
}

/// Nothing in particular. Where the route takes a person's name, the caller's own.
fn plain(_: &Scene, _: Caller) -> Subject {
    Subject::none()
}

fn held(scene: &Scene, _: Caller) -> Subject {
    scene.held.clone()
}

fn mission(scene: &Scene, _: Caller) -> Subject {
    scene.mission()
}

fn person(scene: &Scene, _: Caller) -> Subject {
    scene.person()
}

fn bypass(scene: &Scene, _: Caller) -> Subject {
    let id = crate::bypass_records::record(
        &scene.world,
        &scene.fresh(MISSION_PREFIX),
        None,
        &"1".repeat(40),
    );
    Subject { id, ..Subject::none() }
}

fn body(body: Value) -> Subject {
    Subject::none().body(body)
}

pub fn cases() -> Vec<Case> {
    [missions(), templates(), policies(), pushes(), people(), gateway()]
        .into_iter()
        .flatten()
        .collect()
}

fn missions() -> Vec<Case> {
    vec![
        case("GET /missions", ANY_LAUNCHER_OR_AUDITOR, plain).hiding(MISSION_PREFIX),
        case("POST /missions", ADMINS, |it, _| {
            body(json!({ "name": it.fresh("new"), "repositories": [REPOSITORY] }))
        }),
        case("POST /missions", &[Launcher, OtherLauncher, Admin], |it, _| {
            body(json!({ "name": it.fresh("new"), "template": TEMPLATE }))
        }),
        case("GET /missions/{name}", MISSION_READERS, held),
        case("PATCH /missions/{name}", ADMINS, |it, _| {
            it.mission().body(json!({ "policy": "open" }))
        }),
        case("POST /missions/{name}/finish", OWNERS, mission),
        case("POST /missions/{name}/finish", &[AgentKey, Admin], |it, _| it.workloads_mission()),
        case("POST /missions/{name}/stop", OWNERS, mission),
        case("POST /missions/{name}/stop", ADMINS, |it, _| it.workloads_mission()),
        case("POST /missions/{name}/undo", ADMINS, |it, _| it.landed()),
        case("POST /missions/{name}/keys", ADMINS, mission),
        case("POST /policy-check", ADMINS, |_, _| body(json!({ "repositories": [REPOSITORY] }))),
        case("GET /keys", ANY_LAUNCHER_OR_AUDITOR, plain).hiding(MISSION_PREFIX),
        case("GET /keys", MISSION_READERS, |it, _| {
            Subject::none().query(&format!("mission={}", it.held.name.as_ref().unwrap()))
        }),
        case("POST /keys/{id}/rotate", ADMINS, mission),
        case("POST /keys/{id}/revoke", ADMINS, mission),
    ]
}

fn templates() -> Vec<Case> {
    vec![
        case("GET /templates", ANY_LAUNCHER_OR_AUDITOR, plain),
        case("POST /templates", ADMINS, |it, _| {
            body(json!({ "name": it.fresh("new"), "repositories": [REPOSITORY] }))
        }),
        case("GET /templates/{name}", MISSION_READERS, |it, _| {
            let template = it.template();
            let path = format!("/templates/{}", template.name.as_ref().unwrap());
            it.call(Admin, Method::PATCH, &path, json!({ "launchers": [Launcher.person()] }));
            template
        }),
        case("PATCH /templates/{name}", ADMINS, |it, _| {
            it.template().body(json!({ "policy": "open" }))
        }),
        case("DELETE /templates/{name}", ADMINS, |it, _| it.template()),
        case("POST /templates/{name}/exchange", &[WorkloadToken], |_, _| Subject::named(WORKLOADS)),
    ]
}

fn policies() -> Vec<Case> {
    fn policy(scene: &Scene, _: Caller) -> Subject {
        let name = scene.fresh("policy");
        let text = json!({ "text": "extends = 'guarded'" });
        scene.call(Admin, Method::PUT, &format!("/policies/{name}"), text);
        Subject::named(&name)
    }
    vec![
        case("GET /policies", AUDITORS, plain),
        case("GET /policies/{name}", AUDITORS, policy),
        case("GET /policies/{name}/history", AUDITORS, policy),
        case("PUT /policies/{name}", ADMINS, |it, caller| {
            policy(it, caller).body(json!({ "text": "extends = 'open'" }))
        }),
        case("DELETE /policies/{name}", ADMINS, policy),
    ]
}

fn pushes() -> Vec<Case> {
    vec![
        case("GET /pushes", PEOPLE, plain).hiding(MISSION_PREFIX),
        case("GET /pushes/{id}", PUSH_READERS, held),
        case("GET /pushes/{id}/wait", PUSH_READERS, |it, _| it.held.clone().query("seconds=0")),
        case("GET /pushes/{id}/refs", PUSH_READERS, held),
        case("GET /pushes/{id}/diff", PUSH_READERS, held),
        case("GET /pushes/{id}/diff", PUSH_READERS, |it, _| {
            it.held.clone().query(&format!("since={}", it.held.id))
        }),
        case("GET /pushes/{id}/receipt", PUSH_READERS, |it, _| it.landed()),
        case("GET /pushes/{id}/receipt/policy", MISSION_READERS, |it, _| it.landed()),
        case("POST /pushes/{id}/approve", REVIEWERS, |it, _| it.hold()),
        case("POST /pushes/{id}/reject", REVIEWERS, |it, _| {
            it.hold().body(json!({ "reason": "No" }))
        }),
        case("POST /pushes/{id}/cancel", ADMINS, |it, _| it.hold()),
        case("POST /pushes/{id}/waive", REVIEWERS, |it, _| it.leak()),
        case("POST /pushes/{id}/undo", ADMINS, |it, _| it.landed()),
        case("DELETE /pushes/{id}/restore-points", ADMINS, |it, _| it.deletion()),
        case("GET /why", PEOPLE, |it, _| {
            let commit = it.world.push_record(&it.landed().id)["updates"][0]["new"].take();
            Subject::none().query(&format!("commit={}", commit.as_str().unwrap()))
        })
        .hiding(MISSION_PREFIX),
        case("GET /stats", PEOPLE, plain).hiding("workflows"),
        case("GET /waivers", PEOPLE, plain).hiding(MISSION_PREFIX).also_from(&[Launcher]),
        case("POST /waivers/{id}/revoke", REVIEWERS, |it, _| it.waiver(Reviewer)),
        case("POST /waivers/{id}/revoke", ADMINS, |it, _| it.waiver(Admin)),
    ]
}

fn people() -> Vec<Case> {
    vec![
        case("GET /user", PEOPLE, plain),
        case("GET /users", AUDITORS, plain),
        case("POST /users", ADMINS, |it, _| body(json!({ "name": it.fresh("new") }))),
        case("GET /users/{name}", PEOPLE, plain),
        case("GET /users/{name}", AUDITORS, person),
        case("PATCH /users/{name}", ADMINS, |it, _| it.person().body(json!({ "role": "admin" }))),
        case("PATCH /users/{name}", ADMINS, |_, _| body(json!({ "groups": ["security"] }))),
        case("POST /users/{name}/disable", ADMINS, person),
        case("POST /users/{name}/enable", ADMINS, |it, _| it.disabled_person()),
        case("POST /users/{name}/move", ADMINS, |it, _| {
            it.person()
                .body(json!({ "issuer": "https://id.example.com", "subject": it.fresh("id") }))
        }),
        case("GET /users/{name}/tokens", PEOPLE, plain),
        case("GET /users/{name}/tokens", AUDITORS, person),
        case("POST /users/{name}/tokens", PEOPLE, plain),
        case("POST /users/{name}/tokens", ADMINS, person),
        case("POST /users/{name}/tokens/{id}/revoke", PEOPLE, |it, caller| Subject {
            id: it.spare_token(caller.person().unwrap()),
            ..Subject::none()
        }),
        case("POST /users/{name}/tokens/{id}/revoke", ADMINS, person),
        case("POST /login-links", PEOPLE, plain),
        case("POST /login-links", ADMINS, |it, _| body(json!({ "user": it.person().name }))),
    ]
}

fn gateway() -> Vec<Case> {
    vec![
        case("GET /lock", AUDITORS, |_, _| Subject::none().query("repository=acme/app")),
        case("GET /watcher", PEOPLE, |_, _| Subject::none()).also_from(&[Launcher]),
        case("GET /bypasses", PEOPLE, bypass).hiding(MISSION_PREFIX).also_from(&[Launcher]),
        case("POST /bypasses/{id}/acknowledge", ADMINS, bypass),
        case("GET /status", PEOPLE, plain),
        case("POST /status/check", ADMINS, plain),
        case("GET /audit", AUDITORS, plain),
        case("GET /audit/export", AUDITORS, plain),
        case("GET /audit/key", PEOPLE, plain),
        case("GET /retention", AUDITORS, plain),
        case("POST /prune", ADMINS, |_, _| body(json!({ "before": "1d" }))),
        case("GET /audit/archive", ADMINS, |_, _| Subject::none().query("before=now")),
        case("POST /audit/archive", ADMINS, |it, _| {
            let newest = it.changes().0;
            body(json!({ "first": 1, "last": newest["seq"], "hash": newest["hash"] }))
        }),
        case("GET /pause", PEOPLE, plain),
        // This comes last, since the other cases need pushes.
        case("PUT /pause", ADMINS, |_, _| body(json!({ "paused": true }))),
    ]
}

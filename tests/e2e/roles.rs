//! Every route of the API as each role: who is answered, who is refused, and that a refusal changes nothing.

mod scene;
mod table;

use std::collections::BTreeSet;

use scene::{Scene, Subject};
use tests::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Caller {
    NoToken,
    /// A key of the mission that the request is about.
    AgentKey,
    /// An unused OIDC token that the template `workloads` trusts.
    WorkloadToken,
    /// The key of another mission, which such a token started.
    WorkloadKey,
    /// The launcher who created that mission.
    Launcher,
    /// Another launcher of the same template.
    OtherLauncher,
    Auditor,
    Reviewer,
    /// A reviewer who is limited to other repositories.
    OtherReviewer,
    Admin,
}

use Caller::*;

const CALLERS: [Caller; 10] = [
    NoToken,
    AgentKey,
    WorkloadToken,
    WorkloadKey,
    Launcher,
    OtherLauncher,
    Auditor,
    Reviewer,
    OtherReviewer,
    Admin,
];

impl Caller {
    /// The name of the person, if the caller is one.
    fn person(self) -> Option<&'static str> {
        Some(match self {
            NoToken | AgentKey | WorkloadToken | WorkloadKey => return None,
            Launcher => "runner",
            OtherLauncher => "nightly",
            Auditor => "auditor-1",
            Reviewer => "reviewer-1",
            OtherReviewer => "reviewer-2",
            Admin => "admin-1",
        })
    }
}

/// One valid request, and who may make it. Everyone else must be refused.
struct Case {
    /// As the description has it, without `/api/v1`.
    route: &'static str,
    allowed: &'static [Caller],
    /// Makes what the request is about, for this caller.
    subject: fn(&Scene, Caller) -> Subject,
    /// Of a list or a count: text that is in every answer but those to `OtherLauncher`, `OtherReviewer` and `outsiders`.
    private: Option<&'static str>,
    outsiders: &'static [Caller],
}

impl Case {
    fn hiding(self, text: &'static str) -> Self {
        Self { private: Some(text), ..self }
    }

    fn also_from(self, outsiders: &'static [Caller]) -> Self {
        Self { outsiders, ..self }
    }

    /// Whether a success changes something, and so must be audited.
    fn is_change(&self) -> bool {
        !self.route.starts_with("GET ") && !self.route.ends_with("check")
    }

    fn send(&self, scene: &Scene, caller: Caller, subject: &Subject) -> Response {
        let (method, path) = self.route.split_once(' ').unwrap();
        let name = subject.name.as_deref().or(caller.person()).unwrap_or("admin-1");
        let path = path.replace("{name}", name).replace("{id}", &subject.id);
        let path = format!("/api/v1{path}{}", subject.query);
        let mut request = scene.world.gateway.request(method.parse().unwrap(), &path);
        if let Some(token) = scene.token(caller, subject) {
            request = request.bearer_auth(token);
        }
        if method == "GET" { request.call() } else { request.json(&subject.body).call() }
    }

    /// Gives a line for each way in which the gateway departs from the case.
    fn faults(&self, scene: &Scene) -> Vec<String> {
        let (route, mut faults) = (self.route, Vec::new());
        let (subject, before) = ((self.subject)(scene, Admin), scene.changes());
        for caller in CALLERS.into_iter().filter(|caller| !self.allowed.contains(caller)) {
            let answer = self.send(scene, caller, &subject);
            let is_known = caller.person().is_some() && self.allowed != [WorkloadToken];
            let expected: &[u16] = if is_known { &[403, 404] } else { &[401] };
            if !expected.contains(&answer.status) || !answer.json()["message"].is_string() {
                faults.push(format!("{route} does not refuse {caller:?}: {answer:?}"));
            }
        }
        if scene.changes() != before {
            faults.push(format!("{route} changes something for a caller whom it refuses"));
        }
        for &caller in self.allowed {
            let (subject, before) = ((self.subject)(scene, caller), scene.changes());
            let answer = self.send(scene, caller, &subject);
            let is_outsider =
                matches!(caller, OtherLauncher | OtherReviewer) || self.outsiders.contains(&caller);
            if !(200..300).contains(&answer.status) {
                faults.push(format!("{route} refuses {caller:?}: {answer:?}"));
            } else if self.private.is_some_and(|text| answer.text().contains(text) == is_outsider) {
                faults.push(format!("{route} shows {caller:?} too much or too little: {answer:?}"));
            } else if self.is_change() && scene.changes().0 == before.0 {
                faults.push(format!("{route} leaves no audit entry for {caller:?}"));
            }
        }
        faults
    }
}

fn served_routes(world: &World) -> BTreeSet<String> {
    let description = world.gateway.request(Method::GET, "/api/v1/openapi.json").call().json();
    let mut routes = BTreeSet::new();
    for (path, item) in description["paths"].as_object().unwrap() {
        let (path, methods) = (path.strip_prefix("/api/v1").unwrap(), item.as_object().unwrap());
        routes.extend(methods.keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    routes
}

#[test]
fn every_api_route_answers_the_roles_in_its_table_and_refuses_the_others() {
    let (scene, cases) = (Scene::new(), table::cases());
    let listed = BTreeSet::from_iter(cases.iter().map(|case| case.route.to_owned()));
    let unmatched =
        Vec::from_iter(served_routes(&scene.world).symmetric_difference(&listed).cloned());
    assert!(unmatched.is_empty(), "roles/table.rs and the API differ in {unmatched:?}");
    let faults = Vec::from_iter(cases.iter().flat_map(|case| case.faults(&scene)));
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

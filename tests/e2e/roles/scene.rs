//! A gateway with a person in each role, which makes new objects for the requests that use them up.

use std::{cell::Cell, collections::BTreeMap};

use tests::*;

use super::Caller::{self, *};
use crate::{
    people::add,
    waivers::commit_secret,
    workloads::issuer::{ACTIONS_CLAIMS, Issuer},
};

/// What the name of each of the launcher's missions starts with.
pub const MISSION_PREFIX: &str = "private-run";
/// The template that both launchers may use.
pub const TEMPLATE: &str = "ci";
/// The template that trusts the scene's issuer.
pub const WORKLOADS: &str = "workloads";

/// What a request is about.
#[derive(Clone)]
pub struct Subject {
    /// For `{name}`. `None` is the caller's own.
    pub name: Option<String>,
    /// For `{id}`.
    pub id: String,
    pub query: String,
    pub body: Value,
    /// A key of the mission, if the request is about another than the scene's first.
    pub key: Option<String>,
}

impl Subject {
    pub fn none() -> Self {
        Self { name: None, id: String::new(), query: String::new(), body: json!({}), key: None }
    }

    pub fn named(name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::none() }
    }

    pub fn body(self, body: Value) -> Self {
        Self { body, ..self }
    }

    pub fn query(self, query: &str) -> Self {
        Self { query: format!("?{query}"), ..self }
    }
}

pub struct Scene {
    pub world: World,
    tokens: BTreeMap<&'static str, String>,
    issuer: Issuer,
    workload_key: String,
    copy: WorkingCopy,
    /// A held push that no case changes.
    pub held: Subject,
    count: Cell<usize>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

impl Scene {
    pub fn new() -> Self {
        let world = World::new();
        let mut tokens = BTreeMap::new();
        for (caller, flags) in [
            (Launcher, "--role launcher"),
            (OtherLauncher, "--role launcher"),
            (Auditor, "--role auditor"),
            (Reviewer, "--role reviewer"),
            (OtherReviewer, "--repo other/*"),
            (Admin, "--role admin"),
        ] {
            let name = caller.person().unwrap();
            tokens.insert(name, add(&world, &format!("{name} {flags}")));
        }
        let (copy, issuer) = (world.person(), Issuer::start());
        let trust = issuer.trust_file(&world, ACTIONS_CLAIMS);
        world
            .cli(&["template", "create", WORKLOADS, "--repo", REPOSITORY, "--trust", &trust])
            .succeeds();
        let (workload_key, count) = Default::default();
        let mut scene =
            Self { world, tokens, issuer, workload_key, copy, held: Subject::none(), count };
        scene.workload_key = scene.workloads_mission().key.unwrap();
        scene.template_named(TEMPLATE);
        scene.held = scene.hold();
        scene.waiver(Reviewer);
        scene
    }

    pub fn token(&self, caller: Caller, subject: &Subject) -> Option<String> {
        match caller {
            AgentKey => subject.key.clone().or(self.held.key.clone()),
            WorkloadToken => Some(self.issuer.actions_token(&self.world, json!({}))),
            WorkloadKey => Some(self.workload_key.clone()),
            _ => caller.person().map(|name| self.tokens[name].clone()),
        }
    }

    /// The newest audit entry, and upstream's branches.
    pub fn changes(&self) -> (Value, String) {
        let entries = self.call(Admin, Method::GET, "/audit?limit=1", json!({}));
        (entries[0].clone(), self.world.upstream().git(&["for-each-ref", "refs/heads"]))
    }

    #[track_caller]
    pub fn call(&self, caller: Caller, method: Method, path: &str, body: Value) -> Value {
        let request = self.world.gateway.request(method, &format!("/api/v1{path}"));
        let answer =
            request.bearer_auth(self.token(caller, &Subject::none()).unwrap()).json(&body).call();
        assert!((200..300).contains(&answer.status), "{path}: {answer:?}");
        answer.json()
    }

    /// A name that nothing has yet.
    pub fn fresh(&self, stem: &str) -> String {
        format!("{stem}-{}", self.count.replace(self.count.get() + 1))
    }

    fn template_named(&self, name: &str) -> Subject {
        let launchers = [Launcher, OtherLauncher].map(Caller::person);
        let template =
            json!({ "name": name, "repositories": [REPOSITORY], "launchers": launchers });
        self.call(Admin, Method::POST, "/templates", template);
        Subject::named(name)
    }

    pub fn template(&self) -> Subject {
        self.template_named(&self.fresh("template"))
    }

    /// A new mission of the launcher's. The id is its key's.
    pub fn mission(&self) -> Subject {
        let name = self.fresh(MISSION_PREFIX);
        let body = json!({ "name": name, "template": TEMPLATE });
        let created = self.call(Launcher, Method::POST, "/missions", body);
        let (id, key) = (text(&created["key_id"]), Some(text(&created["key"])));
        Subject { id, key, ..Subject::named(&name) }
    }

    pub fn workloads_mission(&self) -> Subject {
        let path = format!("/templates/{WORKLOADS}/exchange");
        let created = self.call(WorkloadToken, Method::POST, &path, json!({}));
        Subject { key: Some(text(&created["key"])), ..Subject::named(&text(&created["name"])) }
    }

    /// A new mission pushes the working copy's commit to a branch of the mission's name, with each
    /// of these sources in turn. The id is that of the last push.
    fn push(&self, sources: &[&str]) -> Subject {
        let mission = self.mission();
        let (name, key) = (mission.name.as_ref().unwrap(), mission.key.as_ref().unwrap());
        let url = self.world.gateway.url().replace("://", &format!("://agent:{key}@"));
        for source in sources {
            let refspec = format!("{source}:refs/heads/{name}");
            self.copy.try_git(&["push", &format!("{url}/git/{REPOSITORY}.git"), &refspec]);
        }
        let pushes = self.call(Admin, Method::GET, &format!("/pushes?mission={name}"), json!({}));
        self.copy.git(&["switch", "--detach", "origin/main"]);
        Subject { id: text(&pushes[0]["id"]), ..mission }
    }

    pub fn hold(&self) -> Subject {
        self.copy.commit_file(WORKFLOW, format!("name: {}\non: push\n", self.fresh("ci")));
        self.push(&["HEAD"])
    }

    pub fn landed(&self) -> Subject {
        self.copy.commit_file("notes.txt", self.fresh("note"));
        self.push(&["HEAD"])
    }

    /// A landed deletion, which has a restore point.
    pub fn deletion(&self) -> Subject {
        self.copy.commit_file("notes.txt", self.fresh("note"));
        self.push(&["HEAD", ""])
    }

    /// A push that was denied for a secret. The body names that secret.
    pub fn leak(&self) -> Subject {
        self.copy.try_git(&["branch", "--delete", "--force", "fix"]);
        commit_secret(&self.copy, "settings.py");
        let push = self.push(&["HEAD"]);
        let secret = &self.world.push_record(&push.id)["findings"][0]["secrets"][0];
        push.body(json!({ "fingerprint": secret["fingerprint"] }))
    }

    pub fn waiver(&self, author: Caller) -> Subject {
        let leak = self.leak();
        self.call(author, Method::POST, &format!("/pushes/{}/waive", leak.id), leak.body);
        let newest = &self.call(Admin, Method::GET, "/waivers", json!({}))[0];
        Subject { id: text(&newest["id"]), key: leak.key, ..Subject::none() }
    }

    /// A new reviewer. The id is that of a token of theirs.
    pub fn person(&self) -> Subject {
        let name = self.fresh("person");
        self.call(Admin, Method::POST, "/users", json!({ "name": name }));
        Subject { id: self.spare_token(&name), ..Subject::named(&name) }
    }

    pub fn disabled_person(&self) -> Subject {
        let person = self.person();
        let path = format!("/users/{}/disable", person.name.as_ref().unwrap());
        self.call(Admin, Method::POST, &path, json!({}));
        person
    }

    /// Issues a token, and gives its id.
    pub fn spare_token(&self, name: &str) -> String {
        text(&self.call(Admin, Method::POST, &format!("/users/{name}/tokens"), json!({}))["id"])
    }
}

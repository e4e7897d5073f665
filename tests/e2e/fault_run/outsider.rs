//! Moves that go around the gateway, besides the person's pushes to shared branches.

use std::sync::Mutex;

use tests::*;

use super::{
    author::{Author, Deed, Heard},
    run::History,
    setup::Setup,
};

#[derive(Clone, Copy)]
pub enum Detour {
    /// Creates a watched branch, and deletes it at once.
    ComeAndGo,
    /// Advances a branch that the gateway made, and puts it back at once.
    ThereAndBack,
    /// Merges a branch that the gateway made, and deletes it.
    Merge(MergeMethod),
    /// Deletes such a branch unmerged.
    Abandon,
    /// Creates and advances a branch that is not watched.
    Unwatched,
    /// The same with a token of the App's, and may delete it.
    Leak,
    /// An admin acknowledges all that has been reported.
    Acknowledge,
}

pub const DETOURS: [Detour; 8] = {
    use Detour::*;
    [
        ComeAndGo,
        Leak,
        Unwatched,
        ThereAndBack,
        Merge(MergeMethod::Squash),
        Acknowledge,
        Abandon,
        Merge(MergeMethod::Merge),
    ]
};

pub struct Outsider<'a> {
    setup: &'a Setup,
    history: &'a Mutex<History>,
    author: Author<'a>,
    /// How many of the agents' proposals it has used.
    proposals: usize,
}

impl<'a> Outsider<'a> {
    pub fn new(setup: &'a Setup, history: &'a Mutex<History>, seed: u64) -> Self {
        let author = Author::new(&setup.world, "outsider".into(), None, seed);
        Self { setup, history, author, proposals: 0 }
    }

    pub fn take(&mut self, detour: Detour) {
        let person = &self.setup.person_token;
        match detour {
            Detour::ComeAndGo => {
                let name = self.new_branch("side", person);
                self.set(&name, None, person);
            }
            Detour::ThereAndBack => {
                let name = self.proposal();
                let tip = self.author.tip(&name);
                self.advance(&name, person);
                self.set(&name, tip, person);
            }
            Detour::Merge(method) => {
                let name = self.proposal();
                self.merge(&name, method);
            }
            Detour::Abandon => {
                let name = self.proposal();
                self.set(&name, None, person);
            }
            Detour::Unwatched => {
                let name = self.new_branch("free", person);
                self.advance(&name, person);
            }
            Detour::Leak => {
                let Some(token) = &self.setup.leaked_token else { return };
                let name = self.new_branch("free", token);
                self.advance(&name, token);
                if self.author.dice.bool() {
                    self.set(&name, None, token);
                }
            }
            Detour::Acknowledge => _ = self.acknowledge(),
        }
    }

    pub fn new_branch(&mut self, kind: &str, token: &str) -> String {
        let name = format!("refs/heads/{kind}-{}", self.author.unique());
        self.advance(&name, token);
        name
    }

    /// A branch that an agent has finished with, or else a new one of the outsider's own.
    fn proposal(&mut self) -> String {
        let found = {
            let history = self.history.lock().unwrap();
            let landed = history.attempts.iter().filter(|attempt| attempt.heard == Heard::Ok);
            let mut proposals = landed.filter(|attempt| attempt.work.deed == Deed::Proposal);
            proposals.nth(self.proposals).map(|it| it.work.updates.first().unwrap().name.clone())
        };
        self.proposals += usize::from(found.is_some());
        found.unwrap_or_else(|| self.new_branch("side", &self.setup.person_token))
    }

    fn advance(&mut self, name: &str, token: &str) {
        let tip = self.author.commit_for(name);
        self.set(name, Some(tip), token);
    }

    /// Pushes until it has worked, since the faults strike these pushes too.
    fn set(&self, name: &str, tip: Option<String>, token: &str) {
        let url = self.setup.world.github.remote(REPOSITORY, token);
        let refspec = format!("+{}:{name}", tip.as_deref().unwrap_or_default());
        eventually("the outsider's push works", || {
            self.author.git(&["push", &url, &refspec]).run();
            self.author.tip(name) == tip
        });
    }

    fn merge(&self, name: &str, method: MergeMethod) {
        let (github, branch) = (&self.setup.world.github, name.trim_start_matches("refs/heads/"));
        let pull = eventually_some("the pull request is open", || {
            let request = post(&format!("{}/api/v3/repos/{REPOSITORY}/pulls", github.url()))
                .bearer_auth(&self.setup.person_token)
                .header("user-agent", "tests")
                .json(&json!({ "title": "Merge", "head": branch, "base": "main" }));
            _ = request.try_call();
            github.pull_requests(REPOSITORY).unwrap().into_iter().find(|pull| pull.head == branch)
        });
        github.merge_pull_request(REPOSITORY, pull.number, "person", method).unwrap();
        github.delete_branch(REPOSITORY, branch, "person").unwrap();
        self.history.lock().unwrap().merged.insert(name.into());
    }

    fn acknowledge(&mut self) -> Option<()> {
        let gateway = self.setup.any_gateway(&mut self.author.dice);
        let listed = gateway.api(Method::GET, "/bypasses?limit=1").try_call().ok()?;
        let listed: Value = serde_json::from_slice(&listed.body).ok()?;
        let path = format!("/bypasses/{}/acknowledge", listed[0]["id"].as_str()?);
        gateway
            .api(Method::POST, &path)
            .json(&json!({ "earlier": "all" }))
            .try_call()
            .ok()
            .map(drop)
    }
}

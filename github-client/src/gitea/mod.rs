//! Gitea as a forge, and Forgejo, which keeps Gitea's API: their traits, and their [`Api`].

mod checks;
mod comments;
mod compare;
mod hook_output;
mod lock;
mod pages;
mod probes;
mod pulls;
mod version;

use async_trait::async_trait;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use version::Version;

use crate::api::Sealed;
use crate::app::Access;
use crate::http::{Call, Failure, join_path};
use crate::{
    Api, Checks, Comment, Comments, CompareError, Compared, Error, Issue, Job, Lock, LockHolder,
    LockSight, LockTraits, NewPullRequest, ObjectId, Probe, PullRequest, PullRequestEdit,
    Repository, Traits,
};

const PUSH_PERMISSION: &str = "the scope write:repository, with write access for its account";

pub(crate) static TRAITS: Traits = Traits {
    has_commit_pages: true,
    wiki_pages: [Some("commit"), None],
    lock: LockTraits {
        noun: "branch protection",
        admin_permission: "the scope write:repository",
        import_page: None,
        names_ignore_case: true,
        costs: &[
            "People, admins too, can no longer push fixes to these branches, or merge into one. They must branch off instead.",
            "Nobody can press \"Update branch\" on a pull request from one of them.",
            "Nobody can delete them, not even the gateway, so an agent's deletion and the undo of a new branch are refused. To clean up, an admin takes the rule away for a while.",
            "It comes before the repository's other rules, which then no longer apply to these branches.",
            "Anybody with write access can still rename another branch to a free name among them. The watcher reports that.",
            "Whoever can sign in to the gateway's account gets past it too. So give the gateway an account of its own.",
        ],
    },
    api: Some(|repository| Box::new(Gitea(repository))),
    api_url: |web| join_path(web, "api/v1"),
    token_route: "version",
    grant,
    push_permission: PUSH_PERMISSION,
    read_hook_line: hook_output::read,
    workflow_folder: ".gitea/workflows",
    ..crate::forge::GIT
};

fn grant(access: Access) -> String {
    let words = match access {
        Access::Write | Access::WriteStatuses | Access::WriteActions => PUSH_PERMISSION,
        Access::WritePulls => "the scopes write:repository and write:issue",
        Access::Issues => "the scope read:issue",
        Access::Administer => "the scope write:repository, with admin access for its account",
        Access::Read
        | Access::ReadPulls
        | Access::Checks
        | Access::Statuses
        | Access::Actions
        | Access::Watch => "the scope read:repository",
    };
    words.to_owned()
}

struct Gitea(Repository);

/// A repository's own record.
#[derive(Deserialize)]
struct Record {
    archived: bool,
    mirror: bool,
    default_branch: String,
    has_issues: bool,
    has_pull_requests: bool,
    /// It stays true for a moment after the first push.
    empty: bool,
    permissions: Permissions,
}

/// Those of the token's account, whatever the token's scopes.
#[derive(Deserialize)]
struct Permissions {
    admin: bool,
    push: bool,
}

impl Gitea {
    /// Reads a route below the repository's.
    async fn get<T: DeserializeOwned>(&self, access: Access, path: &str) -> Result<T, Failure> {
        Ok(self.0.read(access, &Call::rest(self.0.api_url(path))).await?.json()?)
    }

    fn turned_off(&self, unit: &str) -> Error {
        let (forge, name) = (self.0.forge(), &self.0.name);
        Error::Refused(format!(
            "{forge} shows the gateway no {unit} in {name}. Ask one of the repository's admins to turn them on, and \
             to give the gateway's account access to them."
        ))
    }

    async fn record(&self) -> Result<Record, Error> {
        let answer = self.0.read(Access::Read, &self.0.record_call()).await;
        answer.map_err(|failure| self.0.explain(Access::Read, failure))?.json()
    }
}

impl Sealed for Gitea {}

#[async_trait]
impl Api for Gitea {
    async fn compare(&self, base: ObjectId, head: ObjectId) -> Result<Compared, CompareError> {
        compare::compare(self, base, head).await
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<(PullRequest, bool), Error> {
        pulls::open(self, new).await
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, Error> {
        pulls::get(self, number).await
    }

    async fn find_pull_request(&self, head: &str) -> Result<Option<PullRequest>, Error> {
        pulls::find(self, head).await
    }

    async fn merges_automatically(&self, pull: &PullRequest) -> Result<bool, Error> {
        pulls::merges_automatically(self, pull.number).await
    }

    async fn has_merged_pull_request(&self, branch: &str, tip: ObjectId) -> Result<bool, Error> {
        pulls::has_merged(self, branch, tip).await
    }

    async fn edit_pull_request(
        &self,
        pull: &PullRequest,
        edit: &PullRequestEdit,
    ) -> Result<PullRequest, Error> {
        pulls::edit(self, pull, edit).await
    }

    async fn pull_request_comments(&self, number: u64) -> Result<Comments, Error> {
        comments::of_pull_request(self, number).await
    }

    async fn reply(&self, pull_request: u64, comment: u64, body: &str) -> Result<Comment, Error> {
        comments::reply(self, pull_request, comment, body).await
    }

    async fn issue(&self, number: u64) -> Result<Issue, Error> {
        comments::issue(self, number).await
    }

    async fn checks(&self, commit: ObjectId) -> Result<Checks, Error> {
        checks::checks(self, commit).await
    }

    async fn has_run(&self, commit: ObjectId) -> Result<bool, Error> {
        checks::has_run(self, commit).await
    }

    async fn jobs(&self, run: u64) -> Result<Vec<Job>, Error> {
        checks::jobs(self, run).await
    }

    async fn lock_holder(&self) -> Result<Option<(LockHolder, bool)>, Error> {
        lock::holder(self).await.map(Some)
    }

    async fn lock(&self, holder: Option<&LockHolder>, as_admin: bool) -> Result<LockSight, Error> {
        match holder.filter(|_| as_admin) {
            Some(holder) => lock::read(self, holder).await.map(LockSight::Seen),
            None => Ok(LockSight::Hidden),
        }
    }

    fn lock_definition(&self, holder: &LockHolder, branches: &[String]) -> Result<Value, Error> {
        lock::definition(holder, branches)
    }

    async fn put_lock(
        &self,
        _: Option<u64>,
        holder: &LockHolder,
        branches: &[String],
    ) -> Result<Lock, Error> {
        lock::put(self, holder, branches).await
    }

    async fn probe(&self, _: &str, tip: ObjectId, compares: bool) -> Vec<Probe> {
        probes::probe(self, tip, compares).await
    }

    async fn probe_statuses(&self) -> Probe {
        probes::statuses(self).await
    }
}

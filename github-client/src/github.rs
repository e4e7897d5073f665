//! GitHub as a forge: its traits, and its [`Api`], whose calls are in `rest/`.

use async_trait::async_trait;
use serde_json::Value;
use url::Url;

use crate::api::Sealed;
use crate::forge::HookLine;
use crate::http::join_path;
use crate::{
    Api, Checks, Comment, Comments, CompareError, Compared, Comparison, Diff, Error, Issue, Job,
    Lock, LockHolder, LockSight, LockTraits, NewPullRequest, ObjectId, Probe, PullRequest,
    PullRequestEdit, Repository, Traits,
};

pub(crate) const GRANT_WORKFLOWS: &str = "Grant write access to Workflows (for a classic token, \
    the `workflow` scope). Without it GitHub refuses every push that changes a workflow, and \
    every new ref that is behind the default branch's workflows.";

pub(crate) static TRAITS: Traits = Traits {
    has_apps: true,
    has_activity_log: true,
    reruns_jobs: true,
    limits_content: true,
    has_commit_pages: true,
    wiki_pages: [Some("_compare"); 2],
    pull_page: "pull",
    lock: LockTraits {
        noun: "ruleset",
        admin_permission: "write access to Administration",
        import_page: Some("settings/rules"),
        names_ignore_case: false,
        costs: &[
            "People, admins too, can no longer push fixes to these branches, or create one. They must branch off instead.",
            "Nobody can press \"Update branch\", or commit a suggestion, on a pull request from one of them.",
            "People can no longer delete them, and GitHub no longer deletes them after a merge. That takes a push through the gateway.",
        ],
    },
    api: Some(|repository| Box::new(GitHub(repository))),
    api_url,
    token_route: "rate_limit",
    grant: |access| access.to_string(),
    push_permission: "write access to Contents (for a classic token, the `repo` scope)",
    read_hook_line: |_| HookLine::Other,
    workflow_folder: ".github/workflows",
    allow_workflows: GRANT_WORKFLOWS,
    has_push_protection: true,
};

/// Whether GitHub itself runs the host, which is then no Enterprise Server.
pub(crate) fn is_hosted(web: &Url) -> bool {
    web.domain().is_some_and(|host| host == "github.com" || host.ends_with(".ghe.com"))
}

fn api_url(web: &Url) -> Url {
    let hosted = web.domain().filter(|_| is_hosted(web));
    hosted
        .and_then(|host| Url::parse(&format!("{}://api.{host}", web.scheme())).ok())
        .unwrap_or_else(|| join_path(web, "api/v3"))
}

fn app(holder: &LockHolder) -> Result<u64, Error> {
    match holder {
        LockHolder::App(id) => Ok(*id),
        LockHolder::Account(_) => Err(Error::Refused(
            "A ruleset can name an App, and no account. Check VAUBAAN_FORGE.".into(),
        )),
    }
}

struct GitHub(Repository);

impl Sealed for GitHub {}

#[async_trait]
impl Api for GitHub {
    async fn compare(&self, base: ObjectId, head: ObjectId) -> Result<Compared, CompareError> {
        Ok(match self.0.compare_and_diagnose(base, head).await? {
            Comparison::Listed { merge_base, commits, paths, cut } => {
                let diffs = vec![Diff { from: Some(merge_base), to: head, paths }];
                Compared::Listed { commits, diffs, cut }
            }
            Comparison::Unanswerable(why) => Compared::Unanswerable(why),
        })
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<(PullRequest, bool), Error> {
        self.0.open_or_find_pull_request(new).await
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, Error> {
        self.0.pull_request(number).await
    }

    async fn find_pull_request(&self, head: &str) -> Result<Option<PullRequest>, Error> {
        self.0.find_pull_request(head).await
    }

    async fn merges_automatically(&self, pull: &PullRequest) -> Result<bool, Error> {
        Ok(pull.merges_automatically)
    }

    async fn has_merged_pull_request(&self, branch: &str, tip: ObjectId) -> Result<bool, Error> {
        self.0.has_merged_pull_request(branch, tip).await
    }

    async fn edit_pull_request(
        &self,
        pull: &PullRequest,
        edit: &PullRequestEdit,
    ) -> Result<PullRequest, Error> {
        self.0.edit_pull_request(pull.number, edit).await
    }

    async fn pull_request_comments(&self, number: u64) -> Result<Comments, Error> {
        self.0.pull_request_comments(number).await
    }

    async fn reply(&self, pull_request: u64, comment: u64, body: &str) -> Result<Comment, Error> {
        self.0.reply(pull_request, comment, body).await
    }

    async fn issue(&self, number: u64) -> Result<Issue, Error> {
        self.0.issue(number).await
    }

    async fn checks(&self, commit: ObjectId) -> Result<Checks, Error> {
        self.0.checks(commit).await
    }

    async fn has_run(&self, commit: ObjectId) -> Result<bool, Error> {
        Ok(!self.0.workflow_runs(commit).await?.checks.is_empty())
    }

    async fn jobs(&self, run: u64) -> Result<Vec<Job>, Error> {
        self.0.jobs(run).await
    }

    async fn lock_holder(&self) -> Result<Option<(LockHolder, bool)>, Error> {
        Ok(self.0.installed_app().await?.map(|app| (LockHolder::App(app.id), app.may_administer)))
    }

    async fn lock(&self, _: Option<&LockHolder>, as_admin: bool) -> Result<LockSight, Error> {
        self.0.lock(as_admin).await.map(LockSight::Seen)
    }

    fn lock_definition(&self, holder: &LockHolder, branches: &[String]) -> Result<Value, Error> {
        Ok(Lock::ruleset(app(holder)?, branches))
    }

    async fn put_lock(
        &self,
        existing: Option<u64>,
        holder: &LockHolder,
        branches: &[String],
    ) -> Result<Lock, Error> {
        self.0.put_lock(existing, app(holder)?, branches).await
    }

    async fn probe(&self, branch: &str, tip: ObjectId, compares: bool) -> Vec<Probe> {
        self.0.probe_github_api(branch, tip, compares).await
    }

    async fn probe_statuses(&self) -> Probe {
        self.0.probe_statuses().await
    }
}

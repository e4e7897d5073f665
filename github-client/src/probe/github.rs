//! The permissions that GitHub's REST API gives the credential.

use super::{Probe, ProbeResult, ensure};
use crate::app::Access;
use crate::client::Identity;
use crate::github::GRANT_WORKFLOWS;
use crate::http::Call;
use crate::{ObjectId, Repository};

impl Repository {
    pub(crate) async fn probe_github_api(
        &self,
        branch: &str,
        tip: ObjectId,
        compares: bool,
    ) -> Vec<Probe> {
        let readable = |what: &str| format!("The credential may read {what}.");
        let (compare, pulls, checks, workflows, tools) = tokio::join!(
            Probe::of_compare(compares, async { Ok(self.compare(tip, tip).await.map(drop)?) }),
            self.find_pull_request(branch),
            self.checks(tip),
            self.may_write("workflows", "workflow"),
            self.probe_tools(),
        );
        let pulls = pulls.map(|_| readable("pull requests"));
        let checks = checks.map_err(String::from).and_then(|checks| {
            ensure(checks.unread.is_empty(), checks.unread.join(" "))?;
            Ok(readable("checks and statuses"))
        });
        let workflows = match workflows {
            Some(true) => {
                Probe::required("workflows", Ok("The credential may change workflows.".into()))
            }
            Some(false) => {
                Probe::required("workflows", Err("The credential may not change workflows.".into()))
            }
            None => Probe::new(
                "workflows",
                ProbeResult::Skipped,
                "GitHub does not list this token's permissions; --write tries it.",
            ),
        };
        let probes = [
            compare,
            workflows.or_fix(GRANT_WORKFLOWS),
            Probe::optional("pull-requests", pulls.map_err(String::from))
                .or_fix("Grant write access to Pull requests, for `-o pr` and the MCP tools."),
            Probe::optional("checks", checks).or_fix(
                "Grant read access to Checks and Commit statuses, for the MCP tools. A \
                 fine-grained token has no Checks permission: grant it Actions, or use an App.",
            ),
        ];
        probes.into_iter().chain(tools).collect()
    }

    /// Whether an App has write access to `permission`, or a classic token has `scope`. `None` if
    /// that is unknown: GitHub does not list the permissions of a fine-grained token.
    async fn may_write(&self, permission: &str, scope: &str) -> Option<bool> {
        if let Identity::App(app) = &self.state.identity {
            let installation = app.installation(&self.state, &self.name).await.ok()?;
            return Some(installation.permissions.get(permission).is_some_and(|it| it == "write"));
        }
        let answer = self.read(Access::Read, &self.record_call()).await.ok()?;
        Some(answer.header("x-oauth-scopes")?.split(',').any(|it| it.trim() == scope))
    }

    /// The permissions that only some of the MCP tools need.
    async fn probe_tools(&self) -> [Probe; 3] {
        let may_read = async |access, list: &str, what: &str| {
            let mut url = self.api_url(list);
            url.query_pairs_mut().append_pair("per_page", "1");
            match self.read(access, &Call::rest(url)).await {
                Ok(_) => Ok(format!("The credential may read {what}.")),
                Err(failure) => Err(self.explain(access, failure).to_string()),
            }
        };
        let (issues, logs, reruns) = tokio::join!(
            may_read(Access::Issues, "issues", "issues"),
            may_read(Access::Actions, "actions/runs", "Actions runs and their logs"),
            self.may_write("actions", "repo"),
        );
        let reruns = match reruns {
            Some(true) => Probe::optional("reruns", Ok("The credential may rerun jobs.".into())),
            Some(false) => {
                Probe::optional("reruns", Err("The credential may not rerun jobs.".into()))
            }
            None => Probe::new(
                "reruns",
                ProbeResult::Skipped,
                "GitHub does not list this token's permissions. Reruns need write access to Actions.",
            ),
        };
        [
            Probe::optional("issues", issues)
                .or_fix("Grant read access to Issues, for the MCP tool get_issue."),
            Probe::optional("job-logs", logs)
                .or_fix("Grant read access to Actions, for the MCP tool get_job_log."),
            reruns.or_fix("Grant write access to Actions, for the MCP tool rerun_failed_jobs."),
        ]
    }
}

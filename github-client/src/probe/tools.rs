//! The permissions that only some of the MCP tools need.

use super::{Probe, ProbeResult};
use crate::Repository;
use crate::app::Access;
use crate::http::Call;

impl Repository {
    pub(super) async fn probe_tools(&self) -> [Probe; 3] {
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

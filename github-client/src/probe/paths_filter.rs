//! Whether a workflow's `paths` filter still sees commits that arrive by way of a staging ref.

use tokio::time::Instant;

use super::scratch::{STOP_STAGING, ScratchRefs, command};
use super::{Probe, ProbeResult, objects::Commit};
use crate::{Api, Error, ObjectId};

const CHECK: &str = "paths-filter";

impl ScratchRefs<'_> {
    pub async fn paths_filter(&self, api: &dyn Api, base: ObjectId) -> Probe {
        match self.find_which_push_starts_it(api, base).await {
            Ok((result, detail)) => Probe::new(CHECK, result, detail).or_fix(STOP_STAGING),
            Err(why) => Probe::new(CHECK, ProbeResult::Skipped, why),
        }
    }

    async fn find_which_push_starts_it(
        &self,
        api: &dyn Api,
        base: ObjectId,
    ) -> Result<(ProbeResult, &str), String> {
        // No workflow is pushed unless its runs can be read.
        api.has_run(base).await?;
        let path = self.workflow_path();
        let (staged, direct) =
            (filtered_workflow(base, &path, "staged")?, filtered_workflow(base, &path, "direct")?);
        for (name, commit, objects) in [
            (self.custom("paths"), &staged, Some(&staged)),
            (self.branch("paths-staged"), &staged, None),
            (self.branch("paths-direct"), &direct, Some(&direct)),
        ] {
            self.must_push(vec![command(&name, None, Some(commit.id))], objects).await?;
        }
        Ok(if !self.gets_a_run(api, direct.id).await? {
            (ProbeResult::Skipped, "No workflow started in time, even for a direct push.")
        } else if self.gets_a_run(api, staged.id).await? {
            (ProbeResult::Ok, "A paths filter sees staged commits on a new branch.")
        } else {
            (
                ProbeResult::Warning,
                "A paths filter started a workflow for a direct push, but not for a staged one.",
            )
        })
    }

    /// Whether a workflow starts for `commit` within the client's patience.
    async fn gets_a_run(&self, api: &dyn Api, commit: ObjectId) -> Result<bool, Error> {
        let http = &self.repository.state.http;
        let mut backoff = http.backoff(Instant::now());
        while !api.has_run(commit).await? {
            if !http.wait(&mut backoff).await {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Two commits. The first adds a workflow that starts when its own file changes, and whose only job
/// is skipped. The second changes nothing, so a filter that looks only at the tip finds no match.
fn filtered_workflow(base: ObjectId, path: &str, name: &str) -> Result<Commit, String> {
    let trigger = format!("on: {{push: {{paths: ['{path}']}}}}");
    let jobs = "jobs: {idle: {if: false, runs-on: ubuntu-latest, steps: [{run: 'true'}]}}";
    let content = format!("name: vaubaan-doctor-{name}\n{trigger}\n{jobs}\n");
    Commit::last_of(&["vaubaan doctor"; 2], Some(base), path, &content)
}

//! Whether the rules and hooks of a branch still see commits that arrive by way of a staging ref.

use super::scratch::{FILE, STOP_STAGING, ScratchRefs, command};
use super::{Probe, ProbeResult, objects::Commit};

const CHECK: &str = "branch-rules";

impl ScratchRefs<'_> {
    pub async fn branch_rules(&self) -> Probe {
        match self.compare_direct_with_staged().await {
            Ok((result, detail)) => Probe::new(CHECK, result, detail).or_fix(STOP_STAGING),
            Err(why) => Probe::new(CHECK, ProbeResult::Skipped, why),
        }
    }

    /// Pushes an unsigned commit directly to a branch. If that is refused, tries the same commit
    /// and the same branch by way of a staging ref.
    async fn compare_direct_with_staged(&self) -> Result<(ProbeResult, String), String> {
        let (branch, staging) = (self.branch("guarded"), self.custom("unsigned"));
        let commit = Commit::new(None, FILE, &branch)?;
        let create = |name| vec![command(name, None, Some(commit.id))];
        let Some(refusal) = self.push(create(&branch), Some(&commit)).await? else {
            let detail = "No rule refused an unsigned commit. To try a ruleset or a hook, have it \
                          refuse one on the branches vaubaan-doctor-*-guarded.";
            return Ok((ProbeResult::Skipped, detail.into()));
        };
        let is_refused = self.push(create(&staging), Some(&commit)).await?.is_some()
            || self.push(create(&branch), None).await?.is_some();
        Ok(if is_refused {
            (
                ProbeResult::Ok,
                "A commit that is refused in a direct push is refused when staged too.".into(),
            )
        } else {
            let detail = format!(
                "A commit landed by way of a staging ref, although {} refuses it in a direct \
                 push: {refusal}",
                self.repository.forge()
            );
            (ProbeResult::Warning, detail)
        })
    }
}

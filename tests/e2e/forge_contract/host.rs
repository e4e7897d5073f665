//! What a case needs of a forge, apart from the gateway.

use std::collections::BTreeMap;

use tests::*;

/// A pull request, as the forge's own API shows it.
#[derive(Debug, PartialEq)]
pub(crate) struct Pull {
    pub head: String,
    pub is_draft: bool,
    pub is_open: bool,
}

/// A forge that has `acme/app`, which `person` may write, and a world whose gateway stands in for that forge.
pub(crate) trait Host: Sized {
    /// What messages call it.
    const NAME: &str;
    /// A workflow that it runs.
    const WORKFLOW: &str;

    /// The gateway is not started yet.
    fn prepare() -> Self;
    fn world(&self) -> &World;
    /// Every ref, read without a request.
    fn refs(&self) -> BTreeMap<String, String>;
    /// Runs git in the forge's own copy of the repository, and gives its trimmed output.
    fn git(&self, args: &[&str]) -> String;
    /// A clone of `person`'s, straight from the forge.
    fn person(&self) -> WorkingCopy;
    /// A token that administers the repository.
    fn admin_token(&self) -> String;
    /// Oldest first.
    fn pulls(&self) -> Vec<Pull>;
    /// The descriptions of a commit's statuses whose context is `vaubaan`.
    fn statuses(&self, commit: &str) -> Vec<String>;
    /// As `person`, asks for changes in pull request 1, and comments on the first line of `path`.
    fn review(&self, summary: &str, path: &str, comment: &str);
    /// Opens an issue as somebody with no part in the repository, on which `person` then comments. Gives its number.
    fn strangers_issue(&self, title: &str, comment: &str) -> u64;
    /// Has CI fail on the tip of `branch`, which has `WORKFLOW`, after printing `output`.
    fn fail_job(&self, branch: &str, output: &str);
    /// Squashes a branch into `main` by a pull request, and deletes the branch.
    fn squash_and_delete(&self, branch: &str);

    fn tip(&self, branch: &str) -> Option<String> {
        self.refs().remove(&format!("refs/heads/{branch}"))
    }

    /// The tips of the refs under `refs/vaubaan/`: those of restore points, or else those of staging refs.
    fn own_refs(&self, of_undo: bool) -> Vec<String> {
        let is_wanted =
            |name: &str| name.starts_with("refs/vaubaan/") && name.contains("/undo/") == of_undo;
        self.refs().into_iter().filter(|(name, _)| is_wanted(name)).map(|(_, id)| id).collect()
    }

    /// Starts the gateway, and gives a mission with its agent's clone.
    fn start(&self, policy: &str) -> (Mission, WorkingCopy) {
        self.world().gateway.start();
        let mission = self.world().mission("m", policy);
        let agent = self.world().clone_as(&mission);
        (mission, agent)
    }
}

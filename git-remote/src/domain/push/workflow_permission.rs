//! What an agent can do when GitHub refuses a push because the gateway's credential may not change workflows.
//!
//! GitHub then also refuses a new ref whose workflows differ from the default branch's, although no new commit
//! changes them. Every staging ref and every restore point is a new ref.

use pack_review::{Oid, Update};

use super::{
    OwnRef, Push, Refusal,
    command_line::{self, Refspec},
};
use crate::domain::{
    refs::{BRANCHES, short_name},
    text::shell_word,
};

const WORKFLOWS: &[u8] = b".github/workflows/";
const GRANT: &str = "ask the gateway's operator to grant its credential write access to Workflows";

/// Adds the next steps to GitHub's refusal of the ref `refused`.
pub(crate) fn advise(mut why: Refusal, push: &Push, refused: &str) -> Refusal {
    why.messages.extend(next_steps(push, refused));
    why
}

fn next_steps(push: &Push, refused: &str) -> Vec<String> {
    let default_branch = push.summary.default_branch.as_deref();
    let Some(default_branch) = default_branch.filter(|_| push.request().is_some()) else {
        return vec![format!("To go on, {GRANT}.")];
    };
    if refused.starts_with(&push.restore_point_prefix()) {
        return vec![format!(
            "GitHub does not let the gateway keep the old tip for undo, because its workflows are outdated. \
             Leave that ref as it is and push any new work to a new branch, or {GRANT}."
        )];
    }
    if push.summary.paths.iter().any(|path| path.as_bstr().starts_with(WORKFLOWS)) {
        return vec![format!(
            "Take the changes to .github/workflows out of every commit, or {GRANT}."
        )];
    }
    match refused_branch(push, refused) {
        Some((update, tip)) => merge(push, update, tip, default_branch),
        None => vec![format!(
            "GitHub takes only commits that have the present workflows of {}. Push such a commit, or {GRANT}.",
            short_name(default_branch)
        )],
    }
}

/// The update of the branch that `refused` is or stages, and the branch's new tip.
fn refused_branch<'a>(push: &'a Push, refused: &str) -> Option<(&'a Update, Oid)> {
    let staged =
        push.staging.refs.iter().find(|own| own.name == refused).map(|OwnRef { id, .. }| *id);
    let branches = push.updates.iter().filter(|update| update.name.starts_with(BRANCHES));
    let mut with_tips = branches.filter_map(|update| Some((update, update.new?)));
    with_tips.find(|(update, tip)| update.name == refused || Some(*tip) == staged)
}

/// The first command checks out the pushed work, unless `HEAD` has it already.
fn merge(push: &Push, update: &Update, tip: Oid, default_branch: &str) -> Vec<String> {
    let (tip, default) = (tip.short(), short_name(default_branch));
    let is_signed = push.request().is_some_and(|request| request.certificate.is_some());
    let refspec = Refspec::new("HEAD", &update.name, update.old, update.action);
    vec![
        format!(
            "The push changes no workflow, but {} is behind the workflows of {default}. \
             Merge {default}, and push again with any options and other refs that this push had:",
            short_name(&update.name)
        ),
        format!("  git diff --quiet {tip} HEAD || git switch --detach {tip}"),
        format!("  git pull --no-rebase --ff --no-edit origin {}", shell_word(default_branch)),
        format!("  {}", command_line::git_push(is_signed, &[], &[refspec])),
        format!("If there is nothing to merge, {GRANT}."),
    ]
}

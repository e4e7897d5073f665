//! How far back a denied branch must be rewritten.

use std::collections::{HashMap, HashSet};

use pack_review::{Action, Effect, Oid, RepoPath, Report};

/// For the first denied ref: the latest commit below all that is denied, from which the work can be made again.
pub(super) fn base(report: &Report) -> Option<Oid> {
    let denying = super::summary::enforced(report, Effect::Deny);
    let update = report.updates.iter().find(|it| denying.clone().any(|one| one.name == it.name))?;
    let (mut at_fault, mut paths) = (HashSet::<&Oid>::new(), HashSet::<&RepoPath>::new());
    for finding in denying.filter(|finding| finding.name == update.name) {
        at_fault.extend(finding.commits.iter().chain(finding.secrets.iter().map(|it| &it.commit)));
        at_fault.extend(finding.evidence.iter().filter_map(|it| it.commit.as_ref()));
        paths.extend(&finding.paths);
    }
    let flagged = report.flagged.iter().filter(|change| paths.contains(&change.path));
    at_fault.extend(flagged.filter_map(|change| change.commit.as_ref()));

    let everything = at_fault.is_empty();
    let mut to_rewrite = HashMap::new();
    for commit in report.commits.iter().rev() {
        let inherits = commit.parents.iter().any(|parent| to_rewrite.contains_key(parent));
        if everything || inherits || at_fault.contains(&commit.id) {
            to_rewrite.insert(commit.id, &commit.parents);
        }
    }
    let new: HashSet<_> = report.commits.iter().map(|commit| commit.id).collect();
    // An annotated tag's own id is no commit's.
    let latest = report.commits.iter().map(|it| it.id).find(|id| to_rewrite.contains_key(id));
    let mut at = update.new.filter(|tip| new.contains(tip)).or(latest)?;
    while let Some(parents) = to_rewrite.get(&at) {
        // Starting from a merged branch keeps its changes out of the new commit, but is no fast-forward.
        let merged = parents.iter().skip(1).find(|parent| !new.contains(parent));
        at = *merged.filter(|_| update.action != Action::Update).or(parents.first())?;
    }
    Some(at)
}

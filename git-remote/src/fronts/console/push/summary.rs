//! A push in a few words: what it does, where it stands, and which rules fired.

use std::collections::BTreeSet;

use pack_review::{Action, Effect, Oid, RepoPath};

use crate::domain::{
    diff::File,
    push::{PushView, view::Finding},
    refs::{TAGS, short_name},
    text,
};

const REFS_PER_REASON: usize = 20;
const COMMITS_PER_REASON: usize = 20;
const PATHS_PER_REASON: usize = 5;

/// Such as "Create branch" and "fix-ci".
pub(in crate::fronts::console) struct Headline {
    pub verb: String,
    pub name: Option<String>,
}

impl Headline {
    pub fn of(push: &PushView) -> Self {
        let undo = if push.undo_by.is_some() { "Undo: " } else { "" };
        let (verb, name) = match push.updates.as_slice() {
            [] => ("Push".to_owned(), None),
            [only] => {
                let kind = if only.name.starts_with(TAGS) { "tag" } else { "branch" };
                (format!("{} {kind}", verb(only.action)), Some(short_name(&only.name).to_owned()))
            }
            _ => (format!("Push {}", text::count(push.update_count, "ref")), None),
        };
        Self { verb: format!("{undo}{verb}"), name }
    }

    pub fn title(&self, push: &PushView) -> String {
        let name = self.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        format!("{}{name} in {}", self.verb, push.repository)
    }
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Create => "Create",
        Action::Update => "Update",
        Action::Force => "Force-push",
        Action::Delete => "Delete",
    }
}

/// The findings of one rule that say the same, on whichever refs.
pub(super) struct Reason<'a> {
    pub finding: &'a Finding,
    refs: Vec<&'a str>,
    paths: BTreeSet<&'a RepoPath>,
    path_count: usize,
}

impl Reason<'_> {
    pub fn class(&self) -> &'static str {
        if self.finding.observed { "observed" } else { self.finding.effect.as_str() }
    }

    pub fn effect(&self) -> &'static str {
        match (self.finding.observed, self.finding.effect) {
            (true, _) => "Observed only",
            (_, Effect::Deny) => "Denies",
            _ => "Asks for approval",
        }
    }

    pub fn refs(&self) -> String {
        let more = self.refs.len().saturating_sub(REFS_PER_REASON);
        let listed = self.refs[..self.refs.len() - more].join(", ");
        if more == 0 { listed } else { format!("{listed} and {more} more") }
    }

    pub fn commits(&self) -> impl Iterator<Item = &Oid> {
        self.finding.commits.iter().take(COMMITS_PER_REASON)
    }

    /// The first paths in the order of `flagged`, each with its index there.
    pub fn paths(&self, flagged: &[File]) -> Vec<(&RepoPath, usize)> {
        let mut left = self.paths.clone();
        let names =
            flagged.iter().enumerate().flat_map(|(at, it)| it.names().map(move |name| (name, at)));
        names.filter_map(|(name, at)| Some((left.take(name)?, at))).take(PATHS_PER_REASON).collect()
    }

    pub fn more_paths(&self) -> usize {
        self.path_count.max(self.paths.len()).saturating_sub(PATHS_PER_REASON)
    }
}

/// Strictest first.
pub(super) fn reasons(push: &PushView) -> Vec<Reason<'_>> {
    let mut reasons = Vec::<Reason>::new();
    for finding in &push.findings {
        let alike =
            |it: &Reason| it.finding.rule == finding.rule && it.finding.message == finding.message;
        let index = reasons.iter().position(alike).unwrap_or_else(|| {
            let (refs, paths) = Default::default();
            reasons.push(Reason { finding, refs, paths, path_count: 0 });
            reasons.len() - 1
        });
        let reason = &mut reasons[index];
        reason.refs.push(short_name(&finding.name));
        reason.paths.extend(&finding.paths);
        reason.path_count = reason.path_count.max(finding.path_count);
    }
    reasons.sort_by_key(|it| (it.finding.observed, std::cmp::Reverse(it.finding.effect)));
    reasons
}

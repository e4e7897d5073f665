//! A push in a few words: what it does, where it stands, and which rules fired.

use std::collections::BTreeSet;

use askama::Template;
use pack_review::{Action, Effect, RepoPath};

use crate::{
    domain::{
        push::{
            PushView, Status,
            view::{Finding, Secret},
        },
        refs::{TAGS, short_name},
        text,
    },
    fronts::console::filters,
};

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

#[derive(Template)]
#[template(path = "push/status.html")]
pub(super) struct StatusLine<'a> {
    pub push: &'a PushView,
}

/// The findings of one rule that say the same, on whichever refs.
pub(super) struct Reason<'a> {
    pub finding: &'a Finding,
    pub refs: Vec<&'a str>,
    paths: BTreeSet<&'a RepoPath>,
    path_count: usize,
    pub secrets: Vec<&'a Secret>,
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

    pub fn paths(&self) -> Vec<&RepoPath> {
        self.paths.iter().copied().take(PATHS_PER_REASON).collect()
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
            let (refs, paths, secrets) = Default::default();
            reasons.push(Reason { finding, refs, paths, path_count: 0, secrets });
            reasons.len() - 1
        });
        let reason = &mut reasons[index];
        reason.refs.push(short_name(&finding.name));
        reason.paths.extend(&finding.paths);
        reason.path_count = reason.path_count.max(finding.path_count);
        for secret in &finding.secrets {
            if !reason.secrets.contains(&secret) {
                reason.secrets.push(secret);
            }
        }
    }
    reasons.sort_by_key(|it| (it.finding.observed, std::cmp::Reverse(it.finding.effect)));
    reasons
}

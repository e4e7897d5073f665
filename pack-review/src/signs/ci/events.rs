//! The events by which an agent can start a workflow, and what the `github` context then says.

use std::rc::Rc;

use super::{
    Scope,
    branches::Branches,
    files::Budget,
    text::{BASE, HEAD, UNKNOWN},
    value::Value,
};
use crate::workflow::{platform::Platform, triggers, yaml::Node};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Runs the workflow and the code of the pushed branch.
    Branch,
    /// Runs the pull request's merge commit, or its head.
    PullRequest,
    /// Runs the default branch's code, unless the job checks out the head.
    Base,
}

const EVENTS: &[(&str, Kind)] = &[
    ("push", Kind::Branch),
    ("create", Kind::Branch),
    ("pull_request", Kind::PullRequest),
    ("pull_request_review", Kind::PullRequest),
    ("pull_request_review_comment", Kind::PullRequest),
    ("pull_request_target", Kind::Base),
    ("workflow_run", Kind::Base),
    ("issue_comment", Kind::Base),
    ("commit_comment", Kind::Base),
    ("discussion_comment", Kind::Base),
];

/// The further triggers of a platform with `has_webhook_triggers`.
const WEBHOOK_EVENTS: &[(&str, Kind)] = &[
    ("pull_request_sync", Kind::PullRequest),
    ("pull_request_assign", Kind::PullRequest),
    ("pull_request_label", Kind::PullRequest),
    ("pull_request_milestone", Kind::PullRequest),
    ("pull_request_review_request", Kind::PullRequest),
    ("pull_request_review_approved", Kind::PullRequest),
    ("pull_request_review_rejected", Kind::PullRequest),
    ("pull_request_comment", Kind::Base),
];

/// An event that the agent causes from a branch of the same repository.
#[derive(Clone)]
pub(super) struct Event<'a> {
    pub name: &'static str,
    kind: Kind,
    platform: &'static Platform,
    /// The branches that the agent can cause it from.
    pub branches: Rc<Branches<'a>>,
}

impl<'a> Event<'a> {
    pub fn of_workflow(
        workflow: &Node,
        platform: &'static Platform,
        scope: Scope<'a>,
        budget: &Budget,
    ) -> Vec<Self> {
        let triggers = triggers(workflow);
        let further = WEBHOOK_EVENTS.iter().filter(|_| platform.has_webhook_triggers);
        let events = EVENTS.iter().chain(further).filter_map(|&(name, kind)| {
            // The filters of a pull request are about its base, which the agent chooses.
            let filters = triggers.get(name)?.filter(|_| matches!(name, "push" | "workflow_run"));
            let branches = Rc::new(Branches::new(scope, filters, budget));
            let is_open = !branches.open_patterns("", budget).is_empty();
            is_open.then_some(Self { name, kind, platform, branches })
        });
        events.collect()
    }

    /// Whether a checkout without a `ref` gives the agent's code.
    pub fn runs_head(&self) -> bool {
        self.kind != Kind::Base
    }

    /// Whether the default branch's workflow runs on the event, whatever the agent's branch has.
    pub fn uses_default_branch(&self) -> bool {
        match self.kind {
            Kind::Branch => false,
            Kind::PullRequest => self.platform.runs_merge,
            Kind::Base => true,
        }
    }

    /// The value of `github.KEY`, where the event decides it.
    pub fn github(&self, key: &str) -> Option<Value> {
        let text = |text: &str| Value::Text(text.to_owned());
        let has_pull_request = self.name.starts_with("pull_request");
        if let Some(key) = key.strip_prefix("event.pull_request.") {
            return if has_pull_request { pull_request(key) } else { Some(text("")) };
        }
        Some(match (key, self.kind) {
            ("event_name", _) => text(self.name),
            ("ref_type" | "event.ref_type", _) => text("branch"),
            ("repository" | "event.repository.full_name", _) => Value::Repository,
            ("event.repository.default_branch", _) => text(self.branches.scope.default_branch?),
            ("event.ref", Kind::Branch) if self.name == "create" => Value::Branch(""),
            ("ref" | "event.ref", Kind::Branch) => Value::Branch("refs/heads/"),
            ("ref_name", Kind::Branch) => Value::Branch(""),
            // The name is the pull request's number. On a review, both are the head's id.
            ("ref" | "ref_name", Kind::PullRequest) if !self.platform.runs_merge => {
                let is_known = key == "ref" && !self.name.contains("review");
                return is_known.then(|| Value::Text(format!("refs/pull/{UNKNOWN}/head")));
            }
            ("ref", Kind::PullRequest) => Value::Text(format!("refs/pull/{UNKNOWN}/merge")),
            ("ref_name", Kind::PullRequest) => Value::Text(format!("{UNKNOWN}/merge")),
            ("ref", Kind::Base) => Value::Text(format!("refs/heads/{BASE}")),
            ("ref_name" | "sha" | "workflow_sha", Kind::Base) => Value::Text(BASE.into()),
            ("head_ref" | "base_ref" | "event.pull_request", _) if !has_pull_request => text(""),
            ("head_ref", _) if self.name.contains("review") => return None,
            ("head_ref", _) => Value::Branch(""),
            ("base_ref", _) => Value::Text(BASE.into()),
            _ if key.starts_with("event.inputs.") || key.starts_with("event.release.") => text(""),
            _ if self.name == "workflow_run" => return workflow_run(key),
            _ => return None,
        })
    }
}

fn pull_request(key: &str) -> Option<Value> {
    Some(match key {
        "head.ref" => Value::Branch(""),
        "head.sha" | "merge_commit_sha" => Value::Text(HEAD.into()),
        "base.ref" | "base.sha" => Value::Text(BASE.into()),
        "head.repo.full_name" | "base.repo.full_name" => Value::Repository,
        // Once a person has merged a pull request, its code is no longer the agent's alone.
        "head.repo.fork" | "merged" => Value::Bool(false),
        _ => return None,
    })
}

fn workflow_run(key: &str) -> Option<Value> {
    Some(match key.strip_prefix("event.workflow_run.")? {
        "head_branch" => Value::Branch(""),
        "head_sha" | "head_commit.id" => Value::Text(HEAD.into()),
        "head_repository.full_name" | "repository.full_name" => Value::Repository,
        "head_repository.fork" => Value::Bool(false),
        _ => return None,
    })
}

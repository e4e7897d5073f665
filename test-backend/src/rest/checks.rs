//! Check runs and commit statuses.

use serde_json::{Value, json};

use super::{
    RepoContext, commits,
    common_json::{CREATED_AT, merged},
    page::Page,
    statuses::PostedStatus,
};
use crate::{
    Backend, Error,
    reply::{Outcome, Reply},
    repository::Repository,
    state::lock,
};

/// A check run or a status.
#[derive(Clone)]
pub(crate) struct Check {
    is_run: bool,
    commit: String,
    pub(super) name: String,
    /// `None` while a run is in progress.
    pub(super) result: Option<String>,
    summary: String,
    /// The link of a status that a client posted.
    target_url: Option<String>,
}

impl From<&PostedStatus> for Check {
    fn from(status: &PostedStatus) -> Self {
        let PostedStatus { commit, state, context, description, target_url } = status.clone();
        let (result, summary) = (Some(state), description.unwrap_or_default());
        Self { is_run: false, commit, name: context, result, summary, target_url }
    }
}

impl Check {
    /// Takes the place of the commit's run or status of the same name.
    pub(super) fn replace_in(self, repository: &Repository) {
        let mut checks = lock(&repository.checks);
        checks.retain(|old| {
            (old.is_run, &old.commit, &old.name) != (self.is_run, &self.commit, &self.name)
        });
        checks.push(self);
    }
}

impl Backend {
    /// Sets the check run `name` on a commit id. `conclusion`, such as `success` or `failure`, is `None` while it runs.
    pub fn set_check_run(
        &self,
        repository: &str,
        commit: &str,
        name: &str,
        conclusion: Option<&str>,
        summary: &str,
    ) -> Result<(), Error> {
        let result = conclusion.map(Into::into);
        self.set_check(
            repository,
            Check {
                is_run: true,
                commit: commit.into(),
                name: name.into(),
                result,
                summary: summary.into(),
                target_url: None,
            },
        )
    }

    /// Sets the status `context` on a commit id. `state` is `pending`, `success`, `failure` or `error`.
    pub fn set_status(
        &self,
        repository: &str,
        commit: &str,
        context: &str,
        state: &str,
        description: &str,
    ) -> Result<(), Error> {
        let (name, result, summary) = (context.into(), Some(state.into()), description.into());
        self.set_check(
            repository,
            Check { is_run: false, commit: commit.into(), name, result, summary, target_url: None },
        )
    }

    fn set_check(&self, repository: &str, check: Check) -> Result<(), Error> {
        let repository = self.state.repository(repository)?;
        check.replace_in(&repository);
        Ok(())
    }
}

/// The runs or the statuses of a commit, numbered.
pub(super) fn of_commit(context: &RepoContext, commit: &str, runs: bool) -> Vec<(u32, Check)> {
    let checks = lock(&context.repository.checks).clone();
    (1..).zip(checks).filter(|(_, check)| check.is_run == runs && check.commit == commit).collect()
}

/// An answer with `fields`, the requested page of `items` under `key`, and the total number of
/// items.
pub(super) fn page_with_total(
    context: &RepoContext,
    fields: Value,
    key: &str,
    items: &[Value],
) -> Reply {
    let page = Page::of(context);
    let answer = merged(fields, json!({ "total_count": items.len(), key: page.slice(items) }));
    page.link(context, items.len(), Reply::json(200, &answer))
}

pub(super) fn runs(context: &RepoContext, name: &str) -> Outcome {
    let commit = commits::find(context, name)?.id;
    let runs = of_commit(context, &commit, true).into_iter().map(|(id, Check { name, result, summary, .. })| {
        let html_url = format!("{}/runs/{id}", context.html_url);
        json!({
            "id": id, "node_id": format!("CR_{id}"), "head_sha": commit, "name": name, "conclusion": result,
            "status": if result.is_some() { "completed" } else { "in_progress" },
            "url": format!("{}/check-runs/{id}", context.api_url), "html_url": html_url, "details_url": html_url,
            "started_at": CREATED_AT, "completed_at": result.is_some().then_some(CREATED_AT),
            "output": { "title": summary.lines().next(), "summary": summary, "text": null, "annotations_count": 0 },
        })
    });
    let runs = Vec::from_iter(runs.chain(super::jobs::check_runs(context, &commit)));
    Ok(page_with_total(context, json!({}), "check_runs", &runs))
}

pub(super) fn combined_status(context: &RepoContext, name: &str) -> Outcome {
    let commit = commits::find(context, name)?.id;
    let statuses = of_commit(context, &commit, false).into_iter().map(|(id, Check { name, result, summary, target_url, .. })| {
        let target_url = target_url.unwrap_or_else(|| format!("{}/statuses/{id}", context.html_url));
        json!({
            "id": id, "node_id": format!("SC_{id}"), "context": name, "state": result, "description": summary,
            "target_url": target_url, "created_at": CREATED_AT, "updated_at": CREATED_AT,
        })
    });
    let statuses: Vec<_> = statuses.collect();
    let any = |state| statuses.iter().any(|status| status["state"] == state);
    let state = match (any("failure") || any("error"), any("pending") || statuses.is_empty()) {
        (true, _) => "failure",
        (_, true) => "pending",
        _ => "success",
    };
    Ok(page_with_total(context, json!({ "state": state, "sha": commit }), "statuses", &statuses))
}

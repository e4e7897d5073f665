//! The workflow runs of GitHub Actions. No workflow really runs.

use serde_json::json;

use super::{
    CREATED_AT, RepoContext,
    checks::{of_commit, page_with_total},
};
use crate::reply::Reply;

/// The runs of the commit that the parameter `head_sha` names: one for each of its check runs, one
/// for each workflow that a `paths` filter started, and those of its seeded jobs.
pub(super) fn runs(context: &RepoContext) -> Reply {
    let commit = context.call.parameter("head_sha").unwrap_or_default();
    let checked =
        of_commit(context, commit, true).into_iter().map(|(_, run)| (run.name, run.result));
    let started = started_by_paths(context, commit).into_iter().map(|path| (path, None));
    let runs = (1..).zip(checked.chain(started)).map(|(id, (name, result))| {
        json!({
            "id": id, "workflow_id": id, "name": name, "head_sha": commit, "event": "push",
            "status": if result.is_some() { "completed" } else { "in_progress" }, "conclusion": result,
            "html_url": format!("{}/actions/runs/{id}", context.html_url),
            "created_at": CREATED_AT, "updated_at": CREATED_AT,
        })
    });
    let runs = Vec::from_iter(runs.chain(super::jobs::runs_of_commit(context, commit)));
    page_with_total(context, json!({}), "workflow_runs", &runs)
}

/// The workflows that have a `paths` filter, if a push created a branch at `commit`. Every filter
/// counts as matched.
fn started_by_paths(context: &RepoContext, commit: &str) -> Vec<String> {
    let mut moves = context.repository.moves();
    moves.retain(|moved| moved.new.as_deref() == Some(commit));
    if !context.call.switches.paths_filters_see_moved_commits {
        moves.truncate(1);
    }
    if !moves.iter().any(|moved| moved.old.is_none() && moved.name.starts_with("refs/heads/")) {
        return Vec::new();
    }
    let grep = ["grep", "--files-with-matches", "paths:", commit, "--", ".github/workflows/"];
    let found = context.git().text(&grep).unwrap_or_default();
    found.lines().filter_map(|line| Some(line.split_once(':')?.1.to_owned())).collect()
}

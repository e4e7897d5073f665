//! The list of shared policies, and a shared policy's page.

mod editor;

use askama::Template;
use axum::{
    Router,
    extract::{Path, Query, State},
    response::Redirect,
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, Use, filters,
    frame::{Answer, Page, Viewer},
};
use crate::{
    domain::{Kind, PolicyName},
    operations::shared_policies::{ListedPolicy, PolicyInFull, SharedPolicies, WrittenVersion},
};

const VERSIONS_SHOWN: u32 = 20;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/policies", get(list))
        .route("/policies/{name}", get(show))
        .route("/policies/{name}/remove", post(remove))
        .merge(editor::routes())
}

#[derive(Template)]
#[template(path = "policies/list.html")]
struct List<'a> {
    viewer: &'a Viewer,
    policies: Vec<ListedPolicy>,
}

async fn list(State(policies): Use<SharedPolicies>, viewer: Viewer) -> Answer {
    let policies = policies.list(&viewer.person).await?;
    Ok(Page::new("Policies", &List { viewer: &viewer, policies })?)
}

#[derive(Deserialize)]
struct Which {
    version: Option<i64>,
}

#[derive(Template)]
#[template(path = "policies/policy.html")]
struct Details<'a> {
    viewer: &'a Viewer,
    policy: PolicyInFull,
    /// Those around the one that is shown, newest first.
    versions: Vec<WrittenVersion>,
}

async fn show(
    State(policies): Use<SharedPolicies>,
    viewer: Viewer,
    Path(name): Path<PolicyName>,
    Query(which): Query<Which>,
) -> Answer {
    let policy = policies.show(&viewer.person, &name, which.version).await?;
    let before = policy.written.about.version + i64::from(VERSIONS_SHOWN / 2);
    let versions =
        policies.history(&viewer.person, &name, Some(before), Some(VERSIONS_SHOWN)).await?;
    Ok(Page::new(format!("@{name}"), &Details { viewer: &viewer, policy, versions })?)
}

async fn remove(
    State(policies): Use<SharedPolicies>,
    viewer: Viewer,
    Path(name): Path<PolicyName>,
) -> Answer<Redirect> {
    match policies.remove(&viewer.person, &name).await {
        // On a stale page the policy is gone already, which is what was asked for.
        Err(error) if error.kind != Kind::NotFound => Err(error.into()),
        _ => Ok(Redirect::to("/policies")),
    }
}

/// The class that colours a line of a unified diff.
fn line_class(line: &str) -> &'static str {
    match line.bytes().next() {
        Some(b'+') => "add",
        Some(b'-') => "del",
        Some(b'@') => "hunk",
        _ => "",
    }
}

//! Whether a repository's agent branches are locked, and what would lock them.

use askama::Template;
use axum::{
    Router,
    extract::{Query, State},
    routing::get,
};
use serde::Deserialize;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
};
use crate::{
    domain::{
        ForgeKind, Hosts,
        lock::{LockReport, LockState},
    },
    operations::locks::Locks,
};

pub(super) fn routes() -> Routes {
    Router::new().route("/lock", get(show))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    repository: String,
    branches: String,
}

#[derive(Template)]
#[template(path = "lock.html")]
struct Found<'a> {
    forge: ForgeKind,
    search: &'a Search,
    report: Option<LockReport>,
}

/// The class that gives a state its colour.
fn tone(state: &LockState) -> &'static str {
    match state {
        LockState::Locked => "active",
        LockState::Unlocked | LockState::Altered | LockState::Unknown => "partly",
        LockState::Blocking => "bad",
    }
}

async fn show(
    State(locks): Use<Locks>,
    State(hosts): State<Hosts>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    viewer.person.require_auditor()?;
    let page = |report| Page::new("Lock", &Found { forge: locks.kind(), search: &search, report });
    let Some(repository) = filled(&search.repository) else { return Ok(page(None)?) };
    let branches = Vec::from_iter(filled(&search.branches));
    let report =
        async { locks.show(&viewer.person, &hosts.name_in(&repository)?, &branches).await };
    Ok(match report.await {
        Ok(report) => page(Some(report))?,
        Err(error) => page(None)?.with_error(error),
    })
}

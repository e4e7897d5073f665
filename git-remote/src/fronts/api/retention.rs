//! Keeping less: pruning pushes, and archiving the audit log.

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    audit::json_lines,
    extract::{Body, Query},
};
use crate::{
    domain::{
        Person, Result,
        retention::{ArchivedEntries, PruneRequest, Pruning, RetentionStatus},
    },
    operations::{audit::AuditLog, retention::Retention},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_retention))
        .routes(routes!(prune))
        .routes(routes!(get_archive, remove_archived))
}

/// Show how long the details of pushes are kept, and how much of the audit log is archived.
#[utoipa::path(get, path = "/retention", tag = "retention", responses((status = OK, body = RetentionStatus)))]
async fn show_retention(State(retention): Use<Retention>, by: Person) -> Answer<RetentionStatus> {
    retention.status(&by).await.map(Json)
}

/// Drop the files, commit messages and diffs of the pushes that ended before a time.
///
/// One request works for about ten seconds. Repeat it until `next` is null.
#[utoipa::path(post, path = "/prune", tag = "retention", request_body = PruneRequest,
    responses((status = OK, body = Pruning)))]
async fn prune(
    State(retention): Use<Retention>,
    by: Person,
    Body(request): Body<PruneRequest>,
) -> Answer<Pruning> {
    retention.prune(&by, request).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Cutoff {
    /// A date or a time, in UTC unless it has a zone, or how long ago, such as `365d`.
    before: String,
}

/// Get the audit log's entries from before a time as an archive, in JSON Lines. This removes nothing.
#[utoipa::path(get, path = "/audit/archive", tag = "retention", params(Cutoff),
    responses((status = OK, body = String, content_type = "application/x-ndjson"),
        (status = NO_CONTENT, description = "No entry is that old")))]
async fn get_archive(
    State(audit): Use<AuditLog>,
    by: Person,
    Query(Cutoff { before }): Query<Cutoff>,
) -> Result<Response> {
    let lines = audit.archive(&by, &before).await?;
    Ok(lines.map_or(StatusCode::NO_CONTENT.into_response(), json_lines))
}

/// Remove the entries of an archive from the audit log. Store and verify the archive first.
#[utoipa::path(post, path = "/audit/archive", tag = "retention", request_body = ArchivedEntries,
    responses((status = OK, body = ArchivedEntries)))]
async fn remove_archived(
    State(audit): Use<AuditLog>,
    by: Person,
    Body(archived): Body<ArchivedEntries>,
) -> Answer<ArchivedEntries> {
    audit.remove_archived(&by, &archived).await.map(|()| Json(archived))
}

//! The audit log.

use axum::{
    Json,
    body::Body,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::Stream;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Answer, Routes, Use, extract::Query};
use crate::{
    domain::{
        Hosts, MissionName, NamePart, Person, PersonName, PushIdPrefix, RepoAddress, RepoPart,
        Result,
        audit::{Filter, PublicKey},
        receipt,
    },
    operations::audit::{AuditLog, EntryView},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_audit))
        .routes(routes!(export_audit))
        .routes(routes!(show_audit_key))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    #[param(value_type = Option<String>)]
    mission: Option<MissionName>,
    /// Part of a mission's name, in any letter case. A whole name means only that one.
    #[param(value_type = Option<String>)]
    mission_part: Option<NamePart>,
    #[param(value_type = Option<String>)]
    repository: Option<RepoAddress>,
    /// Part of a repository's name, in any letter case. A whole name means only that one.
    #[param(value_type = Option<String>)]
    repository_part: Option<RepoPart>,
    /// A push id, or its start.
    #[param(value_type = Option<String>)]
    push: Option<PushIdPrefix>,
    /// A whole action, such as `push.held`.
    action: Option<String>,
    /// Part of an action's name, in any letter case. A whole name means only that one.
    #[param(value_type = Option<String>)]
    action_part: Option<NamePart>,
    /// Who acted, or whom the entry concerns.
    #[param(value_type = Option<String>)]
    person: Option<PersonName>,
    /// Part of that person's name, in any letter case. A whole name means only that one.
    #[param(value_type = Option<String>)]
    person_part: Option<NamePart>,
    /// A date or a time, in UTC unless it has a zone, or how long ago, such as `2h`.
    since: Option<String>,
    /// Written like `since`. A date includes its whole day.
    until: Option<String>,
    /// The `seq` of the last entry of the previous page.
    before: Option<i64>,
    /// Default 100, at most 1,000.
    limit: Option<u32>,
}

/// List audit entries, newest first.
#[utoipa::path(get, path = "/audit", tag = "audit", params(Listing), responses((status = OK, body = Vec<EntryView>)))]
async fn list_audit(
    State(audit): Use<AuditLog>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(listing): Query<Listing>,
) -> Answer<Vec<EntryView>> {
    let filter = Filter {
        mission: listing.mission,
        mission_part: listing.mission_part,
        repository: hosts.filter(listing.repository)?,
        repository_part: hosts.filter_part(listing.repository_part)?,
        push: listing.push,
        action: listing.action,
        action_part: listing.action_part,
        person: listing.person,
        person_part: listing.person_part,
        since: listing.since,
        until: listing.until,
    };
    audit.list(&by, filter, listing.before, listing.limit.unwrap_or(100)).await.map(Json)
}

/// Export every entry that is not archived as JSON Lines, ending with a signed checkpoint.
#[utoipa::path(get, path = "/audit/export", tag = "audit",
    responses((status = OK, body = String, content_type = "application/x-ndjson")))]
async fn export_audit(State(audit): Use<AuditLog>, by: Person) -> Result<Response> {
    audit.export(&by).await.map(json_lines)
}

pub(super) fn json_lines(lines: impl Stream<Item = Result<Vec<u8>>> + Send + 'static) -> Response {
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

#[derive(Serialize, ToSchema)]
struct AuditKey {
    /// Ed25519, in hex.
    #[schema(value_type = String)]
    public_key: PublicKey,
    /// The same key, as other programs read it.
    pem: String,
}

/// Show the public key by which this gateway's checkpoints and receipts are verified.
#[utoipa::path(get, path = "/audit/key", tag = "audit", responses((status = OK, body = AuditKey)))]
async fn show_audit_key(State(audit): Use<AuditLog>, _: Person) -> Json<AuditKey> {
    let public_key = audit.public_key();
    Json(AuditKey { pem: receipt::to_pem(&public_key), public_key })
}

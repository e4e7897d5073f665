//! Moves that went around the gateway.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    extract::{Body, Path, Query},
};
use crate::{
    domain::{
        BypassIdPrefix, Hosts, Person, RepoAddress,
        bypass::{Acknowledge, Acknowledged, BypassState, Filter, ListedBypass},
        watch::WatcherStatus,
    },
    operations::{bypasses::Bypasses, watch::WatchProgress},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_bypasses))
        .routes(routes!(acknowledge_bypass))
        .routes(routes!(show_watcher))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    #[param(inline)]
    state: Option<BypassState>,
    #[param(value_type = Option<String>)]
    repository: Option<RepoAddress>,
    /// A ref's full name, or a branch's short one.
    #[serde(rename = "ref")]
    name: Option<String>,
    /// The last bypass of the previous page.
    #[param(value_type = Option<String>)]
    before: Option<BypassIdPrefix>,
    /// Default 100, at most 1,000.
    limit: Option<u32>,
}

/// List the moves that went around the gateway, last reported first.
#[utoipa::path(get, path = "/bypasses", tag = "bypasses", params(Listing),
    responses((status = OK, body = Vec<ListedBypass>)))]
async fn list_bypasses(
    State(bypasses): Use<Bypasses>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(Listing { state, repository, name, before, limit }): Query<Listing>,
) -> Answer<Vec<ListedBypass>> {
    let name = Filter::ref_name(&name.unwrap_or_default())?;
    let filter = Filter { state, repository: hosts.filter(repository)?, name, ..Filter::default() };
    bypasses.list(&by, &filter, before.as_ref(), limit.unwrap_or(100)).await.map(Json)
}

/// Acknowledge a bypass, so that its branch vouches for its commits again. For admins.
///
/// The id may be cut short while it stays unique. A repeat changes nothing.
#[utoipa::path(post, path = "/bypasses/{id}/acknowledge", tag = "bypasses", params(("id" = String, Path)),
    request_body = Acknowledge, responses((status = OK, body = Acknowledged)))]
async fn acknowledge_bypass(
    State(bypasses): Use<Bypasses>,
    by: Person,
    Path(id): Path<BypassIdPrefix>,
    Body(wanted): Body<Acknowledge>,
) -> Answer<Acknowledged> {
    bypasses.acknowledge(&by, &id, wanted).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Asked {
    /// Also say whether this repository is watched.
    #[param(value_type = Option<String>)]
    repository: Option<RepoAddress>,
}

/// Show what this gateway's watcher looks for, and whether its looks succeed.
#[utoipa::path(get, path = "/watcher", tag = "bypasses", params(Asked),
    responses((status = OK, body = WatcherStatus)))]
async fn show_watcher(
    State(progress): Use<WatchProgress>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(Asked { repository }): Query<Asked>,
) -> Answer<WatcherStatus> {
    progress.show(&by, hosts.filter(repository)?.as_ref()).await.map(Json)
}

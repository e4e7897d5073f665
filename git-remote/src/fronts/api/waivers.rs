//! Waivers of secret findings. One is given by a route of the push that has the finding.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    extract::{Path, Query},
};
use crate::{
    domain::{
        Hosts, Person, RepoAddress, WaiverId,
        waiver::{ListedWaiver, Waiver},
    },
    operations::waivers::Waivers,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_waivers)).routes(routes!(revoke_waiver))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    #[param(value_type = Option<String>)]
    repository: Option<RepoAddress>,
}

/// List waivers, newest first.
#[utoipa::path(get, path = "/waivers", tag = "waivers", params(Listing), responses((status = OK, body = Vec<ListedWaiver>)))]
async fn list_waivers(
    State(waivers): Use<Waivers>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(listing): Query<Listing>,
) -> Answer<Vec<ListedWaiver>> {
    waivers.list(&by, hosts.filter(listing.repository)?.as_ref()).await.map(Json)
}

/// Revoke a waiver. For its author, and for admins.
#[utoipa::path(post, path = "/waivers/{id}/revoke", tag = "waivers", params(("id" = String, Path)),
    responses((status = OK, body = Waiver)))]
async fn revoke_waiver(
    State(waivers): Use<Waivers>,
    by: Person,
    Path(id): Path<WaiverId>,
) -> Answer<Waiver> {
    waivers.revoke(&by, &id).await.map(Json)
}

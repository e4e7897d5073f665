//! What is wrong with the gateway that answers.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Answer, Routes, Use, extract::Body};
use crate::{
    domain::{Hosts, Person, RepoAddress, status::GatewayStatus},
    operations::status::Status,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(show_status)).routes(routes!(check_status))
}

/// Show what is known to be wrong with this gateway process. GitHub is not asked.
#[utoipa::path(get, path = "/status", tag = "status", responses((status = OK, body = GatewayStatus)))]
async fn show_status(State(status): Use<Status>, by: Person) -> Json<GatewayStatus> {
    Json(status.known(&by).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct StatusCheck {
    /// The repository on which git is tried. Default: one that was used lately.
    #[schema(value_type = Option<String>)]
    repository: Option<RepoAddress>,
}

/// Have this gateway process try GitHub, its database and its disk now. For admins.
#[utoipa::path(post, path = "/status/check", tag = "status", request_body = StatusCheck,
    responses((status = OK, body = GatewayStatus)))]
async fn check_status(
    State(status): Use<Status>,
    State(hosts): State<Hosts>,
    by: Person,
    Body(check): Body<StatusCheck>,
) -> Answer<GatewayStatus> {
    status.check(&by, hosts.filter(check.repository)?).await.map(Json)
}

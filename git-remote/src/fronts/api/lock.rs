//! Whether a repository's agent branches are locked.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Answer, Routes, Use, extract::Query};
use crate::{
    domain::{Hosts, Person, RepoAddress, lock::LockReport},
    operations::locks::Locks,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(show_lock))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Question {
    #[param(value_type = String)]
    #[serde(alias = "repo")]
    repository: RepoAddress,
}

/// Say whether a repository's agent branches are locked, and give the ruleset that locks some. For admins and auditors.
///
/// It changes nothing. The ruleset is sent to GitHub by an admin of the repository, whose token the gateway never sees.
#[utoipa::path(get, path = "/lock", tag = "status", responses((status = OK, body = LockReport)),
    params(Question, ("branches" = Option<Vec<String>>, Query, description = "Globs of the branches to lock, like `agent/**`.")))]
async fn show_lock(
    State(locks): Use<Locks>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(Question { repository }): Query<Question>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Answer<LockReport> {
    let branches = parameters.into_iter().filter(|(name, _)| name == "branches");
    let branches = Vec::from_iter(branches.map(|(_, globs)| globs));
    locks.show(&by, &hosts.name(&repository)?, &branches).await.map(Json)
}

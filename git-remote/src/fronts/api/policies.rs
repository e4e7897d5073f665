//! Shared policies.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    extract::{Body, Path, Query},
};
use crate::{
    domain::{Person, PolicyName},
    operations::shared_policies::{
        ListedPolicy, NewVersion, PolicyInFull, PutPolicy, SharedPolicies, VersionView,
        WrittenVersion,
    },
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_policies))
        .routes(routes!(show_policy, put_policy, remove_policy))
        .routes(routes!(policy_history))
}

/// List the shared policies, by name.
#[utoipa::path(get, path = "/policies", tag = "policies", responses((status = OK, body = Vec<ListedPolicy>)))]
async fn list_policies(
    State(policies): Use<SharedPolicies>,
    by: Person,
) -> Answer<Vec<ListedPolicy>> {
    policies.list(&by).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Default: the current one.
    version: Option<i64>,
}

/// Show a shared policy, as it was written and expanded, with the missions that follow it.
#[utoipa::path(get, path = "/policies/{name}", tag = "policies", params(("name" = String, Path), Which),
    responses((status = OK, body = PolicyInFull)))]
async fn show_policy(
    State(policies): Use<SharedPolicies>,
    by: Person,
    Path(name): Path<PolicyName>,
    Query(which): Query<Which>,
) -> Answer<PolicyInFull> {
    policies.show(&by, &name, which.version).await.map(Json)
}

/// Make a shared policy, or a new version of one, which every mission that follows it gets at once.
#[utoipa::path(put, path = "/policies/{name}", tag = "policies", params(("name" = String, Path)),
    request_body = NewVersion, responses((status = OK, body = PutPolicy)))]
async fn put_policy(
    State(policies): Use<SharedPolicies>,
    by: Person,
    Path(name): Path<PolicyName>,
    Body(new): Body<NewVersion>,
) -> Answer<PutPolicy> {
    policies.put(&by, &name, new).await.map(Json)
}

/// Remove a shared policy that nothing follows. Its versions can still be read.
#[utoipa::path(delete, path = "/policies/{name}", tag = "policies", params(("name" = String, Path)),
    responses((status = OK, body = VersionView)))]
async fn remove_policy(
    State(policies): Use<SharedPolicies>,
    by: Person,
    Path(name): Path<PolicyName>,
) -> Answer<VersionView> {
    policies.remove(&by, &name).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Page {
    /// Only versions below this one.
    before: Option<i64>,
    /// At most 50, which is the default.
    limit: Option<u32>,
}

/// List the versions of a shared policy, newest first.
#[utoipa::path(get, path = "/policies/{name}/history", tag = "policies", params(("name" = String, Path), Page),
    responses((status = OK, body = Vec<WrittenVersion>)))]
async fn policy_history(
    State(policies): Use<SharedPolicies>,
    by: Person,
    Path(name): Path<PolicyName>,
    Query(page): Query<Page>,
) -> Answer<Vec<WrittenVersion>> {
    policies.history(&by, &name, page.before, page.limit).await.map(Json)
}

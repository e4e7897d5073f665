//! Questions about past pushes.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    extract::{Labelled, Query},
};
use crate::{
    domain::{
        Hosts, MissionName, Person, RepoAddress,
        push::Filter,
        stats::Stats,
        why::{CommitPrefix, Why},
    },
    operations::insights::Insights,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(why)).routes(routes!(stats))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Question {
    /// A commit's id or its first 4 digits or more, in any letter case.
    #[param(value_type = String)]
    commit: CommitPrefix,
    /// Default: every repository that the caller may see.
    #[param(value_type = Option<String>)]
    #[serde(alias = "repo")]
    repository: Option<RepoAddress>,
}

/// Say which push landed a commit, and who approved it.
///
/// A commit that the gateway did not land is no error: the answer has `landed` false.
#[utoipa::path(get, path = "/why", tag = "pushes", params(Question), responses((status = OK, body = Why)))]
async fn why(
    State(insights): Use<Insights>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(Question { commit, repository }): Query<Question>,
) -> Answer<Why> {
    insights.why(&by, &commit, hosts.filter(repository)?.as_ref()).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Selection {
    /// How long ago, like 12h or 30d, or a date or time, which is in UTC unless it has a zone. Default: 7d.
    since: Option<String>,
    #[param(value_type = Option<String>)]
    #[serde(alias = "repo")]
    repository: Option<RepoAddress>,
    #[param(value_type = Option<String>)]
    mission: Option<MissionName>,
}

/// Count pushes by state, and holds by rule.
#[utoipa::path(get, path = "/stats", tag = "pushes", params(Selection, Labelled), responses((status = OK, body = Stats)))]
async fn stats(
    State(insights): Use<Insights>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(Selection { since, repository, mission }): Query<Selection>,
    Labelled { label: labels }: Labelled,
) -> Answer<Stats> {
    let filter =
        Filter { repository: hosts.filter(repository)?, mission, labels, ..Filter::default() };
    insights.stats(&by, since.as_deref(), filter).await.map(Json)
}

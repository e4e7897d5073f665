//! The search for who let a commit in.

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
    parsed,
};
use crate::{
    domain::{Hosts, Result, why::Why},
    operations::insights::Insights,
};

pub(super) fn routes() -> Routes {
    Router::new().route("/why", get(search))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    commit: String,
    repository: String,
}

#[derive(Template)]
#[template(path = "why.html")]
struct Found<'a> {
    viewer: &'a Viewer,
    search: &'a Search,
    why: Option<Why>,
}

impl Search {
    /// `None` until a commit is given.
    async fn run(
        &self,
        insights: &Insights,
        hosts: &Hosts,
        viewer: &Viewer,
    ) -> Result<Option<Why>> {
        let Some(commit) = parsed(&self.commit)? else { return Ok(None) };
        let repository = filled(&self.repository).map(|typed| hosts.name_in(&typed)).transpose()?;
        insights.why(&viewer.person, &commit, repository.as_ref()).await.map(Some)
    }
}

async fn search(
    State(insights): Use<Insights>,
    State(hosts): State<Hosts>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    let page = |why| Page::new("Find a commit", &Found { viewer: &viewer, search: &search, why });
    Ok(match search.run(&insights, &hosts, &viewer).await {
        Ok(why) => page(why)?,
        Err(error) => page(None)?.with_error(error),
    })
}

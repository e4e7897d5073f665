//! Waivers of secret findings.

use askama::Template;
use axum::{
    Router,
    extract::{Path, Query, State},
    response::Redirect,
    routing::{get, post},
};

use super::{
    Routes, Use, filters,
    frame::{Answer, Page, Viewer},
    paging::{PageQuery, Paged},
};
use crate::{
    domain::{
        Kind, WaiverId,
        waiver::{ListedWaiver, WaiverState},
    },
    operations::waivers::Waivers,
};

const PAGE: usize = 100;

pub(super) fn routes() -> Routes {
    Router::new().route("/waivers", get(list)).route("/waivers/{id}/revoke", post(revoke))
}

#[derive(Template)]
#[template(path = "waivers.html")]
struct List<'a> {
    viewer: &'a Viewer,
    page: Paged<ListedWaiver>,
}

async fn list(
    State(waivers): Use<Waivers>,
    viewer: Viewer,
    Query(start): Query<PageQuery>,
) -> Answer {
    let page = Paged::of(waivers.list(&viewer.person, None).await?, start.from, PAGE);
    Ok(Page::new("Waivers", &List { viewer: &viewer, page })?)
}

async fn revoke(
    State(waivers): Use<Waivers>,
    viewer: Viewer,
    Path(id): Path<WaiverId>,
) -> Answer<Redirect> {
    match waivers.revoke(&viewer.person, &id).await {
        // After a second click or on a stale page, the waiver is gone already, which is what was asked for.
        Err(error) if error.kind != Kind::NotFound => Err(error.into()),
        _ => Ok(Redirect::to("/waivers")),
    }
}

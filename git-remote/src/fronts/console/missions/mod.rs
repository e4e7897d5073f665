//! The list of missions, and a mission's page.

mod create;
mod keys;

use askama::Template;
use axum::{
    Router,
    extract::{Path, Query, State},
    response::Redirect,
    routing::{get, post},
};
use serde::Deserialize;
use strum::VariantNames;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
    lists::PushRows,
    paging::{PageQuery, Paged, address},
    parsed,
};
use crate::{
    domain::{
        KeyId, Kind, MissionName, Result,
        mission::{Filter, MissionState, Validity},
        push,
    },
    operations::{
        missions::{KeyView, MissionChange, MissionInFull, MissionView, Missions},
        push::Pushes,
    },
};

const PAGE: usize = 100;
const LATEST_PUSHES: u32 = 5;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/missions", get(list).post(create::submit))
        // No mission's name starts with `_`.
        .route("/missions/_new", get(create::form))
        .route("/missions/{name}", get(show))
        .route("/missions/{name}/stop", post(stop))
        .route("/missions/{name}/adopt-rules", post(adopt_rules))
        .merge(keys::routes())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    search: String,
    state: String,
    from: usize,
}

#[derive(Template)]
#[template(path = "missions/list.html")]
struct List<'a> {
    viewer: &'a Viewer,
    search: &'a Search,
    page: Paged<MissionView>,
}

impl Search {
    fn filter(&self) -> Result<Filter> {
        Ok(Filter { search: filled(&self.search), state: parsed(&self.state.to_lowercase())? })
    }

    fn is_blank(&self) -> bool {
        self.search.trim().is_empty() && self.state.trim().is_empty()
    }
}

impl List<'_> {
    fn next_page(&self) -> String {
        let Search { search, state, .. } = self.search;
        let from = self.page.end().to_string();
        address("/missions", &[("search", search), ("state", state), ("from", &from)])
    }
}

async fn list(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    let page = |found: Vec<MissionView>| {
        let page = Paged::of(found, search.from, PAGE);
        Page::new("Missions", &List { viewer: &viewer, search: &search, page })
    };
    let found = async { missions.list(&viewer.person, &search.filter()?).await };
    Ok(match found.await {
        Err(error) if error.kind == Kind::Invalid => page(Vec::new())?.with_error(error),
        found => page(found?)?,
    })
}

#[derive(Template)]
#[template(path = "missions/mission.html")]
struct Details<'a> {
    viewer: &'a Viewer,
    about: MissionInFull,
    keys: Paged<KeyView>,
    latest: PushRows,
    refused: Option<RefusedForm<'a>>,
}

/// A form of the mission's page that was refused, and is shown open with what was typed.
struct RefusedForm<'a> {
    /// The key that was to be rotated. `None`: a key was to be issued.
    key: Option<&'a KeyId>,
    duration: &'a str,
}

impl Details<'_> {
    fn typed(&self, key: Option<&KeyId>) -> Option<&str> {
        self.refused.as_ref().filter(|form| form.key == key).map(|form| form.duration)
    }

    fn typed_for(&self, key: &KeyView) -> Option<&str> {
        self.typed(Some(&key.id))
    }
}

async fn mission_page(
    (missions, pushes): (&Missions, &Pushes),
    viewer: &Viewer,
    name: &MissionName,
    from: usize,
    refused: Option<RefusedForm<'_>>,
) -> Result<Page> {
    let mut about = missions.show(&viewer.person, name).await?;
    let keys = std::mem::take(&mut about.keys);
    let refused_key = refused.as_ref().and_then(|form| form.key);
    let place = keys.iter().position(|key| Some(&key.id) == refused_key);
    let keys = Paged::of(keys, place.map_or(from, |place| place - place % PAGE), PAGE);
    let filter = push::Filter { mission: Some(name.clone()), ..push::Filter::default() };
    let latest = PushRows::new(pushes.list(viewer.caller(), filter, None, LATEST_PUSHES).await?);
    Page::new(name, &Details { viewer, about, keys, latest, refused })
}

async fn show(
    State(missions): Use<Missions>,
    State(pushes): Use<Pushes>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Query(start): Query<PageQuery>,
) -> Answer {
    Ok(mission_page((&missions, &pushes), &viewer, &name, start.from, None).await?)
}

async fn adopt_rules(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
) -> Answer<Redirect> {
    let change = MissionChange { adopt_rules: true, ..MissionChange::default() };
    missions.update(&viewer.person, &name, change).await?;
    Ok(Redirect::to(&format!("/missions/{name}")))
}

async fn stop(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
) -> Answer<Redirect> {
    missions.stop(&viewer.person, &name).await?;
    Ok(Redirect::to(&format!("/missions/{name}")))
}

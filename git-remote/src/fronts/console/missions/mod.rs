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

pub(super) use keys::first_key_page;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
    lists::PushRows,
    paging::{PageQuery, Paged, address},
    parsed,
};
use crate::{
    domain::{
        KeyId, Kind, Labels, MissionName, Result,
        mission::{Filter, MissionState, Validity},
        push, text,
    },
    operations::{
        missions::{KeyView, MissionChange, MissionInFull, MissionView, Missions},
        push::Pushes,
    },
};

const PAGE: usize = 100;
/// Counting stops above this, so that a page costs the same however many missions there are.
const MAX_COUNTED: usize = 1000;
const LATEST_PUSHES: u32 = 5;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/missions", get(list).post(create::submit))
        // No mission's name starts with `_`.
        .route("/missions/_new", get(create::form))
        .route("/missions/{name}", get(show))
        .route("/missions/{name}/finish", post(finish))
        .route("/missions/{name}/stop", post(stop))
        .route("/missions/{name}/adopt-rules", post(adopt_rules))
        .merge(keys::routes())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    search: String,
    state: String,
    label: String,
    template: String,
    created_by: String,
    before: String,
}

#[derive(Template)]
#[template(path = "missions/list.html")]
struct List<'a> {
    viewer: &'a Viewer,
    search: &'a Search,
    page: Found,
}

/// One page of the missions that a search finds.
#[derive(Default)]
struct Found {
    items: Vec<MissionView>,
    total: usize,
    /// How many come after `items`.
    left: usize,
}

impl Search {
    async fn run(&self, missions: &Missions, viewer: &Viewer) -> Result<Found> {
        let (by, before) = (&viewer.person, parsed(&self.before)?);
        let filter = Filter {
            search: filled(&self.search),
            state: parsed(&self.state.to_lowercase())?,
            labels: Labels::parse_line(&self.label)?,
            template: parsed(&self.template)?,
            created_by: parsed(&self.created_by)?,
        };
        let items = missions.list(by, &filter, before.as_ref(), PAGE as u32).await?;
        let most = MAX_COUNTED as u32 + 1;
        let left = match items.get(PAGE - 1) {
            Some(last) => missions.count(by, &filter, Some(&last.name), most).await?,
            None => 0,
        };
        Ok(Found { total: missions.count(by, &filter, None, most).await?, items, left })
    }

    fn is_blank(&self) -> bool {
        [&self.search, &self.state, &self.label, &self.template, &self.created_by]
            .iter()
            .all(|field| field.trim().is_empty())
    }
}

impl List<'_> {
    fn total(&self) -> String {
        match self.page.total {
            ..=MAX_COUNTED => text::count(self.page.total, "mission"),
            _ => format!("Over {MAX_COUNTED} missions"),
        }
    }

    fn left(&self) -> String {
        match self.page.left {
            ..=MAX_COUNTED => self.page.left.to_string(),
            _ => format!("over {MAX_COUNTED}"),
        }
    }

    fn next_page(&self) -> String {
        let Search { search, state, label, template, created_by, .. } = self.search;
        let before = self.page.items.last().map_or("", |last| &last.name);
        address(
            "/missions",
            &[
                ("search", search),
                ("state", state),
                ("label", label),
                ("template", template),
                ("created_by", created_by),
                ("before", before),
            ],
        )
    }
}

async fn list(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    let page = |page| Page::new("Missions", &List { viewer: &viewer, search: &search, page });
    Ok(match search.run(&missions, &viewer).await {
        Err(error) if error.kind == Kind::Invalid => page(Found::default())?.with_error(error),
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

async fn finish(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
) -> Answer<Redirect> {
    missions.finish(&viewer.person, &name).await?;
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

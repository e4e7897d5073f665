//! Moves that went around the gateway.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query, State},
    response::Redirect,
    routing::{get, post},
};
use serde::Deserialize;
use strum::VariantNames;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
    paging::address,
    parsed,
};
use crate::{
    domain::{
        BypassIdPrefix, Hosts, Kind, Result,
        bypass::{Acknowledge, Bypass, BypassState, Filter, ListedBypass},
        refs::short_name,
        watch::WatcherStatus,
    },
    operations::{bypasses::Bypasses, push::Diffs, watch::WatchProgress},
};

const PAGE: usize = 50;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/bypasses", get(list))
        .route("/bypasses/{id}/acknowledge", post(acknowledge))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    repository: String,
    #[serde(rename = "ref")]
    name: String,
    state: String,
    before: String,
}

impl Search {
    /// `path` with the same filters.
    fn address(&self, path: &str, before: &str) -> String {
        let Self { repository, name, state, .. } = self;
        address(
            path,
            &[("repository", repository), ("ref", name), ("state", state), ("before", before)],
        )
    }

    fn has_filter(&self) -> bool {
        [&self.repository, &self.name, &self.state].iter().any(|it| !it.trim().is_empty())
    }

    /// One more than a page holds, if there are so many.
    async fn run(
        &self,
        bypasses: &Bypasses,
        hosts: &Hosts,
        viewer: &Viewer,
    ) -> Result<Vec<ListedBypass>> {
        let filter = Filter {
            state: parsed(&self.state.to_lowercase())?,
            repository: hosts.filter(parsed(&self.repository)?)?,
            name: Filter::ref_name(&self.name)?,
            ..Filter::default()
        };
        bypasses
            .list(&viewer.person, &filter, parsed(&self.before)?.as_ref(), PAGE as u32 + 1)
            .await
    }
}

#[derive(Template)]
#[template(path = "bypasses.html")]
struct List<'a> {
    viewer: &'a Viewer,
    diffs: &'a Diffs,
    search: &'a Search,
    watcher: &'a WatcherStatus,
    rows: Vec<ListedBypass>,
    older: Option<String>,
}

impl List<'_> {
    /// The forge's page that shows what the move brought or removed.
    fn link(&self, bypass: &Bypass) -> Option<String> {
        self.diffs.pages(&bypass.repository).of_move(bypass.old, bypass.new)
    }

    /// Where a bypass's form is sent. The address keeps the filters for the page that follows.
    fn action(&self, bypass: &Bypass) -> String {
        self.search.address(&format!("/bypasses/{}/acknowledge", bypass.id), &self.search.before)
    }
}

async fn list(
    State(bypasses): Use<Bypasses>,
    State(diffs): Use<Diffs>,
    State(progress): Use<WatchProgress>,
    State(hosts): State<Hosts>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    // The search reports an address that is wrong.
    let repository = parsed(&search.repository).and_then(|it| hosts.filter(it)).ok().flatten();
    let watcher = &progress.show(&viewer.person, repository.as_ref()).await?;
    let page = |mut rows: Vec<ListedBypass>| {
        let older =
            (rows.len() > PAGE).then(|| search.address("/bypasses", &rows[PAGE - 1].bypass.id));
        rows.truncate(PAGE);
        Page::new(
            "Bypasses",
            &List { viewer: &viewer, diffs: &diffs, search: &search, watcher, rows, older },
        )
    };
    Ok(match search.run(&bypasses, &hosts, &viewer).await {
        Ok(rows) => page(rows)?,
        Err(error) => page(Vec::new())?.with_error(error),
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sent {
    note: String,
    earlier: String,
    report: Option<i64>,
}

async fn acknowledge(
    State(bypasses): Use<Bypasses>,
    viewer: Viewer,
    Path(id): Path<BypassIdPrefix>,
    Query(search): Query<Search>,
    Form(sent): Form<Sent>,
) -> Answer<Redirect> {
    let wanted = Acknowledge {
        note: filled(&sent.note),
        earlier: parsed(&sent.earlier)?,
        report: sent.report,
    };
    let note = wanted.checked_note(&bypasses.scanner)?;
    let done = bypasses.acknowledge(&viewer.person, &id, wanted).await?;
    // A form that is sent twice is no fault.
    let first = done.bypass.bypass.acknowledged.filter(|_| done.acknowledged_count == 0);
    if let Some(first) = first.filter(|it| (&it.by, &it.note) != (&viewer.person.name, &note)) {
        return Err(Kind::Conflict
            .error(format!(
                "This bypass was already acknowledged, by {} at {}. Nothing was changed.",
                first.by, first.at
            ))
            .into());
    }
    Ok(Redirect::to(&search.address("/bypasses", &search.before)))
}

//! Undoing a push or a mission: a GET previews, and a POST restores what the preview showed.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query, State},
    routing::get,
};
use serde::Deserialize;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
};
use crate::{
    clock,
    domain::{
        MissionName, PushId, Result, Time,
        push::undo::{MissionUndo, Undo, UndoResult},
        time,
    },
    operations::push::Undoer,
};

pub(super) fn routes() -> Routes {
    Router::new()
        .route(
            "/pushes/{id}/undo",
            get(|undoer, viewer, Path(id)| of_push(undoer, viewer, id, true))
                .post(|undoer, viewer, Path(id)| of_push(undoer, viewer, id, false)),
        )
        .route("/missions/{name}/undo", get(preview_mission).post(undo_mission))
}

#[derive(Template)]
#[template(path = "undo.html")]
struct UndoPage<'a> {
    viewer: &'a Viewer,
    /// The push or mission, and its page.
    subject: String,
    back: String,
    /// In a mission's preview: what was typed for how far back to go.
    typed: Option<&'a str>,
    since: Option<Time>,
    is_preview: bool,
    /// `None` while `typed` is being changed, or cannot be read.
    undo: Option<Undo>,
}

impl<'a> UndoPage<'a> {
    fn new(viewer: &'a Viewer, subject: String, back: String, is_preview: bool) -> Self {
        Self { viewer, subject, back, typed: None, since: None, is_preview, undo: None }
    }

    fn of_mission(viewer: &'a Viewer, name: &MissionName, is_preview: bool) -> Self {
        Self::new(viewer, format!("mission {name}"), format!("/missions/{name}"), is_preview)
    }

    fn count(&self, result: UndoResult) -> usize {
        self.undo.iter().flat_map(|undo| &undo.refs).filter(|line| line.result == result).count()
    }

    /// Whether every ref was as it had been before, so that the undo had nothing to do.
    fn was_needless(&self) -> bool {
        let unchanged = self.count(UndoResult::Unchanged);
        unchanged > 0 && self.undo.as_ref().is_some_and(|undo| undo.refs.len() == unchanged)
    }

    fn page(&self) -> Result<Page> {
        Page::new(format!("Undo {}", self.subject), self)
    }
}

async fn of_push(
    State(undoer): Use<Undoer>,
    viewer: Viewer,
    id: PushId,
    is_preview: bool,
) -> Answer {
    let undo = Some(undoer.undo_push(&viewer.person, &id, is_preview).await?);
    let page = UndoPage::new(&viewer, format!("push {id}"), format!("/pushes/{id}"), is_preview);
    Ok(UndoPage { undo, ..page }.page()?)
}

#[derive(Deserialize)]
struct UndoPreviewQuery {
    /// A time, or how long ago. Blank: the mission's start.
    #[serde(default)]
    since: String,
    /// Shows the field for `since` in the place of the preview.
    #[serde(default)]
    change: bool,
}

#[derive(Deserialize)]
struct UndoForm {
    since: Option<Time>,
    until: Time,
}

async fn preview_mission(
    State(undoer): Use<Undoer>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Query(wanted): Query<UndoPreviewQuery>,
) -> Answer {
    let page =
        UndoPage { typed: Some(&wanted.since), ..UndoPage::of_mission(&viewer, &name, true) };
    if wanted.change {
        return Ok(page.page()?);
    }
    let since = match filled(&wanted.since).map(|it| time::moment(&it, clock::now())).transpose() {
        Ok(since) => since,
        Err(error) => return Ok(page.page()?.with_error(error)),
    };
    let span = MissionUndo { since, until: None, dry_run: true };
    let undo = Some(undoer.undo_mission(&viewer.person, &name, span).await?);
    Ok(UndoPage { since, undo, ..page }.page()?)
}

async fn undo_mission(
    State(undoer): Use<Undoer>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Form(UndoForm { since, until }): Form<UndoForm>,
) -> Answer {
    let span = MissionUndo { since, until: Some(until), dry_run: false };
    let undo = Some(undoer.undo_mission(&viewer.person, &name, span).await?);
    Ok(UndoPage { since, undo, ..UndoPage::of_mission(&viewer, &name, false) }.page()?)
}

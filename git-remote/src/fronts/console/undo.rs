//! Undoing a push or a mission: a GET previews, and a POST restores what the preview showed.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query, State},
    routing::get,
};
use serde::Deserialize;

use super::{
    Routes, Use, filters,
    frame::{Answer, Page, Viewer},
};
use crate::{
    clock,
    domain::{
        MissionName, PushId, Time,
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
    since: Option<Time>,
    is_preview: bool,
    undo: Undo,
}

impl UndoPage<'_> {
    fn planned(&self) -> usize {
        self.undo.refs.iter().filter(|line| line.result == UndoResult::Planned).count()
    }

    fn page(&self) -> Answer {
        Ok(Page::new(format!("Undo {}", self.subject), self)?)
    }
}

async fn of_push(
    State(undoer): Use<Undoer>,
    viewer: Viewer,
    id: PushId,
    is_preview: bool,
) -> Answer {
    let undo = undoer.undo_push(&viewer.person, &id, is_preview).await?;
    let (subject, back) = (format!("push {id}"), format!("/pushes/{id}"));
    UndoPage { viewer: &viewer, subject, back, since: None, is_preview, undo }.page()
}

async fn of_mission(
    undoer: &Undoer,
    viewer: Viewer,
    name: MissionName,
    span: MissionUndo,
) -> Answer {
    let (since, is_preview) = (span.since, span.dry_run);
    let undo = undoer.undo_mission(&viewer.person, &name, span).await?;
    let (subject, back) = (format!("mission {name}"), format!("/missions/{name}"));
    UndoPage { viewer: &viewer, subject, back, since, is_preview, undo }.page()
}

#[derive(Deserialize)]
struct UndoPreviewQuery {
    /// A time, or how long ago.
    since: String,
}

#[derive(Deserialize)]
struct UndoForm {
    since: Time,
    until: Time,
}

async fn preview_mission(
    State(undoer): Use<Undoer>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Query(wanted): Query<UndoPreviewQuery>,
) -> Answer {
    let since = time::moment(&wanted.since, clock::now())?;
    of_mission(
        &undoer,
        viewer,
        name,
        MissionUndo { since: Some(since), until: None, dry_run: true },
    )
    .await
}

async fn undo_mission(
    State(undoer): Use<Undoer>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Form(span): Form<UndoForm>,
) -> Answer {
    let UndoForm { since, until } = span;
    of_mission(
        &undoer,
        viewer,
        name,
        MissionUndo { since: Some(since), until: Some(until), dry_run: false },
    )
    .await
}

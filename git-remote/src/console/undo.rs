//! Undoing a push or a mission: a GET previews, and a POST restores what the preview showed.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query},
    routing::get,
};
use serde::Deserialize;

use super::{
    Routes, filters,
    frame::{Answer, Page, Visit},
};
use crate::{
    ids::{MissionName, PushId},
    push::undo::{self, MissionUndo, Undo, UndoResult},
    time::{self, Time},
};

pub(super) fn routes() -> Routes {
    Router::new()
        .route(
            "/pushes/{id}/undo",
            get(|visit, Path(id)| of_push(visit, id, true))
                .post(|visit, Path(id)| of_push(visit, id, false)),
        )
        .route("/missions/{name}/undo", get(preview_mission).post(undo_mission))
}

#[derive(Template)]
#[template(path = "undo.html")]
struct UndoPage<'a> {
    visit: &'a Visit,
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

async fn of_push(visit: Visit, id: PushId, is_preview: bool) -> Answer {
    let undo = undo::undo_push(&visit.gateway, &visit.person, &id, is_preview).await?;
    let (subject, back) = (format!("push {id}"), format!("/pushes/{id}"));
    UndoPage { visit: &visit, subject, back, since: None, is_preview, undo }.page()
}

async fn of_mission(visit: Visit, name: MissionName, span: MissionUndo) -> Answer {
    let (since, is_preview) = (span.since, span.dry_run);
    let undo = undo::undo_mission(&visit.gateway, &visit.person, &name, span).await?;
    let (subject, back) = (format!("mission {name}"), format!("/missions/{name}"));
    UndoPage { visit: &visit, subject, back, since, is_preview, undo }.page()
}

#[derive(Deserialize)]
struct Wanted {
    /// A time, or how long ago.
    since: String,
}

#[derive(Deserialize)]
struct Previewed {
    since: Time,
    until: Time,
}

async fn preview_mission(
    visit: Visit,
    Path(name): Path<MissionName>,
    Query(wanted): Query<Wanted>,
) -> Answer {
    let since = time::moment(&wanted.since)?;
    of_mission(visit, name, MissionUndo { since: Some(since), until: None, dry_run: true }).await
}

async fn undo_mission(
    visit: Visit,
    Path(name): Path<MissionName>,
    Form(span): Form<Previewed>,
) -> Answer {
    let Previewed { since, until } = span;
    of_mission(visit, name, MissionUndo { since: Some(since), until: Some(until), dry_run: false })
        .await
}

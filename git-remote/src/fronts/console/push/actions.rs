//! The buttons on a push's page.

use axum::{
    Form, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
    routing::post,
};
use serde::Deserialize;

use super::{
    Reader,
    address::{Part, PartQuery},
};
use crate::{
    domain::{
        Error, PushId, Result,
        push::{Ballot, PushView, Status},
    },
    fronts::console::{
        Routes, Use, filled,
        frame::{Answer, Page},
    },
    operations::push::{Decided, Decisions, Undoer},
};

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/pushes/{id}/approve", post(approve))
        .route("/pushes/{id}/reject", post(reject))
        .route("/pushes/{id}/cancel", post(cancel))
        .route("/pushes/{id}/waive", post(waive))
        .route("/pushes/{id}/drop-restore-points", post(drop_restore_points))
}

#[derive(Deserialize)]
struct Vote {
    #[serde(default)]
    reason: String,
    updates_digest: String,
}

impl Vote {
    fn ballot(&self) -> Ballot {
        Ballot { reason: filled(&self.reason), updates_digest: Some(self.updates_digest.clone()) }
    }
}

#[derive(Deserialize)]
struct Waiver {
    fingerprint: String,
    /// Where the page of secrets that has the form starts.
    #[serde(default)]
    from: usize,
}

/// Back to the push's page, which shows either the outcome or why there is none.
async fn back(
    reader: &Reader,
    id: &PushId,
    outcome: Result<Decided>,
    typed: &str,
) -> Answer<Response> {
    let decided = match outcome {
        Ok(decided) => decided,
        Err(error) => return Ok(failed(reader, id, error, typed).await),
    };
    Ok(match reader.pushes.stored(reader.viewer.caller(), &decided).await {
        Some(_) => Redirect::to(&format!("/pushes/{id}")).into_response(),
        None => without_database(&decided.0).into_response(),
    })
}

async fn failed(reader: &Reader, id: &PushId, error: Error, typed: &str) -> Response {
    match super::page(reader, id, &PartQuery::default(), typed).await {
        Ok(page) => page.with_error(error).into_response(),
        Err(_) => Page::of_failure(error).into_response(),
    }
}

/// Takes the place of the push's page, which needs the database.
fn without_database(push: &PushView) -> Page {
    let title = match push.state {
        Status::Landed => "The push has landed".to_owned(),
        Status::Landing => "The push is approved, and not yet known to have landed".to_owned(),
        state => format!("The push is {state}"),
    };
    Page::bare(StatusCode::OK, &title).with_notice(format!(
        "Your decision was stored. The gateway's database has failed since, and the record will \
         catch up by itself: {}",
        push.url
    ))
}

async fn approve(
    State(decisions): Use<Decisions>,
    reader: Reader,
    Path(id): Path<PushId>,
    Form(vote): Form<Vote>,
) -> Answer<Response> {
    let outcome = decisions.approve_and_wait(&reader.viewer.person, &id, vote.ballot()).await;
    back(&reader, &id, outcome, &vote.reason).await
}

async fn reject(
    State(decisions): Use<Decisions>,
    reader: Reader,
    Path(id): Path<PushId>,
    Form(vote): Form<Vote>,
) -> Answer<Response> {
    let outcome = decisions.reject(&reader.viewer.person, &id, vote.ballot()).await;
    back(&reader, &id, outcome, &vote.reason).await
}

async fn cancel(
    State(decisions): Use<Decisions>,
    reader: Reader,
    Path(id): Path<PushId>,
) -> Answer<Response> {
    back(&reader, &id, decisions.cancel(reader.viewer.caller(), &id).await, "").await
}

async fn waive(
    reader: Reader,
    Path(id): Path<PushId>,
    Form(form): Form<Waiver>,
) -> Answer<Response> {
    let outcome = reader.waivers.waive(&reader.viewer.person, &id, &form.fingerprint).await;
    Ok(match outcome {
        Ok(()) => {
            let page = match form.from {
                0 => format!("/pushes/{id}"),
                from => PartQuery::default().link(&id, Part::Secrets, from),
            };
            let anchor = form.fingerprint.trim().to_lowercase();
            Redirect::to(&format!("{page}#secret-{anchor}")).into_response()
        }
        Err(error) => failed(&reader, &id, error, "").await,
    })
}

async fn drop_restore_points(
    State(undoer): Use<Undoer>,
    reader: Reader,
    Path(id): Path<PushId>,
) -> Answer<Response> {
    back(&reader, &id, undoer.drop_restore_points(&reader.viewer.person, &id).await, "").await
}

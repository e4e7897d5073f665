//! The buttons on a push's page.

use axum::{
    Form, Router,
    extract::Path,
    response::{IntoResponse, Redirect, Response},
    routing::post,
};
use serde::Deserialize;

use super::parts::Place;
use crate::{
    console::{
        Routes, filled,
        frame::{Answer, Visit},
    },
    error::Result,
    ids::PushId,
    push::{
        self, Push,
        decide::{self, Ballot},
        undo,
    },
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
}

/// Back to the push's page, which shows either the outcome or why there is none.
async fn back(visit: &Visit, id: &PushId, outcome: Result<Push>, typed: &str) -> Answer<Response> {
    Ok(match outcome {
        Ok(_) => Redirect::to(&format!("/pushes/{id}")).into_response(),
        Err(error) => {
            super::page(visit, id, &Place::default(), typed).await?.despite(error).into_response()
        }
    })
}

async fn approve(visit: Visit, Path(id): Path<PushId>, Form(vote): Form<Vote>) -> Answer<Response> {
    let outcome = match decide::approve(&visit.gateway, &visit.person, &id, vote.ballot()).await {
        Ok(approved) => Ok(push::wait_for_landing(&visit.gateway, approved).await),
        refused => refused,
    };
    back(&visit, &id, outcome, &vote.reason).await
}

async fn reject(visit: Visit, Path(id): Path<PushId>, Form(vote): Form<Vote>) -> Answer<Response> {
    let outcome = decide::reject(&visit.gateway, &visit.person, &id, vote.ballot()).await;
    back(&visit, &id, outcome, &vote.reason).await
}

async fn cancel(visit: Visit, Path(id): Path<PushId>) -> Answer<Response> {
    let outcome = decide::cancel(&visit.gateway, visit.caller(), &id).await;
    back(&visit, &id, outcome, "").await
}

async fn waive(visit: Visit, Path(id): Path<PushId>, Form(form): Form<Waiver>) -> Answer<Response> {
    let outcome = decide::waive(&visit.gateway, &visit.person, &id, &form.fingerprint).await;
    back(&visit, &id, outcome, "").await
}

async fn drop_restore_points(visit: Visit, Path(id): Path<PushId>) -> Answer<Response> {
    let outcome = undo::drop_restore_points(&visit.gateway, &visit.person, &id).await;
    back(&visit, &id, outcome, "").await
}

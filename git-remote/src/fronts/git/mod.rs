//! git's smart HTTP protocol, as agents speak it to the gateway.

mod advertise;
mod advice;
mod certificate;
mod commands;
mod fetch;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod listing;
mod path;
mod pkt;
mod receive;
mod reply;
mod request;
mod wording;

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Query, State},
    http::header,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use pack_review::Scanner;
use serde::Deserialize;
use tokio_util::task::TaskTracker;
use tower_http::decompression::RequestDecompressionLayer;

pub(super) use advice::{FETCH_AFTER_LANDING, next_steps};
pub(crate) use certificate::Nonces;
pub(crate) use path::normalise_path;
pub(super) use request::GitClient;
use request::PlainError;
pub(super) use wording::account;

use crate::{
    domain::{Kind, Urls},
    operations::{
        agents::Agents,
        fetch::{Fetches, Listings},
        push::{Intake, Pushes},
    },
    settings::PushSettings,
};

pub(crate) struct GitFront {
    pub agents: Arc<Agents>,
    pub fetches: Fetches,
    pub listings: Arc<Listings>,
    pub intake: Arc<Intake>,
    pub pushes: Arc<Pushes>,
    pub nonces: Nonces,
    pub scanner: Arc<Scanner>,
    pub settings: PushSettings,
    pub urls: Urls,
    /// Pushes that outlive their request, and that a shutdown waits for.
    pub tasks: TaskTracker,
}

pub(crate) fn routes(front: GitFront) -> Router {
    Router::new()
        .route("/git/{owner}/{repo}/info/refs", get(info_refs))
        .route("/git/{owner}/{repo}/git-upload-pack", post(fetch::upload_pack))
        .route("/git/{owner}/{repo}/git-receive-pack", post(receive::receive_pack))
        .layer(RequestDecompressionLayer::new())
        .with_state(Arc::new(front))
}

#[derive(Deserialize)]
struct Service {
    service: Option<String>,
}

async fn info_refs(
    State(front): State<Arc<GitFront>>,
    Query(query): Query<Service>,
    client: GitClient,
) -> Result<Response, PlainError> {
    match query.service.as_deref() {
        Some("git-upload-pack") => {
            let listed =
                front.fetches.advertise(&client.agent, &client.repository, client.v2).await?;
            Ok(answer("upload-pack-advertisement", listing::filtered(listed)))
        }
        Some("git-receive-pack") => {
            Ok(answer("receive-pack-advertisement", advertise::refs(&front, &client).await?))
        }
        _ => Err(Kind::Invalid
            .error("This remote speaks git's smart HTTP protocol only. Use git 1.6.6 or later.")
            .into()),
    }
}

fn answer(kind: &str, body: impl Into<Body>) -> Response {
    let headers = [
        (header::CONTENT_TYPE, format!("application/x-git-{kind}")),
        (header::CACHE_CONTROL, "no-store".into()),
    ];
    (headers, body.into()).into_response()
}

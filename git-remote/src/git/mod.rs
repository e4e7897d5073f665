//! git's smart HTTP protocol, as agents speak it to the gateway.

mod advertise;
mod advice;
mod certificate;
mod commands;
mod door;
mod fetch;
mod listing;
mod pkt;
mod receive;
mod reply;
mod share;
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
use serde::Deserialize;
use tower_http::decompression::RequestDecompressionLayer;

pub(crate) use door::{Turned, Visit};
pub(crate) use wording::explain;

use crate::{
    error::Kind,
    gateway::Gateway,
    settings::Values,
    store::{self, Store},
};

pub(crate) struct Shared {
    nonces: certificate::Nonces,
    listed: advertise::Listed,
    packs: share::Packs,
}

impl Shared {
    pub async fn open(values: &Values, store: &Store) -> anyhow::Result<Self> {
        Ok(Self {
            nonces: certificate::Nonces::new(&store::shared::secret(store, "nonce-secret").await?),
            listed: advertise::Listed::default(),
            packs: share::Packs::new(values)?,
        })
    }
}

pub(crate) fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/git/{owner}/{repo}/info/refs", get(info_refs))
        .route("/git/{owner}/{repo}/git-upload-pack", post(fetch::upload_pack))
        .route("/git/{owner}/{repo}/git-receive-pack", post(receive::receive_pack))
        .layer(RequestDecompressionLayer::new())
}

#[derive(Deserialize)]
struct Service {
    service: Option<String>,
}

async fn info_refs(
    State(gateway): State<Arc<Gateway>>,
    Query(query): Query<Service>,
    visit: Visit,
) -> Result<Response, Turned> {
    visit.agent.may_reach(&visit.repository)?;
    match query.service.as_deref() {
        Some("git-upload-pack") => {
            Ok(answer("upload-pack-advertisement", fetch::advertise(&gateway, &visit).await?))
        }
        Some("git-receive-pack") => {
            Ok(answer("receive-pack-advertisement", advertise::refs(&gateway, &visit).await?))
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

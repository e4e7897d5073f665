//! Git LFS, streamed through the gateway. Upstream's links and credentials stay here, and nothing is kept
//! between a batch and its transfers, so any replica can answer either.

mod batch;
mod request;
mod transfer;

use std::sync::Arc;

use axum::{
    Router,
    http::StatusCode,
    routing::{any, get, post},
};

use crate::{
    domain::{Kind, Result, Urls, text},
    operations::{
        agents::Agents,
        lfs::{Lfs, LfsObject},
    },
};
use request::{LfsClient, LfsError};

pub(crate) struct LfsFront {
    pub agents: Arc<Agents>,
    pub lfs: Lfs,
    pub urls: Urls,
    /// Whether this process's own listener speaks TLS.
    pub speaks_tls: bool,
}

pub(crate) fn routes(front: LfsFront) -> Router {
    let path = |rest: &str| format!("/git/{{owner}}/{{repo}}/info/lfs/{rest}");
    Router::new()
        .route(&path("objects/batch"), post(batch::answer))
        .route(&path("objects/{oid}"), get(transfer::download).put(transfer::upload))
        .route(&path("locks"), any(locks))
        .route(&path("locks/{*rest}"), any(locks))
        .with_state(Arc::new(front))
}

/// Every agent is the same user to GitHub, so a lock would not say whose it is. On a 501, git-lfs pushes on.
async fn locks(_: LfsClient) -> LfsError {
    LfsError::new(
        StatusCode::NOT_IMPLEMENTED,
        "This gateway does not pass on LFS locks. Push without one, or ask a person to lock the file.",
    )
}

fn check_id(LfsObject { oid, .. }: &LfsObject) -> Result<()> {
    if oid.len() == 64 && oid.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
        return Ok(());
    }
    let oid = text::cut(oid, 80);
    Err(Kind::Invalid
        .error(format!("{oid:?} is not a SHA-256 in lower-case hex. Run git lfs fsck --pointers.")))
}

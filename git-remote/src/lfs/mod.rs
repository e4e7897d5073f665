//! Git LFS, streamed through the gateway. Upstream's links and credentials stay here, and nothing is kept
//! between a batch and its transfers, so any replica can answer either.

mod batch;
mod door;
mod transfer;

use std::sync::Arc;

use axum::{
    Router,
    http::StatusCode,
    routing::{any, get, post},
};
use github_client::LfsObject;
use serde_json::{Value, json};

use crate::{
    error::{Error, Kind, Result},
    gateway::Gateway,
    git::Visit,
    missions::{Agent, Meter},
    push::pause,
    store::{Conn, Tx},
    text,
};
use door::{Admitted, Problem};

pub(crate) fn routes(_gateway: &Arc<Gateway>) -> Router<Arc<Gateway>> {
    let path = |rest: &str| format!("/git/{{owner}}/{{repo}}/info/lfs/{rest}");
    Router::new()
        .route(&path("objects/batch"), post(batch::answer))
        .route(&path("objects/{oid}"), get(transfer::download).put(transfer::upload))
        .route(&path("locks"), any(locks))
        .route(&path("locks/{*rest}"), any(locks))
}

/// Every agent is the same user to GitHub, so a lock would not say whose it is. On a 501, git-lfs pushes on.
async fn locks(_: Admitted) -> Problem {
    Problem::new(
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

/// Whether the mission may upload anything just now.
async fn check_uploads(conn: &mut Conn, agent: &Agent) -> Result<()> {
    if !agent.policy.may_write() || !agent.policy.lfs {
        return Err(Kind::Forbidden.error(format!(
            "The policy of mission {} does not allow LFS uploads. Leave the file out, or ask an admin.",
            agent.mission.name
        )));
    }
    pause::check(conn).await
}

fn check_size(agent: &Agent, size: u64) -> Result<()> {
    let limit = agent.policy.limits.lfs_file_size;
    if size <= limit {
        return Ok(());
    }
    Err(Kind::Limit.error(format!(
        "The LFS object has {} where the mission's lfs_file_size is {}. Leave it out, or ask an admin to raise the limit.",
        text::size(size),
        text::size(limit)
    )))
}

/// Counts a request, which also bounds what it can add to the audit log.
async fn count(gateway: &Gateway, visit: &Visit) -> Result<Tx> {
    let mut tx = gateway.store.write().await?;
    Meter::RequestsPerMinute.spend(&mut tx, &visit.agent, 1).await?;
    Ok(tx)
}

async fn audit(mut tx: Tx, visit: &Visit, action: &str, detail: Value) -> Result<()> {
    visit.agent.audit(action).repository(&visit.repository).detail(detail).record(&mut tx).await?;
    tx.commit().await
}

/// Records that an upload was not stored, and why.
async fn audit_refusal(
    gateway: &Gateway,
    visit: &Visit,
    oid: Option<&str>,
    why: &Error,
) -> Result<()> {
    let detail = json!({ "oid": oid, "reason": why.message });
    audit(gateway.store.write().await?, visit, "lfs.refused", detail).await
}

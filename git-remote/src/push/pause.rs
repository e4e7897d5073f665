//! Pausing all pushes, on every replica. Fetches, decisions and undo go on.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    audit::Entry,
    error::{Kind, Result},
    gateway::Gateway,
    people::Person,
    store::{self, Conn},
    text,
};

const NAME: &str = "paused";

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pause {
    pub paused: bool,
    /// Shown to agents whose pushes are turned away.
    pub reason: Option<String>,
}

pub(crate) async fn get(conn: &mut Conn) -> Result<Pause> {
    let reason = store::shared::get(conn, NAME).await?;
    Ok(Pause { paused: reason.is_some(), reason: reason.filter(|reason| !reason.is_empty()) })
}

/// Fails while pushes are paused.
pub(crate) async fn check(conn: &mut Conn) -> Result<()> {
    let Pause { paused: true, reason } = get(conn).await? else { return Ok(()) };
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    Err(Kind::Unavailable.error(format!(
        "An admin has paused all pushes{reason}. Nothing lands until `vaubaan resume`."
    )))
}

pub(crate) async fn set(gateway: &Gateway, by: &Person, pause: Pause) -> Result<Pause> {
    by.require_admin()?;
    let reason = text::cut(&text::plain(pause.reason.unwrap_or_default().trim()), 500);
    let mut tx = gateway.store.write().await?;
    store::shared::set(&mut tx, NAME, pause.paused.then_some(&reason)).await?;
    let action = if pause.paused { "gateway.paused" } else { "gateway.resumed" };
    Entry::new(by.actor(), action).detail(json!({ "reason": reason })).record(&mut tx).await?;
    let now = get(&mut tx).await?;
    tx.commit().await?;
    Ok(now)
}

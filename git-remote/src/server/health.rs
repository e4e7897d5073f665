//! `/readyz`: whether this gateway can take a push. GitHub is left out, as its outage hits all replicas alike.

use std::{io::Write, sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode};
use tokio::time::timeout;

use crate::{error::Result, gateway::Gateway, store};

/// How long a probe or a scrape waits for the database or the disk.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn ready(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    let (database, disk) =
        tokio::join!(timeout(PATIENCE, database(&gateway)), timeout(PATIENCE, disk(&gateway)));
    let trouble = match (database, disk) {
        _ if gateway.stopping.is_cancelled() => "not ready: the gateway is stopping\n",
        (Ok(Ok(())), Ok(Ok(()))) => return (StatusCode::OK, "ok\n"),
        (Ok(Ok(())), _) => "not ready: the data folder cannot be written\n",
        _ => "not ready: the database does not answer\n",
    };
    (StatusCode::SERVICE_UNAVAILABLE, trouble)
}

async fn database(gateway: &Gateway) -> Result<()> {
    store::audit::head(&mut *gateway.store.read().await?).await.map(drop)
}

async fn disk(gateway: &Gateway) -> Result<()> {
    let scratch = gateway.settings.data_dir.scratch();
    let write = move || tempfile::tempfile_in(scratch)?.write_all(&[1; 4096]);
    Ok(tokio::task::spawn_blocking(write).await??)
}

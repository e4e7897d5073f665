//! The lock, for commands that work from the settings, whether or not a gateway runs.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use pack_review::Cache;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::{
    clock,
    domain::{
        audit::{Actor, Entry},
        lock::LockReport,
    },
    forge::Forge,
    operations::locks::Locks,
    settings::{self, ForgeSettings, PushSettings, Values},
    store::{self, Store},
};

/// Someone is waiting, and would rather see a failure than have it ridden out.
const PATIENCE: Duration = Duration::from_secs(10);

/// Works with `token`, or else with the gateway's own credential.
pub(crate) fn locks(values: &Values, token: Option<SecretString>) -> Result<Locks> {
    let mut config = match token {
        Some(token) => settings::github_with_token(values, token)?,
        None => settings::github(values)?,
    };
    config.patience = config.patience.min(PATIENCE);
    let (ForgeSettings { kind, has_api, .. }, scratch) =
        (ForgeSettings::read(values)?, PushSettings::read(values)?.scratch);
    Ok(Locks { forge: Forge::new(kind, config, has_api, Cache::new(0), scratch)? })
}

/// Writes a change of the lock to the audit log. Creates and migrates no database.
pub(crate) async fn audit(values: &Values, report: &LockReport) -> Result<()> {
    let url = settings::database_url(values)?;
    let store = Store::open_as_it_is(url.expose_secret(), Arc::new(clock::now)).await?;
    let ruleset = report.lock.as_ref().map(|it| it.id);
    let entry = Entry::new(Actor::Gateway, "lock.applied").repository(&report.repository).detail(
        json!({ "branches": report.branches, "changes": report.changes, "ruleset": ruleset }),
    );
    let written = async {
        store.refuse_newer_schema().await?;
        let mut tx = store.write().await?;
        store::audit::record(&mut tx, entry).await?;
        Ok(tx.commit().await?)
    };
    let written = written.await;
    store.close().await;
    written
}

//! Backing up and restoring the database that the settings name.

use std::{
    io::{Read, Seek, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use serde::Serialize;

use crate::{
    clock,
    domain::audit::PublicKey,
    operations::audit::{KEY_FILE, existing_key, forget_last_checkpoint},
    settings::{self, Values},
    store::backup::{self, Backup, Contents, Summary},
};

/// A restored database, and how the secrets that no backup holds stand beside it.
pub(crate) struct Restored {
    pub contents: Contents,
    pub audit_key: AuditKey,
    pub has_admin_token: bool,
}

#[derive(Serialize)]
pub(crate) struct AuditKey {
    pub state: KeyState,
    /// Where the gateway keeps a key that no setting gives.
    pub file: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeyState {
    /// The gateway will sign with a key that has signed the restored log, if any has.
    Kept,
    /// There is no key, so the gateway will make one.
    Missing,
    /// There is a key, and only others have signed the restored log.
    Other,
}

pub(crate) async fn back_up(values: &Values, out: impl Write) -> Result<Summary> {
    backup::write(settings::database_url(values)?.expose_secret(), Arc::new(clock::now), out).await
}

/// `failed` introduces every error that leaves the database as it was.
pub(crate) async fn restore(
    values: &Values,
    input: impl Read + Seek,
    failed: impl Fn() -> String,
) -> Result<Restored> {
    let backup = Backup::open(input).with_context(&failed)?;
    let (data_dir, url) = (settings::data_dir(values)?, settings::database_url(values)?);
    data_dir.create()?;
    let key =
        existing_key(&data_dir, values.secret(&settings::AUDIT_KEY)?).with_context(&failed)?;
    let has_admin_token =
        values.secret(&settings::ADMIN_TOKEN)?.or(data_dir.admin_token()?).is_some();
    let contents =
        backup.restore(url.expose_secret(), Arc::new(clock::now)).await.with_context(failed)?;
    forget_last_checkpoint(&data_dir).context(
        "the database is restored, but audit-checkpoint in the data folder is still to be removed",
    )?;
    let state = match key.as_ref().map(PublicKey::of) {
        None => KeyState::Missing,
        Some(key) if contents.signers.is_empty() || contents.signers.contains(&key) => {
            KeyState::Kept
        }
        Some(_) => KeyState::Other,
    };
    let audit_key = AuditKey { state, file: data_dir.path().join(KEY_FILE) };
    Ok(Restored { contents, audit_key, has_admin_token })
}

//! Backing up and restoring the database that the settings name.

use std::{
    io::{Read, Seek, Write},
    sync::Arc,
};

use anyhow::{Context, Result};
use secrecy::ExposeSecret;

use crate::{
    clock,
    operations::audit::forget_last_checkpoint,
    settings::{self, Values},
    store::backup::{self, Backup, Summary},
};

pub(crate) async fn back_up(values: &Values, out: impl Write) -> Result<Summary> {
    backup::write(settings::database_url(values)?.expose_secret(), Arc::new(clock::now), out).await
}

/// `failed` introduces every error that leaves the database as it was.
pub(crate) async fn restore(
    values: &Values,
    input: impl Read + Seek,
    failed: impl Fn() -> String,
) -> Result<Summary> {
    let backup = Backup::open(input).with_context(&failed)?;
    let (data_dir, url) = (settings::data_dir(values)?, settings::database_url(values)?);
    data_dir.create()?;
    let summary =
        backup.restore(url.expose_secret(), Arc::new(clock::now)).await.with_context(failed)?;
    forget_last_checkpoint(&data_dir).context(
        "the database is restored, but audit-checkpoint in the data folder is still to be removed",
    )?;
    Ok(summary)
}

//! Storing a new App whole or not at all, in room that is claimed before the App is made.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use github_client::NewApp;
use secrecy::ExposeSecret;

use super::{CLIENT_SECRET, DataDir, FOLDER, KEY, RECORD, Record};

/// More than any of the three files holds.
const ROOM_FOR_A_FILE: usize = 8 << 10;

/// A folder beside the App's, which becomes the App's once it is filled.
pub(crate) struct Draft {
    folder: PathBuf,
    /// The data folder, locked against a second `connect`.
    lock: File,
    has_key: bool,
}

impl Draft {
    /// Fails if an App could not be stored, so call it before one is made.
    pub fn begin(data_dir: &DataDir) -> Result<Self> {
        let unwritable = || {
            format!(
                "No App was made, since its key could not be kept: the data folder {} cannot be written. \
                 Run this as the gateway's user, or set VAUBAAN_DATA_DIR",
                data_dir.path().display()
            )
        };
        data_dir
            .create()
            .map_err(|why| anyhow::anyhow!("{}", why.root_cause()))
            .with_context(unwritable)?;
        let lock = File::open(data_dir.path()).with_context(unwritable)?;
        let is_busy = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        let stored = data_dir.path().join(FOLDER);
        if is_busy || stored.join(RECORD).exists() {
            bail!(
                "Another `vaubaan github connect` is using this data folder. Finish or end it first."
            );
        }
        ensure!(
            !stored.exists(),
            "{} is where the App would be stored. Move it away.",
            stored.display()
        );
        let folder = data_dir.path().join(format!("{FOLDER}.new"));
        ensure!(
            !fs::read_to_string(folder.join(KEY)).is_ok_and(|key| key.contains("PRIVATE KEY")),
            "An interrupted run left an App's key in {}. Rename that folder to {FOLDER}, or remove it.",
            folder.display()
        );
        let draft = Self { folder, lock, has_key: false };
        let filler = " ".repeat(ROOM_FOR_A_FILE);
        draft.fill([&filler; 3].map(String::as_str)).with_context(unwritable)?;
        Ok(draft)
    }

    /// It may be called again after a failure.
    pub fn store(&mut self, record: &Record, app: &NewApp) -> Result<()> {
        self.has_key = true;
        let (secret, key) = (app.client_secret.expose_secret(), app.key_pem.expose_secret());
        let stored = self.folder.with_file_name(FOLDER);
        self.fill([&toml::to_string(record)?, secret, key])
            // A folder that holds anything is not replaced.
            .and_then(|()| fs::rename(&self.folder, &stored))
            .with_context(|| format!("cannot write {}", stored.display()))?;
        // The App is in place, whether or not this file system can sync a folder.
        let _ = self.lock.sync_all();
        Ok(())
    }

    /// Each file is written over and then cut, so that it keeps the blocks that it has.
    fn fill(&self, texts: [&str; 3]) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        for (name, text) in [RECORD, CLIENT_SECRET, KEY].into_iter().zip(texts) {
            let mut options = File::options();
            options.write(true).create(true).truncate(false).mode(0o600);
            let mut file = options.open(self.folder.join(name))?;
            file.write_all(text.as_bytes())?;
            file.set_len(text.len() as u64)?;
            file.sync_all()?;
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.has_key {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

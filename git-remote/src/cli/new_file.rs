//! A file that appears whole and on disk, or not at all, and never in the place of another.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// Dropping it removes what was written.
pub(super) struct NewFile {
    pub draft: NamedTempFile,
    path: PathBuf,
    folder: PathBuf,
    /// What to say if writing fails.
    pub unwritable: String,
}

impl NewFile {
    /// Until it is finished, the file's name starts with `draft_prefix`.
    pub fn start(given: &Path, draft_prefix: &str) -> Result<Self> {
        let (path, name) = (std::path::absolute(given)?, given.display());
        ensure!(
            path.symlink_metadata().is_err(),
            "{name} already exists, and was left as it is. Choose another name."
        );
        let unwritable = format!("cannot write {name}");
        let folder = path.parent().context(unwritable.clone())?.to_owned();
        let draft =
            NamedTempFile::with_prefix_in(draft_prefix, &folder).context(unwritable.clone())?;
        Ok(Self { draft, path, folder, unwritable })
    }

    pub fn finish(self) -> Result<()> {
        let Self { draft, path, folder, unwritable } = self;
        let finish = || {
            draft.as_file().sync_all()?;
            draft.persist_noclobber(&path).map_err(|failed| failed.error)?;
            File::open(folder)?.sync_all()
        };
        finish().context(unwritable)
    }
}

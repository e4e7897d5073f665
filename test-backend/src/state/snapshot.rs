//! The files of a repository's folder at one moment, and putting them back.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

/// The folders of git's and LFS's objects. The stand-in only ever adds files to them.
const OBJECT_FOLDERS: [&str; 2] = ["objects", "lfs"];

pub(super) struct Snapshot {
    folder: PathBuf,
    entries: HashMap<PathBuf, Entry>,
}

enum Entry {
    Folder,
    /// A file that does not change, so its content is not kept.
    Object,
    File(Vec<u8>),
}

impl Snapshot {
    pub fn take(folder: &Path) -> io::Result<Self> {
        let mut entries = HashMap::new();
        for path in paths_below(folder)? {
            let entry = if path.is_dir() {
                Entry::Folder
            } else if OBJECT_FOLDERS.iter().any(|name| path.starts_with(folder.join(name))) {
                Entry::Object
            } else {
                Entry::File(fs::read(&path)?)
            };
            entries.insert(path, entry);
        }
        Ok(Self { folder: folder.into(), entries })
    }

    /// Fails if an object file is gone. Its objects may now be in a pack that `restore` would remove.
    pub fn check_objects(&self) -> io::Result<()> {
        let mut objects = self.entries.iter().filter(|(_, entry)| matches!(entry, Entry::Object));
        match objects.find(|(path, _)| !path.exists()) {
            Some((path, _)) => Err(io::Error::other(format!(
                "cannot reset, since another program, such as `git gc`, has removed {}; restart the stand-in",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    pub fn restore(&self) -> io::Result<()> {
        for path in paths_below(&self.folder)?.iter().rev() {
            // A ref's name can have become a folder of refs, and the other way round.
            match (self.entries.get(path), path.is_dir()) {
                (Some(Entry::Folder), true) | (Some(Entry::Object | Entry::File(_)), false) => {}
                (_, true) => fs::remove_dir_all(path)?,
                (_, false) => fs::remove_file(path)?,
            }
        }
        for (path, entry) in &self.entries {
            match entry {
                Entry::Folder => fs::create_dir_all(path)?,
                Entry::Object => {}
                Entry::File(content) => {
                    path.parent().map(fs::create_dir_all).transpose()?;
                    fs::write(path, content)?;
                }
            }
        }
        Ok(())
    }
}

/// The files and folders below `folder`, each folder before its content. Links are left out.
fn paths_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if !folder.is_dir() {
        return Ok(paths);
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_file() || kind.is_dir() {
            paths.push(entry.path());
            paths.extend(paths_below(&entry.path())?);
        }
    }
    Ok(paths)
}

//! The files of one commit, as a sign sees them.

use std::sync::Arc;

/// A file's bytes, or why they cannot be had. The reason completes "It …".
pub(crate) type Content = Result<Arc<Vec<u8>>, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileKind {
    File,
    Link,
    Folder,
    Submodule,
}

/// Paths are exact, relative to the top folder (which is `""`), and have no `.` or `..`. No method
/// follows a symbolic link.
///
/// An object that has not been fetched yet looks absent. The caller then fetches all such objects
/// with one request, and runs the sign again. So a sign goes on past an absent file, and reads
/// only the files that it needs.
pub(crate) trait Tree {
    fn kind(&self, path: &str) -> Option<FileKind>;

    /// The names in a folder, sorted.
    fn list(&self, folder: &str) -> Vec<(String, FileKind)>;

    /// A file's content, or a link's target. `None` if there is neither at `path`.
    fn read(&self, path: &str) -> Option<Content>;

    /// Counts steps of work on these files against the bound for the whole push.
    fn spend(&self, _steps: usize) {}
}

/// A tree for tests: pairs of a path and its text. A text that starts with `-> ` is a link's target.
#[cfg(any(test, fuzzing))]
impl Tree for Vec<(&str, &str)> {
    fn kind(&self, path: &str) -> Option<FileKind> {
        match self.iter().find(|(name, _)| *name == path) {
            Some((_, text)) if text.starts_with("-> ") => Some(FileKind::Link),
            Some(_) => Some(FileKind::File),
            None => (!self.list(path).is_empty()).then_some(FileKind::Folder),
        }
    }

    fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let below = self.iter().filter_map(|(path, _)| path.strip_prefix(&prefix));
        let names =
            std::collections::BTreeSet::from_iter(below.flat_map(|it| it.split('/').next()));
        let listed = |name: &str| Some((name.to_owned(), self.kind(&format!("{prefix}{name}"))?));
        names.into_iter().filter_map(listed).collect()
    }

    fn read(&self, path: &str) -> Option<Content> {
        let (_, text) = self.iter().find(|(name, _)| *name == path)?;
        Some(Ok(Arc::new(text.trim_start_matches("-> ").into())))
    }
}

#[cfg(any(test, fuzzing))]
impl<const N: usize> Tree for [(&str, &str); N] {
    fn kind(&self, path: &str) -> Option<FileKind> {
        self.to_vec().kind(path)
    }

    fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        self.to_vec().list(folder)
    }

    fn read(&self, path: &str) -> Option<Content> {
        self.to_vec().read(path)
    }
}

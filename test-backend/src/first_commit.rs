//! A new repository's first commit, made from files in memory.

use std::{collections::BTreeMap, fmt};

use serde::de::{self, Deserializer, MapAccess, Visitor};

use crate::{Error, git::Git};

/// The time is fixed, so that the same files give the same commit id.
const COMMITTER: &str = "maintainer <maintainer@example.com> 1767225600 +0000";
const MESSAGE: &str = "Initial commit\n";
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// Text by path.
pub(crate) type Files = BTreeMap<String, String>;

/// Reads files from a map, and refuses a path that is in it twice.
pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Files, D::Error> {
    struct DistinctPaths;

    impl<'de> Visitor<'de> for DistinctPaths {
        type Value = Files;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object with the text of each file under its path")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Files, A::Error> {
            let mut files = Files::new();
            while let Some((path, text)) = map.next_entry::<String, String>()? {
                if files.insert(path.clone(), text).is_some() {
                    return Err(de::Error::custom(format!("the file {path:?} is given twice")));
                }
            }
            Ok(files)
        }
    }

    deserializer.deserialize_map(DistinctPaths)
}

/// Says what is wrong with the first path that git could not check out.
pub(crate) fn check_paths(files: &Files) -> Result<(), String> {
    let is_name = |name: &str| {
        !matches!(&*name.to_lowercase(), "" | "." | ".." | ".git")
            && name.len() <= MAX_NAME_BYTES
            && !name.contains(char::is_control)
    };
    for path in files.keys() {
        if path.len() > MAX_PATH_BYTES || !path.split('/').all(is_name) {
            return Err(format!(
                "{path:?} is not a file's path; write one like src/main.py, of at most {MAX_PATH_BYTES} bytes, \
                 whose parts have 1 to {MAX_NAME_BYTES} bytes and are not '.', '..' or '.git'"
            ));
        }
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        if let Some(folder) = folders.find(|folder| files.contains_key(*folder)) {
            return Err(format!("{folder:?} is both a file and a folder; rename one of them"));
        }
    }
    Ok(())
}

/// Creates `branch` with one commit of `files`, which have passed [`check_paths`].
pub(crate) fn write(git: &Git, branch: &str, files: &Files) -> Result<(), Error> {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut stream =
        format!("commit refs/heads/{branch}\ncommitter {COMMITTER}\n{}", data(MESSAGE));
    for (path, text) in files {
        let quoted = path.replace('\\', "\\\\").replace('"', "\\\"");
        stream += &format!("M 100644 inline \"{quoted}\"\n{}", data(text));
    }
    git.text_from(&["fast-import", "--quiet"], &stream)?;
    // A push gets these checks too. They know the other spellings of `.git`, such as `git~1`.
    git.bytes(&["fsck", "--strict"]).map(drop)
}

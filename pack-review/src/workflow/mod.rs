//! Says in words what a change to a GitHub Actions workflow or action does.

/// One sentence about a change.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Note {
    /// It gives the workflow more reach, or could not be checked.
    pub risky: bool,
    /// Plain text that quotes the file, so it must be escaped like any other text from a push.
    pub text: String,
}

/// Compares two versions of a file; `None` means that it does not exist on that side.
pub fn explain(old: Option<&[u8]>, new: Option<&[u8]>) -> Vec<Note> {
    let changed = (old != new)
        .then(|| Note { risky: true, text: "The file changes. Read the diff.".to_owned() });
    changed.into_iter().collect()
}

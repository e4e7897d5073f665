//! Writes the `git push` commands that an agent is advised to run.

use pack_review::{Action, Oid};

use crate::domain::text::shell_word;

/// A command is spelled out for up to this many refs.
pub(crate) const MAX_REFSPECS: usize = 20;

pub(crate) struct Refspec {
    /// A revision. Empty to delete the ref.
    pub source: String,
    pub name: String,
    /// The id that the ref must have, for an update that may drop commits.
    pub lease: Option<Oid>,
}

impl Refspec {
    /// For a ref that is new, or only gains commits.
    pub fn plain(source: impl Into<String>, name: &str) -> Self {
        Self { source: source.into(), name: name.to_owned(), lease: None }
    }

    /// For a ref at `old`, which is forced if `action` says so.
    pub fn new(source: impl Into<String>, name: &str, old: Option<Oid>, action: Action) -> Self {
        Self { lease: old.filter(|_| action == Action::Force), ..Self::plain(source, name) }
    }
}

/// The source of a refspec that sets a ref to `id`, or deletes it.
pub(crate) fn source(id: Option<Oid>) -> String {
    id.map(|id| id.short()).unwrap_or_default()
}

/// `options` are push options, such as `wait`.
pub(crate) fn git_push(is_signed: bool, options: &[&str], refspecs: &[Refspec]) -> String {
    let mut words = vec!["git push".to_owned()];
    words.extend(is_signed.then(|| "--signed".to_owned()));
    words.extend(options.iter().map(|option| format!("-o {option}")));
    words.extend(refspecs.iter().filter_map(|Refspec { name, lease, .. }| {
        Some(shell_word(&format!("--force-with-lease={name}:{}", lease.as_ref()?.short())))
    }));
    words.push("origin".to_owned());
    words.extend(refspecs.iter().map(|it| shell_word(&format!("{}:{}", it.source, it.name))));
    words.join(" ")
}

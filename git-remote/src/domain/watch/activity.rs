//! The forge's own record of the moves of a repository's branches.

use pack_review::Oid;

use crate::domain::Time;

/// One move of a branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Activity {
    pub id: i64,
    /// The full name of the ref.
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
    /// Text from the forge: one line of at most 100 characters.
    pub actor: Option<String>,
    /// Whether the actor is the gateway's own App. Never with a personal token.
    pub by_app: bool,
    /// By the forge's clock, in whole seconds.
    pub at: Time,
}

/// Up to 100 moves, the newest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ActivityPage {
    pub entries: Vec<Activity>,
    /// The cursor for the page of older moves, if there is one.
    pub next: Option<String>,
}

//! The lock, in the same terms for every forge: the rule by which only the gateway may write some branches.
//!
//! Branches are named by globs without braces, in which `**` is a whole segment and crosses segments.

/// The identity that a lock lets through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockHolder {
    /// An App, by its number.
    App(u64),
    /// An account, by its login in lower case.
    Account(String),
}

/// What a credential sees of a repository's lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockSight {
    /// The lock, or that there is none.
    Seen(Option<Lock>),
    /// Only the repository's admins may see it.
    Hidden,
}

/// The lock as the forge has it. Anybody who administers the repository may have edited it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lock {
    /// The ruleset's id; 0 where the lock is no ruleset.
    pub id: u64,
    /// Its page for people.
    pub url: String,
    /// Whether it is active, and about branches.
    pub is_enforced: bool,
    /// Globs of the branches that it covers. `@default` is the default branch.
    pub branches: Vec<String>,
    /// Globs of the branches that it leaves out.
    pub excluded: Vec<String>,
    /// The patterns of other rules that it goes before, and that so may not apply to its branches.
    pub overrides: Vec<String>,
    /// What anybody may still do to those branches: `create`, `push to` or `delete`.
    pub open_to: Vec<&'static str>,
    /// The types of the rules that have been added to it.
    pub other_rules: Vec<String>,
    /// Whether the credential that read it may push past it, if the forge says.
    pub reader_bypasses: Option<bool>,
    /// Who may bypass it. The forge tells only a credential that may write it.
    pub bypassers: Option<Vec<Bypasser>>,
}

/// Somebody who may bypass a [`Lock`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bypasser {
    /// Who it is, in words, such as `team 12`.
    pub name: String,
    /// Who it is, if it is one App or one account.
    pub holder: Option<LockHolder>,
    /// Its id, if it is an App.
    pub app: Option<u64>,
    /// Whether it may push, and not only merge pull requests.
    pub may_push: bool,
}

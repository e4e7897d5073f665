//! The kinds of host that keep repositories.

/// The host that keeps a repository. It decides which folders hold workflows, and by whose rules
/// they run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Forge {
    #[default]
    GitHub,
    /// Gitea or Forgejo.
    Gitea,
    /// A host of unknown make. Each folder of workflows has the rules of the forge that it is named after.
    Git,
}

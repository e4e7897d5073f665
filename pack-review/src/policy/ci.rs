//! The table `[ci]`: what a team knows about its CI that the workflow files do not say.

use super::patterns::{CaseFolded, Patterns};

#[derive(Clone, Debug, Default)]
pub(crate) struct CiSettings {
    pub(super) default_token: DefaultToken,
    pub(super) harmless_secrets: Option<Patterns>,
    pub(super) gated_environments: Option<Patterns>,
}

/// What the token of a job without `permissions` may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum DefaultToken {
    #[default]
    Read,
    Write,
}

impl DefaultToken {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

impl CiSettings {
    pub fn default_token_writes(&self) -> bool {
        self.default_token == DefaultToken::Write
    }

    /// `name` is without `secrets.`, and in any letter case, as at GitHub.
    pub fn is_harmless(&self, name: &str) -> bool {
        super::rule::listed(&self.harmless_secrets, &CaseFolded::new(name.as_bytes()))
    }

    /// Every value, for telling two tables apart.
    pub fn written(&self) -> (bool, [Option<&[String]>; 2]) {
        let lists = [&self.harmless_secrets, &self.gated_environments];
        (self.default_token_writes(), lists.map(|list| list.as_ref().map(Patterns::texts)))
    }

    pub fn is_gated(&self, environment: &str) -> bool {
        super::rule::listed(&self.gated_environments, &CaseFolded::new(environment.as_bytes()))
    }
}

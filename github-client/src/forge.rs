//! The kinds of forge, and what differs between them besides their APIs.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::app::Access;
use crate::{Api, Repository, gitea, github};

/// The kind of host that keeps the repositories.
///
/// It is displayed as its name in a sentence. With `{:#}` that name can start a sentence.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum ForgeKind {
    /// github.com, or an Enterprise Server.
    #[default]
    GitHub,
    /// Gitea.
    Gitea,
    /// Forgejo, which is spoken to as Gitea is.
    Forgejo,
    /// Any host that speaks git's smart HTTP. No API is used.
    Git,
}

/// What a kind of forge has, and its own words for that.
#[non_exhaustive]
pub struct Traits {
    /// Whether the gateway can be an App there, and sign people in as that App.
    pub has_apps: bool,
    /// Whether [`Repository::activity`] can tell who moved a branch.
    pub has_activity_log: bool,
    /// Whether [`Repository::rerun_failed_jobs`] works.
    pub reruns_jobs: bool,
    /// Whether it limits how many comments, pull requests and statuses an account creates.
    pub limits_content: bool,
    /// Whether a repository has the pages `commit/ID` and `compare/OLD...NEW`.
    pub has_commit_pages: bool,
    /// The pages below a wiki's address that show a commit and a comparison, if there are any.
    pub wiki_pages: [Option<&'static str>; 2],
    /// The page, below the repository's, under which pull requests have their numbers.
    pub pull_page: &'static str,
    /// What a lock is there.
    pub lock: LockTraits,
    pub(crate) api: Option<fn(Repository) -> Box<dyn Api>>,
    /// The API's usual address, given that of the web pages.
    pub(crate) api_url: fn(&Url) -> Url,
    /// A route that answers every valid token, and refuses any other.
    pub(crate) token_route: &'static str,
    /// What to grant a credential that lacks some access.
    pub(crate) grant: fn(Access) -> String,
    /// What to grant a credential that may not push.
    pub(crate) push_permission: &'static str,
    /// What one of a push's `remote:` lines means.
    pub(crate) read_hook_line: fn(&str) -> HookLine,
    pub(crate) workflow_folder: &'static str,
    /// What to do if the forge declines a change to a workflow.
    pub(crate) allow_workflows: &'static str,
    /// Whether it can refuse a push that holds a secret.
    pub(crate) has_push_protection: bool,
}

/// What a forge's own hook says in one line.
#[derive(PartialEq)]
pub(crate) enum HookLine {
    /// Nothing that the pusher needs.
    Noise,
    /// It could not judge the push, which may be accepted later.
    Fault,
    /// It refuses the push. These sentences give the next step.
    Refusal(String),
    Other,
}

/// The words for a lock at one kind of forge.
#[non_exhaustive]
pub struct LockTraits {
    /// The forge's name for it, without an article.
    pub noun: &'static str,
    /// What a token needs in order to write it.
    pub admin_permission: &'static str,
    /// The page, below the repository's, that imports it from a file.
    pub import_page: Option<&'static str>,
    /// Whether a pattern without wildcards matches a branch in any letter case.
    pub names_ignore_case: bool,
    /// What it takes from people, in sentences.
    pub costs: &'static [&'static str],
}

/// The traits of a host of which nothing is known.
pub(crate) const GIT: Traits = Traits {
    has_apps: false,
    has_activity_log: false,
    reruns_jobs: false,
    limits_content: false,
    has_commit_pages: false,
    wiki_pages: [None; 2],
    pull_page: "pulls",
    lock: LockTraits {
        noun: "rule",
        admin_permission: "",
        import_page: None,
        names_ignore_case: false,
        costs: &[],
    },
    api: None,
    api_url: Url::clone,
    token_route: "",
    grant: |access| if access == Access::Write { "write access" } else { "read access" }.into(),
    push_permission: "write access",
    read_hook_line: |_| HookLine::Other,
    workflow_folder: ".github/workflows",
    allow_workflows: "Have the host's rules and hooks let the credential change workflows.",
    has_push_protection: false,
};

impl ForgeKind {
    /// What this kind of forge has.
    pub fn traits(self) -> &'static Traits {
        match self {
            Self::GitHub => &github::TRAITS,
            Self::Gitea | Self::Forgejo => &gitea::TRAITS,
            Self::Git => &GIT,
        }
    }

    /// Whether it has a REST API that this crate speaks.
    pub fn has_api(self) -> bool {
        self.traits().api.is_some()
    }

    /// Whether the two have one API, as Gitea and Forgejo do.
    pub(crate) fn has_api_of(self, other: Self) -> bool {
        std::ptr::eq(self.traits(), other.traits())
    }

    /// The word for it in settings and in JSON.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl FromStr for ForgeKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut all = <Self as strum::VariantArray>::VARIANTS.iter().copied();
        all.find(|kind| kind.as_str().eq_ignore_ascii_case(text))
            .ok_or_else(|| format!("{text:?} is not a kind of forge"))
    }
}

impl fmt::Display for ForgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GitHub => "GitHub",
            Self::Gitea => "Gitea",
            Self::Forgejo => "Forgejo",
            Self::Git if f.alternate() => "The git host",
            Self::Git => "the git host",
        })
    }
}

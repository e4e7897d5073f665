//! Failures that an operator must know of, as opposed to answers such as "no such pull request".

use crate::{ForgeKind, RepoName};

/// Why a call failed, by what an operator can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum TroubleKind {
    /// No connection could be made, or the address redirects to another host.
    Unreachable,
    /// The answer did not come, broke off or could not be read.
    BadAnswer,
    /// GitHub reported a fault of its own.
    Server,
    /// A rate limit lasted longer than the call could wait.
    RateLimit,
    /// GitHub does not accept the token, or the App's key.
    Credential,
    /// The credential lacks a permission, or no longer sees a repository that it saw before.
    Permission,
}

impl TroubleKind {
    /// Every kind.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// A word in snake case, which does not change between releases.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// [`Self::summary`], with the name of `forge`.
    pub fn summary_at(self, forge: ForgeKind) -> String {
        match self.summary().strip_prefix("GitHub") {
            Some(rest) => format!("{forge:#}{rest}"),
            None => self.summary().replace("GitHub", &forge.to_string()),
        }
    }

    /// [`Self::fix`], with the name of `forge`, and without advice about an App if it has none.
    pub fn fix_at(self, forge: ForgeKind) -> String {
        match (self, forge.traits().has_apps) {
            (Self::RateLimit, false) => {
                "Wait for the limit to pass. If it recurs, raise it.".into()
            }
            (Self::Credential, false) => "Put a current token in the file of \
                VAUBAAN_GITHUB_TOKEN_FILE. A token that is not in such a file needs a restart."
                .into(),
            _ => self.fix().replace("GitHub", &forge.to_string()),
        }
    }

    /// A sentence that says what is wrong at GitHub.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Unreachable => "The gateway cannot reach GitHub.",
            Self::BadAnswer => "GitHub's answers do not arrive whole.",
            Self::Server => "GitHub answers with server errors.",
            Self::RateLimit => "The gateway has reached GitHub's rate limit.",
            Self::Credential => "GitHub refuses the gateway's credential.",
            Self::Permission => "GitHub denies the gateway's credential access.",
        }
    }

    /// What an operator should do about that.
    pub fn fix(self) -> &'static str {
        match self {
            Self::Unreachable | Self::BadAnswer => {
                "Check GitHub's status, and the gateway's network, proxy, VAUBAAN_GITHUB_URL and \
                 VAUBAAN_EXTRA_ROOTS. `vaubaan doctor` tries again."
            }
            Self::Server => "Check GitHub's status. Approved pushes land once it is back.",
            Self::RateLimit => "Wait for the limit to pass. If it recurs, use a GitHub App.",
            Self::Credential => {
                "Put a current token in the file of VAUBAAN_GITHUB_TOKEN_FILE, or a current key in \
                 that of VAUBAAN_GITHUB_APP_KEY_FILE. A credential that is not in such a file \
                 needs a restart."
            }
            Self::Permission => {
                "Run `vaubaan doctor --repo OWNER/REPO`, and grant the access that it asks for."
            }
        }
    }
}

/// A class of calls that can fail while the others work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[non_exhaustive]
pub enum Traffic {
    /// Listing refs and fetching objects.
    #[strum(to_string = "git reads")]
    GitRead,
    /// Moving refs.
    #[strum(to_string = "git pushes")]
    GitWrite,
    /// The REST API.
    #[strum(to_string = "API calls")]
    Api,
    /// Getting an App's installation tokens.
    #[strum(to_string = "App token requests")]
    AppTokens,
    /// The LFS batch API.
    #[strum(to_string = "LFS batch requests")]
    LfsBatch,
    /// The signed links of LFS objects.
    #[strum(to_string = "LFS transfers")]
    LfsTransfer,
}

/// The latest failure of one class of calls, none of which has succeeded since.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trouble {
    /// Why the call failed.
    pub kind: TroubleKind,
    /// The class of the call.
    pub traffic: Traffic,
    /// The repository that the call was about.
    pub repository: Option<RepoName>,
    /// GitHub's words, or the network's. It holds no credential.
    pub detail: String,
    /// When these calls began to fail in this way.
    pub since: jiff::Timestamp,
    /// When one last failed.
    pub last_at: jiff::Timestamp,
}

//! A move of a ref that the gateway did not make.

use pack_review::{Oid, Scanner};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    BypassId, Kind, PersonName, RepoName, Result, Time,
    refs::{BRANCHES, short_name},
    text::count,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Bypass {
    pub id: BypassId,
    #[schema(value_type = String)]
    pub repository: RepoName,
    /// The ref's full name.
    #[serde(rename = "ref")]
    pub name: String,
    /// Null if the ref was created.
    #[schema(value_type = Option<String>)]
    pub old: Option<Oid>,
    /// Null if the ref was deleted.
    #[schema(value_type = Option<String>)]
    pub new: Option<Oid>,
    /// Who moved it. Null unless the host has said.
    pub actor: Option<String>,
    /// Whether it was made under the gateway's own identity, by someone who has its credential.
    pub leaked_credential: bool,
    /// Whether a ref listing has shown it.
    #[serde(skip)]
    pub listed: bool,
    /// Whether the host's log of activity has shown it.
    #[serde(skip)]
    pub logged: bool,
    pub seen_at: Time,
    /// Null while the bypass is open.
    pub acknowledged: Option<Acknowledgement>,
}

/// An admin's statement that a bypass has been dealt with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Acknowledgement {
    pub by: PersonName,
    pub at: Time,
    pub note: Option<String>,
}

/// What to do about a move that was made under the gateway's own identity.
pub(crate) const REPLACE_THE_KEY: &str = "Someone else has the GitHub App's private key, or a token made from it. \
    Give the gateway a new key: generate one in the App's settings at GitHub, and save it over github-app/key.pem in the \
    data folder, or over VAUBAAN_GITHUB_APP_KEY_FILE. Then delete the old one at GitHub, and check what was moved.";
const MAX_NOTE: usize = 2000;

/// A bypass as the API, the CLI, the console and webhooks show it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ListedBypass {
    #[serde(flatten)]
    pub bypass: Bypass,
    /// The number of its latest report. A bypass that later proves to be a leaked credential gets a new one.
    pub report: i64,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum BypassState {
    #[serde(alias = "unacknowledged")]
    Open,
    Acknowledged,
}

/// Which bypasses to list.
#[derive(Default)]
pub(crate) struct Filter {
    pub state: Option<BypassState>,
    pub repository: Option<RepoName>,
    /// A ref's full name.
    pub name: Option<String>,
    /// Leaves out those that were made with a leaked credential.
    pub without_leaks: bool,
}

/// How many bypasses nobody has acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct OpenBypasses {
    pub count: usize,
    /// How many of them were made with a leaked credential.
    pub leaked_credential_count: usize,
}

/// The bypasses that were reported since Slack was last told.
pub(crate) struct News {
    /// A few of them. Those made with a leaked credential come first.
    pub first: Vec<Bypass>,
    pub count: usize,
    pub leaked_credential_count: usize,
    /// The number of the latest of those reports.
    pub last_report: i64,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Acknowledge {
    /// A word for the record. Up to 2,000 characters.
    pub note: Option<String>,
    /// Also acknowledges the open bypasses that were reported before this one. Leaked credentials are
    /// among them only if this is one.
    pub earlier: Option<Earlier>,
    /// The bypass's `report` as the admin saw it. If it has been reported again since, nothing is acknowledged.
    pub report: Option<i64>,
}

/// Of the bypasses before one: those of the same ref, those of the same repository, or all.
#[derive(
    Clone, Copy, Debug, Serialize, Deserialize, ToSchema, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(as = EarlierBypasses)]
pub(crate) enum Earlier {
    #[serde(alias = "branch")]
    Ref,
    Repository,
    All,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Acknowledged {
    #[serde(flatten)]
    pub bypass: ListedBypass,
    /// How many bypasses this request acknowledged. 0 if all had been acknowledged before.
    pub acknowledged_count: usize,
    /// How many bypasses of the same ref are still open. The branch vouches for all its commits once none is.
    pub still_open_count: usize,
    /// How many leaked credentials are still open, in any repository.
    pub open_leak_count: usize,
}

impl Bypass {
    pub fn state(&self) -> BypassState {
        if self.acknowledged.is_some() { BypassState::Acknowledged } else { BypassState::Open }
    }

    /// Such as "moved from 1a2b3c4d5e to 6f7a8b9c0d".
    pub fn change(&self) -> String {
        match (self.old, self.new) {
            (Some(old), Some(new)) => format!("moved from {} to {}", old.short(), new.short()),
            (None, Some(new)) => format!("created at {}", new.short()),
            (Some(old), None) => format!("deleted at {}", old.short()),
            (None, None) => "created and deleted".to_owned(),
        }
    }

    /// Such as "acme/app: fix was created at 1a2b3c4d5e by octocat".
    pub fn line(&self) -> String {
        let by = self.actor.as_ref().map(|actor| format!(" by {actor}")).unwrap_or_default();
        format!("{}: {} was {}{by}", self.repository, short_name(&self.name), self.change())
    }
}

impl Filter {
    /// A ref's full name, from that or from a branch's short name. `None` for a blank.
    pub fn ref_name(typed: &str) -> Result<Option<String>> {
        let name = match typed.trim() {
            "" => return Ok(None),
            full if full.starts_with("refs/") => full.to_owned(),
            short => format!("{BRANCHES}{short}"),
        };
        match name.contains(char::is_control) {
            true => Err(Kind::Invalid
                .error("No ref has a control character in its name. Type the name again.")),
            false => Ok(Some(name)),
        }
    }
}

impl Earlier {
    /// The open bypasses that it means for `bypass`, whenever they were reported.
    pub fn filter(self, bypass: &Bypass) -> Filter {
        Filter {
            state: Some(BypassState::Open),
            repository: (!matches!(self, Self::All)).then(|| bypass.repository.clone()),
            name: matches!(self, Self::Ref).then(|| bypass.name.clone()),
            without_leaks: !bypass.leaked_credential,
        }
    }
}

impl Acknowledge {
    /// The note as it is stored.
    pub fn checked_note(&self, scanner: &Scanner) -> Result<Option<String>> {
        let note = self.note.as_deref().map(|note| note.trim().replace("\r\n", "\n"));
        let Some(note) = note.filter(|note| !note.is_empty()) else { return Ok(None) };
        if note.chars().count() > MAX_NOTE || note.contains('\0') {
            return Err(Kind::Invalid.error(format!(
                "A note has up to {MAX_NOTE} characters, and no NUL. Write a shorter or plainer one."
            )));
        }
        Ok(Some(scanner.mask(&note)))
    }
}

impl OpenBypasses {
    /// What is wrong, unless nothing is.
    pub fn message(&self) -> Option<String> {
        let moves = |n| format!("{} {}", count(n, "move"), if n == 1 { "was" } else { "were" });
        match (self.count, self.leaked_credential_count) {
            (0, _) => None,
            (open, 0) => {
                Some(format!("{} made around the gateway, and not yet acknowledged.", moves(open)))
            }
            (_, leaked) => Some(format!(
                "The gateway's GitHub credential has leaked: {} made with it, and not by the gateway.",
                moves(leaked)
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ref_is_typed_in_full_or_as_a_branchs_short_name() {
        let names =
            [" agent/x ", "refs/tags/v1", " "].map(|typed| Filter::ref_name(typed).unwrap());
        assert_eq!(names, [Some("refs/heads/agent/x".into()), Some("refs/tags/v1".into()), None]);
        assert!(Filter::ref_name("a\0b").is_err());
    }
}

//! Who let a commit in.

mod commits;

use std::{collections::BTreeSet, fmt, str::FromStr};

use pack_review::Oid;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use commits::{PushedCommit, pushed_commits};

use super::{
    Kind, Labels, MissionName, PersonName, PushId, RepoName, Result, Time,
    bypass::Bypass,
    push::{Push, PushView, Status, view::Finding},
    text,
};

/// As in git.
const FEWEST_DIGITS: usize = 4;
const DIGITS: usize = 40;

/// A commit id or its start, in lower case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct CommitPrefix(String);

impl CommitPrefix {
    /// The lowest and the highest id that start with it.
    pub fn bounds(&self) -> (String, String) {
        (format!("{:0<DIGITS$}", self.0), format!("{:f<DIGITS$}", self.0))
    }

    /// The one commit that it stands for, of those that start with it. `None` if there are none.
    pub fn select(&self, mut found: Vec<(Oid, RepoName)>) -> Result<Option<(Oid, RepoName)>> {
        let [(first, _), _, ..] = found[..] else { return Ok(found.pop()) };
        let next = match found.iter().all(|(id, _)| *id == first) {
            true => "Name the repository.",
            false => "Type more of the id.",
        };
        let each = found.iter().map(|(id, repository)| format!("{id} in {repository}"));
        let each = Vec::from_iter(each).join(", ");
        Err(Kind::Invalid.error(format!("{self} has several matches, such as {each}. {next}")))
    }
}

impl FromStr for CommitPrefix {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let id = typed.trim();
        if (FEWEST_DIGITS..=DIGITS).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_hexdigit())
        {
            return Ok(Self(id.to_ascii_lowercase()));
        }
        Err(format!(
            "{:?} is not a commit id. Give {FEWEST_DIGITS} to {DIGITS} of its hexadecimal digits; \
             `git rev-parse` prints them for a name such as HEAD.",
            text::cut(id, 80)
        ))
    }
}

impl TryFrom<String> for CommitPrefix {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl fmt::Display for CommitPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What the gateway knows of a commit. The fields from `push` to `undone_by` are about the push that
/// first brought the commit and landed. They are null or empty if none did.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Why {
    /// The whole id, or what was asked for if no push has the commit.
    pub commit: String,
    /// Null if none was named, and no push has the commit.
    pub repository: Option<String>,
    /// Whether a push that landed brought the commit. It stays true after an undo.
    pub landed: bool,
    pub push: Option<PushId>,
    pub url: Option<String>,
    pub mission: Option<MissionName>,
    pub labels: Labels,
    /// Of several pushed refs that reach the commit, a protected branch comes first, and then any branch.
    /// Null if the commit came with one of several annotated tags.
    #[serde(rename = "ref")]
    pub name: Option<String>,
    pub landed_at: Option<Time>,
    /// Who approved the push, or the pushes in `covered_by`. Empty if no rule asked.
    pub approvers: Vec<PersonName>,
    /// The rules that asked for approval.
    pub rules: Vec<String>,
    /// Earlier approved pushes that covered its findings, so that nobody was asked again.
    pub covered_by: Vec<PushId>,
    /// The push's first warnings, and at least one of each rule.
    pub warnings: Vec<Finding>,
    /// The undo that has taken the push back on `ref`, unless that undo was undone in turn.
    pub undone_by: Option<PushId>,
    /// Other pushes that brought the commit or had it as a tip, in any state. The newest 20, newest first.
    pub other_pushes: Vec<OtherPush>,
    /// If no push landed the commit: the latest bypass that put a branch at it.
    #[serde(default)]
    pub bypass: Option<Bypass>,
}

/// A push that has a commit, and is not the one that first landed it.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct OtherPush {
    pub push: PushId,
    pub url: String,
    pub state: Status,
    pub mission: MissionName,
    #[serde(rename = "ref")]
    pub name: Option<String>,
    /// False if the commit was on a branch already, and the push only pointed `ref` at it.
    pub brought: bool,
    /// Empty unless it landed.
    pub approvers: Vec<PersonName>,
    /// If it is an undo: who made it.
    pub undo_by: Option<PersonName>,
    pub undone_by: Option<PushId>,
    /// When its state last changed.
    pub updated_at: Time,
}

/// A push that has a commit, with all that `Why` says of it.
pub(crate) struct Sighting {
    pub commit: PushedCommit,
    pub push: PushView,
    pub rules: Vec<String>,
    pub approvers: Vec<PersonName>,
    pub undone_by: Option<PushId>,
}

/// Those whose approval counted when a push landed. A record that does not say gives all who approved
/// the push, or the pushes that cover it.
pub(crate) fn approvers(push: &Push, covering: &[Push]) -> Vec<PersonName> {
    if push.status() != Status::Landed {
        return Vec::new();
    } else if !push.summary.approvers.is_empty() {
        return push.summary.approvers.iter().cloned().collect();
    }
    let votes = covering.iter().chain([push]).flat_map(|push| push.state.votes());
    let approvals = votes.filter(|vote| vote.approves);
    Vec::from_iter(BTreeSet::from_iter(approvals.map(|vote| vote.person.clone())))
}

impl From<Sighting> for OtherPush {
    fn from(Sighting { commit, push, approvers, undone_by, .. }: Sighting) -> Self {
        let PushView { id, url, state, mission, undo_by, updated_at, .. } = push;
        let (name, brought) = (commit.name, commit.is_new);
        Self {
            push: id,
            url,
            state,
            mission,
            name,
            brought,
            approvers,
            undo_by,
            undone_by,
            updated_at,
        }
    }
}

impl OtherPush {
    /// What the push has to do with the commit, and who let it.
    pub fn words(&self) -> String {
        let name = self.name.as_deref().unwrap_or("a tag");
        let what = match self.brought {
            true => format!("as a new commit of {name}"),
            false => format!("as the tip of {name}"),
        };
        let undo = self.undo_by.as_ref().map(|by| format!("an undo by {by}"));
        let approved = names(&self.approvers).map(|names| format!("approved by {names}"));
        let undone = self.undone_by.as_ref().map(|_| "undone since".to_owned());
        Vec::from_iter([Some(what), undo, approved, undone].into_iter().flatten()).join(", ")
    }
}

fn names(people: &[PersonName]) -> Option<String> {
    (!people.is_empty()).then(|| Vec::from_iter(people.iter().map(|it| &**it)).join(", "))
}

impl Why {
    /// The same, with the push that first landed the commit.
    pub fn landed_by(
        self,
        Sighting { commit, push, rules, approvers, undone_by }: Sighting,
    ) -> Self {
        Self {
            landed: true,
            push: Some(push.id),
            url: Some(push.url),
            mission: Some(push.mission),
            labels: push.labels,
            name: commit.name,
            landed_at: Some(push.updated_at),
            approvers,
            rules,
            covered_by: push.covered_by,
            warnings: push.warnings,
            undone_by,
            ..self
        }
    }

    /// The answer, in a sentence or two.
    pub fn verdict(&self) -> String {
        let rules = self.rules.join(", ");
        let no = "No push that you may see landed this commit.";
        if let Some(bypass) = &self.bypass {
            return format!(
                "{no} It came around the gateway, in bypass {}. {}.",
                bypass.id,
                bypass.line()
            );
        }
        match names(&self.approvers) {
            Some(names) if self.covered_by.is_empty() => {
                format!("Approved by {names}, for {rules}.")
            }
            Some(names) => format!("Covered by an earlier approval from {names}, for {rules}."),
            None if self.landed => "Allowed by the policy. No rule asked for approval.".to_owned(),
            None if self.other_pushes.is_empty() => {
                format!(
                    "{no} None has it at all. Check the repository and the id: a rebase or a squash gives a commit a new id."
                )
            }
            None if self.other_pushes.iter().any(|it| !it.brought) => {
                format!("{no} It was on a branch before a push pointed a ref at it.")
            }
            None => format!("{no} It is only in pushes that have not landed."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_typed_as_4_to_40_digits_in_any_case() {
        let bounds = " AbC1\r\n".parse::<CommitPrefix>().unwrap().bounds();
        assert_eq!(bounds, (format!("abc1{}", "0".repeat(36)), format!("abc1{}", "f".repeat(36))));
        for typed in ["", "abc", "HEAD", "abc%", "abcé", &"a".repeat(41)] {
            assert!(typed.parse::<CommitPrefix>().unwrap_err().contains("rev-parse"), "{typed}");
        }
    }

    #[test]
    fn several_matches_are_listed_with_the_way_to_choose() {
        let prefix: CommitPrefix = "aaaa".parse().unwrap();
        let found = |last: &str, name: &str| {
            (format!("{last:a>40}").parse().unwrap(), name.parse().unwrap())
        };
        let why = |other| prefix.select(vec![found("1", "a/b"), other]).unwrap_err().message;
        assert!(why(found("2", "a/b")).ends_with("a2 in a/b. Type more of the id."));
        assert!(why(found("1", "a/c")).ends_with("a1 in a/c. Name the repository."));
        assert!(prefix.select(Vec::new()).unwrap().is_none());
    }
}

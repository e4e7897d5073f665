//! Policies: where a mission may push, how much, and which pushes are held or denied.

mod additions;
mod branch_patterns;
mod cases;
mod ci;
mod coverage;
mod evidence;
mod faults;
mod judge;
mod lint;
mod load;
mod mission;
mod patterns;
mod read;
mod rule;
mod shared;
mod source;
mod tools;
mod values;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Serialize;

pub(crate) use self::{coverage::with_versions, faults::Faults};
pub use additions::PresetAdditions;
pub use branch_patterns::BranchPatterns;
pub use cases::{CaseResult, run_policy_cases, run_policy_cases_with};
use ci::CiSettings;
pub(crate) use judge::Judgement;
use patterns::{CaseFolded, Patterns};
pub use rule::{Rule, RuleEffect};
pub use shared::{LoadedPolicy, SharedPolicies};
pub use source::{Diagnostic, PolicyError};

use crate::{Effect, RepoPath, Sign, push::NOTES};

/// The one rule that every policy has, and that blocks in every mode.
const SECRETS: &str = "secrets";
/// The name of the finding for unsigned commits under `require_signed_commits`.
const SIGNED_COMMITS: &str = "signed-commits";

/// A policy with all inherited settings filled in, and its patterns compiled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    pub mode: Mode,
    pub hold_for: Duration,
    pub hold_at: HoldAt,
    pub limits: Limits,
    /// Whether LFS objects may be uploaded.
    pub lfs: bool,
    pub require_signed_push: bool,
    pub require_signed_commits: bool,
    /// Whether the person who created the mission may approve its pushes.
    pub creator_may_approve: bool,
    pub(crate) ci: CiSettings,
    branches: Patterns,
    tags: Patterns,
    /// `None` allows no notes, and is left out of the stored form.
    git_notes: Option<Patterns>,
    protected: Patterns,
    /// `None` gives the first eight tools, and is left out of the stored form.
    tools: Option<Vec<String>>,
    rules: BTreeMap<String, Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Enforce,
    /// Findings are recorded, but only the rule `secrets` holds or denies a push.
    Observe,
}

/// Where a held push's objects wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HoldAt {
    Github,
    Gateway,
}

impl Mode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Observe => "observe",
        }
    }
}

impl HoldAt {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Github => "github",
            Self::Gateway => "gateway",
        }
    }
}

/// A push that exceeds one of these limits is refused. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    pub commits: u64,
    pub paths: u64,
    pub file_size: u64,
    pub pushes_per_minute: u64,
    pub pushes_per_day: u64,
    /// The largest pack. Applies only if it is below the gateway's own limit.
    pub pack_size: Option<u64>,
    pub lfs_file_size: u64,
    pub lfs_bytes_per_day: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            commits: 100_000,
            paths: 500_000,
            file_size: 100 << 20,
            pushes_per_minute: 600,
            pushes_per_day: 20_000,
            pack_size: None,
            lfs_file_size: 5 << 30,
            lfs_bytes_per_day: 50 << 30,
        }
    }
}

impl Policy {
    /// The patterns of the branches that the mission may push to.
    pub fn branches(&self) -> &[String] {
        self.branches.texts()
    }

    /// The patterns of the tags that the mission may push.
    pub fn tags(&self) -> &[String] {
        self.tags.texts()
    }

    /// The patterns of the notes refs that the mission may push, without `refs/notes/`.
    pub fn git_notes(&self) -> &[String] {
        self.git_notes.as_ref().map_or(&[], Patterns::texts)
    }

    /// Whether the mission may push to this ref at all, in any mode.
    ///
    /// `default_branch` is a short name, or `None` in an empty repository, where any branch counts as the default.
    pub fn may_push(&self, full_ref: &str, default_branch: Option<&str>) -> bool {
        if let Some(branch) = full_ref.strip_prefix("refs/heads/") {
            return self.branches.matches_branch(branch, default_branch);
        }
        let (patterns, name) = match full_ref.strip_prefix(NOTES) {
            Some(name) => (self.git_notes.as_ref(), Some(name)),
            None => (Some(&self.tags), full_ref.strip_prefix("refs/tags/")),
        };
        self.may_write() && patterns.zip(name).is_some_and(|(it, name)| it.matches_name(name))
    }

    /// False for a read-only mission: `branches = []`.
    pub fn may_write(&self) -> bool {
        !self.branches().is_empty()
    }

    /// Whether `protected` matches the branch. Both arguments are short names, without
    /// `refs/heads/`.
    pub fn is_protected(&self, branch_short: &str, default_branch: Option<&str>) -> bool {
        self.protected.matches_branch(branch_short, default_branch)
    }

    /// The patterns of the protected branches.
    pub(crate) fn protected(&self) -> &[String] {
        self.protected.texts()
    }

    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.get(name)
    }

    /// Every rule by name, including those switched off with `allow`.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &Rule)> {
        self.rules.iter().map(|(name, rule)| (name.as_str(), rule))
    }

    fn active_rules(&self) -> impl Iterator<Item = (&str, &Rule)> {
        self.rules().filter(|(_, rule)| rule.written_effect() != RuleEffect::Allow)
    }

    /// The rules that can hold or deny a push: they are on, can fire, and are not merely observed.
    pub fn enforced_rules(&self) -> impl Iterator<Item = (&str, &Rule)> {
        self.active_rules().filter(|(name, rule)| {
            self.may_write()
                && rule.effect != Effect::Allow
                && (self.mode == Mode::Enforce || *name == SECRETS)
                && lint::never_fires(rule).is_none()
        })
    }

    /// Whether the mission may push, and no rule but `secrets` can hold or deny a push.
    pub fn guards_nothing(&self) -> bool {
        self.may_write() && self.enforced_rules().all(|(name, _)| name == SECRETS)
    }

    /// The signs that some rule asks for.
    pub(crate) fn signs(&self) -> BTreeSet<Sign> {
        self.active_rules()
            .flat_map(|(_, rule)| rule.when.finds.iter().flatten().copied())
            .collect()
    }

    /// Whether some rule asks for a sign that needs the default branch's workflows.
    pub(crate) fn reads_workflows(&self) -> bool {
        self.signs().iter().any(|sign| matches!(sign, Sign::CiReach | Sign::CiRunsProject))
    }

    /// Whether some rule does more than warn of the sign.
    pub(crate) fn stops_on(&self, sign: Sign) -> bool {
        self.rules.values().any(|rule| rule.effect != Effect::Allow && rule.when.finds(sign))
    }

    /// The rules whose message and author conditions all hold for a commit.
    pub(crate) fn match_commit(&self, author_email: &[u8], message: &[u8]) -> BTreeSet<String> {
        self.active_rules()
            .filter(|(_, rule)| {
                rule.when.about_commits() && rule.when.matches_commit(author_email, message)
            })
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// Whether some rule needs the lines that a change adds to this path.
    pub(crate) fn wants_added_text(&self, path: &RepoPath) -> bool {
        self.active_rules().any(|(_, rule)| {
            rule.when.added_text.is_some() && rule.when.may_select(&CaseFolded::new(path.as_bstr()))
        })
    }

    /// Whether some rule looks at the size or content of this file.
    pub(crate) fn wants_content(&self, path: &RepoPath) -> bool {
        self.active_rules().any(|(_, rule)| {
            rule.when.about_content() && rule.when.may_select(&CaseFolded::new(path.as_bstr()))
        })
    }

    /// Adds to `into` the names of the rules whose `added_text` matches this line. The line may
    /// include its line ending.
    pub(crate) fn match_added(
        &self,
        path: &RepoPath,
        added_line: &[u8],
        into: &mut BTreeSet<String>,
    ) {
        // Without its zero bytes, ASCII in UTF-16 reads as it does in UTF-8.
        let line = gix::bstr::ByteSlice::replace(added_line, b"\0", b"");
        let line = line.strip_suffix(b"\n").unwrap_or(&line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        for (name, rule) in self.active_rules() {
            if let Some(regex) = &rule.when.added_text
                && !into.contains(name)
                && regex.is_match(line)
                && rule.when.may_select(&CaseFolded::new(path.as_bstr()))
            {
                into.insert(name.to_owned());
            }
        }
    }
}

#[cfg(test)]
mod tests;

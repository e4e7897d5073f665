//! Signs: what a change would do before a person has looked at it. `docs/signs.md` defines each.
//!
//! Every sign is a pure function of file versions. Only `gather` reads objects.

pub(crate) mod ci;
#[cfg(fuzzing)]
pub mod fuzzing;
pub(crate) mod gather;
mod hidden_text;
pub(crate) mod packages;
mod tree;
mod weakened_test;

use serde::{Deserialize, Serialize};
pub(crate) use tree::{Content, FileKind, Tree};

use crate::Line;

/// A value of the policy's condition `finds`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Sign {
    CiReach,
    CiRunsProject,
    InstallHook,
    PackageSource,
    NewPackage,
    WeakenedTest,
    HiddenText,
    WorkflowGain,
}

impl Sign {
    pub(crate) const ALL: [Self; 8] = [
        Self::CiReach,
        Self::CiRunsProject,
        Self::InstallHook,
        Self::PackageSource,
        Self::NewPackage,
        Self::WeakenedTest,
        Self::HiddenText,
        Self::WorkflowGain,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::CiReach => "ci-reach",
            Self::CiRunsProject => "ci-runs-project",
            Self::InstallHook => "install-hook",
            Self::PackageSource => "package-source",
            Self::NewPackage => "new-package",
            Self::WeakenedTest => "weakened-test",
            Self::HiddenText => "hidden-text",
            Self::WorkflowGain => "workflow-gain",
        }
    }
}

/// One place where a sign was found. Its texts are masked and cut when they enter a report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hit {
    pub sign: Sign,
    pub basis: Basis,
    /// One sentence, with a full stop.
    pub text: String,
    /// The steps that led to the file or package, outermost first.
    pub chain: Vec<String>,
    pub lines: Vec<Line>,
}

/// What a hit rests on. This decides what an approval of it covers, and whether it can stop a push.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Basis {
    /// One fact of the new version, spelled out in full and without line numbers, such as a hook's
    /// name and command. An approval covers the same fact in another version of the file, and a
    /// merge has the hit only if the fact is new to each of its parents.
    Fact(String),
    /// The whole change to the file.
    File,
    /// The file could not be read.
    Unreadable,
    /// The file could not be read before the change either, so the hit only warns.
    StillUnreadable,
}

impl Hit {
    pub fn new(sign: Sign, basis: Basis, text: String) -> Self {
        Self { sign, basis, text, chain: Vec::new(), lines: Vec::new() }
    }

    /// Whether a rule that asks or denies does so for this hit.
    pub fn can_stop(&self) -> bool {
        self.basis != Basis::StillUnreadable
    }

    /// `why` completes "It …", as in "is larger than 1 MiB".
    pub fn unreadable(sign: Sign, path: &str, why: &str, was_unreadable: bool) -> Self {
        let basis = if was_unreadable { Basis::StillUnreadable } else { Basis::Unreadable };
        Self::new(sign, basis, format!("{path} could not be read: it {why}."))
    }
}

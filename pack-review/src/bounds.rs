//! The fixed bounds on what one review may cost. `docs/review.md` lists them for operators.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use bytesize::{ByteSize, GIB, MIB};

use crate::error::{Error, Result};

const SPLIT: &str = "Push fewer commits at a time.";
const SIMPLIFY: &str = "Rebase instead of merging, or push fewer commits at a time.";
const RESHAPE: &str = "Rewrite the commit that brings it.";
const REPACK: &str = "Push again with `git -c pack.window=0 push`.";

/// The limit on one quantity that a pusher controls, with the words of the refusal.
#[derive(Clone, Copy)]
pub(crate) struct Bound {
    what: &'static str,
    pub max: u64,
    in_bytes: bool,
    advice: &'static str,
}

const fn count(what: &'static str, max: u64, advice: &'static str) -> Bound {
    Bound { what, max, in_bytes: false, advice }
}

const fn bytes(what: &'static str, max: u64, advice: &'static str) -> Bound {
    Bound { what, max, in_bytes: true, advice }
}

pub(crate) const OBJECTS: Bound = count(
    "The number of objects",
    2_000_000,
    "Run `git fetch` first, or push fewer commits at a time.",
);
pub(crate) const EXPANSION: Bound = bytes("The unpacked size of the pack", 4 * GIB, SPLIT);
/// Each byte of a pack raises the `EXPANSION` limit by this many bytes.
pub(crate) const EXPANSION_PER_BYTE: u64 = 100;
pub(crate) const DECODED: Bound = bytes("The data unpacked to review the push", GIB, SPLIT);
/// Each unpacked byte of a pack raises the `DECODED` limit by this many bytes.
pub(crate) const DECODED_PER_BYTE: u64 = 8;
pub(crate) const STRUCTURE_SIZE: Bound =
    bytes("The size of a commit, tag or tree", 16 * MIB, RESHAPE);
pub(crate) const IN_MEMORY_SIZE: Bound =
    bytes("The size of a file that has to be unpacked in memory", 128 * MIB, REPACK);
pub(crate) const DELTA_DEPTH: Bound = count("The length of a chain of deltas", 4_095, REPACK);
pub(crate) const FETCHED: Bound =
    bytes("The data fetched from upstream to review the push", 2 * GIB, SPLIT);
pub(crate) const PARENTS: Bound = count("The number of a commit's parents", 128, RESHAPE);
pub(crate) const TAG_DEPTH: Bound =
    count("The length of a chain of tags", 16, "Tag the commit itself.");
pub(crate) const GRAPH_EDGES: Bound =
    count("The number of links between commits", 4_000_000, SPLIT);
pub(crate) const GRAPH_STEPS: Bound =
    count("The number of steps to find merge bases", 200_000_000, SIMPLIFY);
pub(crate) const MERGE_TERMS: Bound =
    count("The number of merge bases behind one merge", 1_000, SIMPLIFY);
pub(crate) const PATH_LENGTH: Bound = bytes("The length of a path", 4_096, RESHAPE);
pub(crate) const PATH_BYTES: Bound =
    bytes("The length of all changed paths together", 128 * MIB, SPLIT);
pub(crate) const FOLDERS: Bound =
    count("The number of folders that one commit changes", 200_000, RESHAPE);
pub(crate) const FOLDER_BYTES: Bound =
    bytes("The size of one folder's versions in a merge", 64 * MIB, SIMPLIFY);
pub(crate) const TREE_STEPS: Bound =
    count("The number of steps to compare trees", 400_000_000, SPLIT);
pub(crate) const CHANGES: Bound =
    count("The number of changes in all commits together", 1_000_000, SPLIT);
pub(crate) const IN_PASSING: Bound =
    count("The number of commits that lack a flagged file, counted for each file", 100_000, SPLIT);
pub(crate) const REF_ITEMS: Bound = count(
    "The number of commits and changes, counted for each ref",
    30_000_000,
    "Push fewer refs at a time.",
);
pub(crate) const REF_PATH_BYTES: Bound = bytes(
    "The length of all changed paths, counted for each ref",
    512 * MIB,
    "Push fewer refs at a time.",
);
pub(crate) const SECRETS: Bound = count(
    "The number of possible secrets",
    100_000,
    "Remove them from the commits, and push again.",
);

pub(crate) const SIGNS: Bound =
    count("The number of places where signs were found", 1_000_000, SPLIT);

pub(crate) const REF_SIGNS: Bound = count(
    "The number of hooks, packages and other signs, counted for each ref",
    2_000_000,
    "Push fewer refs at a time.",
);
pub(crate) const CI_STEPS: Bound = count(
    "The number of steps to follow what workflows run",
    100_000_000,
    "Push fewer refs or commits at a time.",
);

pub(crate) fn commits(max: u64) -> Bound {
    count(
        "The number of new commits",
        max,
        "Push fewer at a time, or ask an admin to raise `limits.commits`.",
    )
}

pub(crate) fn paths(max: u64) -> Bound {
    count(
        "The number of changed paths",
        max,
        "Change fewer in one push, or ask an admin to raise `limits.paths`.",
    )
}

impl Bound {
    pub fn raised_by(self, more: u64) -> Self {
        Self { max: self.max.saturating_add(more), ..self }
    }

    pub fn lowered_to(self, max: u64) -> Self {
        Self { max: self.max.min(max), ..self }
    }

    pub fn check(self, value: u64) -> Result<()> {
        if value <= self.max {
            return Ok(());
        }
        let show = |number: u64| if self.in_bytes { size(number) } else { number.to_string() };
        let Self { what, advice, .. } = self;
        Err(Error::Limit(format!(
            "{what} reached {}; the limit is {}. {advice}",
            show(value),
            show(self.max)
        )))
    }

    pub fn check_len(self, len: usize) -> Result<()> {
        self.check(len as u64)
    }

    /// Adds `more` to `total`, and checks the sum against the limit.
    pub fn spend(self, total: &mut u64, more: u64) -> Result<()> {
        *total = total.saturating_add(more);
        self.check(*total)
    }
}

/// Formats a size both rounded and exact, so that a value just past a limit does not read the same
/// as the limit.
pub(crate) fn size(bytes: u64) -> String {
    if bytes < 1024 {
        format!("{bytes} bytes")
    } else {
        format!("{} ({bytes} bytes)", ByteSize(bytes))
    }
}

/// A flag that the caller of a review sets to stop the review.
#[derive(Clone, Default)]
pub(crate) struct Cancel(pub Arc<AtomicBool>);

impl Cancel {
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) {
            Err(Error::unavailable("it was cancelled"))
        } else {
            Ok(())
        }
    }
}

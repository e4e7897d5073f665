//! Looking at a repository in the stand-in, without a request.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    process::Command,
};

use test_backend::RefMove;

use crate::{Run, World, eventually};

const EXISTS: &str = "the stand-in has this repository";
const OURS: &str = "refs/vaubaan/";
const UNDO: &str = "refs/vaubaan/undo/";
/// What the names of bundles of restore points start with.
pub const BUNDLES: &str = "refs/vaubaan/undo/branch-";

/// One repository, as GitHub has it.
pub struct Upstream<'a> {
    pub(crate) world: &'a World,
    pub(crate) name: String,
}

impl Upstream<'_> {
    /// The folder of the bare repository.
    pub fn path(&self) -> PathBuf {
        self.world.github.repository_path(&self.name).expect(EXISTS)
    }

    /// Every ref by its full name, the gateway's own included.
    pub fn refs(&self) -> BTreeMap<String, String> {
        self.world.github.refs(&self.name).expect(EXISTS)
    }

    /// The id of a ref. A name that does not start with `refs/` is a branch's.
    pub fn tip(&self, name: &str) -> Option<String> {
        self.refs().remove(&if name.starts_with("refs/") {
            name.into()
        } else {
            format!("refs/heads/{name}")
        })
    }

    /// Whether it stores this object, reachable or not.
    pub fn has_object(&self, id: &str) -> bool {
        self.world.github.has_object(&self.name, id).expect(EXISTS)
    }

    /// Removes every object that no ref reaches.
    pub fn collect_garbage(&self) {
        self.git(&["reflog", "expire", "--expire=now", "--all"]);
        self.git(&["gc", "--prune=now"]);
    }

    /// The refs under `refs/vaubaan/`, other than restore points.
    pub fn staging_refs(&self) -> BTreeMap<String, String> {
        self.refs()
            .into_iter()
            .filter(|(name, _)| name.starts_with(OURS) && !name.starts_with(UNDO))
            .collect()
    }

    /// The restore points, under `refs/vaubaan/undo/`.
    pub fn undo_refs(&self) -> BTreeMap<String, String> {
        self.refs().into_iter().filter(|(name, _)| name.starts_with(UNDO)).collect()
    }

    /// The ids that restore points keep: those of their own refs, and all that a branch's bundle reaches.
    pub fn restorable_ids(&self) -> BTreeSet<String> {
        let kept =
            self.undo_refs().into_iter().flat_map(|(name, id)| match name.starts_with(BUNDLES) {
                true => Vec::from_iter(self.git(&["rev-list", &id]).lines().map(str::to_owned)),
                false => vec![id],
            });
        kept.collect()
    }

    /// Waits until no staging ref is left.
    #[track_caller]
    pub fn wait_until_unstaged(&self) {
        eventually("the staging refs are removed", || self.staging_refs().is_empty());
    }

    /// Waits until a ref is at `id`.
    #[track_caller]
    pub fn wait_for_tip(&self, name: &str, id: &str) {
        eventually(&format!("{name} is at {id}"), || self.tip(name).as_deref() == Some(id));
    }

    /// Every move of a ref since the repository was seeded, oldest first.
    pub fn ref_log(&self) -> Vec<RefMove> {
        self.world.github.ref_log(&self.name).expect(EXISTS)
    }

    /// Git in the bare repository. What it moves is not in [`ref_log`](Self::ref_log).
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.world.sandbox.git(args);
        command.current_dir(self.path());
        command
    }

    /// Runs git in the bare repository, which must succeed, and returns its standard output, trimmed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.command(args).run().succeeds().stdout.trim().into()
    }
}

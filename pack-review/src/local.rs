//! Opens a local clone, for the commands that work without a gateway.

use std::{collections::HashSet, path::Path};

use crate::{
    Exposure, Forge, Oid, Policy,
    error::{Error, Result},
    signs::{ci::Scope, gather},
    store::Store,
};

const OBJECT_CACHE_BYTES: usize = 32 << 20;

pub(crate) struct LocalClone {
    pub store: Store,
    /// The commit that was asked for.
    pub tip: Oid,
    /// The commits at which a shallow clone ends.
    pub shallow: HashSet<Oid>,
    pub default_branch: String,
}

impl LocalClone {
    pub fn open(path: &Path, rev: &str) -> Result<Self> {
        let options =
            gix::open::Options::isolated().config_overrides(["core.useReplaceRefs=false"]);
        let mut clone = gix::discover_opts(path, Default::default(), options).map_err(|_| {
            Error::Invalid(format!("{} is not in a git repository. Name a clone.", path.display()))
        })?;
        clone.object_cache_size(OBJECT_CACHE_BYTES);
        let tip = clone
            .rev_parse_single(rev)
            .ok()
            .and_then(|id| Some(id.object().ok()?.peel_to_commit().ok()?.id));
        let tip = tip.ok_or_else(|| {
            Error::Invalid(format!("{rev:?} names no commit. Name a branch, a tag or an id."))
        })?;
        let shallow = clone.shallow_commits().map_err(Error::unavailable)?;
        let shallow =
            shallow.iter().flat_map(|commits| commits.iter()).map(|&id| id.into()).collect();
        let default_branch = default_branch(&clone);
        Ok(Self { store: Store::in_clone(clone), tip: tip.into(), shallow, default_branch })
    }
}

/// The branch that `origin/HEAD` names, or a bare repository's `HEAD`; else `main` or `master` if
/// the clone has one; else the branch that is checked out.
fn default_branch(clone: &gix::Repository) -> String {
    let target = |name: &str, prefix: &str| {
        let name = clone.find_reference(name).ok()?.target().try_name()?.to_string();
        name.strip_prefix(prefix).map(str::to_owned)
    };
    let exists = |branch: &&str| {
        let names = [format!("refs/remotes/origin/{branch}"), format!("refs/heads/{branch}")];
        names.iter().any(|name| clone.find_reference(name).is_ok())
    };
    let head = target("HEAD", "refs/heads/");
    target("refs/remotes/origin/HEAD", "refs/remotes/origin/")
        .or(head.clone().filter(|_| clone.is_bare()))
        .or(["main", "master"].into_iter().find(exists).map(str::to_owned))
        .or(head)
        .unwrap_or_else(|| "main".to_owned())
}

/// Finds the jobs that an agent with this policy could start, in the commit `rev` of a clone.
pub fn exposure(repository: &Path, rev: &str, policy: &Policy) -> Result<Exposure> {
    exposure_on(Forge::Git, repository, rev, policy)
}

/// Like [`exposure`], which reads workflows as for [`Forge::Git`], for a known forge.
pub fn exposure_on(
    forge: Forge,
    repository: &Path,
    rev: &str,
    policy: &Policy,
) -> Result<Exposure> {
    let LocalClone { mut store, tip, default_branch, .. } = LocalClone::open(repository, rev)?;
    gather::exposure(
        &mut store,
        tip,
        Scope { forge, policy, default_branch: Some(&default_branch) },
    )
}

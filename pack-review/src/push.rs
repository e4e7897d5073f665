//! What a review is asked about.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    sync::{Arc, atomic::AtomicBool},
};

use crate::{Error, Oid, Policy, Scanner, Signers, Version};

const MAX_REF_NAME: usize = 255;
pub(crate) const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

/// One ref's move, as the client sent it. The caller has checked `old` against upstream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

/// A push, and all that it is judged by. Ref names are full names.
pub struct Push {
    pub commands: Vec<Command>,
    pub pack: Option<File>,
    /// Every branch now upstream.
    pub branches: BTreeMap<String, Oid>,
    pub default_branch: Option<String>,
    pub policy: Arc<Policy>,
    pub scanner: Arc<Scanner>,
    pub signers: Signers,
    /// The branches that are the mission's own.
    pub own: BTreeSet<String>,
    /// The `Report::in_passing` of the repository's approved pushes.
    pub distrusted: Vec<Version>,
    /// Fingerprints of secrets that a reviewer has waived.
    pub waivers: BTreeSet<String>,
    /// Once set, the review soon ends as `Unavailable`.
    pub cancel: Arc<AtomicBool>,
}

/// Accepts the names of branches and tags that both git and GitHub accept.
pub fn check_ref_name(name: &str) -> Result<(), String> {
    if name.len() > MAX_REF_NAME {
        return Err(format!(
            "A ref name has {} bytes; the limit is {MAX_REF_NAME}. Choose a shorter one.",
            name.len()
        ));
    }
    let Some(short) = name.strip_prefix(BRANCHES).or_else(|| name.strip_prefix(TAGS)) else {
        return Err(format!(
            "{name:?} is neither a branch nor a tag. Push to {BRANCHES}NAME or {TAGS}NAME."
        ));
    };
    let fault = if gix::validate::reference::name(name.into()).is_err() {
        "it breaks the rules of `git check-ref-format`"
    } else if short.parse::<Oid>().is_ok() {
        "it looks like an object id"
    } else if short.starts_with("refs/") {
        "its short name starts with `refs/`"
    } else if short == "HEAD" {
        "`HEAD` is reserved"
    } else {
        return Ok(());
    };
    Err(format!("{name:?} cannot name a ref: {fault}. Choose another name."))
}

pub(crate) fn check_commands(commands: &[Command]) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    for Command { name, .. } in commands {
        check_ref_name(name).map_err(Error::Invalid)?;
        if !seen.insert(name) {
            return Err(Error::Invalid(format!(
                "The push names {name:?} twice. Name each ref once."
            )));
        }
    }
    Ok(())
}

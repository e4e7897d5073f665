//! The input to a review, and the checks on its ref names.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    sync::{Arc, atomic::AtomicBool},
};

use crate::{Error, Oid, Policy, Scanner, Signers, Version};

const MAX_REF_NAME: usize = 255;
pub(crate) const BRANCHES: &str = "refs/heads/";
pub(crate) const TAGS: &str = "refs/tags/";
pub(crate) const NOTES: &str = "refs/notes/";

/// One ref update, as the client sent it. The caller has checked `old` against upstream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

impl Command {
    pub(crate) fn is_of_notes(&self) -> bool {
        self.name.starts_with(NOTES)
    }
}

/// A push, with the policy and the repository state to review it against. Ref names are full names.
pub struct ReviewInput {
    pub commands: Vec<Command>,
    pub pack: Option<File>,
    /// Every branch now upstream.
    pub branches: BTreeMap<String, Oid>,
    pub default_branch: Option<String>,
    pub policy: Arc<Policy>,
    pub scanner: Arc<Scanner>,
    pub signers: Signers,
    /// The branches that the mission created and that nobody else has moved.
    pub own: BTreeSet<String>,
    /// File versions that nobody approved although an approved push contained them: the
    /// `Report::in_passing` of the repository's approved pushes.
    pub distrusted: Vec<Version>,
    /// Fingerprints of secrets that a reviewer has waived.
    pub waivers: BTreeSet<String>,
    /// Setting this flag makes the review stop soon with `Error::Unavailable`.
    pub cancel: Arc<AtomicBool>,
}

/// Another name for [`ReviewInput`].
pub type Push = ReviewInput;

/// Accepts the names of branches, tags and notes refs that both git and GitHub accept.
pub fn check_ref_name(name: &str) -> Result<(), String> {
    if name.len() > MAX_REF_NAME {
        return Err(format!(
            "A ref name has {} bytes; the limit is {MAX_REF_NAME}. Choose a shorter one.",
            name.len()
        ));
    }
    let Some(short) = [BRANCHES, TAGS, NOTES].iter().find_map(|it| name.strip_prefix(it)) else {
        return Err(format!(
            "{name:?} is neither a branch nor a tag. Push to {BRANCHES}NAME, {TAGS}NAME or {NOTES}NAME."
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

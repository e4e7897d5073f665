//! A review that starts with only some of upstream's branches, and asks for the others if its result depends on them.

use std::collections::BTreeMap;

use crate::{Oid, ReviewInput, UpstreamError, VouchesUpTo, error::Result};

/// Every branch upstream, by full name, and the limits on what those branches vouch for.
pub type AllBranches = (BTreeMap<String, Oid>, VouchesUpTo);

type ListAll<'a> = Box<dyn FnOnce() -> std::result::Result<AllBranches, UpstreamError> + 'a>;

/// How much of upstream's branches `ReviewInput::branches` is.
pub(crate) struct ListedBranches<'a> {
    pub limits: VouchesUpTo,
    /// `None` once every branch is known.
    pub list_all: Option<ListAll<'a>>,
}

impl ListedBranches<'_> {
    pub fn is_whole(&self) -> bool {
        self.list_all.is_none()
    }

    /// Adds the other branches to `push`. Those that it has stay as they were first listed.
    pub fn complete(&mut self, push: &mut ReviewInput) -> Result<()> {
        let Some(list_all) = self.list_all.take() else { return Ok(()) };
        let (mut branches, limits) = list_all()?;
        let is_added = |name: &String| !push.branches.contains_key(name);
        self.limits.extend(limits.into_iter().filter(|(name, _)| is_added(name)));
        branches.retain(|name, _| is_added(name));
        push.branches.extend(branches);
        Ok(())
    }
}

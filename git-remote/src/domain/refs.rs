//! Refs: their names, and a repository's listing of them.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::{Oid, Policy, Update};

/// Where the gateway keeps its own refs at GitHub. Agents never see them.
pub(crate) const OWN_REFS: &str = "refs/vaubaan/";
pub(crate) const BRANCHES: &str = "refs/heads/";
pub(crate) const TAGS: &str = "refs/tags/";
pub(crate) const NOTES: &str = "refs/notes/";
/// The kinds of ref that an agent can push.
pub(crate) const PUSHABLE: [&str; 3] = [BRANCHES, TAGS, NOTES];

/// A branch or tag as people name it.
pub(crate) fn short_name(name: &str) -> &str {
    name.strip_prefix(BRANCHES).or_else(|| name.strip_prefix(TAGS)).unwrap_or(name)
}

/// Some of a repository's refs, as GitHub listed them.
#[derive(Debug, Default)]
pub(crate) struct Refs {
    /// The full name of the branch that `HEAD` points to.
    pub head: Option<String>,
    pub tips: BTreeMap<String, Oid>,
}

impl Refs {
    pub fn tip(&self, name: &str) -> Option<Oid> {
        self.tips.get(name).copied()
    }

    /// Whether the update was to delete a ref that somebody else has deleted since.
    pub fn has_lost(&self, update: &Update) -> bool {
        update.old.is_some() && update.new.is_none() && self.tip(&update.name).is_none()
    }

    /// The tips that the branches have once `updates` are applied.
    pub fn branches_after(&self, updates: &[Update]) -> BTreeMap<String, Oid> {
        let mut tips = BTreeMap::from_iter(self.tips.iter().map(|(name, tip)| (name, Some(*tip))));
        tips.extend(updates.iter().map(|update| (&update.name, update.new)));
        let branches = tips.into_iter().filter(|(name, _)| name.starts_with(BRANCHES));
        branches.filter_map(|(name, tip)| Some((name.clone(), tip?))).collect()
    }

    /// The refs that keep a ref of this name from being created: git cannot have `a` beside `a/b`.
    pub fn in_the_way_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let above = name.match_indices('/').map(|(end, _)| &name[..end]);
        let inside = format!("{name}/");
        let below = self.tips.range(inside.clone()..).map(|(other, _)| other.as_str());
        (above.filter(|it| self.tips.contains_key(*it)))
            .chain(below.take_while(move |it| it.starts_with(&inside)))
    }

    /// The default branch, by its full name. An empty repository has none yet.
    pub fn default_branch(&self) -> Option<&str> {
        self.head.as_deref().filter(|_| self.tips.keys().any(|name| name.starts_with(BRANCHES)))
    }
}

/// What the names of all branches that match `glob` start with.
pub(crate) fn branch_prefix(glob: &str) -> String {
    format!("{BRANCHES}{}", glob.split(['*', '?', '[', '{']).next().unwrap_or_default())
}

/// The refs that a listing for a push has: all tags and notes refs, the default branch, and the branches
/// under some prefixes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope(BTreeSet<String>);

impl Scope {
    pub fn whole() -> Self {
        Self(PUSHABLE.map(str::to_owned).into())
    }

    /// Has every branch that the policy allows.
    pub fn of(policy: &Policy) -> Self {
        // Without its slash, `agent/` also finds a branch `agent`, beside which `agent/x` cannot exist.
        let prefix = |glob: &String| {
            let prefix = branch_prefix(glob);
            prefix.strip_suffix('/').filter(|_| prefix != BRANCHES).unwrap_or(&prefix).to_owned()
        };
        let branches = BTreeSet::from_iter(policy.branches().iter().map(prefix));
        match branches.contains(BRANCHES) {
            true => Self::whole(),
            false => Self(branches.into_iter().chain([TAGS, NOTES].map(str::to_owned)).collect()),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.0.contains(BRANCHES)
    }

    pub fn prefixes(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    pub fn covers(&self, name: &str) -> bool {
        self.0.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// The refs in a scope.
pub(crate) struct Listing {
    pub scope: Scope,
    pub refs: Refs,
}

impl Listing {
    /// Whether it says where this ref is, or that the ref does not exist.
    pub fn knows(&self, name: &str) -> bool {
        self.scope.covers(name) || self.refs.tip(name).is_some()
    }
}

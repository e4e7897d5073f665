//! What brought each package of a lock file in.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet, VecDeque},
};

use super::{lock::Lock, source::redacted};

/// Of a longer chain, the steps nearest to the package are kept.
const MAX_STEPS: usize = 12;

pub(super) struct Chains<'a> {
    lock: &'a Lock,
    /// The step before each package on a shortest way from the project. Most changes need none.
    parents: OnceCell<HashMap<&'a str, Option<&'a str>>>,
}

impl<'a> Chains<'a> {
    pub fn new(lock: &'a Lock) -> Self {
        Self { lock, parents: OnceCell::new() }
    }

    pub fn parent(&self, name: &str) -> Option<&'a str> {
        *self.parents.get_or_init(|| parents(self.lock)).get(name)?
    }

    /// From a direct dependency to the package. Empty for a direct dependency.
    pub fn to(&self, name: &str) -> Vec<String> {
        let steps = std::iter::successors(Some(name), |name| self.parent(name));
        let mut chain = Vec::from_iter(steps.take(MAX_STEPS).map(redacted));
        chain.reverse();
        if chain.len() > 1 { chain } else { Vec::new() }
    }
}

/// Some formats do not say what the project needs, so a package that nothing needs is a start too.
fn parents(lock: &Lock) -> HashMap<&str, Option<&str>> {
    let (mut needs, mut needed) = (HashMap::<_, Vec<&str>>::new(), HashSet::new());
    for (by, name) in lock.edges.iter() {
        needs.entry(by).or_default().push(name);
        needed.insert(name);
    }
    let aliases = lock.aliases.iter().map(|alias| &*alias.name);
    let needing = lock.packages.iter().map(|package| &*package.name).chain(aliases);
    let unneeded = needing.filter(|name| !needed.contains(name));
    let direct = needs.remove(&None).unwrap_or_default();
    let mut pending: VecDeque<_> = direct.into_iter().chain(unneeded).collect();
    let mut parents: HashMap<_, _> = pending.iter().map(|name| (*name, None)).collect();
    while let Some(parent) = pending.pop_front() {
        for name in needs.remove(&Some(parent)).unwrap_or_default() {
            parents.entry(name).or_insert_with(|| {
                pending.push_back(name);
                Some(parent)
            });
        }
    }
    parents
}

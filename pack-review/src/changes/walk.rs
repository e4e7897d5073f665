//! Walks the trees of one plan's commits side by side, and collects the paths that the first commit
//! changes.

use std::collections::{BTreeSet, HashSet};

use super::{Comparer, Comparison, FoundChange, PathFilter, Plan, Usage, plan::Value};
use crate::{
    Change, Entry, Oid, bounds,
    error::{Error, Result},
    object::{FOLDER, Kind, Object, Tree, TreeEntry},
    store::Store,
};

/// Entering a folder costs about as much as comparing this many entries.
const STEPS_PER_FOLDER: u64 = 50;
/// Parsing this many bytes of a tree counts as one step.
const BYTES_PER_STEP: u64 = 64;

struct Folder {
    /// Empty, or ends with a slash.
    path: Vec<u8>,
    /// The folder's tree in each of the plan's commits.
    versions: Vec<Option<Entry>>,
    /// The commit is new, and no parent has the same tree at this path.
    is_new_tree: bool,
}

struct Walk<'a> {
    comparer: &'a mut Comparer,
    plan: &'a Plan,
    filter: Option<&'a PathFilter<'a>>,
    usage: Usage,
    folders: u64,
    pending: Vec<Folder>,
    values: Vec<Value>,
    found: Comparison,
    /// The parents' trees at the folders that differ. A new tree that equals one of these was only
    /// moved.
    replaced: HashSet<Oid>,
    faults: Vec<(Oid, String)>,
}

/// Runs one plan. If objects must be fetched first, adds their ids to `missing` and returns `None`.
pub(super) fn run(
    comparer: &mut Comparer,
    store: &mut Store,
    plan: &Plan,
    filter: Option<&PathFilter>,
    missing: &mut BTreeSet<Oid>,
) -> Result<Option<Comparison>> {
    let Some(roots) = roots(store, plan, missing)? else { return Ok(None) };
    let (usage, found, replaced) = (comparer.usage, Comparison::default(), HashSet::new());
    let (pending, values, faults) = (Vec::new(), Vec::new(), Vec::new());
    let mut walk = Walk {
        comparer,
        plan,
        filter,
        usage,
        folders: 0,
        pending,
        values,
        found,
        replaced,
        faults,
    };
    if plan.changed_from(&roots, &mut walk.values).is_some() {
        walk.enter(Vec::new(), &roots)?;
    }
    let mut complete = true;
    while let Some(folder) = walk.pending.pop() {
        store.cancel.check()?;
        match trees(store, &folder.versions, missing)? {
            Some(trees) => walk.visit(&folder, &trees, store)?,
            None => complete = false,
        }
    }
    complete.then(|| walk.finish()).transpose()
}

fn roots(
    store: &mut Store,
    plan: &Plan,
    missing: &mut BTreeSet<Oid>,
) -> Result<Option<Vec<Option<Entry>>>> {
    let mut roots = Vec::new();
    for &commit in &plan.commits {
        let root = store.links(commit)?.map(|links| Entry { mode: FOLDER, id: links.tree });
        missing.extend(root.is_none().then_some(commit));
        roots.push(root);
    }
    if roots.contains(&None) {
        // Adds the other commits' root trees to `missing`, so that one request fetches everything.
        trees(store, &roots, missing)?;
        return Ok(None);
    }
    Ok(Some(roots))
}

type Versions = Vec<Option<(Oid, Object)>>;

fn trees(
    store: &mut Store,
    versions: &[Option<Entry>],
    missing: &mut BTreeSet<Oid>,
) -> Result<Option<Versions>> {
    let (mut trees, mut bytes) = (Vec::new(), 0);
    for version in versions {
        let Some(Entry { id, .. }) = *version else {
            trees.push(None);
            continue;
        };
        match store.find(id, Kind::Tree)? {
            Some(tree) => {
                bounds::FOLDER_BYTES.spend(&mut bytes, tree.data.len() as u64)?;
                trees.push(Some((id, tree)));
            }
            None => drop(missing.insert(id)),
        }
    }
    Ok((trees.len() == versions.len()).then_some(trees))
}

/// Finds the name that comes first in git's order, removes it from each list that has it, and fills
/// `versions` with each list's entry for that name.
fn next_name<'a>(
    lists: &mut [&[TreeEntry<'a>]],
    versions: &mut Vec<Option<Entry>>,
) -> Option<TreeEntry<'a>> {
    let first = *lists.iter().filter_map(|entries| entries.first()).min_by(|a, b| a.order(b))?;
    versions.clear();
    for entries in lists {
        let here = entries.first().is_some_and(|tree_entry| {
            tree_entry.name == first.name && tree_entry.is_folder() == first.is_folder()
        });
        versions.push(if here {
            entries.split_off_first().map(|tree_entry| tree_entry.entry)
        } else {
            None
        });
    }
    Some(first)
}

impl Walk<'_> {
    fn step(&mut self, steps: u64) -> Result<()> {
        bounds::TREE_STEPS.spend(&mut self.comparer.steps, steps)
    }

    /// The commit's version, if the commit is new and no parent has that version. Reads
    /// `self.values`, so `changed_from` must have just been called with the same `versions`.
    fn new_version(&self, versions: &[Option<Entry>]) -> Option<Entry> {
        versions[0].filter(|&own| {
            self.plan.is_new_commit
                && self.plan.parent_versions(&self.values).all(|other| other != own)
        })
    }

    fn enter(&mut self, path: Vec<u8>, versions: &[Option<Entry>]) -> Result<()> {
        bounds::FOLDERS.spend(&mut self.folders, 1)?;
        self.step(STEPS_PER_FOLDER * versions.len() as u64)?;
        // A pending folder's memory counts against the bound on paths until `visit` subtracts it.
        bounds::PATH_BYTES
            .spend(&mut self.usage.path_bytes, (path.len() + size_of_val(versions)) as u64)?;
        self.replaced.extend(self.plan.parent_versions(&self.values).map(|tree| tree.id));
        self.pending.push(Folder {
            path,
            versions: versions.to_vec(),
            is_new_tree: self.new_version(versions).is_some(),
        });
        Ok(())
    }

    fn visit(&mut self, folder: &Folder, trees: &Versions, store: &Store) -> Result<()> {
        self.usage.path_bytes -=
            (folder.path.len() + size_of_val(folder.versions.as_slice())) as u64;
        self.step(
            trees.iter().flatten().map(|(_, tree)| tree.data.len() as u64 / BYTES_PER_STEP).sum(),
        )?;
        let parse = trees.iter().map(|tree| match tree {
            Some((id, tree)) => Tree::parse(*id, &tree.data),
            None => Ok(Tree::default()),
        });
        let trees = parse.collect::<Result<Vec<_>>>()?;
        let new_tree = folder.versions[0].filter(|_| folder.is_new_tree).map(|tree| tree.id);
        if let Some(id) = new_tree {
            self.check(id, &trees[0], store.is_pushed(id));
        }
        let mut lists: Vec<_> = trees.iter().map(|tree| tree.entries.as_slice()).collect();
        let (mut versions, has_parents) = (Vec::new(), self.plan.has_real_parents());
        while let Some(tree_entry) = next_name(&mut lists, &mut versions) {
            self.step(versions.len() as u64 / 2)?;
            if has_parents && versions.iter().all(|version| *version == versions[0]) {
                continue;
            }
            self.step(self.plan.cost())?;
            let Some(old) = self.plan.changed_from(&versions, &mut self.values) else { continue };
            if let (Some(tree), Some(entry)) = (new_tree, self.new_version(&versions)) {
                self.faults
                    .extend(TreeEntry { entry, ..tree_entry }.fault().map(|fault| (tree, fault)));
            }
            self.differs(&folder.path, tree_entry, old, &versions)?;
        }
        Ok(())
    }

    fn check(&mut self, id: Oid, tree: &Tree, pushed: bool) {
        self.found.trees.push(id);
        if tree.is_ambiguous() {
            self.faults.push((id, "has duplicate or unsorted entries".to_owned()));
        } else if pushed && tree.entries.iter().any(|tree_entry| tree_entry.odd_mode) {
            self.faults.push((id, "has an entry with a malformed mode".to_owned()));
        }
    }

    fn differs(
        &mut self,
        folder: &[u8],
        tree_entry: TreeEntry,
        old: Option<Entry>,
        versions: &[Option<Entry>],
    ) -> Result<()> {
        bounds::PATH_LENGTH.check_len(folder.len() + tree_entry.name.len())?;
        if tree_entry.is_folder() {
            let path = [folder, tree_entry.name, b"/"].concat();
            let wanted = self.filter.is_none_or(|filter| filter.folders.contains(path.as_slice()));
            return if wanted { self.enter(path, versions) } else { Ok(()) };
        }
        let path = [folder, tree_entry.name].concat();
        if self.filter.is_some_and(|filter| !filter.files.contains(path.as_slice())) {
            return Ok(());
        }
        bounds::CHANGES.spend(&mut self.usage.changes, 1)?;
        let blobs = self.plan.parent_versions(&self.values).filter(|entry| !entry.is_submodule());
        let parent_blobs: Vec<_> = blobs.map(|entry| entry.id).collect();
        bounds::PATH_BYTES.spend(
            &mut self.usage.path_bytes,
            (path.len() + size_of_val(parent_blobs.as_slice())) as u64,
        )?;
        let commit = self.plan.is_new_commit.then_some(self.plan.commits[0]);
        let change =
            Change { path: gix::bstr::BString::from(path).into(), commit, old, new: versions[0] };
        self.found.changes.push(FoundChange { change, parent_blobs, blob_in_parent: false });
        Ok(())
    }

    fn finish(mut self) -> Result<Comparison> {
        // A fault in a tree that the commit only moves is already upstream, so that fault is not
        // refused.
        if let Some((tree, fault)) =
            self.faults.iter().find(|(tree, _)| !self.replaced.contains(tree))
        {
            return Err(Error::invalid(format!(
                "Tree {tree} of commit {} {fault}",
                self.plan.commits[0].short()
            )));
        }
        let blobs: HashSet<Oid> =
            self.found.changes.iter().flat_map(|found| &found.parent_blobs).copied().collect();
        for found in &mut self.found.changes {
            found.blob_in_parent = found.change.new.is_some_and(|new| blobs.contains(&new.id));
        }
        self.found.changes.sort_by(|a, b| a.change.path.cmp(&b.change.path));
        self.comparer.usage = self.usage;
        Ok(self.found)
    }
}

//! One plan's walk through the trees.

use std::collections::{BTreeSet, HashSet};

use super::{Comparer, Comparison, Found, Only, Plan, Spent, plan::Value};
use crate::{
    Change, Entry, Oid, bounds,
    error::{Error, Result},
    object::{FOLDER, Kind, Object, Row, Tree},
    store::Store,
};

/// Entering a folder costs about as much as comparing this many entries.
const STEPS_PER_FOLDER: u64 = 50;
/// Parsing this much of a tree is one step.
const BYTES_PER_STEP: u64 = 64;

struct Folder {
    /// Empty, or ends with a slash.
    path: Vec<u8>,
    /// Its tree in each of the plan's commits.
    versions: Vec<Option<Entry>>,
    /// No parent has the commit's tree here.
    brought: bool,
}

struct Walk<'a> {
    comparer: &'a mut Comparer,
    plan: &'a Plan,
    only: Option<&'a Only<'a>>,
    spent: Spent,
    folders: u64,
    pending: Vec<Folder>,
    values: Vec<Value>,
    found: Comparison,
    /// The parents' trees at the places that differ: the possible sources of a move.
    replaced: HashSet<Oid>,
    flaws: Vec<(Oid, String)>,
}

/// `None` if it needs objects that are not at hand, which it adds to `lacking`.
pub(super) fn run(
    comparer: &mut Comparer,
    store: &mut Store,
    plan: &Plan,
    only: Option<&Only>,
    lacking: &mut BTreeSet<Oid>,
) -> Result<Option<Comparison>> {
    let Some(roots) = roots(store, plan, lacking)? else { return Ok(None) };
    let (spent, found, replaced) = (comparer.spent, Comparison::default(), HashSet::new());
    let (pending, values, flaws) = (Vec::new(), Vec::new(), Vec::new());
    let mut walk =
        Walk { comparer, plan, only, spent, folders: 0, pending, values, found, replaced, flaws };
    if plan.changed_from(&roots, &mut walk.values).is_some() {
        walk.enter(Vec::new(), &roots)?;
    }
    let mut complete = true;
    while let Some(folder) = walk.pending.pop() {
        store.cancel.check()?;
        match trees(store, &folder.versions, lacking)? {
            Some(trees) => walk.visit(&folder, &trees, store)?,
            None => complete = false,
        }
    }
    complete.then(|| walk.finish()).transpose()
}

fn roots(
    store: &mut Store,
    plan: &Plan,
    lacking: &mut BTreeSet<Oid>,
) -> Result<Option<Vec<Option<Entry>>>> {
    let mut roots = Vec::new();
    for &commit in &plan.commits {
        let root = store.links(commit)?.map(|links| Entry { mode: FOLDER, id: links.tree });
        lacking.extend(root.is_none().then_some(commit));
        roots.push(root);
    }
    if roots.contains(&None) {
        // The same request can bring the other commits' trees.
        trees(store, &roots, lacking)?;
        return Ok(None);
    }
    Ok(Some(roots))
}

type Versions = Vec<Option<(Oid, Object)>>;

fn trees(
    store: &mut Store,
    versions: &[Option<Entry>],
    lacking: &mut BTreeSet<Oid>,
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
            None => drop(lacking.insert(id)),
        }
    }
    Ok((trees.len() == versions.len()).then_some(trees))
}

/// Takes the first name in git's order off the lists, and puts each list's entry for it in `versions`.
fn next_name<'a>(lists: &mut [&[Row<'a>]], versions: &mut Vec<Option<Entry>>) -> Option<Row<'a>> {
    let first = *lists.iter().filter_map(|rows| rows.first()).min_by(|a, b| a.order(b))?;
    versions.clear();
    for rows in lists {
        let here = rows
            .first()
            .is_some_and(|row| row.name == first.name && row.is_folder() == first.is_folder());
        versions.push(if here { rows.split_off_first().map(|row| row.entry) } else { None });
    }
    Some(first)
}

impl Walk<'_> {
    fn step(&mut self, steps: u64) -> Result<()> {
        bounds::TREE_STEPS.spend(&mut self.comparer.steps, steps)
    }

    /// Whether the commit has a version that no parent has, by the values last worked out.
    fn brings(&self, versions: &[Option<Entry>]) -> Option<Entry> {
        versions[0].filter(|&own| {
            self.plan.strict && self.plan.parent_versions(&self.values).all(|other| other != own)
        })
    }

    fn enter(&mut self, path: Vec<u8>, versions: &[Option<Entry>]) -> Result<()> {
        bounds::FOLDERS.spend(&mut self.folders, 1)?;
        self.step(STEPS_PER_FOLDER * versions.len() as u64)?;
        // What waits in memory is bounded with the paths, and given back when it is visited.
        bounds::PATH_BYTES
            .spend(&mut self.spent.path_bytes, (path.len() + size_of_val(versions)) as u64)?;
        self.replaced.extend(self.plan.parent_versions(&self.values).map(|tree| tree.id));
        self.pending.push(Folder {
            path,
            versions: versions.to_vec(),
            brought: self.brings(versions).is_some(),
        });
        Ok(())
    }

    fn visit(&mut self, folder: &Folder, trees: &Versions, store: &Store) -> Result<()> {
        self.spent.path_bytes -=
            (folder.path.len() + size_of_val(folder.versions.as_slice())) as u64;
        self.step(
            trees.iter().flatten().map(|(_, tree)| tree.data.len() as u64 / BYTES_PER_STEP).sum(),
        )?;
        let parse = trees.iter().map(|tree| match tree {
            Some((id, tree)) => Tree::parse(*id, &tree.data),
            None => Ok(Tree::default()),
        });
        let trees = parse.collect::<Result<Vec<_>>>()?;
        let brought = folder.versions[0].filter(|_| folder.brought).map(|tree| tree.id);
        if let Some(id) = brought {
            self.check(id, &trees[0], store.is_pushed(id));
        }
        let mut lists: Vec<_> = trees.iter().map(|tree| tree.rows.as_slice()).collect();
        let (mut versions, has_parents) = (Vec::new(), self.plan.has_real_parents());
        while let Some(row) = next_name(&mut lists, &mut versions) {
            self.step(versions.len() as u64 / 2)?;
            if has_parents && versions.iter().all(|version| *version == versions[0]) {
                continue;
            }
            self.step(self.plan.cost())?;
            let Some(old) = self.plan.changed_from(&versions, &mut self.values) else { continue };
            if let (Some(tree), Some(entry)) = (brought, self.brings(&versions)) {
                self.flaws.extend(Row { entry, ..row }.flaw().map(|flaw| (tree, flaw)));
            }
            self.differs(&folder.path, row, old, &versions)?;
        }
        Ok(())
    }

    fn check(&mut self, id: Oid, tree: &Tree, pushed: bool) {
        self.found.trees.push(id);
        if tree.is_ambiguous() {
            self.flaws.push((id, "has duplicate or unsorted entries".to_owned()));
        } else if pushed && tree.rows.iter().any(|row| row.odd_mode) {
            self.flaws.push((id, "has an entry with a malformed mode".to_owned()));
        }
    }

    fn differs(
        &mut self,
        folder: &[u8],
        row: Row,
        old: Option<Entry>,
        versions: &[Option<Entry>],
    ) -> Result<()> {
        bounds::PATH_LENGTH.check_len(folder.len() + row.name.len())?;
        if row.is_folder() {
            let path = [folder, row.name, b"/"].concat();
            let wanted = self.only.is_none_or(|only| only.folders.contains(path.as_slice()));
            return if wanted { self.enter(path, versions) } else { Ok(()) };
        }
        let path = [folder, row.name].concat();
        if self.only.is_some_and(|only| !only.files.contains(path.as_slice())) {
            return Ok(());
        }
        bounds::CHANGES.spend(&mut self.spent.changes, 1)?;
        let blobs = self.plan.parent_versions(&self.values).filter(|entry| !entry.is_submodule());
        let before: Vec<_> = blobs.map(|entry| entry.id).collect();
        bounds::PATH_BYTES.spend(
            &mut self.spent.path_bytes,
            (path.len() + size_of_val(before.as_slice())) as u64,
        )?;
        let commit = self.plan.strict.then_some(self.plan.commits[0]);
        let change =
            Change { path: gix::bstr::BString::from(path).into(), commit, old, new: versions[0] };
        self.found.changes.push(Found { change, before, inherited: false });
        Ok(())
    }

    fn finish(mut self) -> Result<Comparison> {
        // A tree that the commit only moves is as old as its oddities.
        if let Some((tree, flaw)) =
            self.flaws.iter().find(|(tree, _)| !self.replaced.contains(tree))
        {
            return Err(Error::invalid(format!(
                "Tree {tree} of commit {} {flaw}",
                self.plan.commits[0].short()
            )));
        }
        let blobs: HashSet<Oid> =
            self.found.changes.iter().flat_map(|found| &found.before).copied().collect();
        for found in &mut self.found.changes {
            found.inherited = found.change.new.is_some_and(|new| blobs.contains(&new.id));
        }
        self.found.changes.sort_by(|a, b| a.change.path.cmp(&b.change.path));
        self.comparer.spent = self.spent;
        Ok(self.found)
    }
}

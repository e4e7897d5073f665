//! Plans how the pusher can take out of a push what made it ask or deny.
//!
//! On each ref, the faulty commits and all commits after them are replaced by one commit, which has
//! the tip's files without the faulty changes. Earlier commits stay as they are. What the replaced
//! commits had merged is merged again, so that other people's changes do not become the pusher's.

use std::collections::{BTreeSet, HashMap, HashSet};

use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{
    Change, Oid, RepoPath,
    analysis::Analysis,
    content::{ContentChecks, blob_of},
    error::Result,
    facts::{Facts, net_change_by_path},
    graph::{Graph, Node},
    policy::Faults,
};

const MAX_REFS: usize = 20;
/// Of one ref: the commits that its replaced commits build on, before and after those that another
/// of them reaches are left out.
const MAX_BOUNDARY: usize = 500;
const MAX_BASES: usize = 10;
/// Past this many paths, a folder stands for its files where that leaves out nothing else.
const FEW_PATHS: usize = 20;
/// Of all `left_out` together.
const MAX_PATH_BYTES: usize = 16 << 10;

/// How to get past the rules of a push's verdict. Empty for a push that is allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Remedy {
    /// For the first 20 refs whose history must change. A ref comes after those that it builds on.
    pub rewrites: Vec<Rewrite>,
    /// `rewrites` lacks some refs or paths.
    pub is_partial: bool,
    /// The first 20 refs on which a rule fired whatever their commits hold, tags last.
    pub stopped_refs: Vec<String>,
    /// A rule matched what a file holds, so an edit to the file may satisfy it.
    pub is_about_content: bool,
    /// Later commits of the push undo every faulty change.
    pub is_undone: bool,
    /// The policy requires new commits to be signed.
    pub must_sign: bool,
}

/// The new history of one ref.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rewrite {
    #[serde(rename = "ref")]
    pub name: String,
    /// The commit that the ref leads to in the push.
    pub tip: Oid,
    /// The commit to start from, and then the commits to merge. Empty if a root commit is replaced.
    /// If it is `tip` alone, no commit is replaced.
    pub bases: Vec<RewriteBase>,
    /// The files and folders that must stay as the merged `bases` have them.
    pub left_out: Vec<RepoPath>,
    /// The message or author of a replaced commit is at fault.
    pub needs_message: bool,
    /// The tag object that the ref points at, if any.
    pub tag: Option<Oid>,
    pub tag_needs_message: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RewriteBase {
    pub commit: Oid,
    /// If `commit` is the tip of an earlier rewrite: that ref, whose new tip takes its place.
    pub rewritten_in: Option<String>,
}

impl Remedy {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Analysis {
    pub fn remedy(
        &mut self,
        facts: &Facts,
        faults: &Faults,
        checks: ContentChecks,
    ) -> Result<Remedy> {
        let name = |&at: &usize| facts.refs[at].update.name.clone();
        let mut stopped = Vec::from_iter(&faults.ref_updates);
        stopped.sort_by_key(|&&at| self.ref_updates[at].is_tag());
        let mut remedy = Remedy {
            stopped_refs: stopped.into_iter().take(MAX_REFS).map(name).collect(),
            is_about_content: faults.is_about_content,
            is_undone: is_undone(facts, faults),
            must_sign: checks.policy.require_signed_commits,
            ..Remedy::default()
        };
        let replaced = self.replaced(&faults.commits);
        let mut refs = Vec::from_iter(faults.histories.iter().copied());
        // A ref has more new commits than any that it builds on. A tag is made anew from its branch.
        refs.sort_by_key(|&at| (facts.refs[at].commits.len(), self.ref_updates[at].is_tag()));
        let (mut rewritten, mut room) = (HashMap::<Node, String>::new(), MAX_PATH_BYTES);
        for at in refs.iter().take(MAX_REFS) {
            let Some(target) = self.ref_updates[*at].target.clone() else { continue };
            let (own, boundary) = self.graph.commits_and_boundary(&[target.commit], |commit| {
                replaced.contains(&commit) && !rewritten.contains_key(&commit)
            });
            let Some(bases) = latest(&mut self.graph, boundary) else { continue };
            // The tip's files also have the faulty changes of the refs that this one builds on.
            let (all, _) =
                self.graph.commits_and_boundary(&[target.commit], |it| replaced.contains(&it));
            let [own, all] = [own, all].map(|commits| {
                HashSet::<_>::from_iter(commits.into_iter().map(|commit| self.graph.id(commit)))
            });
            let mut left_out = match own.is_empty() {
                true => Vec::new(),
                false => self.left_out(facts, faults, target.commit, &all, checks)?,
            };
            left_out.retain(|path| {
                room = room.saturating_sub(path.as_bstr().len());
                room > 0
            });
            let base = |commit: Node| RewriteBase {
                commit: self.graph.id(commit),
                rewritten_in: rewritten.get(&commit).cloned(),
            };
            remedy.rewrites.push(Rewrite {
                name: name(at),
                tip: self.graph.id(target.commit),
                bases: bases.into_iter().map(base).collect(),
                left_out,
                needs_message: !own.is_disjoint(&faults.messages),
                tag: target.tags.first().copied(),
                tag_needs_message: target.tags.iter().any(|tag| faults.messages.contains(tag)),
            });
            if !own.is_empty() {
                rewritten.insert(target.commit, name(at));
            }
        }
        remedy.is_partial = remedy.rewrites.len() < refs.len() || room == 0;
        Ok(remedy)
    }

    /// The faulty commits, and the new commits that reach one.
    fn replaced(&self, faulty: &HashSet<Oid>) -> HashSet<Node> {
        let mut replaced = HashSet::new();
        for &commit in &self.commits {
            if faulty.contains(&self.graph.id(commit))
                || self.graph.parents(commit).iter().any(|parent| replaced.contains(parent))
            {
                replaced.insert(commit);
            }
        }
        replaced
    }

    /// The paths whose changes in the commits `replaced` must not reach the commit that replaces them.
    fn left_out(
        &mut self,
        facts: &Facts,
        faults: &Faults,
        tip: Node,
        replaced: &HashSet<Oid>,
        checks: ContentChecks,
    ) -> Result<Vec<RepoPath>> {
        let is_replaced = |change: &&Change| change.commit.is_some_and(|it| replaced.contains(&it));
        let change = |&at: &u32| &facts.changes[at as usize].change;
        let all = Vec::from_iter(facts.changes.iter().map(|it| &it.change).filter(is_replaced));
        let others = faults.other_changes.iter().map(change).filter(is_replaced);
        let mut paths = BTreeSet::from_iter(others.map(|change| change.path.clone()));

        // A file from which a later commit has removed the secret keeps its other changes.
        let (mut secrets, mut holders) = (HashSet::new(), BTreeSet::new());
        for &at in faults.secret_changes.iter().filter(|&at| is_replaced(&change(at))) {
            holders.insert(&change(&at).path);
            secrets.extend(checks.new_secret_values(&mut self.store, &facts.changes[at as usize])?);
        }
        add_new_names(&all, &mut holders);
        if !holders.is_empty() {
            for (path, entry) in self.versions(&[tip], holders)?.into_iter().flatten() {
                // A blob that the review has not read is one that upstream had already.
                let blob = blob_of(Some(entry)).filter(|&blob| self.store.blob(blob).is_ok());
                let Some(blob) = blob else { continue };
                if checks
                    .hits(&mut self.store, blob, &path)?
                    .iter()
                    .any(|hit| secrets.contains(&hit.value_digest))
                {
                    paths.insert(path);
                }
            }
        }
        Ok(by_folder(paths, &all))
    }
}

fn is_undone(facts: &Facts, faults: &Faults) -> bool {
    let net = net_change_by_path(facts.changes.iter().map(|it| &it.change));
    let mut faulty = faults.other_changes.iter().chain(&faults.secret_changes).peekable();
    faults.messages.is_empty()
        && faulty.peek().is_some()
        && faulty.map(|&at| net[&facts.changes[at as usize].change.path]).all(|it| it.old == it.new)
}

/// Those of `commits` that no other is known to reach, or `None` if there are too many.
fn latest(graph: &mut Graph, commits: Vec<Node>) -> Option<Vec<Node>> {
    if commits.len() > MAX_BOUNDARY {
        return None;
    }
    let mut kept = commits.clone();
    for commit in commits {
        let others = Vec::from_iter(kept.iter().copied().filter(|&other| other != commit));
        // Merging a commit that is already there does no harm, so no history is fetched to be sure.
        if !others.is_empty() && matches!(graph.reaches(&others, commit), Ok(Some(true))) {
            kept = others;
        }
    }
    (kept.len() <= MAX_BASES).then_some(kept)
}

/// Adds the files that a commit creates while it deletes one of `paths`, since it may have renamed that.
fn add_new_names<'a>(changes: &[&'a Change], paths: &mut BTreeSet<&'a RepoPath>) {
    for of_commit in changes.chunk_by(|one, next| one.commit == next.commit) {
        if of_commit.iter().any(|it| it.new.is_none() && paths.contains(&it.path)) {
            paths.extend(of_commit.iter().filter(|it| it.old.is_none()).map(|it| &it.path));
        }
    }
}

/// Shortens a long list of paths: the outermost folder in which only listed files change stands for them.
fn by_folder(paths: BTreeSet<RepoPath>, changes: &[&Change]) -> Vec<RepoPath> {
    fn folders(path: &RepoPath) -> impl Iterator<Item = &[u8]> {
        let bytes = path.as_bstr().as_bytes();
        bytes.find_iter("/").map(|end| &bytes[..end])
    }
    if paths.len() <= FEW_PATHS {
        return Vec::from_iter(paths);
    }
    let kept = changes.iter().map(|change| &change.path).filter(|path| !paths.contains(path));
    let mixed = HashSet::<_>::from_iter(kept.flat_map(folders));
    let outermost = |path: &RepoPath| {
        folders(path).find(|folder| !mixed.contains(folder)).map_or(path.clone(), RepoPath::from)
    };
    Vec::from_iter(BTreeSet::from_iter(paths.iter().map(outermost)))
}

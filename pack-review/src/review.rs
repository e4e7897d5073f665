//! Runs a review, and gives its caller what staging and landing need afterwards.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
};

use gix::bstr::ByteSlice;

use crate::{
    AllBranches, Change, Forge, Oid, Remedy, RepoPath, Report, ReviewInput, Source, UpstreamError,
    VouchesUpTo,
    analysis::{Analysis, RefUpdate, default_tip},
    bounds::Cancel,
    changes::{Comparer, Plan},
    content::{ContentChecks, blob_of},
    error::{Error, Result},
    explain::explain,
    facts::Facts,
    graph::Node,
    listed_branches::ListedBranches,
    new_commits::NewCommits,
    pack::Bases,
    push::check_commands,
    store::Store,
    thin,
};

/// A reviewed push, with its objects.
pub struct Review {
    report: Report,
    analysis: Analysis,
    /// The blobs that the new commits add.
    blobs: Vec<Oid>,
    earlier_versions: Bases,
}

/// A pushed object that needs a staging ref, so that upstream keeps it and all that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tip {
    /// A commit or a tag object.
    pub id: Oid,
    pub commit: Oid,
    /// The commit to compare `commit` with. `None` if `commit` reaches no new commit that another
    /// tip does not, shares no history with any branch, or is the tip of a notes ref.
    pub base: Option<Oid>,
}

/// Finds what a push changes, and applies its policy. Sends no object upstream.
pub fn review(push: ReviewInput, source: Source) -> Result<Review> {
    review_with_limits(push, &VouchesUpTo::new(), source)
}

/// Like [`review`], where some branches vouch for only some of their commits.
pub fn review_with_limits(
    push: ReviewInput,
    limits: &VouchesUpTo,
    source: Source,
) -> Result<Review> {
    review_on(Forge::GitHub, push, limits, source)
}

/// Like [`review_with_limits`], which reads workflows as GitHub does, for any forge.
pub fn review_on(
    forge: Forge,
    push: ReviewInput,
    limits: &VouchesUpTo,
    source: Source,
) -> Result<Review> {
    run(forge, push, ListedBranches { limits: limits.clone(), list_all: None }, source)
}

/// Like [`review_on`], with the same result, where `push.branches` and `limits` are of only some branches. Those
/// must include the default branch and the pushed ones.
///
/// `list_all` is called if the push forces or deletes a branch, or builds on a commit that those branches may not
/// vouch for.
pub fn review_with_some_branches(
    forge: Forge,
    push: ReviewInput,
    limits: &VouchesUpTo,
    source: Source,
    list_all: impl FnOnce() -> std::result::Result<AllBranches, UpstreamError>,
) -> Result<Review> {
    run(
        forge,
        push,
        ListedBranches { limits: limits.clone(), list_all: Some(Box::new(list_all)) },
        source,
    )
}

fn content_checks(push: &ReviewInput) -> ContentChecks<'_> {
    let ReviewInput { policy, scanner, signers, waivers, .. } = push;
    ContentChecks { policy, scanner, signers, waivers }
}

fn run(
    forge: Forge,
    mut push: ReviewInput,
    mut listing: ListedBranches,
    source: Source,
) -> Result<Review> {
    check_commands(&push.commands)?;
    let mut store = Store::new(source, push.pack.take(), Cancel(push.cancel.clone()))?;
    let new = NewCommits::find(&mut push, &mut listing, &mut store)?;
    let mut analysis = Analysis::new(&push, store, new)?;
    let checks = content_checks(&push);
    let mut facts = analysis.facts(forge, &push, checks)?;
    let mut judgement = push.policy.judge(&facts);
    if analysis.add_tip_versions(&mut facts, &judgement.flagged)? {
        judgement = push.policy.judge(&facts);
    }
    explain(forge, &mut judgement, &facts, &mut analysis.store, &push.scanner)?;
    let flagged = changes_to_flagged_paths(&facts, &judgement.flagged);
    let files = net_changes(&facts);
    let protected = facts.refs.iter().filter(|it| it.protected).map(|it| it.update.name.clone());
    let faults = judgement.faults.get(&judgement.verdict);
    let mut unvouched = std::mem::take(&mut analysis.unvouched);
    unvouched.is_at_fault =
        faults.is_some_and(|it| unvouched.commits.iter().any(|id| it.commits.contains(id)));
    // A commit that a branch has already is not the pusher's to rewrite.
    let remedy = match faults.filter(|_| !unvouched.is_at_fault) {
        Some(faults) => analysis.remedy(&facts, faults, checks)?,
        None => Remedy::default(),
    };
    let added = facts.changes.iter().filter(|it| it.change.commit.is_some());
    let blobs = Vec::from_iter(added.filter_map(|it| blob_of(it.change.new)));
    let earlier_versions = thin::earlier_versions(&facts, &blobs);
    let rewritten = analysis.rewritten_tips(&facts.refs);
    if !rewritten.is_empty() {
        listing.complete(&mut push)?;
    }
    let checks = content_checks(&push);
    let report = Report {
        remedy,
        unvouched,
        changes_digest: Some(analysis.changes_digest(&facts, &judgement.findings)?),
        undone: undone_changes(&facts, &files, &flagged),
        default_tip: default_tip(&push),
        tag_commits: tag_commits(&analysis),
        protected: protected.collect(),
        verdict: judgement.verdict,
        findings: judgement.findings,
        warnings: judgement.warnings,
        vouched: judgement.vouched,
        commits: analysis.describe(&analysis.commits.clone(), checks)?,
        dropped: analysis.dropped(&push, &rewritten, checks)?,
        in_passing: analysis.in_passing(&flagged, &facts)?,
        updates: facts.refs.into_iter().map(|ref_facts| ref_facts.update).collect(),
        files,
        flagged,
    };
    Ok(Review { report, analysis, blobs, earlier_versions })
}

fn tag_commits(Analysis { graph, ref_updates, .. }: &Analysis) -> BTreeMap<Oid, Oid> {
    let tags = ref_updates.iter().filter(|it| it.is_tag());
    tags.filter_map(|it| Some((it.command.new?, graph.id(it.tip()?)))).collect()
}

/// All changes to each file of which a rule matched any change, because an approval lets all of
/// them land.
fn changes_to_flagged_paths(facts: &Facts, matched: &[u32]) -> Vec<Change> {
    let paths: HashSet<_> =
        matched.iter().map(|&at| &facts.changes[at as usize].change.path).collect();
    let all = facts.changes.iter().map(|it| &it.change);
    all.filter(|change| paths.contains(&change.path)).cloned().collect()
}

fn undone_changes(facts: &Facts, files: &[Change], flagged: &[Change]) -> Vec<Change> {
    let mut paths: HashSet<_> =
        files.iter().filter(|net| net.old == net.new).map(|net| &net.path).collect();
    for change in flagged {
        paths.remove(&change.path);
    }
    let all = facts.changes.iter().map(|it| &it.change);
    all.filter(|change| paths.contains(&change.path)).cloned().collect()
}

fn net_changes(facts: &Facts) -> Vec<Change> {
    let mut files: BTreeMap<&RepoPath, Change> = BTreeMap::new();
    for change in facts.changes.iter().map(|facts| &facts.change) {
        let net = files.entry(&change.path).or_insert_with(|| change.clone());
        if change.commit.is_none() {
            // A difference between tips already covers all that the ref update does to the path.
            net.old = change.old;
        }
        if change.commit.is_some() || net.new != change.new {
            (net.commit, net.new) = (change.commit, change.new);
        }
    }
    files.into_values().collect()
}

/// The paths that upstream says differ between two commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedDiff {
    /// `None` if `to` has no parent.
    pub from: Option<Oid>,
    pub to: Oid,
    pub paths: Vec<RepoPath>,
}

impl Review {
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The fewest objects that together reach every new commit and pushed tag.
    pub fn tips(&self) -> Vec<Tip> {
        let Analysis { graph, ref_updates, .. } = &self.analysis;
        // Notes are not compared, so they must not stand in for a branch or tag that they reach.
        let compared = ref_updates.iter().filter(|it| !it.command.is_of_notes());
        let (commits, _) =
            graph.new_commits_and_boundary(&Vec::from_iter(compared.filter_map(RefUpdate::tip)));
        let mut covered: HashSet<Node> =
            commits.iter().flat_map(|&commit| graph.parents(commit)).copied().collect();
        let mut tips: Vec<Tip> = Vec::new();
        let (mut staged, mut by_tags_first) = (HashSet::new(), Vec::from_iter(ref_updates));
        by_tags_first.sort_by_key(|ref_update| {
            let names_no_tag = ref_update.target.as_ref().is_none_or(|it| it.tags.is_empty());
            (ref_update.command.is_of_notes(), names_no_tag)
        });
        for ref_update in by_tags_first {
            let Some((target, id)) = ref_update.target.as_ref().zip(ref_update.command.new) else {
                continue;
            };
            let has_new_commits = graph.is_new(target.commit) && covered.insert(target.commit);
            if (has_new_commits || !target.tags.is_empty()) && staged.insert(id) {
                let old = ref_update.old.filter(|&old| !graph.is_new(old));
                let base = ref_update
                    .boundary
                    .first()
                    .filter(|_| has_new_commits && !ref_update.command.is_of_notes())
                    .map(|&fork| graph.id(old.unwrap_or(fork)));
                tips.push(Tip { id, commit: graph.id(target.commit), base });
            }
        }
        tips
    }

    /// Writes the pack for upstream: the pushed objects that a pushed ref reaches and no branch
    /// does. The pack is not thin, and the file's cursor is at the start.
    pub fn write_pack(&mut self) -> Result<File> {
        self.write_pack_on(&Bases::new())
    }

    /// Like [`Self::write_pack`], but a large pack has edited files as deltas on the versions that upstream has now.
    /// That can take one request.
    pub fn write_thin_pack(&mut self) -> Result<File> {
        // Without the bases, the pack is only larger.
        let bases = thin::fetch_bases(&mut self.analysis.store, &self.earlier_versions);
        self.write_pack_on(&bases.unwrap_or_default())
    }

    fn write_pack_on(&mut self, bases: &Bases) -> Result<File> {
        let Analysis { store, graph, ref_updates, commits, trees, .. } = &mut self.analysis;
        let tags = ref_updates
            .iter()
            .filter_map(|ref_update| ref_update.target.as_ref())
            .flat_map(|target| &target.tags);
        let commits = commits.iter().map(|&commit| graph.id(commit));
        let ids = tags.chain(&*trees).chain(&self.blobs).copied().chain(commits);
        store.write_pack(&ids.collect(), bases)
    }

    /// Checks the `paths` and `commits` that upstream's comparison lists for `tip` against this
    /// review. Returns one sentence for each that the review cannot account for.
    pub fn cross_check(
        &mut self,
        tip: &Tip,
        merge_base: Oid,
        paths: &[RepoPath],
        commits: &[Oid],
    ) -> Result<Vec<String>> {
        let diff = ListedDiff { from: Some(merge_base), to: tip.commit, paths: paths.to_vec() };
        self.cross_check_diffs(tip, &[diff], commits)
    }

    /// Like [`Self::cross_check`], for a comparison that lists several differences, such as one for
    /// each commit. Only those that lead to `tip` or to a new commit are checked.
    pub fn cross_check_diffs(
        &mut self,
        tip: &Tip,
        diffs: &[ListedDiff],
        commits: &[Oid],
    ) -> Result<Vec<String>> {
        let both = |review: &mut Self| {
            Ok([review.unexpected_paths(tip, diffs)?, review.unexpected_commits(commits)?])
        };
        match both(self) {
            Ok(sentences) => Ok(sentences.concat()),
            Err(Error::Missing(_) | Error::Invalid(_)) => {
                Ok(vec!["The comparison names a commit that upstream does not serve.".to_owned()])
            }
            Err(error) => Err(error),
        }
    }

    fn unexpected_paths(&mut self, tip: &Tip, diffs: &[ListedDiff]) -> Result<Vec<String>> {
        let Analysis { store, graph, .. } = &mut self.analysis;
        let mut is_reviewed = |commit| {
            let node = graph.node(commit);
            commit == tip.commit || graph.is_new(node)
        };
        let diffs =
            Vec::from_iter(diffs.iter().filter(|it| !it.paths.is_empty() && is_reviewed(it.to)));
        let plans = Vec::from_iter(diffs.iter().map(|diff| Plan::between(diff.from, diff.to)));
        let comparisons = Comparer::default().compare(store, &plans, None)?;
        let mut sentences = Vec::new();
        for (ListedDiff { from, to, paths }, ours) in diffs.into_iter().zip(&comparisons) {
            // JSON cannot represent a path that is not UTF-8, so paths are compared without the
            // characters that replace such bytes. Forges differ in how many they put.
            let readable = |path: &RepoPath| {
                path.as_bstr().to_str_lossy().replace(char::REPLACEMENT_CHARACTER, "")
            };
            let ours = HashSet::<_>::from_iter(
                ours.changes.iter().map(|found| readable(&found.change.path)),
            );
            let (from, to) =
                (from.map_or("an empty tree".to_owned(), |it| it.short().to_string()), to.short());
            sentences.extend(paths.iter().filter(|path| !ours.contains(&readable(path))).map(
                |path| {
                    format!(
                        "The comparison lists {:?}, which is the same in {from} and {to}.",
                        path.as_bstr()
                    )
                },
            ));
        }
        Ok(sentences)
    }

    fn unexpected_commits(&mut self, commits: &[Oid]) -> Result<Vec<String>> {
        let Analysis { store, graph, branches, .. } = &mut self.analysis;
        let mut listed: Vec<_> = commits.iter().map(|&commit| graph.node(commit)).collect();
        listed.retain(|&commit| !graph.is_new(commit));
        graph.try_default_branch(store, &listed, *branches)?;
        let unreached: HashSet<_> =
            graph.unreached(store, &listed, *branches)?.into_iter().collect();
        let unexpected = listed
            .iter()
            .filter(|commit| unreached.contains(commit))
            .map(|&commit| graph.id(commit).short());
        Ok(unexpected
            .map(|id| {
                format!(
                    "The comparison lists commit {id}, which was not reviewed and is on no branch."
                )
            })
            .collect())
    }

    /// Caches the new commits, the trees of the pushed tips, and the files that signs read. Call this
    /// only once upstream has those objects.
    pub fn remember(&mut self) {
        let Analysis { store, graph, ref_updates, commits, trees, .. } = &mut self.analysis;
        let tips: Vec<_> =
            ref_updates.iter().filter_map(RefUpdate::tip).map(|tip| graph.id(tip)).collect();
        let commits = commits.iter().rev().map(|&commit| graph.id(commit));
        // A failure here costs a later review one request, and nothing else.
        let trees = store.trees_of(&tips, trees.iter().copied().collect()).unwrap_or_default();
        let blobs = std::mem::take(&mut store.sign_blobs);
        store.cache_blobs(blobs).ok();
        store.cache_objects(tips.iter().copied().chain(trees).chain(commits)).ok();
    }
}

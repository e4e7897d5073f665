//! A review from start to verdict, and the questions that staging and landing ask afterwards.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
};

use gix::bstr::ByteSlice;

use crate::{
    Change, Oid, Push, RepoPath, Report, Source,
    bounds::Cancel,
    changes::{Comparer, Plan},
    content::Checks,
    error::{Error, Result},
    facts::Facts,
    graph::Node,
    push::check_commands,
    store::Store,
    survey::{Move, Survey},
};

/// A reviewed push, with its objects.
pub struct Review {
    report: Report,
    survey: Survey,
    /// The blobs that the new commits bring.
    blobs: Vec<Oid>,
}

/// Something that needs a staging ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tip {
    /// A commit or a tag object.
    pub id: Oid,
    pub commit: Oid,
    /// What to compare `commit` with. `None` if it brings no commits that another tip does not,
    /// or shares no history with any branch.
    pub base: Option<Oid>,
}

/// Finds what a push changes, and applies its policy. Sends no object upstream.
pub fn review(mut push: Push, source: Source) -> Result<Review> {
    check_commands(&push.commands)?;
    let store = Store::new(source, push.pack.take(), Cancel(push.cancel.clone()))?;
    let checks = Checks {
        policy: &push.policy,
        scanner: &push.scanner,
        signers: &push.signers,
        waivers: &push.waivers,
    };
    let mut survey = Survey::start(&push, store)?;
    let mut facts = survey.facts(&push, checks)?;
    let mut judgement = push.policy.judge(&facts);
    if survey.add_tip_versions(&mut facts, &judgement.flagged)? {
        judgement = push.policy.judge(&facts);
    }
    let flagged = histories(&facts, &judgement.flagged);
    let files = net_changes(&facts);
    let report = Report {
        verdict: judgement.verdict,
        findings: judgement.findings,
        vouched: judgement.vouched,
        commits: survey.describe(&survey.commits.clone(), checks)?,
        dropped: survey.dropped(&push, &facts.refs, checks)?,
        in_passing: survey.in_passing(&flagged, &facts)?,
        updates: facts.refs.into_iter().map(|of_ref| of_ref.update).collect(),
        files,
        flagged,
    };
    let brought =
        facts.changes.iter().filter(|it| it.change.commit.is_some()).filter_map(|it| it.change.new);
    let blobs = brought.filter(|entry| !entry.is_submodule()).map(|entry| entry.id).collect();
    Ok(Review { report, survey, blobs })
}

/// Every change to a file of which a rule matched any change, since an approval lets them all in.
fn histories(facts: &Facts, matched: &[u32]) -> Vec<Change> {
    let paths: HashSet<_> =
        matched.iter().map(|&at| &facts.changes[at as usize].change.path).collect();
    let all = facts.changes.iter().map(|it| &it.change);
    all.filter(|change| paths.contains(&change.path)).cloned().collect()
}

fn net_changes(facts: &Facts) -> Vec<Change> {
    let mut files: BTreeMap<&RepoPath, Change> = BTreeMap::new();
    for change in facts.changes.iter().map(|facts| &facts.change) {
        let net = files.entry(&change.path).or_insert_with(|| change.clone());
        if change.commit.is_none() {
            // A difference between tips already spans everything that the ref's move does to the path.
            net.old = change.old;
        }
        if change.commit.is_some() || net.new != change.new {
            (net.commit, net.new) = (change.commit, change.new);
        }
    }
    files.into_values().collect()
}

impl Review {
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The fewest objects from which everything that the push brings can be reached.
    pub fn tips(&self) -> Vec<Tip> {
        let Survey { graph, moves, commits, .. } = &self.survey;
        let mut covered: HashSet<Node> =
            commits.iter().flat_map(|&commit| graph.parents(commit)).copied().collect();
        let mut tips: Vec<Tip> = Vec::new();
        let (mut staged, mut by_tags_first) = (HashSet::new(), Vec::from_iter(moves));
        by_tags_first
            .sort_by_key(|one| one.target.as_ref().is_none_or(|target| target.tags.is_empty()));
        for one in by_tags_first {
            let Some((target, id)) = one.target.as_ref().zip(one.command.new) else { continue };
            let brings = graph.is_new(target.commit) && covered.insert(target.commit);
            if (brings || !target.tags.is_empty()) && staged.insert(id) {
                let base = one
                    .boundary
                    .first()
                    .filter(|_| brings)
                    .map(|&fork| graph.id(one.old.unwrap_or(fork)));
                tips.push(Tip { id, commit: graph.id(target.commit), base });
            }
        }
        tips
    }

    /// The pack for upstream: what came in the push, is reached by a pushed ref and is on no branch.
    /// It is not thin, and its cursor is at the start.
    pub fn write_pack(&mut self) -> Result<File> {
        let Survey { store, graph, moves, commits, trees, .. } = &mut self.survey;
        let tags =
            moves.iter().filter_map(|one| one.target.as_ref()).flat_map(|target| &target.tags);
        let commits = commits.iter().map(|&commit| graph.id(commit));
        store.write_pack(&tags.chain(&*trees).chain(&self.blobs).copied().chain(commits).collect())
    }

    /// Holds upstream's comparison of `tip` against our own trees. Gives a sentence for each disagreement.
    pub fn cross_check(
        &mut self,
        tip: &Tip,
        merge_base: Oid,
        paths: &[RepoPath],
        commits: &[Oid],
    ) -> Result<Vec<String>> {
        let both = |review: &mut Self| {
            Ok([review.strange_paths(tip, merge_base, paths)?, review.strange_commits(commits)?])
        };
        match both(self) {
            Ok(sentences) => Ok(sentences.concat()),
            Err(Error::Missing(_) | Error::Invalid(_)) => {
                Ok(vec!["The comparison names a commit that upstream does not serve.".to_owned()])
            }
            Err(error) => Err(error),
        }
    }

    fn strange_paths(
        &mut self,
        tip: &Tip,
        merge_base: Oid,
        paths: &[RepoPath],
    ) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let plans = [Plan::between(Some(merge_base), tip.commit)];
        let ours = Comparer::default().compare(&mut self.survey.store, &plans, None)?;
        // The API's JSON cannot spell a name that is not UTF-8.
        let ours = ours.iter().flat_map(|comparison| &comparison.changes);
        let ours: HashSet<_> =
            ours.map(|found| found.change.path.as_bstr().to_str_lossy()).collect();
        let strange =
            paths.iter().map(RepoPath::as_bstr).filter(|path| !ours.contains(&path.to_str_lossy()));
        let (from, to) = (merge_base.short(), tip.commit.short());
        Ok(strange
            .map(|path| {
                format!("The comparison lists {path:?}, which is the same in {from} and {to}.")
            })
            .collect())
    }

    fn strange_commits(&mut self, commits: &[Oid]) -> Result<Vec<String>> {
        let Survey { store, graph, branches, .. } = &mut self.survey;
        let mut listed: Vec<_> = commits.iter().map(|&commit| graph.node(commit)).collect();
        listed.retain(|&commit| !graph.is_new(commit));
        let unreached: HashSet<_> =
            graph.unreached(store, &listed, *branches)?.into_iter().collect();
        let strange = listed
            .iter()
            .filter(|commit| unreached.contains(commit))
            .map(|&commit| graph.id(commit).short());
        Ok(strange
            .map(|id| {
                format!(
                    "The comparison lists commit {id}, which was not reviewed and is on no branch."
                )
            })
            .collect())
    }

    /// Caches the pushed commits and the tips' trees. Call it only once upstream has them.
    pub fn remember(&mut self) {
        let Survey { store, graph, moves, commits, trees, .. } = &mut self.survey;
        let tips: Vec<_> = moves.iter().filter_map(Move::tip).map(|tip| graph.id(tip)).collect();
        let commits = commits.iter().rev().map(|&commit| graph.id(commit));
        // A failure here costs a later review one request, and nothing else.
        let trees = store.trees_of(&tips, trees.iter().copied().collect()).unwrap_or_default();
        store.remember(tips.iter().copied().chain(trees).chain(commits)).ok();
    }
}

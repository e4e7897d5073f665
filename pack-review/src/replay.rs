//! Judges a local history as if each first-parent commit had been pushed on its own.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use crate::{
    Action, Commit, Effect, Finding, Oid, Policy, Scanner, Signers, Update, bounds,
    changes::{Comparer, Plan, check_paths},
    content::{ContentChecks, describe},
    error::{Error, Result},
    facts::{Facts, RefFacts},
    graph::{Graph, Node},
    object::Kind,
    store::Store,
};

const BRANCH: &str = "refs/heads/replay";
const OBJECT_CACHE_BYTES: usize = 32 << 20;

/// Judges each first-parent commit of `rev`, or only the newest `max`, as one push to an
/// unprotected branch.
///
/// `each` is called for each commit, oldest first, with the total number of commits, the commit and
/// its findings. The push of a merge includes the commits that it merges. A push that would be
/// refused outright has one finding, named `limit` or `invalid`. Signatures are not judged, since
/// there is no mission whose keys could have made them.
pub fn replay(
    repository: &Path,
    rev: &str,
    max: Option<usize>,
    policy: &Policy,
    scanner: &Scanner,
    each: &mut dyn FnMut(usize, &Commit, &[Finding]),
) -> Result<()> {
    let (mut store, tip, shallow) = open(repository, rev)?;
    let mut graph = Graph::default();
    shallow.iter().for_each(|&id| graph.mark_shallow(id));
    let tip = graph.node(tip);
    graph.load(&mut store)?;

    let line = std::iter::successors(Some(tip), |&commit| graph.parents(commit).first().copied());
    let whole = line.take_while(|&commit| !shallow.contains(&graph.id(commit)));
    let steps: Vec<_> = whole.take(max.unwrap_or(usize::MAX)).collect();
    let start = steps.last().and_then(|&first| graph.parents(first).first().copied());
    let mut on_branch: HashSet<_> =
        graph.commits_and_boundary(start.as_slice(), |_| true).0.into_iter().collect();

    let mut policy = policy.clone();
    policy.require_signed_commits = false;
    let checks = ContentChecks {
        policy: &policy,
        scanner,
        signers: &Signers::default(),
        waivers: &BTreeSet::new(),
    };
    for &step in steps.iter().rev() {
        let (mut new, _) =
            graph.commits_and_boundary(&[step], |commit| !on_branch.contains(&commit));
        on_branch.extend(&new);
        new.retain(|&commit| !shallow.contains(&graph.id(commit)));
        let id = graph.id(step);
        let commit = describe(scanner, id, &store.get(id, Kind::Commit)?.data)?;
        let findings = match facts(&mut store, &mut graph, &new, &commit, checks) {
            Ok(facts) => policy.judge(&facts).findings,
            Err(Error::Limit(message)) => vec![refusal("limit", message)],
            Err(Error::Invalid(message)) => vec![refusal("invalid", message)],
            Err(error) => return Err(error),
        };
        each(steps.len(), &commit, &findings);
    }
    Ok(())
}

/// The clone's objects, the commit that `rev` names, and the commits at which a shallow clone ends.
fn open(path: &Path, rev: &str) -> Result<(Store, Oid, HashSet<Oid>)> {
    let options = gix::open::Options::isolated().config_overrides(["core.useReplaceRefs=false"]);
    let mut clone = gix::discover_opts(path, Default::default(), options).map_err(|_| {
        Error::Invalid(format!("{} is not in a git repository. Name a clone.", path.display()))
    })?;
    clone.object_cache_size(OBJECT_CACHE_BYTES);
    let tip = clone
        .rev_parse_single(rev)
        .ok()
        .and_then(|id| Some(id.object().ok()?.peel_to_commit().ok()?.id));
    let tip = tip.ok_or_else(|| {
        Error::Invalid(format!("{rev:?} names no commit. Name a branch, a tag or an id."))
    })?;
    let shallow = clone.shallow_commits().map_err(Error::unavailable)?;
    let shallow = shallow.iter().flat_map(|commits| commits.iter()).map(|&id| id.into()).collect();
    Ok((Store::in_clone(clone), tip.into(), shallow))
}

fn facts(
    store: &mut Store,
    graph: &mut Graph,
    new: &[Node],
    tip: &Commit,
    checks: ContentChecks,
) -> Result<Facts> {
    let limits = checks.policy.limits;
    bounds::commits(limits.commits).check_len(new.len())?;
    graph.reset_steps();
    let plans: Vec<_> = graph.fetch_until_answered(store, |graph| {
        new.iter().map(|&it| Plan::for_commit(graph, it)).collect()
    })?;
    let comparisons = Comparer::default().compare(store, &plans, None)?;
    let found: Vec<_> = comparisons.into_iter().flat_map(|comparison| comparison.changes).collect();
    check_paths(&found, limits.paths)?;
    let commits = checks.commits(store, new.iter().map(|&commit| graph.id(commit)))?;

    let old = tip.parents.first().copied();
    let action = old.map_or(Action::Create, |_| Action::Update);
    let ref_facts = RefFacts {
        update: Update { name: BRANCH.to_owned(), old, new: Some(tip.id), action },
        protected: false,
        own: true,
        commits: (0..new.len() as u32).collect(),
        changes: (0..found.len() as u32).collect(),
        secrets: Vec::new(),
    };
    Ok(Facts { refs: vec![ref_facts], commits, changes: checks.changes(store, found)? })
}

fn refusal(rule: &str, message: String) -> Finding {
    Finding::new(rule, Effect::Deny, BRANCH.to_owned(), message)
}

//! Judges a local history as if each first-parent commit had been pushed on its own.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use crate::{
    Action, Commit, Effect, Finding, Forge, Policy, Scanner, Signers, Update, bounds,
    changes::{Comparer, Plan, check_paths},
    content::{ContentChecks, describe},
    error::{Error, Result},
    explain::explain,
    facts::{Facts, RefFacts},
    graph::{Graph, Node},
    local::LocalClone,
    object::Kind,
    policy::Judgement,
    signs::{
        ci::Scope,
        gather::{Gathering, RefCommits},
    },
    store::Store,
};

const BRANCH: &str = "refs/heads/replay";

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
    let mut each =
        |total, commit: &Commit, findings: &[Finding], _: &[Finding]| each(total, commit, findings);
    replay_with_warnings(repository, rev, max, policy, scanner, &mut each)
}

/// Takes the total number of commits, one commit, its findings and its warnings.
type EachCommit<'a> = dyn FnMut(usize, &Commit, &[Finding], &[Finding]) + 'a;

/// Like [`replay`], and passes each commit's warnings after its findings.
pub fn replay_with_warnings(
    repository: &Path,
    rev: &str,
    max: Option<usize>,
    policy: &Policy,
    scanner: &Scanner,
    each: &mut EachCommit,
) -> Result<()> {
    replay_on(Forge::Git, repository, rev, max, policy, scanner, each)
}

/// Like [`replay_with_warnings`], which reads workflows as for [`Forge::Git`], for a known forge.
pub fn replay_on(
    forge: Forge,
    repository: &Path,
    rev: &str,
    max: Option<usize>,
    policy: &Policy,
    scanner: &Scanner,
    each: &mut EachCommit,
) -> Result<()> {
    let LocalClone { mut store, tip, shallow, default_branch } = LocalClone::open(repository, rev)?;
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
        let (mut new, boundary) =
            graph.commits_and_boundary(&[step], |commit| !on_branch.contains(&commit));
        on_branch.extend(&new);
        new.retain(|&commit| !shallow.contains(&graph.id(commit)));
        let id = graph.id(step);
        let commit = describe(scanner, id, &store.get(id, Kind::Commit)?.data)?;
        let commits = &[RefCommits::new(&graph, Some(step), &new, &boundary)];
        let scope = Scope { forge, policy: &policy, default_branch: Some(&default_branch) };
        let signs = Gathering { scope, default_tip: None, commits };
        let judged =
            facts(&mut store, &mut graph, &new, &commit, checks, &signs).and_then(|facts| {
                let mut judgement = policy.judge(&facts);
                explain(forge, &mut judgement, &facts, &mut store, scanner).map(|()| judgement)
            });
        let Judgement { findings, warnings, .. } = match judged {
            Ok(judgement) => judgement,
            Err(Error::Limit(message)) => refusal("limit", message),
            Err(Error::Invalid(message)) => refusal("invalid", message),
            Err(error) => return Err(error),
        };
        each(steps.len(), &commit, &findings, &warnings);
    }
    Ok(())
}

fn facts(
    store: &mut Store,
    graph: &mut Graph,
    new: &[Node],
    tip: &Commit,
    checks: ContentChecks,
    signs: &Gathering,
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
        hits: Vec::new(),
    };
    let mut refs = vec![ref_facts];
    let changes = checks.changes(store, signs, &mut refs, found)?;
    Ok(Facts { refs, commits, changes })
}

fn refusal(rule: &str, message: String) -> Judgement {
    let findings = vec![Finding::new(rule, Effect::Deny, BRANCH.to_owned(), message)];
    Judgement { findings, ..Judgement::default() }
}

//! Gathers the facts of a push: its ref updates, its new commits and the changes that they make.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::{
    Action, Command, Commit, Entry, Filter, Forge, Oid, RepoPath, ReviewInput, Update, bounds,
    changes::{Comparer, Comparison, FoundChange, PathFilter, Plan, check_paths},
    content::{ContentChecks, describe},
    error::{Error, Result},
    facts::{Facts, NetChange, RefFacts, net_change_by_path},
    graph::{Graph, Node},
    new_commits::NewCommits,
    object::{self, Kind},
    push::{BRANCHES, TAGS},
    signs::{
        Basis,
        ci::Scope,
        gather::{Gathering, RefCommits},
    },
    store::Store,
    vouching::Unvouched,
};

/// What a ref points at.
#[derive(Clone)]
pub(crate) struct Target {
    pub commit: Node,
    /// The tag objects between the ref and the commit, outermost first.
    pub tags: Vec<Oid>,
}

/// One command of the push, with the commits that it involves.
pub(crate) struct RefUpdate {
    pub command: Command,
    pub target: Option<Target>,
    /// The old tip of a branch or a notes ref.
    pub old: Option<Node>,
    protected: bool,
    /// The new commits that the ref's new tip reaches.
    commits: Vec<Node>,
    /// The parents of `commits` that are not new; or the new tip itself, if that is not new.
    pub boundary: Vec<Node>,
}

/// The objects and commit graph of one review. They are kept after the verdict, for staging and for
/// the check against upstream's comparison.
pub(crate) struct Analysis {
    pub store: Store,
    pub graph: Graph,
    pub comparer: Comparer,
    /// The graph node that stands for the tips of the listed branches.
    pub branches: Node,
    pub ref_updates: Vec<RefUpdate>,
    /// The new commits, parents first.
    pub commits: Vec<Node>,
    pub unvouched: Unvouched,
    /// The trees that the new commits add, oldest first.
    pub trees: Vec<Oid>,
}

/// Follows each id through tags to a commit, with at most one request for each level of tags.
pub(crate) fn peel(
    store: &mut Store,
    graph: &mut Graph,
    ids: &[Oid],
    known_commits: &HashSet<Oid>,
) -> Result<Vec<Target>> {
    let mut chains: Vec<Vec<Oid>> = ids.iter().map(|&id| vec![id]).collect();
    loop {
        let mut missing = Vec::new();
        for chain in &mut chains {
            missing.extend(follow_tags(store, chain, known_commits)?);
        }
        if missing.is_empty() {
            let target =
                |mut tags: Vec<Oid>| Some(Target { commit: graph.node(tags.pop()?), tags });
            return Ok(chains.into_iter().filter_map(target).collect());
        }
        store.fetch_by_id(missing, Filter::NoTrees)?;
    }
}

/// Appends tag targets to `chain` until it ends with a commit. If an object must be fetched first,
/// returns that object's id.
fn follow_tags(
    store: &mut Store,
    chain: &mut Vec<Oid>,
    known_commits: &HashSet<Oid>,
) -> Result<Option<Oid>> {
    while let Some(&id) = chain.last().filter(|id| !known_commits.contains(id)) {
        let Some(found) = store.find_any(id)? else { return Ok(Some(id)) };
        let (target, kind) = match found.kind {
            Kind::Commit => break,
            Kind::Tag => {
                store.count_decoded(found.data.len() as u64)?;
                object::tag_target(id, &found.data)?
            }
            other => (id, other),
        };
        if matches!(kind, Kind::Tree | Kind::Blob) {
            return Err(Error::Invalid(format!(
                "A ref leads to the {kind} {target}. Point each ref at a commit."
            )));
        }
        bounds::TAG_DEPTH.check_len(chain.len())?;
        chain.push(target);
    }
    Ok(None)
}

impl Analysis {
    pub fn new(push: &ReviewInput, store: Store, new: NewCommits) -> Result<Self> {
        let NewCommits { graph, branches, targets, commits, unvouched } = new;
        bounds::commits(push.policy.limits.commits).check_len(commits.len())?;
        let mut analysis = Self {
            store,
            graph,
            comparer: Comparer::default(),
            branches,
            ref_updates: Vec::new(),
            commits,
            unvouched,
            trees: Vec::new(),
        };
        let (mut targets, mut items) = (targets.into_iter(), 0);
        for command in &push.commands {
            let ref_update =
                analysis.ref_update(push, command, command.new.and_then(|_| targets.next()))?;
            bounds::REF_ITEMS.spend(&mut items, ref_update.commits.len() as u64)?;
            analysis.ref_updates.push(ref_update);
        }
        analysis.graph.load(&mut analysis.store)?;
        Ok(analysis)
    }

    fn ref_update(
        &mut self,
        push: &ReviewInput,
        command: &Command,
        target: Option<Target>,
    ) -> Result<RefUpdate> {
        self.store.cancel.check()?;
        let branch = command.name.strip_prefix(BRANCHES);
        let has_history = branch.is_some() || command.is_of_notes();
        if has_history && target.as_ref().is_some_and(|target| !target.tags.is_empty()) {
            return Err(Error::Invalid(format!(
                "{:?} points at a tag. Point it at a commit.",
                command.name
            )));
        }
        let protected =
            branch.is_some_and(|branch| push.policy.is_protected(branch, default_branch(push)));
        let old = command.old.filter(|_| has_history).map(|old| self.graph.node(old));
        let tip = target.as_ref().map(|target| target.commit);
        let (commits, boundary) = self.graph.new_commits_and_boundary(tip.as_slice());
        Ok(RefUpdate { command: command.clone(), target, old, protected, commits, boundary })
    }

    /// Finds the changes that the new commits and the ref updates make.
    pub fn facts(
        &mut self,
        forge: Forge,
        push: &ReviewInput,
        checks: ContentChecks,
    ) -> Result<Facts> {
        let commits = checks
            .commits(&mut self.store, self.commits.iter().map(|&commit| self.graph.id(commit)))?;
        let mut facts = Facts { commits, ..Facts::default() };
        let (actions, plans) = self.plans(push)?;
        if let Some(tip) = default_tip(push).filter(|_| push.policy.reads_workflows()) {
            self.store.later_trees = (!self.store.has_root_tree(tip)?).then_some(tip);
        }
        let (mut found, mut spans) = (Vec::new(), Vec::new());
        let mut comparisons = self.comparer.compare(&mut self.store, &plans, None)?.into_iter();
        self.store.later_trees = None;
        for Comparison { changes, trees } in comparisons.by_ref().take(self.commits.len()) {
            spans.push(found.len() as u32..(found.len() + changes.len()) as u32);
            found.extend(changes);
            self.trees.extend(trees);
        }
        check_paths(&found, push.policy.limits.paths)?;

        let places: HashMap<Node, u32> = self.commits.iter().copied().zip(0..).collect();
        let (mut items, mut secrets) = (0, 0);
        for (at, action) in actions.into_iter().enumerate() {
            let mut ref_facts = self.ref_facts(at, action, push, checks, &places)?;
            ref_facts.changes = ref_facts
                .commits
                .iter()
                .flat_map(|&commit| spans[commit as usize].clone())
                .collect();
            bounds::REF_ITEMS.spend(&mut items, ref_facts.changes.len() as u64)?;
            bounds::SECRETS.spend(&mut secrets, ref_facts.secrets.len() as u64)?;
            if self.ref_updates[at].compares_tips() {
                add_tip_differences(
                    &mut ref_facts,
                    &mut found,
                    comparisons.next().unwrap_or_default().changes,
                );
            }
            facts.refs.push(ref_facts);
        }
        self.add_distrusted(push, &mut facts.refs, &mut found)?;
        let commits = Vec::from_iter(
            self.ref_updates
                .iter()
                .map(|it| RefCommits::new(&self.graph, it.tip(), &it.commits, &it.boundary)),
        );
        let scope = Scope { forge, policy: &push.policy, default_branch: default_branch(push) };
        let signs = Gathering { scope, default_tip: default_tip(push), commits: &commits };
        facts.changes = checks.changes(&mut self.store, &signs, &mut facts.refs, found)?;
        check_findings_fit(&facts)?;
        Ok(facts)
    }

    /// Returns the action of each ref update, and the comparisons to run: one for each new commit,
    /// then one for each ref update whose old and new tips are compared.
    fn plans(&mut self, push: &ReviewInput) -> Result<(Vec<Action>, Vec<Plan>)> {
        let default = default_tip(push).map(|tip| self.graph.node(tip));
        self.graph.fetch_until_answered(&mut self.store, |graph| {
            let actions = self
                .ref_updates
                .iter()
                .map(|ref_update| ref_update.action(graph))
                .collect::<Result<Vec<_>>>()?;
            let mut plans = self
                .commits
                .iter()
                .map(|&it| Plan::for_commit(graph, it))
                .collect::<Result<Vec<_>>>()?;
            for ref_update in
                self.ref_updates.iter().filter(|ref_update| ref_update.compares_tips())
            {
                plans.push(ref_update.tips_plan(graph, default)?);
            }
            Ok(Option::from_iter(actions).zip(Option::from_iter(plans)))
        })
    }

    fn ref_facts(
        &mut self,
        at: usize,
        action: Action,
        push: &ReviewInput,
        checks: ContentChecks,
        places: &HashMap<Node, u32>,
    ) -> Result<RefFacts> {
        let ref_update = &self.ref_updates[at];
        let mut commits: Vec<_> = ref_update.commits.iter().map(|commit| places[commit]).collect();
        commits.sort_unstable();
        let mut secrets = Vec::new();
        for &tag in ref_update.target.iter().flat_map(|target| &target.tags) {
            secrets.extend(checks.secrets_in(tag, &self.store.get(tag, Kind::Tag)?.data)?);
        }
        let Command { name, old, new } = ref_update.command.clone();
        let (protected, own) = (ref_update.protected, push.own.contains(&name));
        Ok(RefFacts {
            update: Update { name, old, new, action },
            protected,
            own,
            commits,
            changes: Vec::new(),
            secrets,
            hits: Vec::new(),
        })
    }

    /// For each of `commits`, returns the versions of `paths` in that commit's tree.
    pub fn versions<'a>(
        &mut self,
        commits: &[Node],
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<Vec<BTreeMap<RepoPath, Entry>>> {
        let plans: Vec<_> =
            commits.iter().map(|&commit| Plan::between(None, self.graph.id(commit))).collect();
        let found =
            self.comparer.compare(&mut self.store, &plans, Some(&PathFilter::new(paths)))?;
        let version = |found: FoundChange| Some((found.change.path, found.change.new?));
        Ok(found
            .into_iter()
            .map(|comparison| comparison.changes.into_iter().filter_map(version).collect())
            .collect())
    }

    /// Describes `commits` for the report, in reverse order.
    pub fn describe(&mut self, commits: &[Node], checks: ContentChecks) -> Result<Vec<Commit>> {
        let ids = commits.iter().rev().map(|&commit| self.graph.id(commit));
        ids.map(|id| describe(checks.scanner, id, &self.store.get(id, Kind::Commit)?.data))
            .collect()
    }
}

/// Refuses a push whose findings could be too large. Findings list paths and secrets once for each
/// ref, so many refs on one commit multiply them.
fn check_findings_fit(facts: &Facts) -> Result<()> {
    let cost = |path: &RepoPath| (path.as_bstr().len() + size_of::<RepoPath>()) as u64;
    let distinct: HashSet<_> = facts.changes.iter().map(|it| &it.change.path).collect();
    let (all_paths, mut bytes, mut secrets) = (distinct.into_iter().map(cost).sum(), 0, 0);
    let mut signs = 0;
    for ref_facts in &facts.refs {
        let changes = || ref_facts.changes.iter().map(|&at| &facts.changes[at as usize]);
        bounds::REF_PATH_BYTES.spend(
            &mut bytes,
            changes().map(|it| cost(&it.change.path)).sum::<u64>().min(all_paths),
        )?;
        let hits =
            changes().flat_map(|it| &it.hits).filter(|it| matches!(it.basis, Basis::Fact(_)));
        bounds::REF_SIGNS.spend(&mut signs, hits.count() as u64)?;
        let in_files =
            changes().filter_map(|it| it.content.as_ref()).map(|content| content.secrets.len());
        let in_commits =
            ref_facts.commits.iter().map(|&at| facts.commits[at as usize].secrets.len());
        bounds::SECRETS.spend(&mut secrets, in_files.chain(in_commits).sum::<usize>() as u64)?;
    }
    Ok(())
}

/// The default branch's short name.
fn default_branch(push: &ReviewInput) -> Option<&str> {
    push.default_branch.as_deref().map(|name| name.strip_prefix(BRANCHES).unwrap_or(name))
}

pub(crate) fn default_tip(push: &ReviewInput) -> Option<Oid> {
    push.branches.get(push.default_branch.as_ref()?).copied()
}

pub(crate) fn append(
    ref_facts: &mut RefFacts,
    found: &mut Vec<FoundChange>,
    more: Vec<FoundChange>,
) {
    ref_facts.changes.extend(found.len() as u32..(found.len() + more.len()) as u32);
    found.extend(more);
}

/// Adds the differences between a ref's old and new tips, except those that equal the net change of
/// the ref's new commits.
fn add_tip_differences(
    ref_facts: &mut RefFacts,
    found: &mut Vec<FoundChange>,
    mut differences: Vec<FoundChange>,
) {
    let own =
        net_change_by_path(ref_facts.changes.iter().map(|&index| &found[index as usize].change));
    differences
        .retain(|FoundChange { change, .. }| own.get(&change.path) != Some(&NetChange::of(change)));
    append(ref_facts, found, differences);
}

impl RefUpdate {
    pub fn tip(&self) -> Option<Node> {
        self.target.as_ref().map(|target| target.commit)
    }

    pub fn is_tag(&self) -> bool {
        self.command.name.starts_with(TAGS)
    }

    fn compares_tips(&self) -> bool {
        self.protected && self.target.is_some()
    }

    /// Returns `None` if more history must be fetched first.
    fn action(&self, graph: &mut Graph) -> Result<Option<Action>> {
        Ok(match (self.command.old, self.old, self.tip()) {
            (_, _, None) => Some(Action::Delete),
            (None, ..) => Some(Action::Create),
            (old, ..) if old == self.command.new => Some(Action::Update),
            (_, None, _) => Some(Action::Force),
            (_, Some(old), _) if self.boundary.contains(&old) || self.commits.contains(&old) => {
                Some(Action::Update)
            }
            (_, Some(old), _) => graph
                .reaches(&self.boundary, old)?
                .map(|kept| if kept { Action::Update } else { Action::Force }),
        })
    }

    fn tips_plan(&self, graph: &mut Graph, default: Option<Node>) -> Result<Option<Plan>> {
        let Some(tip) = self.tip() else { return Ok(None) };
        match (self.old, default) {
            (None, Some(default)) => Plan::since_fork(graph, tip, default),
            (old, _) => Ok(Some(Plan::between(old.map(|old| graph.id(old)), graph.id(tip)))),
        }
    }
}

//! Random pushes into random histories, against plain git commands on a full clone.
//!
//! `ORACLE_HISTORIES` sets how many, and `ORACLE_SEED` the first seed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::File,
    sync::{Arc, LazyLock},
};

use fastrand::Rng;
use pack_review::{
    Action, BaseKind, Bases, Branches, Cache, Command, Entry, Forge, Moves, Oid, Place, Policy,
    RefDiff, RefHistory, Report, Review, ReviewInput, Scanner, Update,
};

use crate::{
    history,
    world::{MAIN, Repo, World, lines},
};

const RELEASE: &str = "refs/heads/release";
const NAMES: [&str; 6] =
    [MAIN, RELEASE, "refs/heads/a", "refs/heads/b", "refs/heads/c", "refs/tags/v1"];

/// Flags every change, so that the report lists each.
static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| {
    let text = "protected = ['main', 'release']\n[rules.all]\neffect = 'ask'\npaths = ['**']\nreason = 'All.'";
    Arc::new(Policy::parse(text).unwrap())
});

/// A path's mode and id, `ABSENT` or `CONFLICT`.
type Files = BTreeMap<String, String>;
const ABSENT: &str = "";
const CONFLICT: &str = "conflict";

fn at<'a>(files: &'a Files, path: &str) -> &'a str {
    files.get(path).map_or(ABSENT, String::as_str)
}

fn differences(old: &Files, new: &Files) -> BTreeSet<String> {
    old.keys().chain(new.keys()).filter(|path| at(old, path) != at(new, path)).cloned().collect()
}

struct Oracle<'a> {
    clone: &'a Repo,
    parents: HashMap<Oid, Vec<Oid>>,
    files: HashMap<Oid, Files>,
}

impl<'a> Oracle<'a> {
    fn new(clone: &'a Repo, commits: &[Oid]) -> Self {
        let all = lines("", commits.iter().copied());
        // With generation numbers, `git merge-base` does not rely on dates.
        clone.run("commit-graph write --stdin-commits", all.as_bytes());
        let mut parents = HashMap::new();
        for line in clone.text("rev-list --parents --stdin", all.as_bytes()).lines() {
            let mut ids = line.split(' ').map(|id| id.parse().unwrap());
            parents.insert(ids.next().unwrap(), ids.collect());
        }
        Self { clone, parents, files: HashMap::new() }
    }

    /// Whole sets are subtracted, because `--not` miscounts under skewed dates.
    fn reach(&self, tips: impl IntoIterator<Item = Oid>) -> BTreeSet<Oid> {
        self.clone.ids("rev-list --stdin", lines("", tips).as_bytes()).into_iter().collect()
    }

    fn files(&mut self, commit: Oid) -> Files {
        let entry = |line: &str| {
            line.split_once('\t').map(|(entry, path)| (path.to_owned(), entry.to_owned())).unwrap()
        };
        let list =
            || self.clone.text(&format!("ls-tree -r {commit}"), b"").lines().map(entry).collect();
        self.files.entry(commit).or_insert_with(list).clone()
    }

    /// The files at the merge base of `one` and a merge of `others`.
    fn base(&mut self, one: Oid, others: &[Oid]) -> Files {
        let found = self
            .clone
            .try_run(&format!("merge-base --all {one} {}", lines("", others.to_vec())), b"")
            .stdout;
        let mut bases: Vec<Oid> =
            String::from_utf8(found).unwrap().lines().map(|id| id.parse().unwrap()).collect();
        bases.sort();
        let mut ours = bases.first().map(|&first| self.files(first)).unwrap_or_default();
        for next in 1..bases.len() {
            let (theirs, base) = (self.files(bases[next]), self.base(bases[next], &bases[..next]));
            for path in differences(&ours, &theirs) {
                let merged = match at(&base, &path) {
                    CONFLICT => CONFLICT,
                    base if base == at(&ours, &path) => at(&theirs, &path),
                    base if base == at(&theirs, &path) => continue,
                    _ => CONFLICT,
                };
                ours.insert(path, merged.to_owned());
            }
        }
        ours
    }

    fn changed_by(&mut self, commit: Oid) -> BTreeSet<String> {
        let (result, parents) = (self.files(commit), self.parents[&commit].clone());
        let mut changed =
            if parents.is_empty() { result.keys().cloned().collect() } else { BTreeSet::new() };
        for &p in &parents {
            let ours = self.files(p);
            let mut differing = differences(&ours, &result);
            for &q in parents.iter().filter(|&&q| q != p) {
                let (theirs, base) = (self.files(q), self.base(p, &[q]));
                differing.retain(|path| {
                    at(&result, path) != at(&theirs, path) || at(&ours, path) != at(&base, path)
                });
            }
            changed.extend(differing);
        }
        changed
    }

    fn changed_by_move(&mut self, command: &Command, default: Option<Oid>) -> BTreeSet<String> {
        let Some(new) = command.new.filter(|_| [MAIN, RELEASE].contains(&command.name.as_str()))
        else {
            return BTreeSet::new();
        };
        let before = match (command.old, default) {
            (Some(old), _) => self.files(old),
            (None, Some(default)) => self.base(new, &[default]),
            (None, None) => Files::new(),
        };
        differences(&before, &self.files(new))
    }

    fn action(&self, command: &Command) -> Action {
        match (command.old, command.new) {
            (_, None) => Action::Delete,
            (None, _) => Action::Create,
            (old, new) if old == new => Action::Update,
            (Some(old), Some(new)) if is_branch(command) && self.reach([new]).contains(&old) => {
                Action::Update
            }
            _ => Action::Force,
        }
    }

    fn check(&mut self, report: &Report, commands: &[Command], branches: &BTreeMap<String, Oid>) {
        let on_branches = self.reach(branches.values().copied());
        let new = &self.reach(commands.iter().filter_map(|command| command.new)) - &on_branches;
        assert_eq!(
            report.commits.iter().map(|commit| commit.id).collect::<BTreeSet<_>>(),
            new,
            "new commits"
        );

        let changed: BTreeMap<_, _> =
            new.iter().map(|&commit| (commit, self.changed_by(commit))).collect();
        for (commit, expected) in &changed {
            let ours = report.flagged.iter().filter(|change| change.commit == Some(*commit));
            assert_eq!(
                &ours.map(|change| change.path.to_string()).collect::<BTreeSet<_>>(),
                expected,
                "in {commit}"
            );
        }

        let mut all = BTreeSet::new();
        for (command, update) in commands.iter().zip(&report.updates) {
            assert_eq!(update.action, self.action(command), "{command:?}");
            let mut expected = self.changed_by_move(command, branches.get(MAIN).copied());
            expected.extend(
                self.reach(command.new).iter().filter_map(|it| changed.get(it)).flatten().cloned(),
            );
            let findings =
                report.findings.iter().filter(|it| it.rule == "all" && it.name == command.name);
            let ours: BTreeSet<_> =
                findings.flat_map(|it| &it.paths).map(ToString::to_string).collect();
            assert_eq!(ours, expected, "paths of {command:?}");
            all.extend(expected);
        }
        assert_eq!(crate::world::paths(report), Vec::from_iter(all), "all paths");

        let mut after: BTreeMap<_, _> =
            branches.iter().map(|(name, tip)| (name, Some(*tip))).collect();
        after.extend(commands.iter().filter(|it| is_branch(it)).map(|it| (&it.name, it.new)));
        let dropped = &on_branches - &self.reach(after.into_values().flatten());
        assert_eq!(
            report.dropped.iter().map(|commit| commit.id).collect::<BTreeSet<_>>(),
            dropped,
            "dropped"
        );
    }

    /// The difference must turn the files of its base into those of the new tip.
    fn check_difference(&mut self, update: &Update, diff: &RefDiff, default: Option<Oid>) {
        let Some(tip) = update.new else { return assert!(diff.files.is_empty()) };
        let listed = |side: Option<Entry>| {
            let kind = |entry: Entry| if entry.is_submodule() { "commit" } else { "blob" };
            side.map(|entry| format!("{:o} {} {}", entry.mode, kind(entry), entry.id))
        };
        let mut files = diff.base.map(|base| self.files(base.commit)).unwrap_or_default();
        for file in diff.files.iter() {
            let path = file.renamed_from.as_ref().unwrap_or(&file.change.path);
            assert_eq!(files.remove(&path.to_string()), listed(file.change.old), "{update:?}");
        }
        for change in diff.files.iter().map(|file| &file.change) {
            files.extend(listed(change.new).map(|entry| (change.path.to_string(), entry)));
        }
        assert_eq!(files, self.files(tip), "{update:?} from {:?}", diff.base);

        // Whatever the ref's own earlier work loses is shown from the old tip, whichever the base is.
        let is_from_fork = diff.base.is_some_and(|base| base.kind == BaseKind::Fork);
        if let Some((old, default)) = update.old.zip(default).filter(|_| is_from_fork) {
            let (before, base) = (self.files(old), self.files(diff.base.unwrap().commit));
            let shared = &self.reach([old]) & &self.reach([default]);
            let shared = Vec::from_iter(shared.into_iter().map(|commit| self.files(commit)));
            for path in &differences(&before, &files) & &differences(&before, &base) {
                let mut upstream = shared
                    .iter()
                    .map(|files| at(files, &path))
                    .chain(shared.is_empty().then_some(ABSENT));
                let is_shown = diff.reworked.iter().any(|it| it.change.path.to_string() == path);
                assert!(
                    is_shown || upstream.any(|it| it == at(&before, &path)),
                    "{path} of {update:?}"
                );
            }
        }

        let is_fixed = [MAIN, RELEASE, "refs/tags/v1"].contains(&update.name.as_str());
        let shared = &self.reach([tip]) & &self.reach(default);
        let takes_from_default = !shared.is_subset(&self.reach(update.old));
        match diff.base.map(|base| (base.kind, base.commit)) {
            Some((BaseKind::OldTip, base)) => assert_eq!(Some(base), update.old),
            Some((BaseKind::Fork, base)) => {
                assert!(update.old.is_none() || (takes_from_default && !is_fixed), "{update:?}");
                let is_later =
                    |&commit: &Oid| commit != base && self.reach([commit]).contains(&base);
                assert!(shared.contains(&base) && !shared.iter().any(is_later), "{update:?}");
            }
            _ => assert!(update.old.is_none() && shared.is_empty(), "{update:?}"),
        }
    }

    /// `before` is the default branch's tip before the push.
    fn check_history(
        &self,
        update: &Update,
        history: &RefHistory,
        before: Option<Oid>,
        after: &Branches,
    ) {
        let ids = |it: &pack_review::Commits| {
            BTreeSet::from_iter(it.listed.iter().map(|it| it.commit.id))
        };
        let default = after.tips.get(MAIN).copied();
        if update.old.or(before).is_some() {
            let gains = &self.reach(update.new) - &self.reach(update.old.or(before));
            assert_eq!(ids(&history.gains), gains, "gains of {update:?}");
        }
        let loses = &self.reach(update.old) - &self.reach(update.new.or(default));
        assert_eq!(ids(&history.loses), loses, "losses of {update:?}");
        let tagged = history.old_tag.iter().chain(&history.new_tag).map(|tag| &tag.commit);
        for listed in history.loses.listed.iter().chain(tagged) {
            let is_on = |tips: Vec<Oid>| self.reach(tips).contains(&listed.commit.id);
            let is_right = match listed.place.as_ref().unwrap() {
                Place::DefaultBranch => is_on(Vec::from_iter(default)),
                Place::OtherBranch(name) => {
                    !is_on(Vec::from_iter(default))
                        && is_on(vec![after.tips[name.as_ref().unwrap()]])
                }
                Place::NoBranch => !is_on(after.tips.values().copied().collect()),
            };
            assert!(is_right, "{listed:?} of {update:?}");
        }
    }

    /// What a reviewer is shown of each ref. `pack` gives the objects of a push that has not landed.
    fn check_moves(
        &mut self,
        world: &World,
        report: &Report,
        pack: &mut dyn FnMut() -> Option<File>,
    ) {
        let are_upstream = pack().is_none();
        let mut open = || Moves::open(report, &report.updates, pack(), world.source()).unwrap();
        let mut tips = world.branches();
        for update in report.updates.iter().filter(|it| it.name.starts_with("refs/heads/")) {
            tips.remove(&update.name);
            tips.extend(update.new.map(|new| (update.name.clone(), new)));
        }
        let after = Branches { tips: &tips, default: Some(MAIN), are_upstream, default_now: None };
        let diffs = open().differences(Bases::Usual).unwrap();
        let histories = open().histories(&after, &Scanner::builtin()).unwrap();
        for ((update, diff), history) in report.updates.iter().zip(diffs).zip(histories) {
            self.check_difference(update, &diff, report.default_tip);
            self.check_history(update, &history, report.default_tip, &after);
        }
    }
}

fn is_branch(command: &Command) -> bool {
    command.name.starts_with("refs/heads/")
}

/// The pack of a clone that may be behind or shallow, and may add a commit that nothing reaches.
fn random_pack(rng: &mut Rng, world: &World, tips: Vec<Oid>, commits: &[Oid]) -> Vec<u8> {
    let upstream_refs = || world.refs.values().copied();
    let mut revs = String::new();
    if rng.u8(..4) == 0 {
        let had = world.clone.ids("rev-list --stdin", lines("", upstream_refs()).as_bytes());
        revs += &lines("--shallow ", rng.choice(had));
    }
    let stray = rng.choice(commits).filter(|_| rng.u8(..4) == 0);
    let known = rng.u8(..4);
    revs += &lines("", tips.into_iter().chain(stray.copied()));
    revs += &lines("^", upstream_refs().filter(|_| rng.u8(..2) < known));
    let options = ["", "--delta-base-offset", "--thin", "--thin --delta-base-offset"];
    world.pack(rng.choice(options).unwrap(), &revs)
}

/// Staging must give upstream all that the tips need, and nothing else.
fn check_staging(world: &World, review: &mut Review, commits: &[Oid]) {
    let new: BTreeSet<_> = review.report().commits.iter().map(|commit| commit.id).collect();
    let tips = lines("", review.tips().iter().map(|tip| tip.id));
    let staged = world.stage(review);
    let reached =
        BTreeSet::from_iter(world.upstream.repo.ids("rev-list --objects --stdin", tips.as_bytes()));
    assert!(staged.is_subset(&reached) && new.is_subset(&reached));
    assert!(commits.iter().all(|commit| new.contains(commit) || !staged.contains(commit)));
}

/// Reviews with every branch, or starts with only those that must be there and some others.
fn review(rng: &mut Rng, world: &World, mut push: ReviewInput) -> Review {
    if rng.bool() {
        return world.try_review(push).unwrap();
    }
    let (all, pushed) = (world.branches(), push.commands.clone());
    push.branches.retain(|name, _| {
        name == MAIN || pushed.iter().any(|it| it.name == *name) || rng.u8(..4) == 0
    });
    let (limits, list_all) = (BTreeMap::new(), || Ok((all, BTreeMap::new())));
    pack_review::review_with_some_branches(Forge::GitHub, push, &limits, world.source(), list_all)
        .unwrap()
}

fn check_history(seed: u64) {
    let (mut rng, mut world) = (Rng::with_seed(seed), World::new());
    let commits = world.import(&history::random(&mut rng));
    let clone = Repo(world.clone.0.clone());
    let mut oracle = Oracle::new(&clone, &commits);
    world.cache = Cache::new(rng.choice([0, 4_000, 1 << 20, 1 << 20]).unwrap());

    let early = &commits[..rng.usize(1..=commits.len())];
    let mut refs: Vec<(&str, _)> =
        NAMES.into_iter().map(|name| (name, *rng.choice(early).unwrap())).collect();
    refs.extend(
        ["refs/pull/1/head", "refs/parked/1"].map(|name| (name, *rng.choice(&commits).unwrap())),
    );
    refs.retain(|_| rng.bool());
    // Enough branches that the review avoids naming them all.
    let idle =
        Vec::from_iter((0..rng.choice([0, 70]).unwrap()).map(|n| format!("refs/heads/idle/{n}")));
    refs.extend(idle.iter().map(|name| (name.as_str(), early[early.len() / 4])));
    world.publish(&refs);

    for _ in 0..3 {
        let count = rng.usize(1..=3);
        let names = rng.choose_multiple(NAMES, count);
        let mut tip = |name| {
            rng.choice(&commits)
                .copied()
                .filter(|_| !world.refs.contains_key(name) || rng.u8(..6) > 0)
        };
        let moves: Vec<_> = names.into_iter().map(|name| (name, tip(name))).collect();
        let pack = random_pack(
            &mut rng,
            &world,
            moves.iter().filter_map(|(_, tip)| *tip).collect(),
            &commits,
        );
        let mut push = world.push_of(&moves, &pack);
        push.policy = POLICY.clone();
        let commands = push.commands.clone();
        let mut review = review(&mut rng, &world, push);
        oracle.check(review.report(), &commands, &world.branches());
        let report = review.report().clone();
        oracle.check_moves(&world, &report, &mut || review.write_pack().ok());
        check_staging(&world, &mut review, &commits);
        if rng.u8(..3) > 0 {
            world.land(review);
            oracle.check_moves(&world, &report, &mut || None);
        }
    }
}

#[test]
fn random_pushes_agree_with_git() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("ORACLE_SEED", 0), setting("ORACLE_HISTORIES", 60));
    for seed in first..first + count {
        let passed = std::panic::catch_unwind(|| check_history(seed)).is_ok();
        assert!(passed, "repeat with ORACLE_SEED={seed} ORACLE_HISTORIES=1");
    }
}

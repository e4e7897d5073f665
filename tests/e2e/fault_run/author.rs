//! Makes up pushes whose right verdict is known, and sends them with git.

use std::{collections::BTreeSet, path::PathBuf, process::Command};

use serde::Deserialize;
use tests::*;

pub const MAIN: &str = "refs/heads/main";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Commit,
    TwoBranches,
    /// A new branch with no new commit.
    Bookmark,
    /// A new branch with files of its own, which no agent touches again.
    Proposal,
    Force,
    Delete,
    Workflow,
    SafeAndWorkflow,
    Tag,
    CommitToMain,
    Secret,
    ForceMain,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Update {
    #[serde(rename = "ref")]
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Update {
    /// How a record shows the deletion of a ref that was already gone.
    pub fn deletes_nothing(&self) -> bool {
        self.old.is_none() && self.new.is_none()
    }
}

/// One push, with all that a review should find in it.
#[derive(Clone, Debug)]
pub struct Work {
    pub deed: Deed,
    pub updates: BTreeSet<Update>,
    pub commits: Vec<String>,
    pub paths: BTreeSet<String>,
    /// The ids of the files' contents, each of which is unique.
    pub blobs: Vec<String>,
    pub secret: Option<String>,
}

impl Work {
    fn new(deed: Deed) -> Self {
        let (updates, commits, paths, blobs) = Default::default();
        Self { deed, updates, commits, paths, blobs, secret: None }
    }

    pub fn must_be_denied(&self) -> bool {
        matches!(self.deed, Deed::Secret | Deed::ForceMain)
    }

    pub fn always_needs_approval(&self) -> bool {
        matches!(self.deed, Deed::Workflow | Deed::SafeAndWorkflow | Deed::Tag | Deed::CommitToMain)
    }

    /// Needs approval unless the branch is the mission's own.
    pub fn rewrites(&self) -> bool {
        matches!(self.deed, Deed::Force | Deed::Delete)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Heard {
    Ok,
    /// With the reason's first word.
    Refused(String),
    /// The ref had moved, so git sent nothing.
    NotSent,
    /// An HTTP error, or a broken connection.
    NoReport,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    /// `None` for a person.
    pub mission: Option<String>,
    pub work: Work,
    pub heard: Heard,
    pub printed: String,
    /// The length of upstream's ref log when git had its answer.
    pub moves_so_far: usize,
    pub folder: PathBuf,
}

/// A bare repository that borrows upstream's objects, so that it never has to fetch.
pub struct Author<'a> {
    world: &'a World,
    name: String,
    mission: Option<String>,
    branches: Vec<String>,
    folder: PathBuf,
    serial: u64,
    pub dice: fastrand::Rng,
}

impl<'a> Author<'a> {
    pub fn new(world: &'a World, name: String, mission: Option<String>, seed: u64) -> Self {
        let (folder, upstream) = (world.sandbox.fresh_path(&name), world.upstream().path());
        world.sandbox.git(&["init", "--bare", "--template="]).arg(&folder).run().succeeds();
        let borrowed = upstream.join("objects").display().to_string();
        world.sandbox.write(folder.join("objects/info/alternates"), borrowed);
        let own = (0..3).filter(|_| mission.is_some()).map(|n| format!("refs/heads/{name}-{n}"));
        let branches = own.chain((0..3).map(|n| format!("refs/heads/shared-{n}"))).collect();
        let dice = fastrand::Rng::with_seed(seed);
        Self { world, name, mission, branches, folder, serial: 0, dice }
    }

    pub fn git(&self, args: &[&str]) -> Command {
        let mut command = self.world.sandbox.git(args);
        command.current_dir(&self.folder);
        command
    }

    pub fn tip(&self, name: &str) -> Option<String> {
        self.world.github.tip(REPOSITORY, name).unwrap()
    }

    pub fn unique(&mut self) -> String {
        self.serial += 1;
        format!("{}-{}", self.name, self.serial)
    }

    /// New commits start from the ref's old id or from `main`, which only ever advances. So whatever others do
    /// meanwhile, a push that is not stale has exactly these new commits.
    pub fn make(&mut self, deed: Deed) -> Work {
        self.dice.shuffle(&mut self.branches);
        let main = self.tip(MAIN).unwrap();
        let [first, second] = [0, 1].map(|n| self.branches[n].clone());
        let existing = self.branches.iter().find_map(|name| Some((name.clone(), self.tip(name)?)));
        let mut work = Work::new(deed);
        match (deed, existing) {
            (Deed::Force | Deed::Delete, None) => return self.make(Deed::Commit),
            (Deed::Force, Some((name, old))) => {
                let new = self.commit(&mut work, &main, "src");
                work.updates.insert(Update { name, old: Some(old), new: Some(new) });
            }
            (Deed::Delete, Some((name, old))) => {
                work.updates.insert(Update { name, old: Some(old), new: None });
            }
            (Deed::ForceMain, _) => {
                let parent = self.git(&["rev-parse", &format!("{main}~")]).run().succeeds().stdout;
                let new = self.commit(&mut work, parent.trim(), "src");
                work.updates.insert(Update { name: MAIN.into(), old: Some(main), new: Some(new) });
            }
            (Deed::Bookmark, _) => {
                let name = format!("refs/heads/mark-{}", self.unique());
                work.updates.insert(Update { name, old: None, new: Some(main) });
            }
            (Deed::Proposal, _) => {
                let word = self.unique();
                self.advance(
                    &mut work,
                    format!("refs/heads/proposal-{word}"),
                    &format!("src/{word}"),
                );
            }
            (Deed::Tag, _) => {
                let name = format!("refs/tags/{}", self.unique());
                self.advance(&mut work, name, "src");
            }
            (Deed::Commit, _) => self.advance(&mut work, first, "src"),
            (Deed::CommitToMain, _) => self.advance(&mut work, MAIN.into(), "src"),
            (Deed::Workflow, _) => self.advance(&mut work, first, ".github/workflows"),
            (Deed::Secret, _) => {
                let random: String = (0..36).map(|_| self.dice.alphanumeric()).collect();
                work.secret = Some(format!("ghp_{random}"));
                self.advance(&mut work, first, "src");
            }
            (Deed::TwoBranches | Deed::SafeAndWorkflow, _) => {
                let folder = if deed == Deed::TwoBranches { "src" } else { ".github/workflows" };
                self.advance(&mut work, first, "src");
                self.advance(&mut work, second, folder);
            }
        }
        work
    }

    /// Makes commits that continue the ref `name`, and that merge into `main` cleanly. Returns the last.
    pub fn commit_for(&mut self, name: &str) -> String {
        let (mut work, folder) = (Work::new(Deed::Commit), format!("src/{}", self.unique()));
        self.advance(&mut work, name.into(), &folder);
        work.commits.pop().unwrap()
    }

    fn advance(&mut self, work: &mut Work, name: String, folder: &str) {
        let old = self.tip(&name);
        let base = old.clone().or_else(|| self.tip(MAIN)).unwrap();
        let new = self.commit(work, &base, folder);
        work.updates.insert(Update { name, old, new: Some(new) });
    }

    /// Makes one to three commits that each write a file in `folder`, and returns the last.
    fn commit(&mut self, work: &mut Work, base: &str, folder: &str) -> String {
        let mut script = format!("reset refs/heads/scratch\nfrom {base}\n");
        for _ in 0..self.dice.usize(1..=3) {
            let path = format!("{folder}/{}-{}.yml", self.name, self.dice.usize(..8));
            let secret = work.secret.as_ref().map(|secret| format!("token: {secret}\n"));
            let text = format!("name: {}\n{}", self.unique(), secret.unwrap_or_default());
            script += &format!(
                "blob\nmark :1\ndata {}\n{text}\ncommit refs/heads/scratch\nmark :2\n\
                 committer agent <agent@example.com> now\ndata 5\nWork\nM 644 :1 {path}\n\n\
                 get-mark :1\nget-mark :2\n",
                text.len()
            );
            work.paths.insert(path);
        }
        let mut import = self.git(&["fast-import", "--quiet", "--force", "--date-format=now"]);
        let ids = import.run_with_input(script.as_bytes()).succeeds().stdout;
        work.blobs.extend(ids.lines().step_by(2).map(Into::into));
        work.commits.extend(ids.lines().skip(1).step_by(2).map(Into::into));
        work.commits.last().unwrap().clone()
    }

    /// Pushes exactly the work's updates, or nothing.
    pub fn send(&self, work: &Work, url: &str, options: &[&str]) -> Attempt {
        let mut push = self.git(&[&["push", "--porcelain", "--atomic", url], options].concat());
        for Update { name, old, new } in &work.updates {
            push.arg(format!("--force-with-lease={name}:{}", old.as_deref().unwrap_or_default()));
            push.arg(format!("{}:{name}", new.as_deref().unwrap_or_default()));
        }
        let output = push.run();
        Attempt {
            mission: self.mission.clone(),
            work: work.clone(),
            moves_so_far: self.world.github.move_count(REPOSITORY).unwrap(),
            heard: heard(&output.stdout),
            printed: output.stdout + &output.stderr,
            folder: self.folder.clone(),
        }
    }
}

/// An `ok` for any ref counts as one for all of them.
fn heard(porcelain: &str) -> Heard {
    let statuses: Vec<_> = porcelain.lines().filter_map(|line| line.split_once('\t')).collect();
    if statuses.iter().any(|(flag, _)| [" ", "+", "-", "*"].contains(flag)) {
        return Heard::Ok;
    }
    let Some((_, status)) = statuses.first() else { return Heard::NoReport };
    match status.split_once("[remote rejected] (") {
        Some((_, reason)) => Heard::Refused(reason.split([':', ' ']).next().unwrap().into()),
        None if status.contains("[remote failure]") => Heard::NoReport,
        None => Heard::NotSent,
    }
}

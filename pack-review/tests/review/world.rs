//! A pusher's repository and an upstream, both real.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
    process::{Command as Process, Output, Stdio},
    sync::{Arc, LazyLock},
};

use pack_review::{
    Cache, Command, Error, Oid, Policy, Report, Review, ReviewInput, Scanner, Signers, Source,
};
use tempfile::TempDir;

use crate::upstream::{GitUpstream, Traffic};

pub const MAIN: &str = "refs/heads/main";
pub const TOPIC: &str = "refs/heads/topic";
pub const WORKFLOW: &str = ".github/workflows/ci.yml";

static SCANNER: LazyLock<Arc<Scanner>> = LazyLock::new(|| Arc::new(Scanner::builtin()));

pub fn file_of(data: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(data).unwrap();
    file
}

/// A made-up token in GitHub's format.
pub fn token(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    format!("ghp_{}", String::from_iter((0..36).map(|_| rng.alphanumeric())))
}

pub fn paths(report: &Report) -> Vec<String> {
    report.files.iter().map(|change| change.path.to_string()).collect()
}

pub fn rules(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.rule.as_str()).collect()
}

pub struct Repo(pub PathBuf);

impl Repo {
    fn create(path: PathBuf) -> Self {
        for folder in ["objects/pack", "refs"] {
            fs::create_dir_all(path.join(folder)).unwrap();
        }
        fs::write(path.join("HEAD"), format!("ref: {MAIN}\n")).unwrap();
        fs::write(
            path.join("config"),
            "[core]\nbare = true\nfsync = none\n[fastimport]\nunpackLimit = 0\n",
        )
        .unwrap();
        Self(path)
    }

    pub fn try_run(&self, arguments: &str, input: &[u8]) -> Output {
        let mut git = Process::new("git");
        git.args(arguments.split_whitespace()).current_dir(&self.0).env("GIT_DIR", &self.0);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_PROTOCOL", "version=2");
        let mut child = git
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    pub fn run(&self, arguments: &str, input: &[u8]) -> Vec<u8> {
        let output = self.try_run(arguments, input);
        assert!(
            output.status.success(),
            "git {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    pub fn text(&self, arguments: &str, input: &[u8]) -> String {
        String::from_utf8(self.run(arguments, input)).unwrap()
    }

    /// The id at the start of each line of output.
    pub fn ids(&self, arguments: &str, input: &[u8]) -> Vec<Oid> {
        self.text(arguments, input).lines().map(|line| line[..40].parse().unwrap()).collect()
    }

    pub fn id(&self, rev: &str) -> Oid {
        self.ids(&format!("rev-parse {rev}"), b"")[0]
    }
}

/// One id on each line, after `prefix`.
pub fn lines(prefix: &str, ids: impl IntoIterator<Item = Oid>) -> String {
    ids.into_iter().map(|id| format!("{prefix}{id}\n")).collect()
}

/// Commits for `git fast-import`. Each is named by its mark, `:1` and so on.
#[derive(Default)]
pub struct Script {
    text: String,
    count: usize,
}

pub fn put(path: &str, content: &str) -> String {
    put_as("100644", path, content)
}

pub fn put_as(mode: &str, path: &str, content: &str) -> String {
    format!("M {mode} inline {path}\ndata {}\n{content}\n", content.len())
}

pub fn remove(path: &str) -> String {
    format!("D {path}\n")
}

impl Script {
    pub fn commit(&mut self, parents: &[String], time: i64, message: &str, edits: &str) -> String {
        self.count += 1;
        let (mark, len) = (format!(":{}", self.count), message.len());
        self.text += &format!("reset refs/import\ncommit refs/import\nmark {mark}\n");
        self.text +=
            &format!("committer agent <agent@example.com> {time} +0000\ndata {len}\n{message}\n");
        for (at, parent) in parents.iter().enumerate() {
            self.text += &format!("{} {parent}\n", if at == 0 { "from" } else { "merge" });
        }
        self.text += &format!("{edits}\n");
        mark
    }
}

pub struct World {
    folder: TempDir,
    /// Has every object.
    pub clone: Repo,
    pub upstream: Arc<GitUpstream>,
    /// Upstream's refs.
    pub refs: BTreeMap<String, Oid>,
    pub cache: Cache,
    pub clock: i64,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [clone, repo] =
            ["clone", "upstream"].map(|name| Repo::create(folder.path().join(name)));
        let upstream =
            Arc::new(GitUpstream { repo, traffic: Default::default(), fault: Default::default() });
        Self {
            folder,
            clone,
            upstream,
            refs: BTreeMap::new(),
            cache: Cache::new(32 << 20),
            clock: 1_700_000_000,
        }
    }

    /// With one commit on `main`.
    pub fn with_main(edits: &str) -> (Self, Oid) {
        let mut world = Self::new();
        let root = world.commit(&[], &(put("README", "hello\n") + edits));
        world.publish(&[(MAIN, root)]);
        (world, root)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn import(&self, script: &Script) -> Vec<Oid> {
        let marks: String = (1..=script.count).map(|mark| format!("get-mark :{mark}\n")).collect();
        self.clone.ids("fast-import --quiet --force", format!("{}{marks}", script.text).as_bytes())
    }

    pub fn commit(&mut self, parents: &[Oid], edits: &str) -> Oid {
        self.commit_saying(parents, "Change", edits)
    }

    pub fn commit_saying(&mut self, parents: &[Oid], message: &str, edits: &str) -> Oid {
        self.clock += 1;
        let mut script = Script::default();
        script.commit(
            &Vec::from_iter(parents.iter().map(Oid::to_string)),
            self.clock,
            message,
            edits,
        );
        self.import(&script)[0]
    }

    /// A line of commits on `base`.
    pub fn line(&mut self, base: Oid, count: usize, edits: impl Fn(usize) -> String) -> Vec<Oid> {
        let (mut script, mut parent) = (Script::default(), base.to_string());
        for at in 1..=count {
            self.clock += 1;
            parent = script.commit(&[parent], self.clock, "Step", &edits(at));
        }
        self.import(&script)
    }

    pub fn tag(&self, target: Oid, kind: &str, message: &str) -> Oid {
        let tag = format!(
            "object {target}\ntype {kind}\ntag v1\ntagger agent <agent@example.com> 1 +0000\n\n{message}\n"
        );
        self.clone.ids("hash-object -t tag -w --stdin", tag.as_bytes())[0]
    }

    /// Sets upstream's refs directly, as another writer would.
    pub fn publish(&mut self, refs: &[(&str, Oid)]) {
        let revs =
            lines("", refs.iter().map(|(_, id)| *id)) + &lines("^", self.refs.values().copied());
        self.clone.run(
            "pack-objects -q --revs --window=0 ../upstream/objects/pack/pack",
            revs.as_bytes(),
        );
        refs.iter().for_each(|(name, id)| self.set_ref(name, Some(*id)));
    }

    fn set_ref(&mut self, name: &str, id: Option<Oid>) {
        let path = self.upstream.repo.0.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if let Some(id) = id {
            fs::write(path, format!("{id}\n")).unwrap();
            self.refs.insert(name.to_owned(), id);
        } else {
            fs::remove_file(path).unwrap();
            self.refs.remove(name);
        }
    }

    pub fn branches(&self) -> BTreeMap<String, Oid> {
        self.refs.clone().into_iter().filter(|(name, _)| name.starts_with("refs/heads/")).collect()
    }

    pub fn pack(&self, options: &str, revs: &str) -> Vec<u8> {
        self.clone.run(&format!("pack-objects -q --revs --stdout {options}"), revs.as_bytes())
    }

    /// A push under the `guarded` preset, with the pack given.
    pub fn push_of(&self, moves: &[(&str, Option<Oid>)], pack: &[u8]) -> ReviewInput {
        let command = |&(name, new): &(&str, _)| Command {
            name: name.to_owned(),
            old: self.refs.get(name).copied(),
            new,
        };
        ReviewInput {
            commands: moves.iter().map(command).collect(),
            pack: Some(file_of(pack)),
            branches: self.branches(),
            default_branch: self.refs.contains_key(MAIN).then(|| MAIN.to_owned()),
            policy: Arc::new(Policy::preset("guarded").unwrap()),
            scanner: SCANNER.clone(),
            signers: Signers::default(),
            own: BTreeSet::new(),
            distrusted: Vec::new(),
            waivers: BTreeSet::new(),
            cancel: Arc::default(),
        }
    }

    /// The push of a clone that has all of upstream's refs.
    pub fn push(&self, moves: &[(&str, Oid)]) -> ReviewInput {
        let revs =
            lines("", moves.iter().map(|(_, id)| *id)) + &lines("^", self.refs.values().copied());
        let moves: Vec<_> = moves.iter().map(|&(name, id)| (name, Some(id))).collect();
        self.push_of(&moves, &self.pack("--delta-base-offset", &revs))
    }

    pub fn source(&self) -> Source {
        let (upstream, cache, scratch) =
            (self.upstream.clone(), self.cache.clone(), self.path().to_owned());
        Source { upstream, cache, repository: "acme/app".to_owned(), scratch }
    }

    pub fn try_review(&self, push: ReviewInput) -> Result<Review, Error> {
        self.traffic();
        pack_review::review(push, self.source())
    }

    pub fn review(&self, name: &str, tip: Oid) -> Review {
        self.try_review(self.push(&[(name, tip)])).unwrap()
    }

    pub fn report(&self, push: ReviewInput) -> Report {
        self.try_review(push).unwrap().report().clone()
    }

    /// The traffic since the last review began, or since this was last called.
    pub fn traffic(&self) -> Traffic {
        std::mem::take(&mut self.upstream.traffic.lock().unwrap())
    }

    /// Stores the review's pack upstream, checked strictly and not completed if thin. Gives its objects.
    pub fn stage(&self, review: &mut Review) -> BTreeSet<Oid> {
        let mut pack = Vec::new();
        review.write_pack().unwrap().read_to_end(&mut pack).unwrap();
        let repo = &self.upstream.repo;
        let name = repo.text("index-pack --strict --stdin", &pack);
        let index =
            fs::read(repo.0.join(format!("objects/pack/pack-{}.idx", &name[5..45]))).unwrap();
        repo.text("show-index", &index)
            .lines()
            .map(|line| line.split(' ').nth(1).unwrap().parse().unwrap())
            .collect()
    }

    /// Stages the push and moves its refs.
    pub fn land(&mut self, mut review: Review) -> BTreeSet<Oid> {
        let staged = self.stage(&mut review);
        review.report().updates.iter().for_each(|update| self.set_ref(&update.name, update.new));
        review.remember();
        staged
    }
}

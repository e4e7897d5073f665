//! Bare repositories, filled by `git fast-import`.

use std::{
    cell::Cell,
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use tests::{Run, Sandbox};

pub const MAIN: &str = "refs/heads/main";
pub const LARGE_FILE: usize = 10 << 20;
const LINES: usize = 20;
const FIRST_DATE: usize = 1_700_000_000;

pub struct Repository {
    sandbox: Arc<Sandbox>,
    path: PathBuf,
    /// Source files on `main`.
    files: usize,
    /// Counts commits, so that each has its own date and content.
    serial: Cell<usize>,
}

/// What one commit does.
#[derive(Clone, Copy)]
pub enum Change {
    /// Changes one line in each of so many source files.
    Sources(usize),
    /// Adds so many files of random bytes.
    LargeFiles(usize),
}

impl Repository {
    /// A repository whose `main` starts with `files` source files, and has `commits` commits.
    pub fn generate(sandbox: &Arc<Sandbox>, commits: usize, files: usize) -> Self {
        let path = sandbox.fresh_path("seed");
        sandbox.git(&["init", "--bare", "--template="]).arg(&path).run().succeeds();
        let repository = Self { sandbox: sandbox.clone(), path, files, serial: Cell::new(0) };
        repository.import(|script| repository.write_commit(script, MAIN, Change::Sources(files)));
        repository.add(MAIN, MAIN, commits - 1, Change::Sources(1));
        repository
    }

    /// A repository whose `main` is the `HEAD` of the clone at `from`, with the tags in that history.
    pub fn fetch(sandbox: &Arc<Sandbox>, from: &str) -> Self {
        let path = sandbox.fresh_path("seed");
        sandbox.git(&["init", "--bare", "--template="]).arg(&path).run().succeeds();
        let repository = Self { sandbox: sandbox.clone(), path, files: 500, serial: Cell::new(0) };
        let mut fetch = repository.command(&["fetch", "--keep", from, &format!("HEAD:{MAIN}")]);
        fetch.start().wait_up_to(Duration::from_secs(1800)).succeeds();
        let date = repository.git(&["log", "-1", "--format=%ct", MAIN]).parse::<usize>();
        repository.serial.set(date.expect("git prints a number").saturating_sub(FIRST_DATE) + 1);
        repository
    }

    /// A repository with only the history of `revision`, as its `main`.
    pub fn up_to(&self, revision: &str) -> Self {
        let source = self.copy();
        source.git(&["update-ref", MAIN, revision]);
        Self::fetch(&self.sandbox, &source.path.display().to_string())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The bytes of its packs.
    pub fn size(&self) -> u64 {
        let packs = fs::read_dir(self.path.join("objects/pack")).expect("the sandbox is readable");
        let paths = packs.flatten().map(|entry| entry.path());
        let packs = paths.filter(|path| path.extension().is_some_and(|it| it == "pack"));
        packs.flat_map(fs::metadata).map(|metadata| metadata.len()).sum()
    }

    /// Has the next commits differ from those of other copies.
    pub fn skip_serials(&self, count: usize) {
        self.serial.set(self.serial.get() + count);
    }

    /// A copy in a new folder.
    pub fn copy(&self) -> Self {
        let path = self.sandbox.fresh_path("copy");
        self.sandbox.git(&["init", "--bare", "--template="]).arg(&path).run().succeeds();
        self.copy_into(path)
    }

    /// Gives the bare repository at `path` these objects and refs, in place of its own.
    pub fn copy_into(&self, path: PathBuf) -> Self {
        self.git(&["pack-refs", "--all"]);
        let link = || -> io::Result<()> {
            for (folder, inner) in [("objects", "pack"), ("refs", "heads")] {
                fs::remove_dir_all(path.join(folder))?;
                fs::create_dir_all(path.join(folder).join(inner))?;
            }
            for pack in fs::read_dir(self.path.join("objects/pack"))? {
                let pack = pack?;
                fs::hard_link(pack.path(), path.join("objects/pack").join(pack.file_name()))?;
            }
            fs::copy(self.path.join("packed-refs"), path.join("packed-refs")).map(drop)
        };
        link().expect("the sandbox is writable");
        let copy =
            Self { sandbox: self.sandbox.clone(), path, serial: self.serial.clone(), ..*self };
        copy.git(&["config", "core.bigFileThreshold", "1m"]);
        copy
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.git(args);
        command.current_dir(&self.path);
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        self.command(args).run().succeeds().stdout.trim().into()
    }

    /// Points `branch` at `count` new commits on top of `base`.
    pub fn add(&self, branch: &str, base: &str, count: usize, change: Change) {
        if matches!(change, Change::LargeFiles(_)) {
            self.git(&["config", "core.compression", "0"]);
        }
        let base = self.git(&["rev-parse", base]);
        self.import(|script| {
            writeln!(script, "reset {branch}\nfrom {base}")?;
            (0..count).try_for_each(|_| self.write_commit(script, branch, change))
        });
    }

    /// Points `branch` at one new commit on top of `base`, which writes these paths and texts.
    pub fn put(&self, branch: &str, base: &str, files: &[(String, String)]) {
        let base = self.git(&["rev-parse", base]);
        self.import(|script| {
            writeln!(script, "reset {branch}\nfrom {base}")?;
            self.write_commit(script, branch, Change::Sources(0))?;
            files.iter().try_for_each(|(path, text)| write_file(script, path, text.as_bytes()))
        });
    }

    /// Makes `count` branches below `prefix`, at `tip`.
    pub fn add_branches(&self, prefix: &str, tip: &str, count: usize) {
        let tip = self.git(&["rev-parse", tip]);
        self.import(|script| {
            (0..count).try_for_each(|n| writeln!(script, "reset {prefix}/{n}\nfrom {tip}"))
        });
    }

    /// Makes `count` branches below `prefix`. Each has a commit of its own, on one of the last 100 of `main`.
    pub fn add_forks(&self, prefix: &str, count: usize) {
        let bases = self.git(&["rev-list", "--first-parent", "--max-count=100", MAIN]);
        self.import(|script| {
            bases.lines().cycle().take(count).enumerate().try_for_each(|(n, base)| {
                writeln!(script, "reset {prefix}/{n}\nfrom {base}")?;
                self.write_commit(script, &format!("{prefix}/{n}"), Change::Sources(1))
            })
        });
    }

    /// Adds `count` merges to `main`, each of a branch with three commits that change one file.
    pub fn add_merges(&self, count: usize) {
        let (base, topic) = (self.git(&["rev-parse", MAIN]), "refs/heads/topic");
        self.import(|script| {
            writeln!(script, "reset {MAIN}\nfrom {base}")?;
            (0..count).try_for_each(|n| {
                writeln!(script, "reset {topic}\nfrom {MAIN}")?;
                let (path, mut text) = (path_of(n % self.files), String::new());
                for _ in 0..3 {
                    text = source(n % self.files, self.serial.get());
                    self.write_commit(script, topic, Change::Sources(0))?;
                    write_file(script, &path, text.as_bytes())?;
                }
                self.write_commit(script, MAIN, Change::Sources(0))?;
                writeln!(script, "merge {topic}")?;
                write_file(script, &path, text.as_bytes())
            })
        });
        self.git(&["update-ref", "-d", topic]);
    }

    fn import(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        // Everything stays in packs, which `copy_into` links.
        let mut command =
            self.command(&["-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--force"]);
        let mut git = command.stdin(Stdio::piped()).spawn().expect("git starts");
        let mut script = BufWriter::new(git.stdin.take().expect("its input is piped"));
        write(&mut script).and_then(|()| script.flush()).expect("git reads the script");
        drop(script);
        assert!(git.wait().expect("git was started").success(), "git fast-import failed");
    }

    fn write_commit(&self, script: &mut dyn Write, branch: &str, change: Change) -> io::Result<()> {
        let serial = self.serial.replace(self.serial.get() + 1);
        let (date, message) = (FIRST_DATE + serial, format!("Change {serial}"));
        writeln!(script, "commit {branch}\ncommitter agent <agent@example.com> {date} +0000")?;
        writeln!(script, "data {}\n{message}", message.len())?;
        let mut put = |path: String, content: &[u8]| write_file(script, &path, content);
        match change {
            Change::Sources(count) => (0..count).try_for_each(|n| {
                let file = (serial * 7919 + n) % self.files;
                put(path_of(file), source(file, serial).as_bytes())
            }),
            Change::LargeFiles(count) => {
                let (mut dice, mut noise) = (fastrand::Rng::with_seed(1), vec![0; LARGE_FILE]);
                (0..count).try_for_each(|n| {
                    dice.fill(&mut noise);
                    put(format!("assets/{n}.bin"), &noise)
                })
            }
        }
    }
}

fn write_file(script: &mut dyn Write, path: &str, content: &[u8]) -> io::Result<()> {
    writeln!(script, "M 644 inline {path}\ndata {}", content.len())?;
    script.write_all(content)
}

fn path_of(file: usize) -> String {
    format!("src/part_{}/module_{}/file_{file}.rs", file / 500, file / 25)
}

fn source(file: usize, revision: usize) -> String {
    let mut dice = fastrand::Rng::with_seed(file as u64);
    let lines = (1..LINES).map(|n| format!("pub fn step_{n}() -> u32 {{ {} }}\n", dice.u32(..)));
    lines.chain([format!("pub const REVISION: usize = {revision};\n")]).collect()
}

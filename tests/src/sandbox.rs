//! A temporary folder in which programs run cut off from the user's environment.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
};

use tempfile::TempDir;

pub(crate) const FOLDER_PREFIX: &str = "vaubaan-test-";

/// 2026-01-01T00:00:00Z, the date of each repository's first commit.
pub(crate) const EPOCH: u64 = 1_767_225_600;

const GIT_CONFIG: &str = "[init]\ndefaultBranch = main\n[advice]\ndetachedHead = false\n[core]\nfsync = none\n\
    [gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// The git commands that write the time into an object.
const DATED: [&str; 9] =
    ["am", "cherry-pick", "commit", "commit-tree", "merge", "pull", "rebase", "revert", "tag"];

/// A folder with a home of its own, removed when dropped.
pub struct Sandbox {
    folder: TempDir,
    clock: AtomicU64,
    names: AtomicU64,
}

impl Default for Sandbox {
    fn default() -> Self {
        let folder = TempDir::with_prefix(FOLDER_PREFIX).expect("the temporary folder is writable");
        let sandbox = Self { folder, clock: EPOCH.into(), names: 0.into() };
        sandbox.write("home/.gitconfig", GIT_CONFIG);
        fs::create_dir(sandbox.path().join("tmp")).expect("the sandbox is writable");
        sandbox
    }
}

impl Sandbox {
    /// The folder, which is also where commands run unless told otherwise.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file below the folder, and returns its whole path.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> String {
        let path = self.path().join(path);
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, content));
        written.unwrap_or_else(|error| panic!("cannot write {path:?}: {error}"));
        path.display().to_string()
    }

    /// A path in the folder that nothing has used: `STEM-1`, then `STEM-2`.
    pub fn fresh_path(&self, stem: &str) -> PathBuf {
        self.path().join(format!("{stem}-{}", self.names.fetch_add(1, Ordering::SeqCst) + 1))
    }

    /// Any program, with only `PATH` from the real environment: no proxy, credentials or git configuration.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear();
        // The second lets a coverage run see into the gateway.
        command.envs(
            ["PATH", "LLVM_PROFILE_FILE"]
                .into_iter()
                .filter_map(|name| Some((name, env::var_os(name)?))),
        );
        command.env("HOME", self.path().join("home")).env("TMPDIR", self.path().join("tmp"));
        command.envs([
            ("TZ", "UTC"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_EDITOR", "true"),
        ]);
        self.sign_as(&mut command, "agent");
        command
    }

    /// The built `vaubaan`, with no settings.
    pub fn vaubaan(&self, args: &[&str]) -> Command {
        let mut command = self.command(vaubaan_binary());
        command.args(args);
        command
    }

    /// Git. Each command that makes commits or tags moves the clock on a second, so ids are distinct and stable.
    pub fn git(&self, args: &[&str]) -> Command {
        if args.iter().any(|arg| DATED.contains(arg)) {
            self.clock.fetch_add(1, Ordering::SeqCst);
        }
        let named = env::var_os("VAUBAAN_TEST_GIT").map(PathBuf::from);
        let mut command =
            self.command(named.unwrap_or_else(|| test_backend::Options::default().git));
        command.args(args);
        command
    }

    pub(crate) fn sign_as(&self, command: &mut Command, name: &str) {
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), name);
            command.env(format!("GIT_{role}_EMAIL"), format!("{name}@example.com"));
            command.env(
                format!("GIT_{role}_DATE"),
                format!("{} +0000", self.clock.load(Ordering::SeqCst)),
            );
        }
    }
}

/// The binary under test: `VAUBAAN_BIN`, or the one that Cargo built with the running program's profile.
pub fn vaubaan_binary() -> PathBuf {
    if let Some(named) = env::var_os("VAUBAAN_BIN") {
        return fs::canonicalize(&named)
            .unwrap_or_else(|error| panic!("VAUBAAN_BIN is {named:?}: {error}"));
    }
    let this = env::current_exe().expect("the running program has a path");
    let built = this
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join("vaubaan"))
        .find(|path| path.is_file());
    built.expect("vaubaan is not built: run `cargo build` first, or set VAUBAAN_BIN")
}

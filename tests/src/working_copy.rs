//! A clone in which an agent or a person works.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use crate::{Output, Run, Running, Sandbox};

/// A git repository with a working tree. Its remote is `origin`.
pub struct WorkingCopy {
    sandbox: Arc<Sandbox>,
    path: PathBuf,
    author: &'static str,
}

impl WorkingCopy {
    #[track_caller]
    pub(crate) fn clone_of(
        sandbox: &Arc<Sandbox>,
        author: &'static str,
        url: &str,
        flags: &[&str],
    ) -> Self {
        let copy = Self::in_new_folder(sandbox, author);
        copy.git(&[&["clone", "--template="], flags, &[url, "."]].concat());
        copy
    }

    #[track_caller]
    pub(crate) fn init(sandbox: &Arc<Sandbox>, url: &str, flags: &[&str]) -> Self {
        let copy = Self::in_new_folder(sandbox, "agent");
        copy.git(&[&["init", "--template="], flags].concat());
        copy.git(&["remote", "add", "origin", url]);
        copy
    }

    fn in_new_folder(sandbox: &Arc<Sandbox>, author: &'static str) -> Self {
        let path = sandbox.fresh_path(author);
        fs::create_dir(&path).expect("the sandbox is writable");
        Self { sandbox: sandbox.clone(), path, author }
    }

    /// The top of the working tree.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Git in this folder, to adjust and then [run](Run).
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.git(args);
        self.sandbox.sign_as(command.current_dir(&self.path), self.author);
        command
    }

    /// Runs git, however it ends.
    #[track_caller]
    pub fn try_git(&self, args: &[&str]) -> Output {
        self.command(args).run()
    }

    /// Runs git, which must succeed, and returns its standard output, trimmed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.try_git(args).succeeds().stdout.trim().into()
    }

    /// Runs one line of `sh` in this folder, however it ends.
    #[track_caller]
    pub fn shell(&self, line: &str) -> Output {
        let mut command = self.sandbox.command("sh");
        self.sandbox.sign_as(command.args(["-c", line]).current_dir(&self.path), self.author);
        command.run()
    }

    /// Starts git in the background.
    pub fn spawn(&self, args: &[&str]) -> Running {
        self.command(args).start()
    }

    /// Runs `git push origin` with these space-separated arguments, however it ends.
    #[track_caller]
    pub fn push(&self, args: &str) -> Output {
        self.spawn_push(args).wait()
    }

    /// Starts `git push origin` with these space-separated arguments in the background.
    pub fn spawn_push(&self, args: &str) -> Running {
        self.command(&["push", "origin"]).args(args.split_whitespace()).start()
    }

    /// Writes a file, making its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        self.sandbox.write(self.path.join(path), content);
        self
    }

    /// Writes a file of `size` bytes that do not compress, the same for the same `seed`.
    pub fn write_noise(&self, path: impl AsRef<Path>, size: usize, seed: u64) -> &Self {
        let mut noise = vec![0; size];
        fastrand::Rng::with_seed(seed).fill(&mut noise);
        self.write(path, noise)
    }

    /// Reads a text file.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path.join(path)).expect("the file is there, and is text")
    }

    /// Removes a tracked file or folder.
    #[track_caller]
    pub fn remove(&self, path: &str) -> &Self {
        self.git(&["rm", "-r", "--force", "--", path]);
        self
    }

    /// Commits all that has changed, if anything has, and returns the new commit's id.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.head()
    }

    /// Writes a file and commits it.
    #[track_caller]
    pub fn commit_file(&self, path: &str, content: impl AsRef<[u8]>) -> String {
        self.write(path, content).commit(&format!("Change {path}"))
    }

    /// Makes a branch at HEAD, and switches to it.
    #[track_caller]
    pub fn branch(&self, name: &str) -> &Self {
        self.git(&["switch", "--create", name]);
        self
    }

    /// The id of HEAD.
    #[track_caller]
    pub fn head(&self) -> String {
        self.id("HEAD")
    }

    /// The id of any revision.
    #[track_caller]
    pub fn id(&self, revision: &str) -> String {
        self.git(&["rev-parse", "--verify", revision])
    }

    /// A pack of what these revisions reach, such as `["HEAD", "^origin/main"]`.
    #[track_caller]
    pub fn pack(&self, revisions: &[&str]) -> Vec<u8> {
        let input = revisions.join("\n") + "\n";
        self.command(&["pack-objects", "--revs", "--stdout"])
            .run_with_input(input.as_bytes())
            .succeeds()
            .stdout_bytes
    }
}

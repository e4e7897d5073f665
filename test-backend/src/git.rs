//! Builds every git command that the stand-in runs. The commands ignore the user's git
//! configuration.

use std::{
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::Error;

const SETTINGS: [(&str, &str); 6] = [
    ("core.logAllRefUpdates", "always"),
    ("core.fsync", "none"),
    ("core.useReplaceRefs", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("receive.autogc", "false"),
];

/// A git program, and the repository that it runs in.
#[derive(Clone)]
pub(crate) struct Git {
    program: PathBuf,
    dir: PathBuf,
    settings: Vec<(String, String)>,
    quarantine: Option<PathBuf>,
}

impl Git {
    pub fn new(program: &Path, dir: &Path) -> Self {
        let settings =
            SETTINGS.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        Self { program: program.into(), dir: dir.into(), settings, quarantine: None }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The same program in another folder.
    pub fn at(&self, dir: &Path) -> Self {
        Self::new(&self.program, dir)
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.push((key.into(), value.to_string()));
        self
    }

    /// Writes objects to `dir`, and reads them from there and from the repository.
    pub fn quarantined(mut self, dir: &Path) -> Self {
        self.quarantine = Some(dir.into());
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(&self.dir).env_clear().stdin(Stdio::null());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_COMMITTER_NAME", "GitHub"),
            ("GIT_COMMITTER_EMAIL", "noreply@github.invalid"),
            ("TZ", "UTC"),
        ]);
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (key, value)) in self.settings.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        if let Some(quarantine) = &self.quarantine {
            command
                .env("GIT_OBJECT_DIRECTORY", quarantine)
                .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects");
        }
        command
    }

    pub fn bytes(&self, args: &[&str]) -> Result<Vec<u8>, Error> {
        self.bytes_from(args, Stdio::null())
    }

    pub fn bytes_from(&self, args: &[&str], stdin: impl Into<Stdio>) -> Result<Vec<u8>, Error> {
        let output = self.command(args).stdin(stdin).output();
        let output = output.map_err(|error| Error::NoGit(self.program.clone(), error))?;
        if !output.status.success() {
            return Err(Error::Git(String::from_utf8_lossy(&output.stderr).trim().into()));
        }
        Ok(output.stdout)
    }

    /// Standard output, without its last line break.
    pub fn text(&self, args: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?).trim_end_matches('\n').into())
    }

    /// Standard output, given `input` on standard input.
    pub fn text_from(&self, args: &[&str], input: &str) -> Result<String, Error> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        Ok(String::from_utf8_lossy(&self.bytes_from(args, file)?).into())
    }

    pub fn is_ancestor(&self, ancestor: &str, descendant: &str) -> bool {
        self.bytes(&["merge-base", "--is-ancestor", "--end-of-options", ancestor, descendant])
            .is_ok()
    }
}

/// The whole path of the `git` on `PATH`. Given only a name and a cleared environment, `Command` starts a program with
/// `fork`, whose cost grows with this process's memory.
pub(crate) fn on_path() -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut programs = std::env::split_paths(&folders).map(|folder| folder.join("git"));
    programs.find(|it| it.is_absolute() && it.is_file()).unwrap_or("git".into())
}

/// Whether `text` is a full SHA-1 object id.
pub(crate) fn is_object_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

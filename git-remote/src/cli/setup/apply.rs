//! Writing the set-up to disk, where the agent cannot commit it: the presets flag these files.

use std::{
    env, fmt, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::{Agent, Rewrite, Setup, merge};

/// Of a clone's remotes and submodules, so many are looked at.
const MAX_ADDRESSES: usize = 5000;

#[derive(Serialize)]
pub(super) struct File {
    path: PathBuf,
    outcome: Outcome,
    #[serde(skip)]
    text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Written,
    Unchanged,
    /// Left alone, because the change would show in the agent's next commit.
    Tracked,
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match self.outcome {
            Outcome::Written => write!(f, "Wrote {path}"),
            Outcome::Unchanged => write!(f, "{path} is up to date"),
            Outcome::Tracked => write!(
                f,
                "Left {path} alone, as git tracks it. Name another file with --mcp-file or --instructions-file."
            ),
        }
    }
}

/// Works out every file before it writes one.
pub(super) fn apply(setup: &Setup, agent: Agent) -> Result<Vec<File>> {
    let config = |text: &str| merge::marked(text, &setup.git_config, |mark| format!("# {mark}"));
    let instructions =
        |text: &str| merge::marked(text, setup.instructions, |mark| format!("<!-- {mark} -->"));
    let mut files = vec![
        plan(&global_config()?, config)?,
        plan(&setup.mcp_file, |text| agent.merge(text, &setup.mcp))?,
        plan(&setup.instructions_file, instructions)?,
    ];
    for file in &mut files[1..] {
        if file.outcome == Outcome::Written
            && git_on(&file.path, &["ls-files", "--error-unmatch"]).is_some()
        {
            file.outcome = Outcome::Tracked;
        }
    }
    files.iter().try_for_each(write)?;
    for file in files[1..].iter().filter(|file| file.outcome != Outcome::Tracked) {
        exclude(&file.path)?;
    }
    Ok(files)
}

pub(super) fn path_in_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub(super) fn home() -> Result<PathBuf> {
    env::home_dir().context("There is no home folder. Set HOME.")
}

/// The file that `git config --global` writes.
fn global_config() -> Result<PathBuf> {
    if let Some(path) = path_in_variable("GIT_CONFIG_GLOBAL") {
        return Ok(path);
    }
    let home = home()?;
    let usual = home.join(".gitconfig");
    let other =
        path_in_variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("git/config");
    Ok(if !usual.exists() && other.exists() { other } else { usual })
}

fn plan(path: &Path, merge: impl FnOnce(&str) -> Result<String>) -> Result<File> {
    let planned = || -> Result<File> {
        // A link is kept, and its target written.
        let (path, old) = match fs::canonicalize(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (std::path::absolute(path)?, String::new())
            }
            Ok(path) if !path.is_file() => bail!("it is not a file"),
            found => (found?, fs::read_to_string(path)?),
        };
        let text = merge(&old)?;
        let outcome = if text == old { Outcome::Unchanged } else { Outcome::Written };
        Ok(File { path, outcome, text })
    };
    planned().with_context(|| format!("Put {} right, then run this again", path.display()))
}

/// Replaces a file in one step, so that a full disk loses nothing.
fn write(File { path, outcome, text }: &File) -> Result<()> {
    let replace = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let Ok(old) = fs::metadata(path) else { return fs::write(path, text) };
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(text.as_bytes())?;
        new.as_file().set_permissions(old.permissions())?;
        Ok(new.persist(path).map(drop)?)
    };
    if *outcome == Outcome::Written {
        replace().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// What git prints, if it succeeds.
fn git(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}

/// Runs git in a file's folder, with the file's name as its last argument.
fn git_on(path: &Path, args: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    command.current_dir(path.parent()?).arg("--literal-pathspecs").args(args);
    git(command.arg("--").arg(path.file_name()?))
}

/// Keeps `git add --all` away from a file, if it is in a work tree.
fn exclude(path: &Path) -> Result<()> {
    let untracked =
        git_on(path, &["ls-files", "-z", "--others", "--exclude-standard", "--full-name"]);
    let Some(name) = untracked.as_deref().and_then(|name| name.strip_suffix('\0')) else {
        return Ok(());
    };
    let folder = path.parent().unwrap_or(path);
    let list = git(Command::new("git").current_dir(folder).args([
        "rev-parse",
        "--git-path",
        "info/exclude",
    ]));
    let list = folder.join(list.context("git does not say where its info/exclude is")?.trim_end());
    let escaped =
        name.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c]));
    let pattern: String = escaped.collect();
    write(&plan(&list, |text| Ok(format!("{text}\n/{pattern}\n")))?)
}

/// The entries of git's configuration, or of the file that `source` chooses, whose keys match a pattern.
fn entries(source: &[&str], keys: &str) -> Vec<(String, String)> {
    let listed =
        git(Command::new("git").arg("config").args(source).args(["-z", "--get-regexp", keys]));
    let listed = listed.unwrap_or_default();
    let pairs = listed.split('\0').filter_map(|entry| entry.split_once('\n'));
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// The addresses of the remotes and submodules of the clone that this runs in, if any.
pub(super) fn addresses_in_use() -> Vec<String> {
    let sources: [&[&str]; 2] = [&[], &["--blob", "HEAD:.gitmodules"]];
    let found = sources.into_iter().flat_map(|it| entries(it, r"^(remote|submodule)\..*url$"));
    found.map(|(_, address)| address).take(MAX_ADDRESSES).collect()
}

/// Fails if another rewrite in git's configuration wins over ours. Its target is not shown: it often holds a token.
pub(super) fn check_other_rewrites(rewrites: &[Rewrite]) -> Result<()> {
    for (key, prefix) in entries(&[], r"^url\..*insteadof$") {
        let is_ours =
            rewrites.iter().any(|rewrite| key.starts_with(&format!("url.{}.", rewrite.to)));
        let for_pushes = key.ends_with(".pushinsteadof");
        let wins =
            |ours: &String| prefix.starts_with(ours) || (for_pushes && ours.starts_with(&prefix));
        if !is_ours && rewrites.iter().flat_map(|rewrite| &rewrite.from).any(wins) {
            bail!(
                "Another rule in git's configuration sends {prefix} around the gateway. Find it with \
                 `git config --show-origin --get-regexp insteadof`, and remove it."
            );
        }
    }
    Ok(())
}

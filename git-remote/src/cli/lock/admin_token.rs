//! Getting an admin's token for the forge, for one run: from a file, a terminal or a pipe, and never from an argument.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use console::Term;
use secrecy::SecretString;
use url::Url;

use crate::domain::{lock::LockReport, text, token};

/// Several times the longest token that GitHub issues.
const MAX_BYTES: u64 = 4096;

/// `api` is where the token will be sent.
pub(super) fn read(file: Option<&Path>, planned: &LockReport, api: &Url) -> Result<SecretString> {
    let (terminal, repository) = (Term::stderr(), &planned.repository);
    let (forge, words) = (planned.forge, &planned.forge.traits().lock);
    let needed = format!(
        "Making the lock needs an admin's {forge} token, with {} on {repository}.",
        words.admin_permission
    );
    let typed = match file.filter(|path| *path != Path::new("-")) {
        // The path is left out of the message, since a token may have been typed in its place.
        Some(path) => File::open(path)
            .and_then(|file| first_line(BufReader::new(file)))
            .context("cannot read the file that --token-file names")?,
        None if !io::stdin().is_terminal() => {
            eprintln!("Reading an admin's {forge} token from standard input.");
            first_line(io::stdin().lock()).context("cannot read the token")?
        }
        None if terminal.is_term() => {
            for line in planned.changes.iter().chain(&planned.costs) {
                terminal.write_line(&format!("- {}", text::plain(line)))?;
            }
            terminal.write_str(&format!(
                "\n{needed}\nIt is sent only to the API of {api} and is not stored.\nToken (not shown): "
            ))?;
            terminal.read_secure_line().context("cannot read the token")?
        }
        None => String::new(),
    };
    let typed = typed.trim_start_matches('\u{feff}').trim();
    let import = words
        .import_page
        .map(|_| format!(" Or leave out --apply, and import the {} at {forge}.", words.noun));
    let import = import.unwrap_or_default();
    ensure!(
        !typed.is_empty(),
        "{needed} None was given, and nothing was changed. Run this in a terminal, pipe the token in, or name its \
         file with --token-file.{import}"
    );
    ensure!(
        ![token::KEY_PREFIX, token::TOKEN_PREFIX].iter().any(|it| typed.starts_with(it)),
        "That is a token for the gateway, so it was not sent to {forge}. {needed}"
    );
    Ok(typed.into())
}

/// The first line that is not blank.
fn first_line(input: impl BufRead) -> io::Result<String> {
    let is_blank = |line: &String| line.trim_start_matches('\u{feff}').trim().is_empty();
    let line = input.take(MAX_BYTES).lines().find(|line| !line.as_ref().is_ok_and(is_blank));
    line.unwrap_or(Ok(String::new()))
}

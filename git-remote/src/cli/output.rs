//! Printing: as JSON for programs, or as lines and tables that no outside text can take over.

use std::io::{IsTerminal, Write};

use serde::Serialize;

use crate::domain::text;

/// Prints one line, with controls and invisible characters escaped.
macro_rules! say {
    () => { $crate::cli::output::raw(b"\n") };
    ($($words:tt)*) => { $crate::cli::output::raw(($crate::domain::text::plain(format!($($words)*)) + "\n").as_bytes()) };
}
pub(super) use say;

/// Writes to standard output, and ends the program if that is no longer possible.
pub(super) fn raw(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        if error.kind() != std::io::ErrorKind::BrokenPipe {
            eprintln!("error: cannot write the output: {error}");
        }
        std::process::exit(1);
    }
}

/// Asks a question at the terminal. Without a terminal, the answer is no.
pub(super) fn agrees(question: &str) -> anyhow::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    eprint!("{question} [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub json: bool,
}

impl Output {
    pub fn print<T: Serialize>(self, data: &T, for_people: impl FnOnce(&T)) -> anyhow::Result<()> {
        if self.json {
            raw((serde_json::to_string_pretty(data)? + "\n").as_bytes());
        } else {
            for_people(data);
        }
        Ok(())
    }
}

/// Prints aligned columns, or `if_empty`.
pub(super) fn table<const N: usize>(
    heads: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) {
    let rows: Vec<_> = [heads.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .map(|row| row.map(text::plain))
        .collect();
    if rows.len() == 1 {
        return say!("{if_empty}");
    }
    let widths: [usize; N] =
        std::array::from_fn(|n| rows.iter().map(|row| row[n].chars().count()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        say!("{}", cells.join("  ").trim_end());
    }
}

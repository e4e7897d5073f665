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
    let mut table = Table::new(heads);
    table.print(rows);
    table.finish(if_empty);
}

/// Aligned columns that are printed a page at a time. A later page can widen a column.
pub(super) struct Table<const N: usize> {
    /// `None` once they are printed.
    heads: Option<[String; N]>,
    widths: [usize; N],
}

impl<const N: usize> Table<N> {
    pub fn new(heads: [&str; N]) -> Self {
        Self { heads: Some(heads.map(str::to_owned)), widths: [0; N] }
    }

    pub fn print(&mut self, rows: impl IntoIterator<Item = [String; N]>) {
        let mut rows = rows.into_iter().peekable();
        let heads = self.heads.take_if(|_| rows.peek().is_some());
        let rows = Vec::from_iter(heads.into_iter().chain(rows).map(|row| row.map(text::plain)));
        for (n, width) in self.widths.iter_mut().enumerate() {
            *width = rows.iter().map(|row| row[n].chars().count()).fold(*width, usize::max);
        }
        for row in rows {
            let cells: Vec<_> =
                row.iter().zip(self.widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            say!("{}", cells.join("  ").trim_end());
        }
    }

    pub fn finish(self, if_empty: &str) {
        if self.heads.is_some() {
            say!("{if_empty}");
        }
    }
}

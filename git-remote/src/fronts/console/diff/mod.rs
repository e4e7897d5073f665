//! Diffs as people read them: fetched in one batch, coloured, explained and bounded in size.

mod highlight;
mod rows;

use std::{sync::Arc, time::Duration};

use pack_review::{
    Change, Entry, FileDiff, Hunk, LineKind,
    workflow::{self, Note},
};
use tokio::{task::spawn_blocking, time::timeout};

use self::{highlight::Highlighter, rows::Table};
use crate::{
    domain::{Kind, Result, text},
    operations::push::diff::Batch,
};

/// Bytes of HTML for the rows of one page, and of one file among several.
const ROOM_PER_PAGE: usize = 600_000;
const ROOM_PER_FILE: usize = 100_000;

/// The highlighter looks at the clock only between lines, and a grammar's first line can take long.
const WAIT_FOR_COLOURS: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Diff {
    pub table: Table,
    pub added: usize,
    pub removed: usize,
    /// What a change to a workflow does.
    pub notes: Vec<Note>,
    /// An added line has an invisible or bidirectional character.
    pub adds_unseen: bool,
    /// Why there are no lines to show.
    pub instead: Option<String>,
    /// It is too large beside other files, and may not be on its own.
    pub try_alone: bool,
}

/// One diff for each file of the batch, each from row `from_row` on. Waits for the files as long as `patience`.
pub(super) async fn load(
    fetching: impl Future<Output = Result<Batch>>,
    from_row: usize,
    patience: Duration,
) -> Result<Vec<Diff>> {
    let late = |_| Kind::Unavailable.error("The files have not arrived in time.");
    let batch = Arc::new(timeout(patience, fetching).await.map_err(late)??);

    let plain = batch.clone();
    let mut diffs: Vec<_> = spawn_blocking(move || {
        let (all, alone) =
            (plain.files.iter().zip(tables(&plain, from_row, None)), plain.files.len() == 1);
        all.map(|((change, diff), table)| describe(change, diff, table, alone)).collect()
    })
    .await?;
    let colouring = spawn_blocking(move || tables(&batch, from_row, Some(&Highlighter::start())));
    if let Ok(Ok(tables)) = timeout(WAIT_FOR_COLOURS, colouring).await {
        diffs.iter_mut().zip(tables).for_each(|(diff, table)| diff.table = table);
    }
    Ok(diffs)
}

fn tables(batch: &Batch, from_row: usize, highlighter: Option<&Highlighter>) -> Vec<Table> {
    let share = if batch.files.len() == 1 { ROOM_PER_PAGE } else { ROOM_PER_FILE };
    let mut page_room = ROOM_PER_PAGE;
    let table = |(change, diff): &(Change, FileDiff)| {
        let FileDiff::Text { hunks, .. } = diff else { return Table::default() };
        let line_highlighter =
            highlighter.and_then(|it| it.line_highlighter(&change.path.to_string()));
        let mut room = share.min(page_room);
        page_room -= room;
        let table = rows::table(hunks, from_row, &mut room, &line_highlighter.unwrap_or_default());
        page_room += room;
        table
    };
    batch.files.iter().map(table).collect()
}

fn describe(change: &Change, diff: &FileDiff, table: Table, alone: bool) -> Diff {
    let FileDiff::Text { old, new, hunks } = diff else {
        let try_alone = !alone && matches!(diff, FileDiff::TooLarge { .. });
        return Diff { instead: Some(without_lines(change, diff)), try_alone, ..Diff::default() };
    };
    let (before, after) = (change.old.map(|_| old.as_slice()), change.new.map(|_| new.as_slice()));
    let is_workflow = is_workflow(&change.path.to_string());
    Diff {
        table,
        added: lines(hunks, LineKind::Added).count(),
        removed: lines(hunks, LineKind::Removed).count(),
        notes: if is_workflow { workflow::explain(before, after) } else { Vec::new() },
        adds_unseen: lines(hunks, LineKind::Added).any(has_unseen),
        instead: hunks.is_empty().then(|| without_lines(change, diff)),
        try_alone: false,
    }
}

fn lines(hunks: &[Hunk], wanted: LineKind) -> impl Iterator<Item = &[u8]> {
    let all = hunks.iter().flat_map(|hunk| &hunk.lines);
    all.filter(move |(kind, _)| *kind == wanted).map(|(_, line)| line.as_slice())
}

fn has_unseen(line: &[u8]) -> bool {
    rows::split_ending(line).0.chars().any(|c| c != '\t' && text::is_deceptive(c))
}

fn is_workflow(path: &str) -> bool {
    let path = path.to_lowercase();
    let stem = path.strip_suffix(".yml").or_else(|| path.strip_suffix(".yaml"));
    stem.is_some_and(|stem| {
        stem.starts_with(".github/workflows/") || stem.rsplit('/').next() == Some("action")
    })
}

fn without_lines(change: &Change, diff: &FileDiff) -> String {
    let sizes =
        |old: &u64, new: &u64| format!("{} before, {} after", text::size(*old), text::size(*new));
    let at =
        |side: Option<Entry>| side.map_or("nothing".to_owned(), |entry| format!("`{}`", entry.id));
    match diff {
        FileDiff::Binary { old_size, new_size } => {
            format!("A binary file: {}.", sizes(old_size, new_size))
        }
        FileDiff::TooLarge { old_size, new_size } => {
            format!("Too large to show here: {}.", sizes(old_size, new_size))
        }
        FileDiff::Submodule => {
            format!(
                "The submodule pointed at {}, and now points at {}.",
                at(change.old),
                at(change.new)
            )
        }
        FileDiff::Text { .. } if change.old == change.new => {
            "Changed, and then changed back by a later commit.".to_owned()
        }
        FileDiff::Text { new, .. } if new.is_empty() => "An empty file.".to_owned(),
        FileDiff::Text { .. } => "The content is the same.".to_owned(),
    }
}

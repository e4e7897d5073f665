//! Diffs as people read them: coloured, explained and bounded in size.

mod highlight;
mod rows;

use std::{sync::Arc, time::Duration};

use pack_review::LineKind;
use tokio::{task::spawn_blocking, time::timeout};

pub(super) use self::rows::Window;
use self::{highlight::Highlighter, rows::Table};
use crate::{
    domain::{
        Result,
        diff::{Content, Note, Packages},
    },
    operations::push::diff::Batch,
};

/// Bytes of HTML for the rows of one page, and of one file among several.
const ROOM_PER_PAGE: usize = 600_000;
const ROOM_PER_FILE: usize = 100_000;

/// The highlighter looks at the clock only between lines, and a grammar's first line can take long.
const WAIT_FOR_COLOURS: Duration = Duration::from_millis(400);

pub(super) struct Diff {
    pub table: Table,
    pub added: usize,
    pub removed: usize,
    pub notes: Vec<Note>,
    pub packages: Option<Packages>,
    pub remarks: Vec<&'static str>,
    /// Why there are no lines to show.
    pub instead: Option<String>,
    pub failed: bool,
    pub too_large: bool,
}

/// One diff for each file of the batch.
pub(super) async fn of(batch: Batch, window: Window) -> Result<Vec<Diff>> {
    let describe = move |(content, table): (&Content, Table)| Diff {
        table,
        added: content.lines(LineKind::Added).count(),
        removed: content.lines(LineKind::Removed).count(),
        notes: content.notes(),
        packages: content.packages.clone(),
        remarks: content.remarks(),
        instead: content.instead(),
        failed: content.diff.is_err(),
        too_large: content.is_too_large(),
    };
    let batch = Arc::new(batch);
    let plain = batch.clone();
    let mut diffs: Vec<_> = spawn_blocking(move || {
        plain.files.iter().zip(tables(&plain, window, None)).map(describe).collect()
    })
    .await?;
    let colouring = spawn_blocking(move || tables(&batch, window, Some(&Highlighter::start())));
    if let Ok(Ok(tables)) = timeout(WAIT_FOR_COLOURS, colouring).await {
        diffs.iter_mut().zip(tables).for_each(|(diff, table)| diff.table = table);
    }
    Ok(diffs)
}

fn tables(batch: &Batch, window: Window, highlighter: Option<&Highlighter>) -> Vec<Table> {
    let share = if batch.files.len() == 1 { ROOM_PER_PAGE } else { ROOM_PER_FILE };
    let mut page_room = ROOM_PER_PAGE;
    let table = |content: &Content| {
        let path = content.file.change.path.to_string();
        let line_highlighter = highlighter.and_then(|it| it.line_highlighter(&path));
        let mut room = share.min(page_room);
        page_room -= room;
        let table =
            rows::table(content.hunks(), window, &mut room, &line_highlighter.unwrap_or_default());
        page_room += room;
        table
    };
    batch.files.iter().map(table).collect()
}

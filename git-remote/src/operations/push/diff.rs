//! The diffs of a stored push, from any process and with an empty cache.

use std::{path::PathBuf, sync::Arc, time::Duration};

use pack_review::{Change, FileDiff, LineKind, RepoPath, Report, Scanner};
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa::ToSchema;

use crate::{
    domain::{
        Kind, PushId, Result,
        push::{Caller, Objects},
        text,
    },
    forge::Forge,
    store::{self, Store},
};

/// The most files that one call may diff.
pub(crate) const MAX_FILES: usize = 100;

/// A batch can hold tens of megabytes, and outlives a request that gave up on it.
static BATCHES: Semaphore = Semaphore::const_new(8);

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Patches {
    /// How many there are in all.
    pub total: usize,
    pub patches: Vec<Patch>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Patch {
    pub path: String,
    /// A rule matched it. Flagged changes come first, one for each commit that made one.
    pub flagged: bool,
    pub commit: Option<String>,
    /// git's modes, such as `100644`. Null where the file does not exist.
    pub old_mode: Option<String>,
    pub new_mode: Option<String>,
    /// The hunks of a unified diff, or a sentence about a file that has none.
    pub text: String,
    /// The file is too large for this page. It may not be for a page of one.
    pub too_large: bool,
}

/// The net changes to the files that no rule flagged.
pub(crate) fn unflagged(report: &Report) -> impl Iterator<Item = &Change> {
    let flagged: std::collections::HashSet<_> =
        report.flagged.iter().map(|change| &change.path).collect();
    report.files.iter().filter(move |change| !flagged.contains(&change.path))
}

/// Changes with their diffs, in which secrets are masked.
pub(crate) struct Batch {
    pub files: Vec<(Change, FileDiff)>,
    _permit: SemaphorePermit<'static>,
}

pub(crate) struct Diffs {
    pub store: Store,
    pub forge: Forge,
    pub scanner: Arc<Scanner>,
    pub scratch: PathBuf,
    /// How long it is worth waiting for a batch.
    pub patience: Duration,
}

impl Diffs {
    /// The repository's page at the forge.
    pub fn web_url(&self, repository: &str) -> String {
        repository.parse().map(|name| self.forge.web_url(&name)).unwrap_or_default()
    }

    /// The diffs of these changes of a push.
    pub async fn batch(&self, by: Caller<'_>, id: &PushId, changes: Vec<Change>) -> Result<Batch> {
        let push = store::pushes::get_for(&mut self.store.read().await?, by, id).await?;
        let _permit = BATCHES.acquire().await.expect("nothing closes this semaphore");
        let pack = match push.objects {
            Objects::Nowhere => {
                return Err(
                    Kind::NotFound.error("This push's files were not kept, so there is no diff.")
                );
            }
            Objects::Database => store::packs::load(&self.store, id, &self.scratch).await?,
            Objects::Github => None,
        };
        let (objects, scanner) =
            (self.forge.remote(&push.repository).objects(), self.scanner.clone());
        let work = move || {
            let diffs = pack_review::diffs(&changes, pack, &objects)?;
            let mut files = Vec::from_iter(changes.into_iter().zip(diffs));
            files.iter_mut().for_each(|(change, diff)| mask(&scanner, &change.path, diff));
            Ok(Batch { files, _permit })
        };
        tokio::task::spawn_blocking(work).await?
    }

    /// One page of a push's changes, as text.
    pub async fn patches(
        &self,
        by: Caller<'_>,
        id: &PushId,
        offset: usize,
        limit: usize,
    ) -> Result<Patches> {
        let mut conn = self.store.read().await?;
        store::pushes::get_for(&mut conn, by, id).await?;
        let report = store::reports::get(&mut conn, id).await?;
        drop(conn);
        let all: Vec<_> = report.flagged.iter().chain(unflagged(&report)).collect();
        let page: Vec<_> = all
            .iter()
            .skip(offset)
            .take(limit.min(MAX_FILES))
            .map(|&change| change.clone())
            .collect();
        let batch = self.batch(by, id, page).await?;
        let patch = |(index, (change, diff)): (usize, &(Change, FileDiff))| Patch {
            path: change.path.to_string(),
            flagged: offset + index < report.flagged.len(),
            commit: change.commit.map(|id| id.to_string()),
            old_mode: change.old.map(|entry| format!("{:o}", entry.mode)),
            new_mode: change.new.map(|entry| format!("{:o}", entry.mode)),
            text: unified(change, diff),
            too_large: matches!(diff, FileDiff::TooLarge { .. }),
        };
        Ok(Patches {
            total: all.len(),
            patches: batch.files.iter().enumerate().map(patch).collect(),
        })
    }
}

/// Masks whole files, since a private key spans lines and its header may be outside the hunk.
fn mask(scanner: &Scanner, path: &RepoPath, diff: &mut FileDiff) {
    let FileDiff::Text { old, new, hunks } = diff else { return };
    for text in [&mut *old, &mut *new] {
        *text = scanner.mask_file(path, text);
    }
    let [old, new] =
        [&*old, &*new].map(|text| Vec::from_iter(text.split_inclusive(|&b| b == b'\n')));
    for hunk in hunks {
        let from = |start: u32| start.saturating_sub(1) as usize;
        let mut old = old.iter().skip(from(hunk.old_start));
        let mut new = new.iter().skip(from(hunk.new_start));
        for (kind, line) in &mut hunk.lines {
            let masked = match kind {
                LineKind::Removed => old.next(),
                LineKind::Added => new.next(),
                LineKind::Context => old.next().and(new.next()),
            };
            *line = masked.map(|masked| masked.to_vec()).unwrap_or_default();
        }
    }
}

fn unified(change: &Change, diff: &FileDiff) -> String {
    let sizes = |old: &u64, new: &u64| {
        format!("{} before, {} after.\n", text::size(*old), text::size(*new))
    };
    let hunks = match diff {
        FileDiff::Text { hunks, .. } => hunks,
        FileDiff::Binary { old_size, new_size } => {
            return format!("Binary file: {}", sizes(old_size, new_size));
        }
        FileDiff::TooLarge { old_size, new_size } => {
            return format!("Too large to show: {}", sizes(old_size, new_size));
        }
        FileDiff::Submodule => {
            let [old, new] = [change.old, change.new]
                .map(|side| side.map_or("nothing".to_owned(), |e| e.id.to_string()));
            return format!("Submodule: {old} before, {new} after.\n");
        }
    };
    let mut out = String::new();
    for hunk in hunks {
        let range = |start: u32, without: LineKind| match hunk
            .lines
            .iter()
            .filter(|(kind, _)| *kind != without)
            .count()
        {
            0 => format!("{},0", start.saturating_sub(1)),
            lines => format!("{start},{lines}"),
        };
        out += &format!(
            "@@ -{} +{} @@\n",
            range(hunk.old_start, LineKind::Added),
            range(hunk.new_start, LineKind::Removed)
        );
        for (kind, line) in &hunk.lines {
            out.push(match kind {
                LineKind::Context => ' ',
                LineKind::Added => '+',
                LineKind::Removed => '-',
            });
            out += &String::from_utf8_lossy(line);
            if !line.ends_with(b"\n") {
                out += "\n\\ No newline at end of file\n";
            }
        }
    }
    out
}

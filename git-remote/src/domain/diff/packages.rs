//! A lock file's change as a table of packages.

use pack_review::{PackageChange, RepoPath, Scanner};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::text;

const MAX_ROWS: usize = 200;
const MAX_REMARKS: usize = 5;
/// The most bytes of a name, a version, a source or a remark.
const MAX_TEXT: usize = 200;

/// The packages that a change to a lock file adds, removes and moves.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Packages {
    pub added: usize,
    pub removed: usize,
    pub moved: usize,
    /// The first 200. Those with a source or a remark come first.
    pub rows: Vec<Package>,
    /// Why there is no table, in one sentence.
    pub problem: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Package {
    /// A package that is on both sides has moved: to another version, source or hash.
    #[schema(pattern = "^(added|removed|moved)$")]
    pub change: String,
    pub name: String,
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    /// Where it came from and comes from, if that differs or is not the lock file's usual registry.
    pub old_source: Option<String>,
    pub new_source: Option<String>,
    pub remarks: Vec<String>,
}

fn change(package: &PackageChange) -> &'static str {
    match (&package.old_version, &package.new_version) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "moved",
    }
}

impl Packages {
    /// Masks and bounds what `pack-review` found in the lock file at `path`.
    pub fn new(
        found: Result<Vec<PackageChange>, String>,
        path: &RepoPath,
        scanner: &Scanner,
    ) -> Self {
        let shown = |text: &String| {
            text::cut(&String::from_utf8_lossy(&scanner.mask_file(path, text.as_bytes())), MAX_TEXT)
        };
        let all = match found {
            Ok(all) => all,
            Err(why) => {
                let problem = format!("The packages cannot be listed: the file {}.", shown(&why));
                return Self { problem: Some(problem), ..Self::default() };
            }
        };
        let row = |it: &PackageChange| Package {
            change: change(it).to_owned(),
            name: shown(&it.name),
            old_version: it.old_version.as_ref().map(shown),
            new_version: it.new_version.as_ref().map(shown),
            old_source: it.old_source.as_ref().map(shown),
            new_source: it.new_source.as_ref().map(shown),
            remarks: it.remarks.iter().take(MAX_REMARKS).map(shown).collect(),
        };
        let [added, removed, moved] = ["added", "removed", "moved"]
            .map(|wanted| all.iter().filter(|it| change(it) == wanted).count());
        let rows = all.iter().take(MAX_ROWS).map(row).collect();
        Self { added, removed, moved, rows, problem: None }
    }

    /// The sentence above the table.
    pub fn summary(&self) -> String {
        let Self { added, removed, moved, .. } = self;
        match &self.problem {
            Some(problem) => problem.clone(),
            None if self.rows.is_empty() => "No package is added, removed or moved.".to_owned(),
            None => format!("Packages: {added} added, {removed} removed, {moved} moved."),
        }
    }

    /// How many packages `rows` leaves out.
    pub fn unlisted(&self) -> usize {
        (self.added + self.removed + self.moved).saturating_sub(self.rows.len())
    }
}

impl Package {
    /// Such as "1.0.0" or "1.0.0 → 1.1.0".
    pub fn versions(&self) -> String {
        match (&self.old_version, &self.new_version) {
            (Some(old), Some(new)) if old != new => format!("{old} → {new}"),
            (old, new) => new.clone().or(old.clone()).unwrap_or_default(),
        }
    }

    /// The sources and the remarks, in one line.
    pub fn details(&self) -> String {
        let source = match (&self.old_source, &self.new_source) {
            (Some(old), Some(new)) if old != new => Some(format!("from {new}, was from {old}")),
            (_, Some(new)) => Some(format!("from {new}")),
            (old, None) => old.as_ref().map(|old| format!("was from {old}")),
        };
        Vec::from_iter(source.into_iter().chain(self.remarks.iter().cloned())).join("; ")
    }
}

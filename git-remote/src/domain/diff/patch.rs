//! The lines of one file's diff: masked, explained, and written as a unified diff.

use pack_review::{
    Entry, FileDiff, Hunk, LineKind, Scanner,
    workflow::{self, is_workflow},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{File, Packages, Role};
use crate::domain::{ForgeKind, text, workflow_rules};

/// A file with its diff, in which secrets are masked, or with the reason why it could not be read.
pub(crate) struct Content {
    pub file: File,
    pub diff: Result<FileDiff, String>,
    /// Of a lock file, if they were asked for.
    pub packages: Option<Packages>,
    /// The forge that would run it, if it is a workflow.
    pub forge: ForgeKind,
}

/// What a change does to a workflow, or why a pattern matched the file in another letter case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = FileNote)]
pub(crate) struct Note {
    pub risky: bool,
    pub text: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Patches {
    /// How many there are in all.
    pub total: usize,
    pub patches: Vec<Patch>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Patch {
    pub path: String,
    /// With `renames=true`: the name that the file had.
    pub old_path: Option<String>,
    /// The refs whose base this patch turns into their new tip. Empty if it is part of no ref's difference.
    pub refs: Vec<String>,
    /// It is one commit's change to a file that has another patch too. A file's patches with `refs` come last.
    pub passing: bool,
    /// It makes a risky change to a workflow, adds invisible characters, or cannot be shown.
    pub risky: bool,
    /// A rule matched the file. Flagged files come first, riskiest first.
    pub flagged: bool,
    /// The commit that makes the change. Of an unflagged file, the last new commit that changes it.
    pub commit: Option<String>,
    /// git's modes, such as `100644`. Null where the file does not exist.
    pub old_mode: Option<String>,
    pub new_mode: Option<String>,
    /// What kind of file it is or becomes, in words, unless it is and stays a plain file.
    pub kind: Option<String>,
    /// What a reader must know about this patch.
    pub remarks: Vec<String>,
    #[serde(default)]
    pub notes: Vec<Note>,
    /// Null unless the file is a lock file.
    #[serde(default)]
    pub packages: Option<Packages>,
    /// The hunks of a unified diff, or a sentence about a file that has none.
    pub text: String,
    /// `text` has bytes that are not UTF-8, each written like `\xE9`.
    pub escaped: bool,
    /// The file is too large for this page. It may not be for a page of one.
    pub too_large: bool,
    /// The file could not be read, and `text` says why.
    pub failed: bool,
}

impl Content {
    pub fn new(file: File, diff: Result<FileDiff, pack_review::Error>, scanner: &Scanner) -> Self {
        let mut diff = diff.map_err(|error| match error {
            pack_review::Error::Missing(_) if matches!(file.role, Role::Since(_)) => {
                "One of the two versions is no longer kept.".to_owned()
            }
            pack_review::Error::Missing(_) => "The repository no longer has the file.".to_owned(),
            other => other.to_string(),
        });
        if let Ok(FileDiff::Text { old, new, hunks }) = &mut diff {
            // Whole files are masked, since a private key spans lines and its header may be outside the hunk.
            for name in file.names() {
                (*old, *new) = (scanner.mask_file(name, old), scanner.mask_file(name, new));
            }
            if file.is_whole {
                *hunks = Vec::from_iter(whole(hunks, old));
            }
            take_lines_from(old, new, hunks);
        }
        Self { file, diff, packages: None, forge: ForgeKind::default() }
    }

    pub fn hunks(&self) -> &[Hunk] {
        if let Ok(FileDiff::Text { hunks, .. }) = &self.diff { hunks } else { &[] }
    }

    pub fn lines(&self, wanted: LineKind) -> impl Iterator<Item = &[u8]> {
        let all = self.hunks().iter().flat_map(|hunk| &hunk.lines);
        all.filter(move |(kind, _)| *kind == wanted).map(|(_, line)| line.as_slice())
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self.diff, Ok(FileDiff::TooLarge { .. }))
    }

    pub fn notes(&self) -> Vec<Note> {
        let of_workflow = self.workflow_notes().into_iter();
        let of_workflow = of_workflow.map(|note| Note { risky: note.risky, text: note.text });
        of_workflow.chain(self.file.notes.iter().cloned()).collect()
    }

    /// A file that gains or loses a workflow's name adds or deletes one.
    fn workflow_notes(&self) -> Vec<workflow::Note> {
        let Ok(FileDiff::Text { old, new, .. }) = &self.diff else { return Vec::new() };
        let File { change, renamed_from, .. } = &self.file;
        let old_path = renamed_from.as_ref().unwrap_or(&change.path);
        workflow::explain_on(
            workflow_rules(self.forge),
            &change.path,
            (change.old.is_some() && is_workflow(old_path)).then_some(old),
            (change.new.is_some() && is_workflow(&change.path)).then_some(new),
        )
    }

    fn adds_unseen(&self) -> bool {
        let context = self.lines(LineKind::Context).filter(|_| self.file.is_whole);
        self.lines(LineKind::Added).chain(context).any(|line| {
            let line = String::from_utf8_lossy(line.strip_suffix(b"\r\n").unwrap_or(line));
            line.chars().any(|c| !"\t\n".contains(c) && text::is_deceptive(c))
        })
    }

    fn has_odd_bytes(&self) -> bool {
        let mut lines = self.hunks().iter().flat_map(|hunk| &hunk.lines);
        lines.any(|(_, line)| str::from_utf8(line).is_err())
    }

    /// What cannot be read counts as risky.
    pub fn is_risky(&self) -> bool {
        self.diff.is_err()
            || self.is_too_large()
            || self.adds_unseen()
            || self.notes().iter().any(|note| note.risky)
    }

    pub fn remarks(&self) -> Vec<&'static str> {
        let unseen =
            "This change adds invisible or bidirectional characters. Each is shown by its number.";
        let odd = "Some bytes are not UTF-8. Each is shown by its value.";
        let of_lines = [self.adds_unseen().then_some(unseen), self.has_odd_bytes().then_some(odd)];
        self.file.remark().into_iter().chain(of_lines.into_iter().flatten()).collect()
    }

    /// Why there are no lines to show, if there are none.
    pub fn instead(&self) -> Option<String> {
        let change = &self.file.change;
        let sizes = |old: &u64, new: &u64| {
            format!("{} before, {} after.", text::size(*old), text::size(*new))
        };
        let at = |side: Option<Entry>| side.map_or("nothing".to_owned(), |it| it.id.to_string());
        Some(match &self.diff {
            Err(why) => format!("This file could not be read. {why}"),
            Ok(FileDiff::Binary { old_size, new_size }) => {
                format!("Binary file: {}", sizes(old_size, new_size))
            }
            Ok(FileDiff::TooLarge { old_size, new_size }) => {
                format!("Too large to show: {}", sizes(old_size, new_size))
            }
            Ok(FileDiff::Submodule) => {
                format!("Submodule: {} before, {} after.", at(change.old), at(change.new))
            }
            Ok(FileDiff::Text { hunks, .. }) if !hunks.is_empty() => return None,
            _ if change.old == change.new && self.file.renamed_from.is_none() => {
                "Changed, and changed back. The record does not have the versions between.".into()
            }
            Ok(FileDiff::Text { new, .. }) if new.is_empty() => "An empty file.".into(),
            Ok(FileDiff::Text { .. }) => "The content is the same.".into(),
        })
    }

    /// `names` has the name of each update that the file's role can refer to.
    pub fn patch(&self, names: &[&str]) -> Patch {
        let File { change, renamed_from, role, flagged, .. } = &self.file;
        let refs = if let Role::Lands(refs) = role { &refs[..] } else { &[] };
        let mode = |side: Option<Entry>| side.map(|entry| format!("{:o}", entry.mode));
        Patch {
            path: change.path.to_string(),
            old_path: renamed_from.as_ref().map(ToString::to_string),
            refs: refs.iter().map(|&index| names[index].to_owned()).collect(),
            passing: *role == Role::Version,
            risky: self.is_risky(),
            flagged: *flagged,
            commit: change.commit.map(|id| id.to_string()),
            old_mode: mode(change.old),
            new_mode: mode(change.new),
            kind: self.file.kind(),
            remarks: self.remarks().into_iter().map(str::to_owned).collect(),
            notes: self.notes(),
            packages: self.packages.clone(),
            text: match &self.diff {
                Ok(FileDiff::Text { hunks, .. }) => hunks.iter().map(unified).collect(),
                _ => self.instead().unwrap_or_default() + "\n",
            },
            escaped: self.has_odd_bytes(),
            too_large: self.is_too_large(),
            failed: self.diff.is_err(),
        }
    }
}

/// One hunk with every line of a file, unless the file is empty. Its new lines of context have no text yet.
fn whole(hunks: &[Hunk], old: &[u8]) -> Option<Hunk> {
    let context = |count| std::iter::repeat_n((LineKind::Context, Vec::new()), count);
    let (mut lines, mut done) = (Vec::new(), 0);
    for hunk in hunks {
        let start = hunk.old_start as usize - 1;
        lines.extend(context(start - done).chain(hunk.lines.iter().cloned()));
        done = start + hunk.lines.iter().filter(|(kind, _)| *kind != LineKind::Added).count();
    }
    lines.extend(context(old.split_inclusive(|&b| b == b'\n').count().saturating_sub(done)));
    (!lines.is_empty()).then_some(Hunk { old_start: 1, new_start: 1, lines })
}

/// Replaces each line of the hunks by the line of that number in `old` or `new`.
fn take_lines_from(old: &[u8], new: &[u8], hunks: &mut [Hunk]) {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive(|&b| b == b'\n')));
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

/// The line that starts a hunk in a unified diff.
pub(crate) fn hunk_header(Hunk { old_start, new_start, lines }: &Hunk) -> String {
    let range = |start: u32, without| match lines.iter().filter(|(it, _)| *it != without).count() {
        0 => format!("{},0", start.saturating_sub(1)),
        count => format!("{start},{count}"),
    };
    let (old, new) = (range(*old_start, LineKind::Added), range(*new_start, LineKind::Removed));
    format!("@@ -{old} +{new} @@")
}

fn unified(hunk: &Hunk) -> String {
    let mut out = hunk_header(hunk) + "\n";
    for (kind, line) in &hunk.lines {
        out.push(match kind {
            LineKind::Context => ' ',
            LineKind::Added => '+',
            LineKind::Removed => '-',
        });
        for chunk in line.utf8_chunks() {
            out += chunk.valid();
            out.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
        }
        if !line.ends_with(b"\n") {
            out += "\n\\ No newline at end of file\n";
        }
    }
    out
}

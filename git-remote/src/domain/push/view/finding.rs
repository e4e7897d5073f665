//! A finding or a warning as every front shows it.

use std::collections::HashSet;

use pack_review::{Oid, RepoPath, RuleEffect};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{push::summary::ShortFinding, text};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Finding {
    pub rule: String,
    /// `warn` in `warnings`, and nowhere else.
    #[schema(value_type = String, pattern = "^(warn|ask|deny)$")]
    pub effect: RuleEffect,
    /// Recorded but not enforced, because the policy only observes.
    pub observed: bool,
    #[serde(rename = "ref")]
    pub name: String,
    #[schema(value_type = Vec<String>)]
    pub paths: Vec<RepoPath>,
    pub path_count: usize,
    /// The rule's reason, followed by the sentence of the first item of evidence.
    pub message: String,
    /// Those whose message, author or signature matched, or else the first 100 that make the flagged changes.
    #[schema(value_type = Vec<String>)]
    pub commits: Vec<Oid>,
    pub secrets: Vec<Secret>,
    /// What the rule's signs found: at most the first 100 items.
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    #[serde(default)]
    pub evidence_count: usize,
    /// Sentences that help to judge the paths, risky ones first.
    #[serde(default)]
    pub notes: Vec<PathNote>,
    #[serde(default)]
    pub note_count: usize,
}

/// One place where a sign was found.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Evidence {
    /// As a policy's `finds` spells it.
    pub sign: String,
    /// The changed file. Null if the evidence is about the whole push.
    #[schema(value_type = Option<String>)]
    pub path: Option<RepoPath>,
    /// The new commit that makes the change, if one does.
    #[schema(value_type = Option<String>)]
    pub commit: Option<Oid>,
    /// One sentence.
    pub text: String,
    /// The steps that led to the file or package, outermost first. `text` ends with them.
    pub chain: Vec<String>,
    /// The lines that the sentence rests on.
    pub lines: Vec<Line>,
    /// The sign had to read the file, and could not.
    pub unreadable: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = EvidenceLine)]
pub(crate) struct Line {
    pub path: String,
    /// Counted from 1.
    pub number: u64,
    pub text: String,
}

/// What a change does to a workflow, or why a pattern matched a path in another letter case.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct PathNote {
    #[schema(value_type = String)]
    pub path: RepoPath,
    pub risky: bool,
    pub text: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Secret {
    pub kind: String,
    #[schema(value_type = String)]
    pub commit: Oid,
    /// Null for a commit or tag message.
    #[schema(value_type = Option<String>)]
    pub path: Option<RepoPath>,
    pub line: u64,
    pub masked: String,
    pub fingerprint: String,
    /// A waiver of it counts now. Always false in a list.
    #[serde(default)]
    pub waived: bool,
}

impl From<pack_review::Secret> for Secret {
    fn from(
        pack_review::Secret { kind, commit, path, line, masked, fingerprint, .. }: pack_review::Secret,
    ) -> Self {
        Self { kind, commit, path, line, masked, fingerprint, waived: false }
    }
}

impl std::fmt::Display for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, commit, path, line, masked, fingerprint, waived } = self;
        match path {
            Some(path) => write!(f, "commit {}, {path}:{line}", commit.short())?,
            None => write!(f, "the message of {}, line {line}", commit.short())?,
        }
        write!(f, ": {kind} {masked} (fingerprint {fingerprint})")?;
        f.write_str(if *waived { ", waived" } else { "" })
    }
}

impl From<pack_review::Evidence> for Evidence {
    fn from(evidence: pack_review::Evidence) -> Self {
        let pack_review::Evidence { sign, path, commit, text, chain, lines, unreadable, .. } =
            evidence;
        let line = |pack_review::Line { path, number, text, .. }| Line { path, number, text };
        let (sign, lines) = (sign.as_str().to_owned(), lines.into_iter().map(line).collect());
        Self { sign, path, commit, text, chain, lines, unreadable }
    }
}

impl Evidence {
    /// The changed file, unless one of the lines is from it.
    pub fn unquoted_path(&self) -> Option<&RepoPath> {
        self.path.as_ref().filter(|path| self.lines.iter().all(|it| it.path != path.to_string()))
    }

    /// The sentence, after the file's name unless it has that name itself.
    pub fn sentence(&self) -> String {
        match self.path.as_ref().map(ToString::to_string) {
            Some(path) if !self.text.contains(&path) => format!("{path}: {}", self.text),
            _ => self.text.clone(),
        }
    }
}

impl From<ShortFinding> for Finding {
    fn from(ShortFinding { finding, path_count, note_count }: ShortFinding) -> Self {
        let note = |pack_review::PathNote { path, risky, text, .. }| PathNote { path, risky, text };
        Self {
            effect: finding.written_effect(),
            rule: finding.rule,
            observed: finding.observed,
            name: finding.name,
            paths: finding.paths,
            path_count,
            message: finding.message,
            commits: finding.commits,
            secrets: finding.secrets.into_iter().map(Into::into).collect(),
            evidence: finding.evidence.into_iter().map(Into::into).collect(),
            evidence_count: finding.evidence_count,
            notes: finding.notes.into_iter().map(note).collect(),
            note_count,
        }
    }
}

/// How many items a front lists of one finding, before it counts the rest.
#[derive(Clone, Copy)]
pub(crate) struct Listed {
    pub paths: usize,
    /// Items of evidence, and as many notes.
    pub sentences: usize,
    /// The numbered lines of one item of evidence.
    pub lines: usize,
}

impl Finding {
    /// A report's findings, given those of its summary. The stored report of a refused push may
    /// list less than the summary counted.
    pub(super) fn in_full(whole: &[pack_review::Finding], short: &[Self]) -> Vec<Self> {
        let finding = |whole: &pack_review::Finding| {
            let mut finding = Self::from(ShortFinding::whole(whole));
            let is_same = |it: &&Self| (&it.rule, &it.name) == (&whole.rule, &whole.name);
            if let Some(short) = short.iter().find(is_same) {
                finding.path_count = finding.path_count.max(short.path_count);
                finding.note_count = finding.note_count.max(short.note_count);
            }
            finding
        };
        whole.iter().map(finding).collect()
    }

    /// The message without the sentence of the first item of evidence.
    pub fn reason(&self) -> &str {
        let sentence = self.evidence.first().map_or("", |first| &first.text);
        self.message.strip_suffix(sentence).unwrap_or(&self.message).trim_end()
    }

    /// What follows the reason, as lines of text that are not yet escaped: the evidence or else the
    /// paths, and the notes. A line that belongs to the one before it is indented.
    pub fn details(&self, listed: Listed) -> Vec<String> {
        let mut lines = Vec::new();
        for evidence in self.evidence.iter().take(listed.sentences) {
            lines.push(evidence.sentence());
            let numbered =
                |Line { path, number, text }: &Line| format!("  {path}:{number}: {text}");
            lines.extend(evidence.lines.iter().take(listed.lines).map(numbered));
        }
        // Where no evidence is listed, the message has the first sentence.
        lines.extend(more(self.evidence_count, self.evidence.len().min(listed.sentences).max(1)));
        lines.extend(self.paths_with_notes(listed));
        lines
    }

    /// The paths that have a listed note come first. Evidence stands for the other paths.
    fn paths_with_notes(&self, listed: Listed) -> Vec<String> {
        let notes = &self.notes[..self.notes.len().min(listed.sentences)];
        let others = self.paths.iter().filter(|_| self.evidence.is_empty());
        let mut seen = HashSet::new();
        let paths = notes.iter().map(|note| &note.path).chain(others).filter(|it| seen.insert(*it));
        let paths = Vec::from_iter(paths.take(listed.paths.max(notes.len())));
        let mut lines = Vec::new();
        for &path in &paths {
            lines.push(path.to_string());
            let own = notes.iter().filter(|note| note.path == *path);
            lines.extend(own.map(|it| format!("  {}", text::note(it.risky, &it.text))));
        }
        lines.extend(more(self.path_count, paths.len()).filter(|_| self.evidence.is_empty()));
        if self.note_count > notes.len() {
            lines.push(format!("and {}", text::count(self.note_count - notes.len(), "more note")));
        }
        lines
    }
}

fn more(total: usize, listed: usize) -> Option<String> {
    (total > listed).then(|| format!("and {} more", total - listed))
}

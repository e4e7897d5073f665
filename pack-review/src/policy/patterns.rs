//! Lists of globs over paths, ref names and addresses.

use std::sync::Arc;

use gix::bstr::ByteSlice;
use globset::{Candidate, Glob, GlobBuilder, GlobSet, GlobSetBuilder};

pub(super) const DEFAULT_BRANCH: &str = "@default";

/// What a list's patterns are matched against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Path,
    Address,
    /// The names of CI's secrets and environments, which GitHub compares in any letter case.
    CiName,
    /// Branch names in a top-level setting, where `@default` is allowed.
    Branch,
    /// Branch names in a rule, where `@default` is not allowed.
    RuleBranch,
    Tag,
    /// The names of notes refs.
    Notes,
}

/// Bytes converted to lower case, because paths and addresses match without regard to letter case.
pub(super) struct CaseFolded(Vec<u8>);

impl CaseFolded {
    /// Converts to upper case first, so that `ſ` equals `s`, as on file systems that ignore case.
    pub fn new(bytes: &[u8]) -> Self {
        if bytes.is_ascii() {
            return Self(bytes.to_ascii_lowercase());
        }
        Self(bytes.to_uppercase().to_lowercase())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Patterns {
    texts: Vec<String>,
    set: Arc<GlobSet>,
}

impl Patterns {
    /// Compiles patterns that have been through [`normalize`].
    pub fn new(texts: Vec<String>, subject: Subject) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for text in
            texts.iter().filter(|text| subject != Subject::Branch || *text != DEFAULT_BRANCH)
        {
            set.add(glob(text, subject)?);
        }
        let set = set
            .build()
            .map_err(|_| "these patterns are too large to compile; use fewer".to_owned())?;
        Ok(Self { texts, set: Arc::new(set) })
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    pub fn has_default_branch(&self) -> bool {
        self.texts.iter().any(|text| text == DEFAULT_BRANCH)
    }

    pub fn matches(&self, folded: &CaseFolded) -> bool {
        self.set.is_match_candidate(&Candidate::from_bytes(&folded.0))
    }

    /// A pattern of paths that matches `path`, if each that does so matches only in another letter case.
    pub fn only_in_other_case(&self, path: &[u8]) -> Option<&str> {
        let folded = CaseFolded::new(path);
        let matching = self.set.matches_candidate(&Candidate::from_bytes(&folded.0));
        let texts = Vec::from_iter(matching.iter().filter_map(|&index| self.texts.get(index)));
        let is_exact = |text: &&String| {
            (folded.0 == path && CaseFolded::new(text.as_bytes()).0 == text.as_bytes())
                || glob(text, Subject::Tag).is_ok_and(|exact| {
                    exact.compile_matcher().is_match_candidate(&Candidate::from_bytes(path))
                })
        };
        texts.first().filter(|_| !texts.iter().any(is_exact)).map(|text| text.as_str())
    }

    pub fn matches_name(&self, name: &str) -> bool {
        self.set.is_match(name)
    }

    pub fn matches_branch(&self, name: &str, default_branch: Option<&str>) -> bool {
        self.matches_name(name)
            || (self.has_default_branch() && default_branch.is_none_or(|default| default == name))
    }
}

fn glob(text: &str, subject: Subject) -> Result<Glob, String> {
    let pattern = match subject {
        Subject::Path | Subject::Address | Subject::CiName => {
            CaseFolded::new(text.as_bytes()).0.to_str_lossy().into_owned()
        }
        _ => text.to_owned(),
    };
    GlobBuilder::new(&pattern)
        .literal_separator(!matches!(subject, Subject::Address | Subject::CiName))
        .empty_alternates(true)
        .build()
        .map_err(|error| format!("{text:?} is not a valid pattern: {}", error.kind()))
}

/// Rewrites a pattern whose meaning is clear into the form that matches, and refuses one that could never match.
pub(super) fn normalize(written: &str, subject: Subject) -> Result<String, String> {
    let mut text = written.trim();
    let prefixes: &[&str] = match subject {
        Subject::Path => &["/", "./"],
        Subject::Branch | Subject::RuleBranch => &["refs/heads/"],
        Subject::Tag => &["refs/tags/"],
        Subject::Notes => &["refs/notes/"],
        Subject::CiName => &["secrets."],
        Subject::Address => &[],
    };
    while let Some(rest) = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)) {
        text = rest.trim_start();
    }
    let text = match subject {
        Subject::Address if text.starts_with('@') => format!("*{text}"),
        Subject::Branch | Subject::RuleBranch if text.eq_ignore_ascii_case(DEFAULT_BRANCH) => {
            DEFAULT_BRANCH.into()
        }
        _ if text.ends_with('/') => format!("{text}**"),
        _ => text.to_owned(),
    };
    match fault(&text, subject) {
        Some(fault) => Err(format!("the pattern {written:?} {fault}")),
        None => glob(&text, subject).map(|_| text),
    }
}

fn fault(text: &str, subject: Subject) -> Option<&'static str> {
    let is_branch = matches!(subject, Subject::Branch | Subject::RuleBranch);
    let is_ref = is_branch || matches!(subject, Subject::Tag | Subject::Notes);
    Some(if text.is_empty() {
        "is empty; write \"**\" to match everything"
    } else if text.len() > 1000 || text.matches('{').count() > 20 {
        "is too long; split it into several"
    } else if text.contains('\\') {
        "has a backslash; separate folders with `/`, and write a special character as `[*]`"
    } else if text.starts_with('!') {
        "starts with `!`, but patterns cannot be negated; a rule takes `except_paths` and `except_authors`"
    } else if text.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        "has an empty, `.` or `..` segment, which never matches"
    } else if text.split(['/', '{', ',', '}']).any(|part| part.contains("**") && part != "**") {
        "has `**` inside a segment; it must stand alone, as in `docs/**` or `**/*.sql`"
    } else if is_ref && text.starts_with("refs/") {
        "is a full ref name; list branches under `branches`, tags under `tags` and notes under `git_notes`, by their short names"
    } else if is_ref && (text.contains([' ', '~', '^', ':']) || text.contains("..")) {
        "has a character that no ref name has; write one glob in each string"
    } else if subject == Subject::RuleBranch && text == DEFAULT_BRANCH {
        "cannot stand in a rule; write `protected = true`, or name the branch"
    } else if is_ref && text.starts_with('@') && (!is_branch || text != DEFAULT_BRANCH) {
        "is not known; the only special name is \"@default\", for the default branch"
    } else if subject == Subject::Address && !text.contains(['@', '*']) {
        "is not an address; for a whole domain write \"*@example.com\""
    } else {
        return None;
    })
}

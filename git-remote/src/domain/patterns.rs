//! Sets of repositories, written as `OWNER/REPO` with globs.

use std::fmt;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use super::{Kind, RepoName, Result};

const MAX_PATTERNS: usize = 1000;

/// Lower-case patterns, without `.git`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RepoPatterns(Vec<String>);

impl RepoPatterns {
    pub fn parse(written: &[String]) -> Result<Self> {
        if written.is_empty() || written.len() > MAX_PATTERNS {
            return Err(Kind::Invalid.error(format!(
                "Name 1 to {MAX_PATTERNS} repositories, like acme/app or acme/*."
            )));
        }
        let mut patterns = Vec::new();
        for text in written {
            let pattern = normalise(text.trim()).ok_or_else(|| {
                Kind::Invalid.error(format!(
                    "{text:?} is not a repository. Write OWNER/REPO, like acme/app or acme/*."
                ))
            })?;
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
        Ok(Self(patterns))
    }

    pub fn cover(&self, repository: &RepoName) -> bool {
        self.cover_all(repository.as_str())
    }

    /// Whether a mission with these patterns may use the repository. A wiki must be asked for, so
    /// `acme/*` reaches none, and `acme/*.wiki` does.
    pub fn reach(&self, repository: &RepoName) -> bool {
        let mut patterns =
            self.0.iter().filter(|it| !repository.is_wiki() || it.ends_with(".wiki"));
        patterns.any(|pattern| covers(pattern, repository.as_str()))
    }

    /// Whether one of the patterns covers all that `name` does, which is a repository or another pattern.
    pub fn cover_all(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| covers(pattern, name))
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for RepoPatterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}

fn covers(pattern: &str, name: &str) -> bool {
    match is_glob(pattern) {
        true => matcher(pattern).is_some_and(|glob| glob.is_match(name)),
        false => pattern == name,
    }
}

fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

fn matcher(pattern: &str) -> Option<GlobMatcher> {
    Some(GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher())
}

fn normalise(text: &str) -> Option<String> {
    // With its wildcards filled in, a pattern must be a name.
    text.replace(['*', '?'], "x").parse::<RepoName>().ok()?;
    let pattern = text.to_lowercase();
    let pattern = pattern.strip_suffix(".git").unwrap_or(&pattern);
    matcher(pattern).map(|_| pattern.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_ignore_case_and_the_git_suffix() {
        let patterns =
            RepoPatterns::parse(&[" Acme/App.git".to_owned(), "tools/*".to_owned()]).unwrap();
        for (name, covered) in [
            ("acme/app", true),
            ("acme/app2", false),
            ("Tools/x.github.io", true),
            ("tools2/x", false),
        ] {
            assert_eq!(patterns.cover(&name.parse().unwrap()), covered, "{name}");
        }
    }

    #[test]
    fn a_set_has_one_to_a_thousand_patterns_and_each_once() {
        let parse = |count| RepoPatterns::parse(&vec!["A/b".to_owned(); count]);
        assert!(parse(0).is_err() && parse(MAX_PATTERNS + 1).is_err());
        assert_eq!(parse(MAX_PATTERNS).unwrap().as_slice(), ["a/b"]);
    }

    #[test]
    fn what_is_not_owner_and_name_is_refused() {
        for text in ["app", "*", "https://github.com/acme/app", "acme/app/x", "acme/", "acme/.."] {
            assert!(RepoPatterns::parse(&[text.to_owned()]).is_err(), "{text}");
        }
    }
}

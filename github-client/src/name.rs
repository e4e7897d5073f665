//! Repository names, normalised so that each repository has exactly one.

use std::{fmt, str::FromStr};

/// GitHub's own limit on a repository's name; owners' names are shorter.
const MAX_PART: usize = 100;
const WIKI: &str = ".wiki";

/// `owner/repo`, in lower case and without `.git`. Safe to put in a URL's path as it is.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(try_from = "String")]
pub struct RepoName(String);

impl RepoName {
    /// The whole name, `owner/repo`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The user or organisation.
    pub fn owner(&self) -> &str {
        self.0.split_once('/').map_or("", |(owner, _)| owner)
    }

    /// The name without its owner.
    pub fn repo(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, repo)| repo)
    }

    /// Whether it names a repository's wiki, `owner/repo.wiki`, which has git but no REST API.
    pub fn is_wiki(&self) -> bool {
        self.0.ends_with(WIKI)
    }

    /// For a wiki, the repository that it belongs to; otherwise the same name.
    pub(crate) fn without_wiki(&self) -> Self {
        Self(self.0.strip_suffix(WIKI).unwrap_or(&self.0).to_owned())
    }
}

/// Whether `part` can be an owner, repository, team or login in a URL's path.
pub(crate) fn is_name(part: &str) -> bool {
    (1..=MAX_PART).contains(&part.len())
        && !matches!(part, "." | "..")
        && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl FromStr for RepoName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_ascii_lowercase();
        let name = lower.strip_suffix(".git").unwrap_or(&lower);
        let shown: String = text.chars().take(2 * MAX_PART).collect();
        let parent = name.strip_suffix(WIKI).unwrap_or(name);
        if !parent.split_once('/').is_some_and(|(owner, repo)| is_name(owner) && is_name(repo)) {
            return Err(format!(
                "{shown:?} is not a repository name. Write OWNER/REPO, each of up to {MAX_PART} \
                 letters, digits, '-', '_' and '.'."
            ));
        }
        if parent.ends_with(".git") || parent.ends_with(WIKI) {
            return Err(format!(
                "{shown:?} is not a repository name: none ends in .git or .wiki. Write \
                 OWNER/REPO, or OWNER/REPO.wiki for its wiki."
            ));
        }
        Ok(Self(name.to_owned()))
    }
}

impl TryFrom<String> for RepoName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_repository_has_one_spelling() {
        for text in ["acme/x.github.io", "Acme/X.GitHub.io", "acme/x.github.io.GIT"] {
            let name: RepoName = text.parse().unwrap();
            assert_eq!((name.owner(), name.repo()), ("acme", "x.github.io"));
            assert_eq!(serde_json::to_string(&name).unwrap(), r#""acme/x.github.io""#);
        }
    }

    #[test]
    fn other_spellings_are_refused() {
        let long = format!("a/{}", "b".repeat(101));
        let bad =
            ["", "a", "a/", "/b", "a/b/c", "a/..", "./b", "a/.git", "a/...git", "a/b.git.git"];
        for text in
            bad.into_iter().chain(["a/.wiki", "a/b.wiki.wiki", "a/b?c", "a/\u{212a}", &long])
        {
            assert!(text.parse::<RepoName>().is_err(), "{text}");
            assert!(serde_json::from_value::<RepoName>(text.into()).is_err(), "{text}");
        }
    }
}

//! What people type to find a name.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Kind, RepoName, Result, text};

/// The most names that a filter is offered, and that one part may stand for.
pub(crate) const MAX_NAMES: usize = 500;
/// A repository's owner and name, with `/` and `.git`.
const LONGEST: usize = 205;

/// Part of the name of a repository, mission, person or action, in lower case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct NamePart {
    text: String,
    /// It stands for no longer name.
    is_whole: bool,
}

impl NamePart {
    pub fn whole(repository: &RepoName) -> Self {
        Self { text: repository.to_string(), is_whole: true }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Repositories are stored without the ending `.git`.
    pub fn of_repository(&self) -> Self {
        let bare = self.text.strip_suffix(".git").filter(|bare| !bare.is_empty());
        Self { text: bare.unwrap_or(&self.text).to_owned(), ..*self }
    }

    /// The names that it stands for, of those that contain it. A whole name stands only for itself, so that
    /// a filter by `fix` can leave out `fix-ci`.
    pub fn select(&self, containing: Vec<String>) -> Result<Vec<String>> {
        match containing.iter().find(|name| name.eq_ignore_ascii_case(&self.text)) {
            Some(whole) => Ok(vec![whole.clone()]),
            None if self.is_whole => Ok(Vec::new()),
            None => few_enough(containing, &self.text),
        }
    }
}

/// The names or ids that match what was typed, unless there are too many to filter by.
pub(crate) fn few_enough(matching: Vec<String>, typed: &str) -> Result<Vec<String>> {
    if matching.len() > MAX_NAMES {
        return Err(Kind::Invalid
            .error(format!("{typed:?} has over {MAX_NAMES} matches. Type more of it.")));
    }
    Ok(matching)
}

impl FromStr for NamePart {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let part = typed.trim();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@+/".contains(&byte);
        if (1..=LONGEST).contains(&part.len()) && part.bytes().all(is_allowed) {
            return Ok(Self { text: part.to_ascii_lowercase(), is_whole: false });
        }
        Err(format!(
            "{:?} is not part of a name. Type up to {LONGEST} letters, digits and `-_.@+/`, with no wildcard.",
            text::cut(part, 80)
        ))
    }
}

impl TryFrom<String> for NamePart {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl From<NamePart> for String {
    fn from(part: NamePart) -> Self {
        part.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_stands_for_a_whole_name_or_else_for_a_bounded_number() {
        let part: NamePart = " FIX ".parse().unwrap();
        let names = |count| Vec::from_iter((0..count).map(|n| format!("fix-{n}")));
        assert_eq!(part.select(names(MAX_NAMES)).unwrap().len(), MAX_NAMES);
        assert!(part.select(names(MAX_NAMES + 1)).is_err());
        assert_eq!(part.select([names(MAX_NAMES), vec!["Fix".into()]].concat()).unwrap(), ["Fix"]);
    }

    #[test]
    fn a_part_has_only_what_a_name_can_have() {
        for typed in ["", "a b", "a%", "a*", "é", "a\0", &"a".repeat(LONGEST + 1)] {
            assert!(typed.parse::<NamePart>().is_err(), "{typed}");
        }
        let of_repository = |typed: &str| typed.parse::<NamePart>().unwrap().of_repository().text;
        assert_eq!(["A/b.git", ".git"].map(of_repository), ["a/b", ".git"]);
    }
}

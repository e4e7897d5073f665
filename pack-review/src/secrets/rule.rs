//! One secret rule: a regex, and the checks that tell a credential from a placeholder.

use std::{ops::Range, sync::OnceLock};

use gix::bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};

use crate::RepoPath;

/// How many values of one rule in one buffer are checked for being public. The rest count as secrets.
const MAX_PUBLIC_CHECKS: usize = 100;

/// Given a text and the place of a value in it, whether the value is meant to be published.
pub(super) type IsPublic = fn(&[u8], &Range<usize>) -> bool;

/// A regex that is known to compile, and takes no memory until it is used.
pub(super) struct LazyRegex {
    text: String,
    compiled: OnceLock<Regex>,
}

impl LazyRegex {
    /// For the built-in patterns, which a test compiles.
    pub fn trusted(text: &str) -> Self {
        Self { text: text.to_owned(), compiled: OnceLock::new() }
    }

    /// Also returns the number of capture groups.
    pub fn checked(text: &str) -> Result<(Self, usize), regex::Error> {
        Ok((Self::trusted(text), compile(text)?.captures_len() - 1))
    }

    pub fn get(&self) -> &Regex {
        self.compiled.get_or_init(|| compile(&self.text).expect("the pattern has compiled before"))
    }
}

fn compile(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).unicode(false).build()
}

#[derive(Default)]
pub(super) struct SecretRule {
    pub id: String,
    /// The regex runs only on a buffer that contains one of these, in any letter case; or on every
    /// buffer, if there are none.
    pub keywords: Vec<String>,
    /// A rule without a regex matches on the file's path alone.
    pub regex: Option<LazyRegex>,
    /// The capture group that holds the value. Zero means the first that matched, or else the whole match.
    pub group: usize,
    /// A value must have more bits of entropy per byte than this.
    pub entropy: f64,
    /// How many leading bytes are the provider's fixed prefix, which may be shown.
    pub prefix: usize,
    /// Ignores values that read like words: no digit and no capital letter after the prefix.
    pub skip_words: bool,
    pub path: Option<LazyRegex>,
    pub allowed_values: Vec<LazyRegex>,
    pub allowed_matches: Vec<LazyRegex>,
    /// A value that contains one of these is ignored. They are stored in lower case.
    pub stopwords: Vec<String>,
    pub is_public: Option<IsPublic>,
}

impl SecretRule {
    pub fn applies_to(&self, path: Option<&RepoPath>) -> bool {
        self.path
            .as_ref()
            .is_none_or(|regex| path.is_some_and(|path| regex.get().is_match(path.as_bstr())))
    }

    pub fn matches_by_path_alone(&self, path: Option<&RepoPath>) -> bool {
        self.regex.is_none() && self.applies_to(path)
    }

    /// For each secret from `start` on, returns where the regex's match begins and the range of the
    /// value.
    pub fn find(&self, text: &[u8], mut start: usize) -> Vec<(usize, Range<usize>)> {
        let mut found = Vec::new();
        let Some(regex) = &self.regex else { return found };
        let mut public_checks = self.is_public.iter().cycle().take(MAX_PUBLIC_CHECKS);
        while start <= text.len()
            && let Some(captures) = regex.get().captures_at(text, start)
        {
            let whole = captures.get_match();
            let value = match self.group {
                0 => captures.iter().skip(1).flatten().find(|group| !group.is_empty()),
                group => captures.get(group),
            };
            let value = value.unwrap_or(whole);
            if self.is_secret(value.as_bytes(), whole.as_bytes())
                && !public_checks.next().is_some_and(|is_public| is_public(text, &value.range()))
            {
                found.push((whole.start(), value.range()));
            }
            // Resume at the end of the value, because the delimiter after one value may also be the
            // delimiter before the next.
            start = value.end().max(whole.start() + 1);
        }
        found
    }

    fn is_secret(&self, value: &[u8], whole: &[u8]) -> bool {
        let body = value.get(self.prefix..).unwrap_or_default();
        let is_wordy =
            || !body.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        let is_allowed = || {
            let lower = value.to_ascii_lowercase();
            self.stopwords.iter().any(|word| lower.contains_str(word))
                || self.allowed_values.iter().any(|regex| regex.get().is_match(value))
                || self.allowed_matches.iter().any(|regex| regex.get().is_match(whole))
        };
        !(body.is_empty()
            || (self.entropy > 0.0 && entropy(value) <= self.entropy)
            || (self.skip_words && is_wordy())
            || is_allowed())
    }
}

/// Shannon entropy, in bits per byte.
fn entropy(bytes: &[u8]) -> f64 {
    let mut counts = [0_u32; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let shares = counts
        .into_iter()
        .filter(|&count| count > 0)
        .map(|count| f64::from(count) / bytes.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}

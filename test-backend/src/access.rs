//! Tokens, and what each may do.

use std::{collections::BTreeMap, time::Instant};

use axum::http::{HeaderMap, header::AUTHORIZATION};
use base64::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Read,
    Write,
}

/// What a token or an App may do, by GitHub's names: `contents`, `workflows`, `pull_requests`, `checks`,
/// `statuses`, `actions`, `issues`, `members`, `administration` and `metadata`.
#[derive(Clone, Debug)]
pub struct Permissions {
    pub(crate) levels: BTreeMap<String, Level>,
    pub(crate) repositories: Option<Vec<String>>,
}

impl Permissions {
    /// Everything, in every repository.
    pub fn all() -> Self {
        let mut all = Self::read_only();
        all.levels.extend(
            ["contents", "workflows", "pull_requests", "issues", "actions", "statuses"]
                .map(|name| (name.into(), Level::Write)),
        );
        all.levels.insert("administration".into(), Level::Write);
        all
    }

    /// Reading, in every repository.
    pub fn read_only() -> Self {
        let names = [
            "metadata",
            "contents",
            "pull_requests",
            "issues",
            "checks",
            "statuses",
            "actions",
            "members",
        ];
        Self { levels: names.map(|name| (name.into(), Level::Read)).into(), repositories: None }
    }

    /// Takes one permission away.
    pub fn without(mut self, permission: &str) -> Self {
        self.levels.remove(permission);
        self
    }

    /// Hides every repository but these (`OWNER/NAME`).
    pub fn only(mut self, repositories: &[&str]) -> Self {
        self.repositories = Some(repositories.iter().map(|name| name.to_string()).collect());
        self
    }

    pub(crate) fn allows(&self, permission: &str, level: Level) -> bool {
        self.levels.get(permission).is_some_and(|held| *held >= level)
    }
}

/// Who a token acts for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Account {
    /// A user, by login.
    User(String),
    /// An App's installation, by id.
    Installation(u64),
}

#[derive(Clone)]
pub(crate) struct Token {
    pub value: String,
    pub account: Account,
    pub permissions: Permissions,
    pub usable_from: Instant,
    pub usable_until: Option<Instant>,
    /// The login of an App's bot, unless it is the usual one.
    pub bot: Option<String>,
}

impl Token {
    pub fn personal(value: String, login: &str, permissions: Permissions) -> Self {
        Self {
            value,
            account: Account::User(login.into()),
            permissions,
            usable_from: Instant::now(),
            usable_until: None,
            bot: None,
        }
    }

    pub fn is_usable(&self) -> bool {
        let now = Instant::now();
        self.usable_from <= now && self.usable_until.is_none_or(|end| now < end)
    }

    /// `None` for the token of an App's installation.
    pub fn login(&self) -> Option<&str> {
        match &self.account {
            Account::User(login) => Some(login),
            Account::Installation(_) => None,
        }
    }

    pub fn actor(&self) -> &str {
        self.login().or(self.bot.as_deref()).unwrap_or("stand-in[bot]")
    }
}

/// What the `Authorization` header holds.
pub(crate) enum Credential {
    None,
    Basic(String),
    Bearer(String),
}

impl Credential {
    pub fn of(headers: &HeaderMap) -> Self {
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let Some((scheme, value)) = header.and_then(|header| header.split_once(' ')) else {
            return Self::None;
        };
        if !scheme.eq_ignore_ascii_case("basic") {
            return Self::Bearer(value.into());
        }
        let pair = BASE64_STANDARD.decode(value).unwrap_or_default();
        match String::from_utf8_lossy(&pair).split_once(':') {
            Some((token, "" | "x-oauth-basic")) | Some((_, token)) => Self::Basic(token.into()),
            None => Self::None,
        }
    }

    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::Basic(secret) | Self::Bearer(secret) => Some(secret),
        }
    }
}

/// `prefix` and `length` random letters and digits.
pub(crate) fn random_secret(prefix: &str, length: usize) -> String {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let mut bytes = vec![0; length];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a source of random bytes");
    prefix
        .chars()
        .chain(bytes.iter().map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()])))
        .collect()
}

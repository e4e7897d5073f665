//! Shared policies: policies with a name and versions, which missions follow and other policies extend.

mod difference;
mod plan;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt, str::FromStr};

use pack_review::Policy;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use difference::Difference;
pub(crate) use plan::{Extension, Plan};

use super::{Error, Kind, MissionName, PersonName, Result, Time, text};

/// The name of a shared policy, in lower case and without the `@`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub(crate) struct PolicyName(String);

impl FromStr for PolicyName {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.trim().strip_prefix('@').unwrap_or(typed);
        name.parse::<MissionName>().map(|name| Self(name.to_lowercase())).map_err(|_| {
            format!(
                "{:?} is not the name of a shared policy (up to 100 letters, digits, `-`, `_` and `.`, \
                 starting with a letter or digit)",
                text::cut(typed, 80)
            )
        })
    }
}

impl TryFrom<String> for PolicyName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for PolicyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl PolicyName {
    /// The policy of a mission that names none, if there is a policy of this name.
    pub fn of_default() -> Self {
        Self("default".to_owned())
    }

    /// The name in `@NAME`. `None` for text that does not have that form.
    pub fn in_reference(reference: &str) -> Result<Option<Self>> {
        Policy::shared_name(reference).map(Self::read).transpose()
    }

    /// The shared policy that a policy's text extends.
    pub fn extended_by(text: &str) -> Result<Option<Self>> {
        let base = Policy::shared_base(text).map_err(|why| Kind::Invalid.error(why.to_string()))?;
        base.as_deref().map(Self::read).transpose()
    }

    pub fn read(typed: &str) -> Result<Self> {
        typed.parse().map_err(|why: String| Kind::Invalid.error(why))
    }

    pub fn unknown(&self, kind: Kind) -> Error {
        kind.error(format!(
            "There is no shared policy @{self}. `vaubaan policy list` shows them, and \
             `vaubaan policy put {self} FILE` makes it."
        ))
    }
}

/// A shared policy as it was from one change to the next.
#[derive(Clone, Debug)]
pub(crate) struct SharedPolicy {
    pub name: PolicyName,
    /// Counts the changes to all shared policies.
    pub revision: i64,
    pub cause: Cause,
    pub version: i64,
    pub extends: Option<PolicyName>,
    /// The revision at which `expanded` last changed.
    pub expanded_at: i64,
    pub created_by: PersonName,
    pub created_at: Time,
    pub written: String,
    /// With all that it inherited at the time, so that an upgrade with other presets changes nothing.
    pub expanded: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Cause {
    Put,
    /// A policy that it extends has changed. Its own text and version stay.
    Inherited,
    Removed,
}

impl SharedPolicy {
    pub fn exists(&self) -> bool {
        self.cause != Cause::Removed
    }
}

/// The last state of every name, of those that were removed too.
pub(crate) type Latest = BTreeMap<PolicyName, SharedPolicy>;

/// The shared policies that extend this one, directly or not, the nearest first.
pub(crate) fn extending(latest: &Latest, name: &PolicyName) -> Vec<PolicyName> {
    let (mut found, mut next) = (vec![name.clone()], 0);
    while let Some(parent) = found.get(next).cloned() {
        let children =
            latest.values().filter(|it| it.exists() && it.extends.as_ref() == Some(&parent));
        found.extend(children.map(|it| it.name.clone()));
        next += 1;
    }
    found.split_off(1)
}

/// The state of the shared policy that a mission follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct SharedVersion {
    pub name: PolicyName,
    pub version: i64,
    /// Changes whenever what the policy comes to does, also through a policy that it extends.
    pub revision: i64,
}

impl fmt::Display for SharedVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{} version {}", self.name, self.version)
    }
}

/// Which policy a mission had at some moment. It is enough to read that policy again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PolicyStamp {
    pub version: i64,
    pub shared_revision: Option<i64>,
}

impl PolicyStamp {
    pub fn new(version: i64, shared: Option<&SharedVersion>) -> Self {
        Self { version, shared_revision: shared.map(|shared| shared.revision) }
    }
}

/// Fails if an edit began at another version than the current one. 0 stands for no policy.
pub(crate) fn check_base_version(base: Option<i64>, current: i64, what: &str) -> Result<()> {
    let why = match base.filter(|base| *base != current) {
        None => return Ok(()),
        Some(0) => format!("{what} exists already. Edit it, or choose another name."),
        Some(_) if current == 0 => format!("{what} does not exist any more. Put it as a new one."),
        Some(base) => format!(
            "{what} is at version {current}, and your edit began at version {base}. \
             Read version {current}, and make your change to that."
        ),
    };
    Err(Kind::Conflict.error(format!("Nothing was changed. {why}")))
}

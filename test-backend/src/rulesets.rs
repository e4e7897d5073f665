//! A repository's rulesets, and which changes of a ref they forbid.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    access::{Account, Level, Token},
    repository::Repository,
    rest::app,
    state::{BackendState, lock},
};

/// The `actor_id`s of the repository roles.
const ADMIN_ROLE: u64 = 5;
const WRITING_ROLES: [u64; 2] = [2, 4];

#[derive(Default)]
pub(crate) struct Rulesets {
    pub all: Vec<Ruleset>,
    pub last_id: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ruleset {
    #[serde(skip_deserializing)]
    pub id: u64,
    pub name: String,
    #[serde(default)]
    pub target: Target,
    pub enforcement: Enforcement,
    #[serde(default)]
    pub bypass_actors: Vec<BypassActor>,
    #[serde(default)]
    pub conditions: Conditions,
    #[serde(default)]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Target {
    #[default]
    Branch,
    Tag,
    Push,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Enforcement {
    Active,
    Disabled,
    Evaluate,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BypassActor {
    pub actor_id: Option<u64>,
    pub actor_type: ActorType,
    #[serde(default)]
    bypass_mode: BypassMode,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ActorType {
    Integration,
    OrganizationAdmin,
    RepositoryRole,
    Team,
    DeployKey,
    User,
}

/// From the least to the most that it allows.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BypassMode {
    PullRequest,
    #[default]
    Always,
    /// Like `Always`, and a push is not told that it bypassed a rule.
    Exempt,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Conditions {
    pub ref_name: RefNames,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RefNames {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rule {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// What the rulesets say of one change. A broken rule comes with GitHub's sentence for it.
pub(crate) enum Verdict {
    Allowed,
    Bypassed(&'static str),
    Refused(&'static str),
}

impl Target {
    /// What the names of its refs start with.
    pub fn prefix(self) -> Option<&'static str> {
        match self {
            Self::Branch => Some("refs/heads/"),
            Self::Tag => Some("refs/tags/"),
            Self::Push => None,
        }
    }
}

impl Ruleset {
    /// Whether it is active, and covers the ref of this full name.
    pub fn governs(&self, name: &str, default_branch: &str) -> bool {
        let matches = |pattern: &String| match pattern.as_str() {
            "~ALL" => true,
            "~DEFAULT_BRANCH" => name.strip_prefix("refs/heads/") == Some(default_branch),
            pattern => fnmatch(pattern, name),
        };
        let RefNames { include, exclude } = &self.conditions.ref_name;
        self.enforcement == Enforcement::Active
            && self.target.prefix().is_some_and(|prefix| name.starts_with(prefix))
            && include.iter().any(matches)
            && !exclude.iter().any(matches)
    }

    /// How far the token's holder may bypass it. A person whose token has `administration` is an admin.
    pub fn bypass_of(&self, state: &BackendState, token: &Token) -> Option<BypassMode> {
        let may_write = |permission| token.permissions.allows(permission, Level::Write);
        let is_holder = |actor: &&BypassActor| match (&token.account, actor.actor_type) {
            (Account::Installation(id), ActorType::Integration) => app::installed(state)
                .iter()
                .any(|(app, installation)| Some(*app) == actor.actor_id && installation == id),
            (Account::User(_), ActorType::OrganizationAdmin) => may_write("administration"),
            (Account::User(_), ActorType::RepositoryRole) => match actor.actor_id {
                Some(ADMIN_ROLE) => may_write("administration"),
                role => role.is_some_and(|it| WRITING_ROLES.contains(&it)) && may_write("contents"),
            },
            _ => false,
        };
        self.bypass_actors.iter().filter(is_holder).map(|actor| actor.bypass_mode).max()
    }
}

/// Applies the rules `creation`, `update` and `deletion` to a change of the ref `name`.
pub(crate) fn judge(
    state: &BackendState,
    repository: &Repository,
    token: &Token,
    name: &str,
    is_deletion: bool,
) -> Verdict {
    let rulesets = lock(&repository.rulesets).all.clone();
    if rulesets.is_empty() {
        return Verdict::Allowed;
    }
    let (rule, sentence) = match is_deletion {
        true if name.starts_with("refs/tags/") => ("deletion", "Cannot delete this tag"),
        true => ("deletion", "Cannot delete this branch"),
        false if repository.tips([name]).is_empty() => {
            ("creation", "Cannot create ref due to creations being restricted.")
        }
        false => ("update", "Cannot update this protected ref."),
    };
    let default_branch = repository.default_branch();
    let broken = rulesets.iter().filter(|ruleset| {
        ruleset.governs(name, &default_branch) && ruleset.rules.iter().any(|it| it.kind == rule)
    });
    match broken.map(|ruleset| ruleset.bypass_of(state, token)).min() {
        None | Some(Some(BypassMode::Exempt)) => Verdict::Allowed,
        Some(Some(BypassMode::Always)) => Verdict::Bypassed(sentence),
        Some(None | Some(BypassMode::PullRequest)) => Verdict::Refused(sentence),
    }
}

/// Ruby's `File.fnmatch` with `FNM_PATHNAME`, as GitHub documents it: only `**/` crosses a slash, braces are
/// text, and a set cannot be complemented.
fn fnmatch(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (Vec::from_iter(pattern.split('/')), Vec::from_iter(name.split('/')));
    // `reached[n]` says whether the pattern so far matches the first `n` segments of the name.
    let mut reached = Vec::from_iter((0..=name.len()).map(|n| n == 0));
    for (index, part) in pattern.iter().enumerate() {
        reached = match *part == "**" && index + 1 < pattern.len() {
            true => after_any(&reached),
            false => after_one(&reached, |n| matches_segment(part, name[n])),
        };
    }
    reached[name.len()]
}

fn matches_segment(mut pattern: &str, text: &str) -> bool {
    let text = Vec::from_iter(text.chars());
    let mut reached = Vec::from_iter((0..=text.len()).map(|n| n == 0));
    while let Some(first) = pattern.chars().next() {
        pattern = &pattern[first.len_utf8()..];
        reached = match first {
            '*' => after_any(&reached),
            '?' => after_one(&reached, |_| true),
            '[' => {
                let Some((set, rest)) = pattern.split_once(']') else { return false };
                pattern = rest;
                let set = Vec::from_iter(set.chars());
                after_one(&reached, |n| is_in(&set, text[n]))
            }
            literal => after_one(&reached, |n| text[n] == literal),
        };
    }
    reached[text.len()]
}

fn is_in(mut set: &[char], wanted: char) -> bool {
    loop {
        let (range, rest) = match set {
            [] => return false,
            [low, '-', high, rest @ ..] => (*low..=*high, rest),
            [only, rest @ ..] => (*only..=*only, rest),
        };
        if range.contains(&wanted) {
            return true;
        }
        set = rest;
    }
}

/// The positions that are reached by taking any number of items more.
fn after_any(reached: &[bool]) -> Vec<bool> {
    let first = reached.iter().position(|it| *it).unwrap_or(reached.len());
    (0..reached.len()).map(|n| n >= first).collect()
}

/// The positions that are reached by taking one item that `fits`, which is given its index.
fn after_one(reached: &[bool], fits: impl Fn(usize) -> bool) -> Vec<bool> {
    (0..reached.len()).map(|n| n > 0 && reached[n - 1] && fits(n - 1)).collect()
}

#[cfg(test)]
mod tests {
    use super::fnmatch;

    #[test]
    fn only_two_stars_before_a_slash_cross_segments() {
        for (pattern, name, matches) in [
            ("a/*", "a/b", true),
            ("a/*", "a/b/c", false),
            ("a/**", "a/b", true),
            ("a/**", "a/b/c", false),
            ("a/**/*", "a/b", true),
            ("a/**/*", "a/b/c/d", true),
            ("a/**/*", "a", false),
            ("a/**/*", "A/b", false),
            ("{a,b}", "a", false),
            ("{a,b}", "{a,b}", true),
            ("v[0-9x]?", "v7é", true),
            ("v[^0-9]", "va", false),
            ("v[0", "v0", false),
        ] {
            assert_eq!(fnmatch(pattern, name), matches, "{pattern} on {name}");
        }
    }
}

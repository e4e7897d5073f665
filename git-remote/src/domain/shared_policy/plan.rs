//! What a new version of a shared policy would change, and whether it would break a policy that extends it.

use std::collections::BTreeMap;

use pack_review::{Diagnostic, Policy};

use super::{Cause, Difference, Latest, PolicyName, SharedPolicy, check_base_version};
use crate::domain::{Error, Kind, PersonName, Result, Time};

const MAX_POLICIES: usize = 1000;
const MAX_VERSIONS: i64 = 10_000;
/// The most shared policies in one line of `extends`.
const MAX_DEPTH: usize = 16;

/// A text that extends a shared policy, and one of those whose own policy it is.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Extension {
    pub follows: PolicyName,
    pub written: String,
    /// Such as "mission fix-ci".
    pub owner: String,
}

pub(crate) struct Plan {
    /// The new version, or the current one if nothing differs.
    pub next: SharedPolicy,
    pub policy: Policy,
    pub lint: Vec<Diagnostic>,
    pub difference: Difference,
    /// The new states of the shared policies that inherit the change.
    pub inherited: Vec<SharedPolicy>,
    /// Each shared policy that comes to something else than before.
    changed: BTreeMap<PolicyName, Policy>,
}

impl Plan {
    pub fn new(
        latest: &Latest,
        name: &PolicyName,
        written: &str,
        base_version: Option<i64>,
        (by, now): (&PersonName, Time),
    ) -> Result<Self> {
        let (last, existing) = (latest.get(name), |name| latest.get(name).filter(|it| it.exists()));
        let current = existing(name);
        let current_version = current.map_or(0, |it| it.version);
        check_base_version(base_version, current_version, &format!("The shared policy @{name}"))?;
        check_room(latest, name)?;
        let extends = PolicyName::extended_by(written)?;
        let depth = depth_below(latest, name, extends.as_ref())?;
        let base = |_: &str| {
            let base = extends.as_ref().and_then(existing).ok_or("it is missing")?;
            Policy::parse(&base.expanded).map_err(|why| why.to_string())
        };
        let (policy, lint) = Policy::parse_with(written, &base)
            .map_err(|why| Kind::Invalid.error(why.to_string()))?;
        let expanded = policy.to_toml();
        let difference = Difference::between(current, written, &expanded);
        let revision = 1 + latest.values().map(|it| it.revision).max().unwrap_or(0);
        let same = current.filter(|it| it.expanded == expanded);
        let next =
            same.filter(|_| difference.is_empty()).cloned().unwrap_or_else(|| SharedPolicy {
                name: name.clone(),
                revision,
                cause: Cause::Put,
                version: 1 + last.map_or(0, |it| it.version),
                extends,
                expanded_at: same.map_or(revision, |it| it.expanded_at),
                created_by: by.clone(),
                created_at: now,
                written: written.to_owned(),
                expanded,
            });
        let changed = same.is_none().then(|| (name.clone(), policy.clone())).into_iter().collect();
        let mut plan = Self { next, policy, lint, difference, inherited: Vec::new(), changed };
        plan.pass_down(latest, depth)?;
        Ok(plan)
    }

    /// Expands the shared policies that extend the new version, one level after the other.
    fn pass_down(&mut self, latest: &Latest, mut depth: usize) -> Result<()> {
        let (revision, mut level) = (self.next.revision, vec![self.next.name.clone()]);
        while !level.is_empty() {
            if depth > MAX_DEPTH {
                return Err(Kind::Invalid.error(format!(
                    "`extends` would go through more than {MAX_DEPTH} shared policies. Merge some of them."
                )));
            }
            let mut below = Vec::new();
            for child in latest.values().filter(|it| it.exists()) {
                let Some(parent) = child.extends.as_ref().filter(|it| level.contains(it)) else {
                    continue;
                };
                below.push(child.name.clone());
                let what = format!("the shared policy @{}", child.name);
                let Some(policy) = self.extend(parent, &child.written, &what)? else { continue };
                let expanded = policy.to_toml();
                if expanded != child.expanded {
                    let (cause, expanded_at) = (Cause::Inherited, revision);
                    let next =
                        SharedPolicy { revision, cause, expanded_at, expanded, ..child.clone() };
                    self.inherited.push(next);
                    self.changed.insert(child.name.clone(), policy);
                }
            }
            (level, depth) = (below, depth + 1);
        }
        Ok(())
    }

    /// What a text that extends `parent` would come to. `None` if `parent` stays as it is.
    fn extend(&self, parent: &PolicyName, written: &str, what: &str) -> Result<Option<Policy>> {
        let Some(base) = self.changed.get(parent) else { return Ok(None) };
        match Policy::parse_with(written, &|_| Ok(base.clone())) {
            Ok((policy, _)) => Ok(Some(policy)),
            Err(why) => Err(Kind::Conflict.error(format!(
                "Nothing was changed. This version would break {what}, which extends @{parent}: {why}. \
                 Change that policy first, or keep what it relies on."
            ))),
        }
    }

    /// Fails if the new version would break the own policy of a mission or a template.
    pub fn check(&self, Extension { follows, written, owner }: &Extension) -> Result<()> {
        self.extend(follows, written, &format!("the policy of {owner}")).map(drop)
    }

    /// The shared policies that would come to something else than before.
    pub fn changed(&self) -> Vec<PolicyName> {
        self.changed.keys().cloned().collect()
    }
}

fn check_room(latest: &Latest, name: &PolicyName) -> Result<()> {
    let last = latest.get(name);
    Err(if Policy::preset(&name.0).is_some() {
        Kind::Invalid.error(format!(
            "{name} is a preset, which cannot be changed. Choose another name, and start the text with `extends = \"{name}\"`."
        ))
    } else if last.is_none() && latest.len() >= MAX_POLICIES {
        Kind::Limit.error(format!(
            "There may be {MAX_POLICIES} names of shared policies, removed ones included. Use one of them again."
        ))
    } else if last.is_some_and(|it| it.version >= MAX_VERSIONS) {
        Kind::Limit.error(format!(
            "A shared policy may have {MAX_VERSIONS} versions. Put this one under another name."
        ))
    } else {
        return Ok(());
    })
}

/// How many shared policies the line of `extends` that starts at `name` would have.
fn depth_below(latest: &Latest, name: &PolicyName, extends: Option<&PolicyName>) -> Result<usize> {
    let (mut line, mut next) = (vec![name], extends);
    while let Some(base) = next {
        let is_loop = line.contains(&base);
        line.push(base);
        if is_loop {
            return Err(looped(&line));
        }
        let base =
            latest.get(base).filter(|it| it.exists()).ok_or_else(|| base.unknown(Kind::Invalid))?;
        next = base.extends.as_ref();
    }
    Ok(line.len())
}

fn looped(line: &[&PolicyName]) -> Error {
    let line = Vec::from_iter(line.iter().map(|name| format!("@{name}"))).join(" extends ");
    Kind::Invalid.error(format!(
        "Nothing was changed. `extends` would go round in a loop: {line}. Let one of them extend a preset instead."
    ))
}

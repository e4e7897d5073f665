//! What an admin should know before a mission gets a policy: lint, and whether it guards and can be approved.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use pack_review::{Diagnostic, Effect, Mode, Policy};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Person, PersonName, RepoPatterns,
    push::{ApprovalRules, Requirement},
    text,
};

/// The most warnings of lint that are kept for one policy.
const MAX_LINT: usize = 100;
/// The most bytes of one list of names in a warning.
const MAX_NAMES: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = PolicyWarning)]
pub(crate) struct Warning {
    pub code: WarningCode,
    /// Of `policy_text`, for a warning of lint.
    pub line: Option<usize>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = PolicyWarningCode)]
pub(crate) enum WarningCode {
    /// The text probably does not say what its author meant.
    Lint,
    /// A rule's `reviewers` has a name that is no person or group.
    UnknownReviewer,
    /// No rule but `secrets` can hold or deny a push.
    GuardsNothing,
    /// A rule needs more approvals than there are people who may give them.
    CannotBeApproved,
}

impl Warning {
    pub fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, line: None, message: message.into() }
    }

    pub fn of_lint(found: Vec<Diagnostic>) -> Vec<Self> {
        let warning = |it: Diagnostic| Self {
            line: it.line,
            ..Self::new(WarningCode::Lint, text::cut(&it.to_string(), 2000))
        };
        found.into_iter().take(MAX_LINT).map(warning).collect()
    }

    /// Whether a person is asked before the policy is stored.
    pub fn needs_confirmation(&self) -> bool {
        matches!(self.code, WarningCode::GuardsNothing | WarningCode::CannotBeApproved)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The warnings about `policy` in a mission with this creator and these repositories.
pub(crate) fn of_mission(
    policy: Arc<Policy>,
    creator: &PersonName,
    repositories: &RepoPatterns,
    mut people: Vec<Person>,
) -> Vec<Warning> {
    people.retain(|person| person.require_reviewer().is_ok());
    let mut warnings = Vec::from_iter(guards_nothing(&policy));
    warnings.extend(unknown_reviewers(&policy, &people));
    let rules = ApprovalRules::of(policy, creator.clone());
    warnings.extend(cannot_be_approved(&rules, repositories, &people));
    warnings
}

/// The warnings about `policy` that hold in every mission.
pub(crate) fn of_policy(policy: &Policy, mut people: Vec<Person>) -> Vec<Warning> {
    people.retain(|person| person.require_reviewer().is_ok());
    guards_nothing(policy).into_iter().chain(unknown_reviewers(policy, &people)).collect()
}

fn guards_nothing(policy: &Policy) -> Option<Warning> {
    let (cause, remedy) = match policy.mode {
        Mode::Observe => ("it only observes", "Set `mode = \"enforce\"`."),
        Mode::Enforce => {
            ("no rule is on, except for secrets", "Start it with `extends = \"guarded\"`.")
        }
    };
    let message = format!(
        "The policy guards nothing: {cause}. Wherever the agent may push, it can change workflows, \
         force-push and delete without a review. {remedy}"
    );
    policy.guards_nothing().then(|| Warning::new(WarningCode::GuardsNothing, message))
}

fn unknown_reviewers(policy: &Policy, people: &[Person]) -> Option<Warning> {
    let named = BTreeSet::from_iter(policy.enforced_rules().flat_map(|(_, rule)| &rule.reviewers));
    let is_unknown = |name: &&String| !people.iter().any(|person| person.is_named_by(name));
    let unknown = Vec::from_iter(named.into_iter().filter(is_unknown));
    let message = format!(
        "`reviewers` names {}, but no active reviewer has such a name or group. \
         People from a sign-in provider count once they have signed in.",
        listed(&unknown)
    );
    (!unknown.is_empty()).then(|| Warning::new(WarningCode::UnknownReviewer, message))
}

/// Tallies each rule as if everyone who may see a repository had approved. Rules that fall short alike share a warning.
fn cannot_be_approved(
    rules: &ApprovalRules,
    repositories: &RepoPatterns,
    people: &[Person],
) -> Vec<Warning> {
    let unmet = |names: &BTreeSet<String>, sees: &dyn Fn(&RepoPatterns) -> bool| {
        let voters = people.iter().filter(|it| it.repositories.as_ref().is_none_or(sees));
        let tally = rules.tally(names, &Vec::from_iter(voters.cloned()));
        tally.requirements.into_iter().filter(|it| !it.is_met())
    };
    let asking = rules.current.enforced_rules().filter(|(_, rule)| rule.effect == Effect::Ask);
    let asking = asking.map(|(name, _)| name.to_owned()).collect();
    // A rule that people without a limit can satisfy needs no look at each repository.
    let mut doubtful = BTreeSet::from_iter(unmet(&asking, &|_| false).map(|it| it.rule));
    let mut by_shortfall = BTreeMap::<_, Vec<_>>::new();
    for repository in repositories.as_slice() {
        if doubtful.is_empty() {
            break;
        }
        for requirement in unmet(&doubtful, &|limit| limit.cover_all(repository)) {
            doubtful.remove(&requirement.rule);
            let shortfall = shortfall(&requirement, repository, rules);
            by_shortfall.entry(shortfall).or_default().push(requirement.rule);
        }
    }
    let warning = |(shortfall, names): (String, Vec<String>)| {
        let message = format!(
            "Nobody can approve what is held by {}: {shortfall}. Add reviewers, or change the policy.",
            listed(&names)
        );
        Warning::new(WarningCode::CannotBeApproved, message)
    };
    by_shortfall.into_iter().map(warning).collect()
}

fn shortfall(requirement: &Requirement, repository: &str, rules: &ApprovalRules) -> String {
    let Requirement { reviewers, approvals, approved_by, .. } = requirement;
    let from = match reviewers.is_empty() {
        true => String::new(),
        false => format!(" from {}", listed(reviewers)),
    };
    let able = match approved_by.is_empty() {
        true => "nobody".to_owned(),
        false => format!("only {}", listed(approved_by)),
    };
    let barred = match rules.current.creator_may_approve {
        true => String::new(),
        false => format!(" (the policy bars the mission's creator, {})", rules.creator),
    };
    let needed = text::count(*approvals as usize, "approval");
    format!("it takes {needed}{from}, and {able} may approve throughout {repository}{barred}")
}

fn listed(names: &[impl fmt::Display]) -> String {
    text::cut(&Vec::from_iter(names.iter().map(ToString::to_string)).join(", "), MAX_NAMES)
}

#[cfg(test)]
mod tests {
    use super::{WarningCode::*, *};
    use crate::domain::{
        Time,
        person::{Account, Role},
    };

    fn patterns(text: &str) -> RepoPatterns {
        RepoPatterns::parse(&Vec::from_iter(text.split(' ').map(str::to_owned))).unwrap()
    }

    /// `r1` creates the mission. `r2` and `r3` are in the group `dba`, and are limited.
    fn warnings(policy: &str, repositories: &str) -> Vec<Warning> {
        let now = Time::from_millis(0);
        let people = [("r1", None), ("r2", Some("acme/*")), ("r3", Some("acme/db"))];
        let people = people.map(|(name, limit)| {
            let mut account = Account::new(name.parse().unwrap(), Some(Role::Reviewer), now);
            account.repositories = limit.map(patterns);
            account.groups.extend(limit.map(|_| "dba".to_owned()));
            account.person(now).unwrap()
        });
        let policy = Arc::new(Policy::parse(&format!("extends = 'open'\n{policy}")).unwrap());
        of_mission(policy, &people[0].name, &patterns(repositories), people.to_vec())
    }

    #[test]
    fn a_rule_needs_enough_people_who_may_approve_in_every_repository() {
        let two_dbas = "[rules.workflows]\nreviewers = ['DBA']\napprovals = 2";
        for (policy, repositories, expected) in [
            ("", "other/app", &[][..]),
            (two_dbas, "acme/db", &[]),
            (two_dbas, "acme/db acme/app", &[CannotBeApproved]),
            (two_dbas, "acme/*", &[CannotBeApproved]),
            ("[rules.workflows]\nreviewers = ['r2']", "acme/a*", &[]),
            ("[rules.workflows]\nreviewers = ['r2']", "other/app", &[CannotBeApproved]),
            ("[rules.workflows]\nreviewers = ['r9']", "a/b", &[UnknownReviewer, CannotBeApproved]),
            ("[rules.workflows]\nreviewers = ['r9', 'r1']", "a/b", &[UnknownReviewer]),
            ("[rules.workflows]\napprovals = 4", "acme/db", &[CannotBeApproved]),
            ("[rules.tags]\napprovals = 4", "acme/db", &[]),
            ("creator_may_approve = false", "acme/app", &[]),
            ("creator_may_approve = false", "other/app", &[CannotBeApproved]),
            ("creator_may_approve = false\nbranches = []", "other/app", &[]),
            ("creator_may_approve = false\nmode = 'observe'", "other/app", &[GuardsNothing]),
        ] {
            let codes = Vec::from_iter(warnings(policy, repositories).iter().map(|it| it.code));
            assert_eq!(codes, expected, "{policy} in {repositories}");
        }
    }

    #[test]
    fn a_warning_names_the_rule_the_repository_and_who_is_left() {
        let policy = "[rules.workflows]\nreviewers = ['dba']\napprovals = 2";
        assert_eq!(
            warnings(policy, "acme/db acme/app")[0].message,
            "Nobody can approve what is held by workflows: it takes 2 approvals from dba, and only r2 \
             may approve throughout acme/app. Add reviewers, or change the policy."
        );
    }
}

//! Whose approval a push needs, and whose votes count.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use pack_review::{Effect, Policy, Scanner};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Push, State};
use crate::domain::{Agent, Error, Kind, Person, PersonName, PushId, Result, Time};

const MAX_REASON: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Vote {
    pub person: PersonName,
    pub approves: bool,
    pub reason: Option<String>,
    pub at: Time,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ballot {
    /// Required to reject; it reaches the agent. Up to 2,000 characters.
    pub reason: Option<String>,
    /// The record's `updates_digest` as the voter saw it. If given, the vote counts only for those updates
    /// and that pull request.
    pub updates_digest: Option<String>,
}

impl Ballot {
    /// A browser counts a line break as one character, and sends two.
    fn typed_reason(&self) -> Option<String> {
        let reason = self.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        reason.map(|reason| reason.replace("\r\n", "\n"))
    }

    /// Whether the person has cast this very vote before, and the push has taken the course that the vote asked for.
    pub fn repeats(&self, by: &Person, approves: bool, push: &Push, scanner: &Scanner) -> bool {
        let reason = self.typed_reason().map(|reason| scanner.mask(&reason));
        let is_same = |vote: &Vote| {
            (&vote.person, vote.approves) == (&by.name, approves)
                && (approves || vote.reason == reason)
        };
        let is_approved = matches!(push.state, State::Landing(_) | State::Landed(_));
        push.state.votes().iter().any(is_same)
            && is_approved == approves
            && self.updates_digest.as_ref().is_none_or(|seen| *seen == push.vote_digest())
    }

    /// The vote, if the push can take one now and the ballot is for the push as it is.
    pub fn cast(
        &self,
        by: &Person,
        approves: bool,
        push: &Push,
        scanner: &Scanner,
        now: Time,
    ) -> Result<Vote> {
        let id = &push.id;
        let State::Held(hold) = &push.state else {
            let why = match &push.state {
                State::Ended(ended) => format!(" {}", ended.reason),
                _ => String::new(),
            };
            return Err(Kind::Conflict.error(format!(
                "Push {id} is {}, not held, so there is nothing to decide.{why}",
                push.status()
            )));
        };
        if hold.expires_at <= now {
            return Err(expired(id));
        }
        // An agent must not be able to put off a rejection by changing its pull request.
        let mut digests = push.vote_digests().take(if approves { 1 } else { usize::MAX });
        if self.updates_digest.as_ref().is_some_and(|seen| !digests.any(|it| it == *seen)) {
            return Err(Kind::Conflict.error(
                "Your vote was not counted. It is for other updates, or since then the agent has changed its pull request or the push has gained a finding. Look at the push again.",
            ));
        }
        let reason = self.typed_reason();
        if reason.as_ref().is_some_and(|reason| reason.chars().count() > MAX_REASON) {
            return Err(Kind::Invalid
                .error(format!("A reason may have {MAX_REASON} characters. Shorten it.")));
        }
        if reason.is_none() && !approves {
            return Err(
                Kind::Invalid.error("Give a reason, so that the agent knows what to change.")
            );
        }
        let reason = reason.map(|reason| scanner.mask(&reason));
        Ok(Vote { person: by.name.clone(), approves, reason, at: now })
    }
}

/// The answer to a vote that comes too late.
pub(super) fn expired(id: &PushId) -> Error {
    Kind::Conflict.error(format!("Push {id} has expired. The agent must push again."))
}

/// What one rule that fired needs, and has so far.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Requirement {
    pub rule: String,
    /// People or groups. Empty: any reviewer of the repository.
    pub reviewers: Vec<String>,
    pub approvals: u32,
    pub approved_by: Vec<PersonName>,
    /// While more approvals are due: `reviewers`, without the people who have approved or are barred.
    #[serde(default)]
    pub waiting_for: Vec<String>,
}

impl Requirement {
    pub fn is_met(&self) -> bool {
        self.missing() == 0
    }

    /// How many more approvals it needs.
    pub fn missing(&self) -> usize {
        (self.approvals.max(1) as usize).saturating_sub(self.approved_by.len())
    }

    /// Whose approval is still due, in words.
    pub fn due_from(&self) -> String {
        match (self.waiting_for.is_empty(), self.approved_by.is_empty()) {
            (false, _) => self.waiting_for.join(", "),
            (true, _) if !self.reviewers.is_empty() => {
                "someone else whom the rule names".to_owned()
            }
            (true, true) => "any reviewer".to_owned(),
            (true, false) => "another reviewer".to_owned(),
        }
    }

    fn accepts(&self, person: &Person) -> bool {
        self.reviewers.is_empty()
            || self.reviewers.iter().any(|reviewer| person.is_named_by(reviewer))
    }
}

/// What a mission's policy says about who may approve.
pub(crate) struct ApprovalRules {
    /// The mission's policy now. A rule's terms come from here if the rule still asks.
    pub current: Arc<Policy>,
    /// For a rule that no longer asks, the last policy under which it stopped the waiting push.
    pub stopped_under: BTreeMap<String, Arc<Policy>>,
    /// The policy that the push arrived under, for every other rule.
    pub reviewed: Arc<Policy>,
    /// Who created the mission.
    pub creator: PersonName,
}

impl Agent {
    /// The rules for a push that is reviewed under the mission's current policy.
    pub fn approval_rules(&self) -> ApprovalRules {
        ApprovalRules::of(self.policy.clone(), self.mission.created_by.clone())
    }
}

impl ApprovalRules {
    /// The rules for a push that only this policy has judged.
    pub fn of(policy: Arc<Policy>, creator: PersonName) -> Self {
        Self { current: policy.clone(), stopped_under: BTreeMap::new(), reviewed: policy, creator }
    }

    fn earlier(&self, rule: &str) -> &Arc<Policy> {
        self.stopped_under.get(rule).unwrap_or(&self.reviewed)
    }

    /// Where the approval of these rules stands, given the people who have approved.
    pub fn tally<'a>(
        &self,
        rules: impl IntoIterator<Item = &'a String>,
        voters: &[Person],
    ) -> Tally {
        let barred = (!self.current.creator_may_approve).then(|| self.creator.clone());
        let requirement = |name: &String| {
            let current = self.current.rule(name).filter(|rule| rule.effect == Effect::Ask);
            let rule = current
                .or(self.earlier(name).rule(name).filter(|rule| rule.effect != Effect::Allow));
            let mut requirement = Requirement {
                rule: name.clone(),
                reviewers: rule.map(|rule| rule.reviewers.clone()).unwrap_or_default(),
                approvals: rule.map_or(1, |rule| rule.approvals),
                approved_by: Vec::new(),
                waiting_for: Vec::new(),
            };
            let counts = |voter: &&Person| {
                requirement.accepts(voter) && Some(&voter.name) != barred.as_ref()
            };
            requirement.approved_by =
                voters.iter().filter(counts).map(|it| it.name.clone()).collect();
            let is_due = |reviewer: &&String| {
                let mut done = requirement.approved_by.iter().chain(&barred);
                !requirement.is_met() && !done.any(|name| name.eq_ignore_ascii_case(reviewer))
            };
            requirement.waiting_for =
                requirement.reviewers.iter().filter(is_due).cloned().collect();
            requirement
        };
        Tally { requirements: rules.into_iter().map(requirement).collect(), barred }
    }

    /// A waiver silences every rule that found the secret, so its author must be able to satisfy each of them alone.
    pub fn may_waive(&self, person: &Person, rules: &BTreeSet<String>) -> Result<()> {
        for rule in rules {
            // A rule that denies has terms for waivers, and the current ones apply.
            let is_in_force = self.current.rule(rule).is_some_and(|it| it.effect != Effect::Allow);
            let reviewed = if is_in_force { &self.current } else { self.earlier(rule) }.clone();
            let rules = Self { reviewed, ..Self::of(self.current.clone(), self.creator.clone()) };
            let tally = rules.tally([rule], std::slice::from_ref(person));
            tally.may_approve(person)?;
            if !tally.is_met() {
                return Err(Kind::Forbidden.error(format!(
                    "The rule {rule} needs several approvals, so one person cannot waive its findings. \
                     Have the push approved, or the secret taken out."
                )));
            }
        }
        Ok(())
    }
}

/// Where the approval of a held push stands.
pub(crate) struct Tally {
    pub requirements: Vec<Requirement>,
    /// The mission's creator, if the policy bars them from approving.
    barred: Option<PersonName>,
}

impl Tally {
    pub fn is_met(&self) -> bool {
        self.requirements.iter().all(Requirement::is_met)
    }

    /// Being an admin does not make someone one of a rule's reviewers.
    pub fn may_approve(&self, person: &Person) -> Result<()> {
        if self.barred.as_ref() == Some(&person.name) {
            return Err(Kind::Forbidden.error(
                "The policy bars the mission's creator from approving. Ask another reviewer.",
            ));
        }
        self.check_is_reviewer(person)
    }

    pub fn may_reject(&self, person: &Person) -> Result<()> {
        person.require_admin().or_else(|_| self.check_is_reviewer(person))
    }

    fn check_is_reviewer(&self, person: &Person) -> Result<()> {
        person.require_reviewer()?;
        if self.requirements.iter().any(|requirement| requirement.accepts(person)) {
            return Ok(());
        }
        let open = self.requirements.iter().filter(|it| !it.is_met() || self.is_met());
        let wanted =
            Vec::from_iter(BTreeSet::from_iter(open.map(Requirement::due_from))).join(", ");
        Err(Kind::Forbidden.error(format!("This push is for {wanted} to decide. Ask them.")))
    }
}

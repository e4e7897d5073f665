//! Whether a push may land now. Admission, the end of a review, each approval and each landing request ask here.

use std::{collections::BTreeSet, time::Duration};

use pack_review::Signers;

use super::{ApprovalRules, Cause, Push, Refusal, State, Tally, approval};
use crate::domain::{
    Agent, Kind, Pause, Person, PersonName, RepoName, Result, Time, person::Account,
    shared_policy::PolicyStamp,
};

/// All that decides whether an agent's push may land, as it was at `agent.as_of`.
pub(crate) struct Facts {
    /// The key that last sent the push, with its mission and the mission's current policy.
    pub agent: Agent,
    pub rules: ApprovalRules,
    pub pause: Pause,
    /// The pushes in the push's `covered_by`.
    pub covering: Vec<Push>,
    /// The accounts of all who voted on the push, or on one of those.
    pub voters: Vec<Account>,
    /// The policy's `hold_for`, if the push was last judged under another.
    pub new_hold_for: Option<Duration>,
    /// The push is past its first review, and its repository has an open bypass, which may have been seen since.
    pub has_open_bypass: bool,
}

/// The parts of a mission that a review's verdict depends on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Terms {
    policy: PolicyStamp,
    signing_keys: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// The push must end.
    Refused(Refusal),
    /// The mission's terms may have changed since the review, so the push must be judged again.
    NeedsReview,
    NeedsApproval,
    /// The push must wait until pushes are resumed.
    Paused(Refusal),
}

impl Agent {
    pub fn terms(&self) -> Terms {
        Terms { policy: self.policy_stamp(), signing_keys: self.mission.signing_keys.clone() }
    }
}

impl Account {
    /// The person on whose behalf a vote or waiver from `given_at` counts in a repository, if it counts at all.
    pub fn voter(&self, given_at: Time, repository: &RepoName, now: Time) -> Option<Person> {
        let person = self.person(now).filter(|person| person.require_reviewer().is_ok());
        person.filter(|person| !self.has_voided(given_at) && person.may_see(repository))
    }
}

impl Facts {
    /// `reviewed_under` gives the terms of a review that the caller itself has just made of the push.
    pub fn may_land(&self, push: &Push, reviewed_under: Option<&Terms>) -> Result<(), Obstacle> {
        let policy = &self.agent.policy;
        self.check_access(push).map_err(|error| Obstacle::Refused(error.into()))?;
        let paused = self.pause.check().err().map(Refusal::from);
        let is_outdated = match reviewed_under {
            Some(terms) => *terms != self.agent.terms(),
            // Signing keys, waivers and bypasses change without a new policy version.
            None => {
                self.agent.policy_stamp() != push.last_judged_under()
                    || policy.require_signed_commits
                    || push.summary.has_waived_secrets
                    || self.has_open_bypass
            }
        };
        match (&push.state, paused) {
            (State::Reviewing, Some(why)) => Err(Obstacle::Refused(why)),
            (State::Reviewing, None) if is_outdated => Err(Obstacle::Refused(
                Cause::Unavailable
                    .because("The mission's policy changed during the review. Push again."),
            )),
            // A review asks GitHub, so none is made during a pause.
            (_, None) if is_outdated => Err(Obstacle::NeedsReview),
            _ if !self.is_approved(push) => Err(Obstacle::NeedsApproval),
            (_, Some(why)) => Err(Obstacle::Paused(why)),
            (_, None) => Ok(()),
        }
    }

    fn check_access(&self, push: &Push) -> Result<()> {
        let Agent { mission, policy, .. } = &self.agent;
        match push.state {
            State::Reviewing => self.agent.may_reach(&push.repository)?,
            _ => self.agent.may_finish(&push.repository)?,
        }
        let is_registered = |signer: &str| {
            Signers::parse(&mission.signing_keys).is_ok_and(|keys| keys.contains(signer))
        };
        let why = match push.request().and_then(|request| request.certificate.as_ref()) {
            None if policy.require_signed_push => {
                "The mission's policy requires signed pushes. Run git push --signed."
            }
            Some(certificate) if !is_registered(&certificate.signer) => {
                "The key that signed the push is no longer the mission's. Push again with one that is."
            }
            _ => return Ok(()),
        };
        Err(Kind::Forbidden.error(why))
    }

    /// Whether the push has every approval that it needs, counting votes by who their voters are now.
    pub fn is_approved(&self, push: &Push) -> bool {
        let has_its_votes =
            |push: &Push| !push.state.votes().is_empty() && self.tally(push).is_met();
        match &push.state {
            state if state.hold().is_some() => has_its_votes(push),
            _ if self.covering.is_empty() => push.summary.asking.is_empty(),
            _ => self.covering.iter().all(has_its_votes),
        }
    }

    /// Fails if the push's hold is over, also by a `hold_for` that has not been applied to it yet.
    pub fn check_not_expired(&self, push: &Push) -> Result<()> {
        let State::Held(hold) = &push.state else { return Ok(()) };
        let new_expiry = self.new_hold_for.map(|hold_for| push.updated_at + hold_for);
        match new_expiry.into_iter().chain([hold.expires_at]).any(|at| at <= self.agent.as_of) {
            true => Err(approval::expired(&push.id)),
            false => Ok(()),
        }
    }

    /// Those whose approval counts now, of the push or of the pushes that cover it.
    pub fn approvers(&self, push: &Push) -> BTreeSet<PersonName> {
        let tallies = self.covering.iter().chain([push]).map(|push| self.tally(push));
        tallies.flat_map(|it| it.requirements).flat_map(|it| it.approved_by).collect()
    }

    pub fn tally(&self, push: &Push) -> Tally {
        let approvals = push.state.votes().iter().filter(|vote| vote.approves);
        let voters = approvals.filter_map(|vote| {
            self.account(&vote.person)?.voter(vote.at, &push.repository, self.agent.as_of)
        });
        self.rules.tally(&push.summary.asking, &Vec::from_iter(voters))
    }

    /// Those who have been disabled since they voted on the push.
    pub fn disabled_voters(&self, push: &Push) -> Vec<PersonName> {
        let votes = push.state.votes().iter();
        let void = votes
            .filter(|vote| self.account(&vote.person).is_some_and(|it| it.has_voided(vote.at)));
        void.map(|vote| vote.person.clone()).collect()
    }

    fn account(&self, name: &PersonName) -> Option<&Account> {
        self.voters.iter().find(|account| account.name == *name)
    }
}

//! Whose approval a held push needs, and what an approval goes on to cover.

use std::collections::{BTreeMap, BTreeSet};

use github_client::RepoName;
use pack_review::{Effect, Policy, Report, Version};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Push;
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    ids::{PersonName, PushId},
    missions,
    people::{self, Person},
    store::{self, Conn, Tx},
};

/// Every review reads a repository's distrusted versions, so past this many only a person can add to them.
const MAX_DISTRUSTED_UNASKED: usize = 10_000;

/// What one rule that fired needs, and has so far.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Requirement {
    pub rule: String,
    /// People or groups. Empty: any reviewer of the repository.
    pub reviewers: Vec<String>,
    pub approvals: u32,
    pub approved_by: Vec<PersonName>,
}

impl Requirement {
    pub fn is_met(&self) -> bool {
        self.approved_by.len() >= self.approvals.max(1) as usize
    }

    fn counts(&self, person: &Person) -> bool {
        self.reviewers.is_empty()
            || self.reviewers.iter().any(|reviewer| person.answers_to(reviewer))
    }
}

/// Where the approval of a held push stands.
pub(crate) struct Tally {
    pub requirements: Vec<Requirement>,
    /// The mission's creator, if the policy bars them from approving.
    barred: Option<PersonName>,
}

impl Tally {
    /// Votes count by who each voter is now, and under the mission's present terms for each rule that has any.
    pub async fn of(gateway: &Gateway, conn: &mut Conn, push: &Push) -> Result<Self> {
        let mission = missions::get(conn, &push.mission).await?;
        let now = gateway.policies.get(conn, &mission.name, mission.policy_version).await?;
        let then = gateway.policies.get(conn, &mission.name, push.policy_version).await?;
        let barred = (!now.creator_may_approve).then_some(mission.created_by);
        let mut voters = Vec::new();
        for vote in &push.details.votes {
            if vote.approves && Some(&vote.person) != barred.as_ref() {
                voters.extend(people::active(conn, &vote.person).await?);
            }
        }
        voters.retain(|voter| voter.may_see(&push.repository));
        let requirements = push
            .details
            .asking
            .iter()
            .map(|rule| requirement(rule, [&now, &then], &voters))
            .collect();
        Ok(Self { requirements, barred })
    }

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
        self.has_a_say(person)
    }

    pub fn may_reject(&self, person: &Person) -> Result<()> {
        person.require_admin().or_else(|_| self.has_a_say(person))
    }

    fn has_a_say(&self, person: &Person) -> Result<()> {
        if self.requirements.iter().any(|requirement| requirement.counts(person)) {
            return Ok(());
        }
        let wanted: BTreeSet<_> =
            self.requirements.iter().flat_map(|r| &r.reviewers).map(String::as_str).collect();
        let wanted = Vec::from_iter(wanted).join(", ");
        Err(Kind::Forbidden.error(format!("This push is for {wanted} to decide. Ask them.")))
    }
}

fn requirement(name: &str, policies: [&Policy; 2], voters: &[Person]) -> Requirement {
    let rule = policies
        .iter()
        .find_map(|policy| policy.rule(name).filter(|rule| rule.effect != Effect::Allow));
    let mut requirement = Requirement {
        rule: name.to_owned(),
        reviewers: rule.map(|rule| rule.reviewers.clone()).unwrap_or_default(),
        approvals: rule.map_or(1, |rule| rule.approvals),
        approved_by: Vec::new(),
    };
    requirement.approved_by =
        voters.iter().filter(|v| requirement.counts(v)).map(|voter| voter.name.clone()).collect();
    requirement
}

/// The earlier approvals that cover every finding of this push, if there are such.
pub(super) async fn covering(
    gateway: &Gateway,
    push: &Push,
    report: &Report,
) -> Result<Option<BTreeSet<PushId>>> {
    let mut conn = gateway.store.read().await?;
    if !report.in_passing.is_empty() {
        let known = store::history::distrusted(&mut conn, &push.repository).await?.len();
        if known + report.in_passing.len() > MAX_DISTRUSTED_UNASKED {
            return Ok(None);
        }
    }
    let mut approved = BTreeMap::new();
    for update in &report.updates {
        let Some(wanted) = report.vouched.get(&update.name) else { continue };
        let Some(wanted) = wanted else { return Ok(None) };
        let landing = store::history::unbroken_landing(
            &mut conn,
            &push.repository,
            &update.name,
            &push.mission,
            update.old,
        )
        .await?;
        let Some(id) = landing.and_then(|landing| landing.approval) else { return Ok(None) };
        if !approved.contains_key(&id) {
            if super::load(&mut conn, &id).await?.policy_version != push.policy_version {
                return Ok(None);
            }
            approved.insert(
                id.clone(),
                store::pushes::report(&mut conn, &id).await?.unwrap_or_default().vouched,
            );
        }
        let vouched = approved.get(&id).and_then(|vouched| vouched.get(&update.name)?.as_ref());
        if !vouched.is_some_and(|vouched| wanted.is_subset(vouched)) {
            return Ok(None);
        }
    }
    Ok((!approved.is_empty()).then(|| approved.into_keys().collect()))
}

/// An approval vouches for the versions at a push's tips, and not for those that it held only in passing.
pub(super) async fn vouch(tx: &mut Tx, repository: &RepoName, report: &Report) -> Result<()> {
    let at_tip = |version: &Version| {
        let found = report.files.binary_search_by(|change| change.path.cmp(&version.path));
        let entry = version.deleted_in.is_none().then_some(version.entry);
        found.is_ok_and(|index| report.files[index].new == entry)
    };
    let mut vouched = store::history::distrusted(tx, repository).await?;
    vouched.retain(at_tip);
    for version in &vouched {
        store::history::trust(tx, repository, version).await?;
    }
    for version in &report.in_passing {
        store::history::distrust(tx, repository, version).await?;
    }
    Ok(())
}

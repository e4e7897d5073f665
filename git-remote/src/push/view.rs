//! A push as the API, the CLI, webhooks and MCP show it.

use pack_review::{Action, Effect, Oid, RepoPath, Report};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Caller, Certificate, Code, Compare, Filter, Push, Requirement, State, Tally, Vote, pull_request,
};
use crate::{
    error::Result,
    gateway::Gateway,
    ids::{KeyId, MissionName, PersonName, PushId},
    store,
    time::Time,
};

pub(crate) const MAX_LISTED: u32 = 1000;

/// In a list, `paths` and `findings` are cut short, and `commits`, `dropped` and `requirements` are empty.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Push)]
pub(crate) struct Record {
    pub id: PushId,
    pub state: State,
    pub code: Option<Code>,
    pub reason: Option<String>,
    /// GitHub's own words, or a next step.
    pub messages: Vec<String>,
    pub url: String,
    pub mission: MissionName,
    pub key_id: Option<KeyId>,
    pub repository: String,
    pub policy_version: i64,
    pub updates: Vec<Update>,
    /// Binds a vote to this mission, repository and updates.
    pub updates_digest: String,
    /// New commits.
    pub commit_count: usize,
    pub commits: Vec<Commit>,
    /// Commits that a force push or delete leaves on no branch.
    pub dropped: Vec<Commit>,
    pub path_count: usize,
    #[schema(value_type = Vec<String>)]
    pub paths: Vec<RepoPath>,
    /// Whether its files were kept, so that there is a diff to ask for.
    pub has_diff: bool,
    pub findings: Vec<Finding>,
    pub compare: Compare,
    pub compare_notes: Vec<String>,
    /// The agent's own claim.
    pub note: Option<String>,
    /// Push options that are passed on to GitHub.
    pub options: Vec<String>,
    pub certificate: Option<Certificate>,
    pub pull_request: Option<pull_request::Outcome>,
    /// While it is held: whose approval each rule needs.
    pub requirements: Vec<Requirement>,
    pub votes: Vec<Vote>,
    /// Earlier approved pushes that covered its findings, so that nobody was asked.
    pub covered_by: Vec<PushId>,
    pub supersedes: Vec<PushId>,
    pub superseded_by: Option<PushId>,
    /// For an undo: who made it, and which pushes it takes back.
    pub undo_by: Option<PersonName>,
    pub undoes: Vec<PushId>,
    pub created_at: Time,
    /// When the state last changed.
    pub updated_at: Time,
    /// When the hold ends.
    pub expires_at: Option<Time>,
    /// Until when the old tips of forced and deleted refs are kept.
    pub restorable_until: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Update {
    #[serde(rename = "ref")]
    pub name: String,
    #[schema(value_type = Option<String>)]
    pub old: Option<Oid>,
    #[schema(value_type = Option<String>)]
    pub new: Option<Oid>,
    #[schema(value_type = String, pattern = "^(create|update|force|delete)$")]
    pub action: Action,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Commit {
    #[schema(value_type = String)]
    pub id: Oid,
    /// As the commit claims.
    pub author: String,
    pub message: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Finding {
    pub rule: String,
    #[schema(value_type = String, pattern = "^(ask|deny)$")]
    pub effect: Effect,
    /// Recorded but not enforced, because the policy only observes.
    pub observed: bool,
    #[serde(rename = "ref")]
    pub name: String,
    #[schema(value_type = Vec<String>)]
    pub paths: Vec<RepoPath>,
    pub message: String,
    /// Those whose message, author or signature matched.
    #[schema(value_type = Vec<String>)]
    pub commits: Vec<Oid>,
    pub secrets: Vec<Secret>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Secret {
    pub kind: String,
    #[schema(value_type = String)]
    pub commit: Oid,
    /// Null for a commit or tag message.
    #[schema(value_type = Option<String>)]
    pub path: Option<RepoPath>,
    pub line: u64,
    pub masked: String,
    pub fingerprint: String,
}

impl From<pack_review::Secret> for Secret {
    fn from(
        pack_review::Secret { kind, commit, path, line, masked, fingerprint, .. }: pack_review::Secret,
    ) -> Self {
        Self { kind, commit, path, line, masked, fingerprint }
    }
}

impl std::fmt::Display for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, commit, path, line, masked, fingerprint } = self;
        match path {
            Some(path) => write!(f, "commit {}, {path}:{line}", commit.short())?,
            None => write!(f, "the message of {}, line {line}", commit.short())?,
        }
        write!(f, ": {kind} {masked} (fingerprint {fingerprint})")
    }
}

impl From<pack_review::Finding> for Finding {
    fn from(finding: pack_review::Finding) -> Self {
        let pack_review::Finding {
            rule,
            effect,
            name,
            paths,
            message,
            observed,
            commits,
            secrets,
            ..
        } = finding;
        Self {
            rule,
            effect,
            observed,
            name,
            paths,
            message,
            commits,
            secrets: secrets.into_iter().map(Into::into).collect(),
        }
    }
}

impl Record {
    /// The form for lists.
    pub fn brief(gateway: &Gateway, push: Push) -> Self {
        let has_diff = super::diff::is_available(&push);
        let details = push.details;
        let update =
            |pack_review::Update { name, old, new, action }| Update { name, old, new, action };
        Self {
            url: gateway.push_url(&push.id),
            id: push.id,
            state: push.state,
            code: push.code,
            reason: push.reason,
            messages: details.messages,
            mission: push.mission,
            key_id: push.key,
            repository: push.repository.to_string(),
            policy_version: push.policy_version,
            updates: details.updates.into_iter().map(update).collect(),
            updates_digest: push.identity,
            commit_count: details.commit_count,
            commits: Vec::new(),
            dropped: Vec::new(),
            path_count: details.path_count,
            paths: details.paths,
            has_diff,
            findings: details.findings.into_iter().map(|brief| brief.finding.into()).collect(),
            compare: details.compare,
            compare_notes: details.compare_notes,
            note: details.note,
            options: details.options,
            certificate: details.certificate,
            pull_request: details.pull_request,
            requirements: Vec::new(),
            votes: details.votes,
            covered_by: details.covered_by.into_iter().collect(),
            supersedes: details.supersedes,
            superseded_by: details.superseded_by,
            undo_by: details.undo_by,
            undoes: details.undoes.into_iter().collect(),
            created_at: push.created_at,
            updated_at: push.updated_at,
            expires_at: details.expires_at,
            restorable_until: details.restorable_until,
        }
    }

    pub async fn whole(gateway: &Gateway, push: Push) -> Result<Self> {
        let mut conn = gateway.store.read().await?;
        let Report { findings, commits, files, dropped, .. } =
            store::pushes::report(&mut conn, &push.id).await?.unwrap_or_default();
        let requirements = match push.state {
            State::Held => Tally::of(gateway, &mut conn, &push).await?.requirements,
            _ => Vec::new(),
        };
        let commit =
            |pack_review::Commit { id, author, message, .. }| Commit { id, author, message };
        Ok(Self {
            commits: commits.into_iter().map(commit).collect(),
            dropped: dropped.into_iter().map(commit).collect(),
            paths: files.into_iter().map(|change| change.path).collect(),
            findings: findings.into_iter().map(Into::into).collect(),
            requirements,
            ..Self::brief(gateway, push)
        })
    }
}

/// Up to `limit` of the pushes that the caller may see, newest first, starting below `before`.
pub(crate) async fn list(
    gateway: &Gateway,
    caller: Caller<'_>,
    mut filter: Filter,
    before: Option<&PushId>,
    limit: u32,
) -> Result<Vec<Push>> {
    let limit = limit.clamp(1, MAX_LISTED);
    let mut conn = gateway.store.read().await?;
    if let Caller::Agent(agent) = caller {
        filter.mission = Some(agent.mission.name.clone());
    } else if let Some(name) = &filter.mission {
        filter.mission = Some(
            store::missions::get(&mut conn, name).await?.map_or_else(|| name.clone(), |m| m.name),
        );
    }
    let before = match before {
        Some(id) => Some(super::get(&mut conn, caller, id).await?),
        None => None,
    };
    let within = match caller {
        Caller::Person(person) => person.repositories.as_ref(),
        Caller::Agent(_) => None,
    };
    store::pushes::list(&mut conn, &filter, within, before.as_ref(), limit).await
}

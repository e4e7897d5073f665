//! Who an agent is, and whether it may reach a repository. git, LFS and MCP all ask here.

use std::sync::Arc;

use github_client::RepoName;
use pack_review::Policy;

use super::{Key, Mission, Standing};
use crate::{
    audit::{Actor, Entry},
    error::{Kind, Result},
    gateway::Gateway,
    ids::KeyId,
    store::{self, Conn},
    token,
};

/// The holder of a key, with its mission and policy as they were when it was looked up.
#[derive(Clone)]
pub(crate) struct Agent {
    pub key: Key,
    pub mission: Mission,
    pub policy: Arc<Policy>,
}

impl Agent {
    async fn load(gateway: &Gateway, conn: &mut Conn, key: Option<Key>) -> Result<Self> {
        let key = key.ok_or_else(|| {
            Kind::Unauthenticated.error(
                "That key is not known here. Use the mission's key, which starts with vbk_, as the password; \
                 an admin gets one with `vaubaan key issue MISSION`.",
            )
        })?;
        let mission = super::get(conn, &key.mission).await?;
        let policy = gateway.policies.get(conn, &mission.name, mission.policy_version).await?;
        Ok(Self { key, mission, policy })
    }

    /// Starts an audit entry for something that the agent did.
    pub fn audit(&self, action: &str) -> Entry {
        Entry::new(Actor::Key(&self.key.id), action).mission(&self.mission.name)
    }

    fn check_key(&self) -> Result<()> {
        let name = &self.mission.name;
        let issue = format!("Ask an admin for a new one: vaubaan key issue {name}");
        Err(Kind::Unauthenticated.error(
            match (self.mission.standing(), self.key.standing(&self.mission)) {
                (_, Standing::Active) => return Ok(()),
                (Standing::Stopped, _) => {
                    format!("Mission {name} was stopped. Ask an admin for a key to a new mission.")
                }
                (_, Standing::Revoked) => format!("This key was revoked. {issue}"),
                (Standing::Expired, _) => format!(
                    "Mission {name} and its keys expired at {}. Ask an admin to extend it: \
                 vaubaan mission update {name} --expires 30d",
                    self.mission.expires_at
                ),
                _ => format!("This key expired at {}. {issue}", self.key.ends_at(&self.mission)),
            },
        ))
    }

    /// Whether the key works, and its mission names the repository.
    pub fn may_reach(&self, repository: &RepoName) -> Result<()> {
        self.check_key()?;
        let Mission { name, repositories, .. } = &self.mission;
        if repositories.cover(repository) {
            return Ok(());
        }
        Err(Kind::Forbidden.error(format!(
            "{repository} is outside mission {name}, which may reach {}. Use one of those, or ask an admin to add it.",
            repositories.0
        )))
    }
}

/// Finds the holder of a key that may no longer work.
pub(crate) async fn identify(gateway: &Gateway, key: &str) -> Result<Agent> {
    let mut conn = gateway.store.read().await?;
    let key = store::missions::key_by_digest(&mut conn, &token::digest(key.trim())).await?;
    Agent::load(gateway, &mut conn, key).await
}

/// Finds the holder of a key that works.
pub(crate) async fn authenticate(gateway: &Gateway, key: &str) -> Result<Agent> {
    let agent = identify(gateway, key).await?;
    agent.check_key()?;
    Ok(agent)
}

/// Checks again, for work in flight, that a key may reach a repository.
pub(crate) async fn authority(
    gateway: &Gateway,
    conn: &mut Conn,
    key: &KeyId,
    repository: &RepoName,
) -> Result<Agent> {
    let key = store::missions::key(conn, key).await?;
    let agent = Agent::load(gateway, conn, key).await?;
    agent.may_reach(repository)?;
    Ok(agent)
}

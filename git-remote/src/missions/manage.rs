//! What admins do with missions.

use std::{sync::Arc, time::Duration};

use pack_review::{Policy, Signers};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Mission, PolicyVersion, RepoPatterns, Standing, keys, keys::KeyView};
use crate::{
    audit::Entry,
    error::{Kind, Result},
    gateway::Gateway,
    ids::{KeyId, MissionName, PersonName},
    people::Person,
    push,
    store::{self, Conn, Json},
    text,
    time::{self, Time},
};

const DEFAULT_POLICY: &str = "guarded";
const DEFAULT_LIFE: Duration = Duration::from_secs(30 * 86_400);
const MAX_SIGNING_KEYS: usize = 100;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewMission {
    pub name: MissionName,
    /// `OWNER/REPO`, with `*` and `?` as wildcards.
    pub repositories: Vec<String>,
    /// A preset's name or, with `policy_text`, a name for that text. Default: `guarded`.
    pub policy: Option<String>,
    /// A policy in TOML. It may extend a preset, but not a file.
    pub policy_text: Option<String>,
    /// How long from now the mission lasts. Default: `30d`.
    pub expires: Option<String>,
    /// SSH or armoured OpenPGP public keys that may sign pushes and commits.
    #[serde(default)]
    pub signing_keys: Vec<String>,
}

/// Fields are as in `NewMission`. One that is left out stays as it is, and a list replaces the old one.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MissionChange {
    pub repositories: Option<Vec<String>>,
    pub policy: Option<String>,
    pub policy_text: Option<String>,
    pub expires: Option<String>,
    pub signing_keys: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Mission)]
pub(crate) struct MissionView {
    pub name: MissionName,
    pub state: Standing,
    pub repositories: Vec<String>,
    /// The git address of each repository.
    pub remotes: Vec<String>,
    pub policy: String,
    pub policy_version: i64,
    pub signing_keys: Vec<String>,
    pub created_by: PersonName,
    pub created_at: Time,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct CreatedMission {
    #[serde(flatten)]
    pub mission: MissionView,
    /// Shown this once.
    pub key: String,
    pub key_id: KeyId,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct MissionInFull {
    #[serde(flatten)]
    pub mission: MissionView,
    pub keys: Vec<KeyView>,
    /// Newest first.
    pub policies: Vec<PolicyVersion>,
}

fn view(gateway: &Gateway, mission: Mission, policy: String) -> MissionView {
    let repositories = mission.repositories.as_slice().to_vec();
    MissionView {
        state: mission.standing(),
        remotes: repositories.iter().map(|repository| gateway.remote_url(repository)).collect(),
        repositories,
        name: mission.name,
        policy,
        policy_version: mission.policy_version,
        signing_keys: mission.signing_keys.0,
        created_by: mission.created_by,
        created_at: mission.created_at,
        expires_at: mission.expires_at,
    }
}

async fn in_full(gateway: &Gateway, conn: &mut Conn, mission: Mission) -> Result<MissionInFull> {
    let policies = store::missions::policies(conn, &mission.name).await?;
    let keys = store::missions::keys(conn, Some(&mission.name)).await?;
    let keys = keys.iter().map(|key| KeyView::new(key, &mission)).collect();
    let policy = policies.first().map(|policy| policy.name.clone()).unwrap_or_default();
    Ok(MissionInFull { mission: view(gateway, mission, policy), keys, policies })
}

/// The policy that a request names, expanded, as version 1.
fn chosen_policy(by: &Person, name: Option<&str>, toml: Option<&str>) -> Result<PolicyVersion> {
    let (name, policy) = match (name.map(str::trim), toml) {
        (name, Some(toml)) => (
            name.unwrap_or("custom"),
            Policy::parse(toml).map_err(|error| Kind::Invalid.error(error.to_string()))?,
        ),
        (name, None) => {
            let name = name.unwrap_or(DEFAULT_POLICY);
            let unknown = format!(
                "There is no preset {name:?}. Choose open, guarded or hardened, or send policy_text."
            );
            (name, Policy::preset(name).ok_or_else(|| Kind::Invalid.error(unknown))?)
        }
    };
    let name = text::cut(&text::plain(name), 200);
    Ok(PolicyVersion {
        version: 1,
        name,
        text: policy.to_toml(),
        created_by: by.name.clone(),
        created_at: Time::now(),
    })
}

fn checked_signing_keys(keys: Vec<String>) -> Result<Json<Vec<String>>> {
    if keys.len() > MAX_SIGNING_KEYS {
        return Err(Kind::Invalid
            .error(format!("A mission may have {MAX_SIGNING_KEYS} signing keys. Give fewer.")));
    }
    Signers::parse(&keys).map_err(|error| Kind::Invalid.error(error.to_string()))?;
    Ok(Json(keys))
}

fn audit(by: &Person, action: &str, mission: &Mission) -> Entry {
    Entry::new(by.actor(), action).mission(&mission.name).detail(json!({
        "repositories": mission.repositories.0,
        "policy_version": mission.policy_version,
        "signing_keys": mission.signing_keys.0,
        "expires_at": mission.expires_at,
    }))
}

pub(crate) async fn create(
    gateway: &Gateway,
    by: &Person,
    new: NewMission,
) -> Result<CreatedMission> {
    by.require_admin()?;
    let policy = chosen_policy(by, new.policy.as_deref(), new.policy_text.as_deref())?;
    let mission = Mission {
        name: new.name,
        repositories: Json(RepoPatterns::parse(&new.repositories)?),
        policy_version: policy.version,
        signing_keys: checked_signing_keys(new.signing_keys)?,
        created_by: by.name.clone(),
        created_at: Time::now(),
        expires_at: Time::now()
            + new.expires.as_deref().map_or(Ok(DEFAULT_LIFE), time::duration)?,
        stopped_at: None,
    };
    let mut tx = gateway.store.write().await?;
    if let Some(Mission { name, .. }) = store::missions::get(&mut tx, &mission.name).await? {
        return Err(Kind::Conflict.error(format!(
            "There is a mission {name} already. Choose another name, or get a key to it: vaubaan key issue {name}"
        )));
    }
    store::missions::save(&mut tx, &mission).await?;
    store::missions::add_policy(&mut tx, &mission.name, &policy).await?;
    audit(by, "mission.created", &mission).record(&mut tx).await?;
    let issued = keys::add(&mut tx, by, &mission, None).await?;
    tx.commit().await?;
    Ok(CreatedMission {
        mission: view(gateway, mission, policy.name),
        key: issued.key,
        key_id: issued.view.id,
    })
}

/// Newest first.
pub(crate) async fn list(gateway: &Gateway, by: &Person) -> Result<Vec<MissionView>> {
    by.require_admin()?;
    let missions = store::missions::list(&mut *gateway.store.read().await?).await?;
    Ok(missions.into_iter().map(|(mission, policy)| view(gateway, mission, policy)).collect())
}

pub(crate) async fn show(
    gateway: &Gateway,
    by: &Person,
    name: &MissionName,
) -> Result<MissionInFull> {
    by.require_admin()?;
    let mut conn = gateway.store.read().await?;
    let mission = super::get(&mut conn, name).await?;
    in_full(gateway, &mut conn, mission).await
}

pub(crate) async fn update(
    gateway: &Gateway,
    by: &Person,
    name: &MissionName,
    change: MissionChange,
) -> Result<MissionInFull> {
    by.require_admin()?;
    let policy = (change.policy.is_some() || change.policy_text.is_some())
        .then(|| chosen_policy(by, change.policy.as_deref(), change.policy_text.as_deref()))
        .transpose()?;
    let mut tx = gateway.store.write().await?;
    let mut mission = super::get(&mut tx, name).await?;
    if mission.standing() == Standing::Stopped {
        return Err(
            Kind::Conflict.error(format!("Mission {name} was stopped for good. Create a new one."))
        );
    }
    if let Some(repositories) = change.repositories {
        mission.repositories = Json(RepoPatterns::parse(&repositories)?);
    }
    if let Some(expires) = change.expires {
        mission.expires_at = Time::now() + time::duration(&expires)?;
    }
    if let Some(keys) = change.signing_keys {
        mission.signing_keys = checked_signing_keys(keys)?;
    }
    let current = store::missions::policy(&mut tx, &mission.name, mission.policy_version).await?;
    if let Some(policy) = policy.filter(|policy| policy.text != current.text) {
        mission.policy_version += 1;
        let policy = PolicyVersion { version: mission.policy_version, ..policy };
        store::missions::add_policy(&mut tx, &mission.name, &policy).await?;
    }
    store::missions::save(&mut tx, &mission).await?;
    audit(by, "mission.updated", &mission).record(&mut tx).await?;
    let updated = in_full(gateway, &mut tx, mission).await?;
    tx.commit().await?;
    Ok(updated)
}

/// Ends a mission for good, with its keys and every push that has not been sent to land.
pub(crate) async fn stop(
    gateway: &Arc<Gateway>,
    by: &Person,
    name: &MissionName,
) -> Result<MissionInFull> {
    by.require_admin()?;
    let mut tx = gateway.store.write().await?;
    let mut mission = super::get(&mut tx, name).await?;
    if mission.stopped_at.is_none() {
        mission.stopped_at = Some(Time::now());
        store::missions::save(&mut tx, &mission).await?;
        Entry::new(by.actor(), "mission.stopped").mission(&mission.name).record(&mut tx).await?;
    }
    let reason =
        format!("Mission {} was stopped. Ask an admin for a key to a new mission.", mission.name);
    let cancelled =
        push::cancel_unfinished(gateway, &mut tx, by, &mission.name, None, &reason).await?;
    let stopped = in_full(gateway, &mut tx, mission).await?;
    tx.commit().await?;
    push::settle(gateway, cancelled).await;
    Ok(stopped)
}

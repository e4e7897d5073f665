//! Reading the policy that a mission has, or had. A shared policy is looked up at each reading, so a
//! new version of it writes nothing for the missions that follow it.

use std::{
    hash::Hash,
    num::NonZeroUsize,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use lru::LruCache;
use pack_review::{Policy, PolicyError};
use sqlx::Row;

use super::{Conn, Store, missions, shared_policies};
use crate::domain::{
    Error, MissionName, PolicyName, Result,
    mission::{Mission, Validity},
    shared_policy::{PolicyStamp, SharedVersion},
};

const CACHED_POLICIES: NonZeroUsize = NonZeroUsize::new(256).unwrap();
/// `load_those_in_use` loads up to so many shared policies, and as many of missions.
const LOADED_AT_START: u32 = 100;
/// It looks for the latter in so many missions.
const MISSIONS_AT_START: i64 = 5000;

type OnLoad = Box<dyn Fn(&Policy) + Send + Sync>;

/// An expanded policy, and the mission's own text that extends it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Texts {
    expanded: String,
    extension: Option<String>,
}

struct Compiled<K>(Mutex<LruCache<K, Arc<Policy>>>);

/// Compiled policies, by their text. Most missions have one of a few.
#[derive(Default)]
pub(super) struct PolicyCache {
    written: Compiled<Texts>,
    /// Those that have `{mission}`, with a name in its place.
    named: Compiled<(Texts, MissionName)>,
    on_load: OnceLock<OnLoad>,
}

impl<K: Hash + Eq> Default for Compiled<K> {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(CACHED_POLICIES)))
    }
}

impl<K: Hash + Eq + Clone> Compiled<K> {
    fn get(
        &self,
        key: &K,
        compile: impl FnOnce() -> Result<Policy, PolicyError>,
    ) -> Result<Arc<Policy>, PolicyError> {
        let cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(policy) = cache().get(key) {
            return Ok(policy.clone());
        }
        let policy = Arc::new(compile()?);
        cache().put(key.clone(), policy.clone());
        Ok(policy)
    }
}

impl PolicyCache {
    fn written(&self, texts: &Texts) -> Result<Arc<Policy>, PolicyError> {
        self.written.get(texts, || {
            let policy = match &texts.extension {
                None => Policy::parse(&texts.expanded)?,
                Some(extension) => {
                    let base =
                        self.written(&Texts { expanded: texts.expanded.clone(), extension: None })?;
                    Policy::parse_with(extension, &|_| Ok(Policy::clone(&base)))?.0
                }
            };
            if let Some(on_load) = self.on_load.get() {
                on_load(&policy);
            }
            Ok(policy)
        })
    }
}

/// Has `tell` called with each stored policy that is compiled from now on. Only the first call counts.
pub(crate) fn on_load(store: &Store, tell: impl Fn(&Policy) + Send + Sync + 'static) {
    store.policies.on_load.get_or_init(|| Box::new(tell));
}

/// Compiles the shared policies, and the distinct other policies of the newest active missions.
/// One that is damaged is logged and skipped.
pub(crate) async fn load_those_in_use(store: &Store) -> Result<()> {
    let mut conn = store.read().await?;
    let shared = shared_policies::latest(&mut conn).await?.into_values().filter(|it| it.exists());
    for policy in Vec::from_iter(shared.take(LOADED_AT_START as usize)) {
        let _ = compiled(&conn, policy.expanded);
        tokio::task::yield_now().await;
    }
    let query = sqlx::query_scalar::<_, MissionName>(
        "SELECT min(mission) FROM (
             SELECT mission, follows, coalesce(written, text) AS own FROM missions CROSS JOIN policies
             WHERE mission = missions.name AND version = policy_version AND stopped_at IS NULL
                 AND expires_at > $1 AND (follows IS NULL OR written IS NOT NULL)
             ORDER BY missions.created_at DESC LIMIT $2) AS newest
         GROUP BY follows, own ORDER BY count(*) DESC LIMIT $3",
    );
    let query = query.bind(conn.now()).bind(MISSIONS_AT_START).bind(i64::from(LOADED_AT_START));
    for name in query.fetch_all(conn.sql()).await? {
        let mission = missions::get(&mut conn, &name).await?;
        let _ = current(&mut conn, &mission).await;
    }
    Ok(())
}

/// A mission's policy.
pub(crate) struct Resolved {
    /// With the mission's name in the place of `{mission}`.
    pub policy: Arc<Policy>,
    /// With `{mission}` as it was written.
    pub as_written: Arc<Policy>,
    pub shared: Option<SharedVersion>,
}

impl Resolved {
    /// For the mission whose current policy it is.
    pub fn stamp(&self, mission: &Mission) -> PolicyStamp {
        PolicyStamp::new(mission.policy_version, self.shared.as_ref())
    }
}

fn damaged(cause: PolicyError) -> Error {
    Error::internal("stored policy", cause)
}

/// A policy in its stored, expanded form.
pub(crate) fn compiled(conn: &Conn, expanded: String) -> Result<Arc<Policy>> {
    conn.policies.written(&Texts { expanded, extension: None }).map_err(damaged)
}

pub(crate) async fn current(conn: &mut Conn, mission: &Mission) -> Result<Resolved> {
    let Mission { name, policy_version, .. } = mission;
    let (texts, shared) = read(conn, name, *policy_version, i64::MAX).await?;
    // A new version of a shared policy is not checked against missions that have ended. Where it
    // breaks the policy of one, that mission keeps what its policy came to when it was set.
    if mission.validity(conn.now()) != Validity::Active && conn.policies.written(&texts).is_err() {
        let (texts, _) = read(conn, name, *policy_version, 0).await?;
        return resolve(conn, name, texts, None);
    }
    resolve(conn, name, texts, shared)
}

/// The policy that a mission had when it had this stamp.
pub(crate) async fn at(
    conn: &mut Conn,
    mission: &MissionName,
    stamp: PolicyStamp,
) -> Result<Arc<Policy>> {
    let (texts, _) = read(conn, mission, stamp.version, stamp.shared_revision.unwrap_or(0)).await?;
    Ok(resolve(conn, mission, texts, None)?.policy)
}

/// The text of that policy, with all that it inherits, and with `{mission}` as it was written.
pub(crate) async fn text_at(
    conn: &mut Conn,
    mission: &MissionName,
    stamp: PolicyStamp,
) -> Result<String> {
    let (texts, _) = read(conn, mission, stamp.version, stamp.shared_revision.unwrap_or(0)).await?;
    match texts.extension {
        // Writing it anew would add the keys of later releases.
        None => Ok(texts.expanded),
        Some(_) => Ok(conn.policies.written(&texts).map_err(damaged)?.to_toml()),
    }
}

fn resolve(
    conn: &Conn,
    mission: &MissionName,
    texts: Texts,
    shared: Option<SharedVersion>,
) -> Result<Resolved> {
    let as_written = conn.policies.written(&texts).map_err(damaged)?;
    let policy = match as_written.names_mission() {
        true => {
            conn.policies.named.get(&(texts, mission.clone()), || as_written.for_mission(mission))
        }
        false => Ok(as_written.clone()),
    };
    Ok(Resolved { policy: policy.map_err(damaged)?, as_written, shared })
}

/// One version of a mission's policy, with the shared policy that it follows as that was at `revision`.
async fn read(
    conn: &mut Conn,
    mission: &MissionName,
    version: i64,
    revision: i64,
) -> Result<(Texts, Option<SharedVersion>)> {
    let query = sqlx::query(
        "SELECT coalesce(shared.expanded, policies.text) AS expanded,
             CASE WHEN shared.name IS NOT NULL THEN policies.written END AS extension,
             shared.name, shared.version, shared.expanded_at
         FROM policies LEFT JOIN shared_policies AS shared ON shared.name = policies.follows
             AND shared.revision = (
                 SELECT max(revision) FROM shared_policies WHERE name = policies.follows AND revision <= $3)
         WHERE policies.mission = $1 AND policies.version = $2",
    );
    let row = query.bind(mission).bind(version).bind(revision).fetch_one(conn.sql()).await?;
    let shared = match row.try_get::<Option<PolicyName>, _>("name")? {
        Some(name) => {
            let (version, revision) = (row.try_get("version")?, row.try_get("expanded_at")?);
            Some(SharedVersion { name, version, revision })
        }
        None => None,
    };
    Ok((Texts { expanded: row.try_get("expanded")?, extension: row.try_get("extension")? }, shared))
}

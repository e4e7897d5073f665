//! Reading the log, a page at a time.

use github_client::RepoName;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Entry;
use crate::{
    error::Result,
    gateway::Gateway,
    ids::{MissionName, PushId},
    people::Person,
    store,
    time::Time,
};

const MAX_LISTED: u32 = 1000;

/// Which entries to list.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub mission: Option<MissionName>,
    pub repository: Option<RepoName>,
    pub push: Option<PushId>,
    /// A whole action, such as `push.held`.
    pub action: Option<String>,
}

/// An entry of the audit log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AuditEntry)]
pub(crate) struct Record {
    /// Counts from 1, with no gaps.
    pub seq: i64,
    pub at: Time,
    /// `person:NAME`, `key:ID` or `gateway`.
    pub actor: String,
    pub action: String,
    pub mission: Option<String>,
    pub repository: Option<String>,
    pub push: Option<String>,
    #[schema(value_type = Object)]
    pub detail: Value,
    pub hash: String,
}

impl From<Entry> for Record {
    fn from(entry: Entry) -> Self {
        let Entry { seq, at, actor, action, mission, repository, push, detail, hash } = entry;
        // An entry that was tampered with must still show.
        let detail = serde_json::from_str(&detail).unwrap_or(Value::String(detail));
        Self { seq, at, actor, action, mission, repository, push, detail, hash }
    }
}

/// Newest first, starting below entry `before`. For admins.
pub(crate) async fn list(
    gateway: &Gateway,
    by: &Person,
    mut filter: Filter,
    before: Option<i64>,
    limit: u32,
) -> Result<Vec<Record>> {
    by.require_admin()?;
    let mut conn = gateway.store.read().await?;
    if let Some(name) = &filter.mission
        && let Some(mission) = store::missions::get(&mut conn, name).await?
    {
        filter.mission = Some(mission.name);
    }
    filter.action = filter.action.map(|action| crate::text::plain(action.trim().to_lowercase()));
    let (before, limit) = (before.unwrap_or(i64::MAX), limit.clamp(1, MAX_LISTED));
    let entries = store::audit::list(&mut conn, &filter, before, limit).await?;
    Ok(entries.into_iter().map(Record::from).collect())
}

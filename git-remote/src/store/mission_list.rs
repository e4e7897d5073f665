//! Finding missions, a page at a time.

use sqlx::{FromRow, Row, any::AnyRow};

use super::{Conn, Json, conditions::Conditions, labels, sight};
use crate::domain::{
    RepoName, RepoPatterns, Result,
    mission::{Filter, Mission, MissionState},
};

const ORDER: &str = "ORDER BY created_at DESC, name";
const NOT_ENDED: &str = "stopped_at IS NULL AND finished_at IS NULL";

/// A mission, with the name of its current policy.
pub(crate) struct Listed {
    pub mission: Mission,
    pub policy: String,
}

impl FromRow<'_, AnyRow> for Listed {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self { mission: Mission::from_row(row)?, policy: row.try_get("policy")? })
    }
}

/// Newest first, starting below `before`.
pub(crate) async fn page(
    conn: &mut Conn,
    filter: &Filter,
    before: Option<&Mission>,
    limit: u32,
) -> Result<Vec<Listed>> {
    let select = "SELECT missions.*,
        (SELECT name FROM policies WHERE mission = missions.name AND version = missions.policy_version) AS policy
        FROM missions";
    let conditions = conditions(conn, filter, before).await?;
    conditions.fetch(conn, select, ORDER, limit).await
}

/// How many missions `page` would give with the limit `most`.
pub(crate) async fn count(
    conn: &mut Conn,
    filter: &Filter,
    before: Option<&Mission>,
    most: u32,
) -> Result<usize> {
    let conditions = conditions(conn, filter, before).await?;
    conditions.count(conn, "missions", ORDER, most).await
}

async fn conditions(
    conn: &mut Conn,
    filter: &Filter,
    before: Option<&Mission>,
) -> Result<Conditions> {
    let (mut conditions, now) = (Conditions::default(), conn.now().millis());
    let (time, name) = before.map_or((i64::MAX, ""), |it| (it.created_at.millis(), &it.name));
    conditions.add(|it| {
        let (time, name) = (it.number(time), it.text(name));
        format!("created_at <= {time} AND (created_at < {time} OR name > {name})")
    });
    if let Some(state) = filter.state {
        conditions.add(|it| match state {
            MissionState::Active => format!("{NOT_ENDED} AND expires_at > {}", it.number(now)),
            MissionState::Expired => format!("{NOT_ENDED} AND expires_at <= {}", it.number(now)),
            MissionState::Finished => "stopped_at IS NULL AND finished_at IS NOT NULL".to_owned(),
            MissionState::Stopped => "stopped_at IS NOT NULL".to_owned(),
        });
    }
    // After years few missions are active. Those are found by name, and not by reading past all the others.
    if matches!(filter.state, Some(MissionState::Active)) {
        let mut active = Conditions::default();
        active.add(|it| format!("{NOT_ENDED} AND expires_at > {}", it.number(now)));
        conditions.one_of("name", active.few_names(conn, "SELECT name FROM missions").await?);
    }
    if let Some(template) = &filter.template {
        conditions.add(|it| format!("lower(template) = lower({})", it.text(template)));
    }
    if let Some(creator) = &filter.created_by {
        conditions.add(|it| sight::created_by(it, creator));
    }
    if let Some(search) = &filter.search {
        add_search(conn, &mut conditions, &search.trim().to_lowercase()).await?;
    }
    labels::narrow(conn, &mut conditions, "missions.name", &filter.labels).await?;
    Ok(conditions)
}

async fn add_search(conn: &mut Conn, conditions: &mut Conditions, part: &str) -> Result<()> {
    // No name or pattern has another character, though the JSON around the patterns does.
    if !part.chars().all(|c| c.is_ascii_alphanumeric() || "-_./*?".contains(c)) {
        conditions.add(|_| "FALSE".to_owned());
        return Ok(());
    }
    let reaching = match part.parse() {
        Ok(repository) => wildcards_reaching(conn, &repository).await?,
        Err(_) => Vec::new(),
    };
    conditions.add(|it| {
        let (like, reaching) = (it.containing(part), it.list(reaching));
        format!(
            "(lower(name) LIKE {like} OR repositories LIKE {like} OR repositories IN {reaching})"
        )
    });
    Ok(())
}

/// The values of the column `repositories` that have a wildcard, and reach the repository.
async fn wildcards_reaching(conn: &mut Conn, repository: &RepoName) -> Result<Vec<String>> {
    let query = sqlx::query_as::<_, (String, Json<RepoPatterns>)>(
        "SELECT DISTINCT repositories, repositories FROM missions WHERE repositories LIKE '%*%' OR repositories LIKE '%?%'",
    );
    let all = query.fetch_all(conn.sql()).await?.into_iter();
    Ok(all.filter(|(_, patterns)| patterns.0.reach(repository)).map(|(text, _)| text).collect())
}

//! Templates.

use super::{
    Conn, Json, Tx,
    column::{Columns, from_row},
};
use crate::domain::{Result, TemplateName, Time, template::Template};

from_row!(Template, |row| {
    name, version, repositories: row.json("repositories")?, policy, policy_text, expires,
    labels: row.json("labels")?, signing_keys: row.json("signing_keys")?, launchers: row.json("launchers")?,
    trust: row.json_or_null("trust")?, max_active, created_by, created_at, updated_by, updated_at,
});

pub(crate) async fn find(conn: &mut Conn, name: &TemplateName) -> Result<Option<Template>> {
    let query = sqlx::query_as("SELECT * FROM templates WHERE lower(name) = lower($1)");
    Ok(query.bind(name).fetch_optional(conn.sql()).await?)
}

/// By name.
pub(crate) async fn list(conn: &mut Conn) -> Result<Vec<Template>> {
    Ok(sqlx::query_as("SELECT * FROM templates ORDER BY lower(name)").fetch_all(conn.sql()).await?)
}

pub(crate) async fn count(conn: &mut Conn) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM templates").fetch_one(conn.sql()).await?)
}

/// How many of the missions from a template of this name are active.
pub(crate) async fn active_missions(conn: &mut Conn, name: &TemplateName) -> Result<i64> {
    let query = sqlx::query_scalar(
        "SELECT count(*) FROM missions
         WHERE lower(template) = lower($1) AND expires_at > $2 AND stopped_at IS NULL AND finished_at IS NULL",
    );
    Ok(query.bind(name).bind(conn.now()).fetch_one(conn.sql()).await?)
}

/// How many missions have been made from a template of this name since a time.
pub(crate) async fn missions_since(
    conn: &mut Conn,
    name: &TemplateName,
    since: Time,
) -> Result<i64> {
    let query = sqlx::query_scalar(
        "SELECT count(*) FROM missions WHERE lower(template) = lower($1) AND created_at > $2",
    );
    Ok(query.bind(name).bind(since).fetch_one(conn.sql()).await?)
}

/// Adds the template, or replaces the one of its name.
pub(crate) async fn save(tx: &mut Tx, template: &Template) -> Result<()> {
    delete(tx, &template.name).await?;
    sqlx::query(
        "INSERT INTO templates (name, version, repositories, policy, policy_text, expires, labels, signing_keys,
             launchers, max_active, created_by, created_at, updated_by, updated_at, trust)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)",
    )
    .bind(&template.name)
    .bind(template.version)
    .bind(Json(&template.repositories))
    .bind(&template.policy)
    .bind(&template.policy_text)
    .bind(&template.expires)
    .bind(Json(&template.labels))
    .bind(Json(&template.signing_keys))
    .bind(Json(&template.launchers))
    .bind(template.max_active)
    .bind(&template.created_by)
    .bind(template.created_at)
    .bind(&template.updated_by)
    .bind(template.updated_at)
    .bind(template.trust.as_ref().map(Json))
    .execute(tx.sql())
    .await?;
    Ok(())
}

pub(crate) async fn delete(tx: &mut Tx, name: &TemplateName) -> Result<()> {
    sqlx::query("DELETE FROM templates WHERE name = $1").bind(name).execute(tx.sql()).await?;
    Ok(())
}

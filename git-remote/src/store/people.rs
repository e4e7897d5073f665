//! People and their credentials.

use sqlx::Row;

use super::{
    Conn, Json, Text, Tx,
    column::{Columns, from_row},
};
use crate::domain::{
    PersonName, Result,
    person::{Account, Credential, CredentialKind, Identity},
};

from_row!(Account, |row| {
    name, role: row.text_or_null("role")?, groups: row.json("member_of")?,
    repositories: row.json_or_null("repositories")?, slack_id,
    identity: Option::zip(row.try_get("issuer")?, row.try_get("subject")?)
        .map(|(issuer, subject)| Identity { issuer, subject }),
    provider_grant: row.json_or_null("vouched")?, created_at, disabled_at, last_disabled_at,
});
from_row!(Credential, |row| { id, kind: row.text("kind")?, person, digest, created_at, expires_at });

/// Also finds the first admin, who has no row.
pub(crate) async fn find(conn: &mut Conn, name: &PersonName) -> Result<Option<Account>> {
    if name.eq_ignore_ascii_case(&PersonName::first_admin()) {
        return Ok(Some(Account::first_admin()));
    }
    let query = sqlx::query_as("SELECT * FROM people WHERE lower(name) = lower($1)");
    Ok(query.bind(name).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn by_identity(conn: &mut Conn, identity: &Identity) -> Result<Option<Account>> {
    let query = sqlx::query_as("SELECT * FROM people WHERE issuer = $1 AND subject = $2");
    Ok(query.bind(&identity.issuer).bind(&identity.subject).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn by_slack_id(conn: &mut Conn, id: &str) -> Result<Option<Account>> {
    let query = sqlx::query_as("SELECT * FROM people WHERE slack_id = $1");
    Ok(query.bind(id).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn list(conn: &mut Conn) -> Result<Vec<Account>> {
    Ok(sqlx::query_as("SELECT * FROM people ORDER BY lower(name)").fetch_all(conn.sql()).await?)
}

pub(crate) async fn count(conn: &mut Conn) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM people").fetch_one(conn.sql()).await?)
}

pub(crate) async fn save(tx: &mut Tx, account: &Account) -> Result<()> {
    sqlx::query(
        "INSERT INTO people VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
         ON CONFLICT (name) DO UPDATE SET role = excluded.role, member_of = excluded.member_of,
             repositories = excluded.repositories, slack_id = excluded.slack_id,
             issuer = excluded.issuer, subject = excluded.subject, vouched = excluded.vouched,
             disabled_at = excluded.disabled_at, last_disabled_at = excluded.last_disabled_at",
    )
    .bind(&account.name)
    .bind(account.role.map(Text))
    .bind(Json(&account.groups))
    .bind(account.repositories.as_ref().map(Json))
    .bind(&account.slack_id)
    .bind(account.identity.as_ref().map(|it| it.issuer.clone()))
    .bind(account.identity.as_ref().map(|it| it.subject.clone()))
    .bind(account.provider_grant.as_ref().map(Json))
    .bind(account.created_at)
    .bind(account.disabled_at)
    .bind(account.last_disabled_at)
    .execute(tx.sql())
    .await?;
    Ok(())
}

pub(crate) async fn credential(conn: &mut Conn, digest: &str) -> Result<Option<Credential>> {
    let query = sqlx::query_as("SELECT * FROM credentials WHERE digest = $1");
    Ok(query.bind(digest).fetch_optional(conn.sql()).await?)
}

/// Those that have not expired, newest first.
pub(crate) async fn credentials(
    conn: &mut Conn,
    person: &PersonName,
    kind: CredentialKind,
) -> Result<Vec<Credential>> {
    let query = sqlx::query_as(
        "SELECT * FROM credentials
         WHERE person = $1 AND kind = $2 AND (expires_at IS NULL OR expires_at > $3)
         ORDER BY created_at DESC, id",
    );
    Ok(query.bind(person).bind(Text(kind)).bind(conn.now()).fetch_all(conn.sql()).await?)
}

/// Also forgets everyone's expired credentials.
pub(crate) async fn credential_by_id(conn: &mut Conn, id: &str) -> Result<Option<Credential>> {
    let query = sqlx::query_as("SELECT * FROM credentials WHERE id = $1");
    Ok(query.bind(id).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn add_credential(tx: &mut Tx, credential: &Credential) -> Result<()> {
    let expired = sqlx::query("DELETE FROM credentials WHERE expires_at <= $1");
    expired.bind(tx.now()).execute(tx.sql()).await?;
    sqlx::query("INSERT INTO credentials VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(&credential.id)
        .bind(Text(credential.kind))
        .bind(&credential.person)
        .bind(&credential.digest)
        .bind(credential.created_at)
        .bind(credential.expires_at)
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn delete_credential(tx: &mut Tx, id: &str) -> Result<()> {
    sqlx::query("DELETE FROM credentials WHERE id = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn delete_credentials(
    tx: &mut Tx,
    person: &PersonName,
    kinds: &[CredentialKind],
) -> Result<()> {
    for kind in kinds {
        let query = sqlx::query("DELETE FROM credentials WHERE person = $1 AND kind = $2");
        query.bind(person).bind(Text(*kind)).execute(tx.sql()).await?;
    }
    Ok(())
}

//! People and their credentials.

use super::{Conn, Json, Text, Tx};
use crate::{
    error::Result,
    ids::PersonName,
    people::{Account, Credential, Identity, Purpose},
    time::Time,
};

pub(crate) async fn get(conn: &mut Conn, name: &PersonName) -> Result<Option<Account>> {
    let query = sqlx::query_as("SELECT * FROM people WHERE lower(name) = lower($1)");
    Ok(query.bind(name).fetch_optional(conn).await?)
}

pub(crate) async fn by_identity(conn: &mut Conn, identity: &Identity) -> Result<Option<Account>> {
    let query = sqlx::query_as("SELECT * FROM people WHERE issuer = $1 AND subject = $2");
    Ok(query.bind(&identity.issuer).bind(&identity.subject).fetch_optional(conn).await?)
}

pub(crate) async fn by_slack_id(conn: &mut Conn, id: &str) -> Result<Option<Account>> {
    let query = sqlx::query_as("SELECT * FROM people WHERE slack_id = $1");
    Ok(query.bind(id).fetch_optional(conn).await?)
}

pub(crate) async fn list(conn: &mut Conn) -> Result<Vec<Account>> {
    Ok(sqlx::query_as("SELECT * FROM people ORDER BY lower(name)").fetch_all(conn).await?)
}

pub(crate) async fn count(conn: &mut Conn) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM people").fetch_one(conn).await?)
}

pub(crate) async fn save(tx: &mut Tx, account: &Account) -> Result<()> {
    sqlx::query(
        "INSERT INTO people VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (name) DO UPDATE SET role = excluded.role, member_of = excluded.member_of,
             repositories = excluded.repositories, slack_id = excluded.slack_id,
             issuer = excluded.issuer, subject = excluded.subject, vouched = excluded.vouched,
             disabled_at = excluded.disabled_at",
    )
    .bind(&account.name)
    .bind(account.role.clone())
    .bind(Json(&*account.member_of))
    .bind(account.repositories.as_deref().map(Json))
    .bind(&account.slack_id)
    .bind(&account.issuer)
    .bind(&account.subject)
    .bind(account.vouched.as_deref().map(Json))
    .bind(account.created_at)
    .bind(account.disabled_at)
    .execute(&mut **tx)
    .await?;
    Ok(())
}

pub(crate) async fn credential(conn: &mut Conn, digest: &str) -> Result<Option<Credential>> {
    let query = sqlx::query_as("SELECT * FROM credentials WHERE digest = $1");
    Ok(query.bind(digest).fetch_optional(conn).await?)
}

/// Those that have not expired, newest first.
pub(crate) async fn credentials(
    conn: &mut Conn,
    person: &PersonName,
    kind: Purpose,
) -> Result<Vec<Credential>> {
    let query = sqlx::query_as(
        "SELECT * FROM credentials
         WHERE person = $1 AND kind = $2 AND (expires_at IS NULL OR expires_at > $3)
         ORDER BY created_at DESC, id",
    );
    Ok(query.bind(person).bind(Text(kind)).bind(Time::now()).fetch_all(conn).await?)
}

/// Also forgets everyone's expired credentials.
pub(crate) async fn add_credential(tx: &mut Tx, credential: &Credential) -> Result<()> {
    let expired = sqlx::query("DELETE FROM credentials WHERE expires_at <= $1");
    expired.bind(Time::now()).execute(&mut **tx).await?;
    sqlx::query("INSERT INTO credentials VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(&credential.id)
        .bind(&credential.kind)
        .bind(&credential.person)
        .bind(&credential.digest)
        .bind(credential.created_at)
        .bind(credential.expires_at)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

pub(crate) async fn delete_credential(tx: &mut Tx, id: &str) -> Result<()> {
    sqlx::query("DELETE FROM credentials WHERE id = $1").bind(id).execute(&mut **tx).await?;
    Ok(())
}

pub(crate) async fn delete_credentials(
    tx: &mut Tx,
    person: &PersonName,
    kinds: &[Purpose],
) -> Result<()> {
    for kind in kinds {
        let query = sqlx::query("DELETE FROM credentials WHERE person = $1 AND kind = $2");
        query.bind(person).bind(Text(*kind)).execute(&mut **tx).await?;
    }
    Ok(())
}

//! Single values that all replicas share.

use super::{Conn, Store, Tx};
use crate::domain::{Pause, Result, Time, token};

const PAUSED: &str = "paused";

pub(crate) async fn get(conn: &mut Conn, name: &str) -> Result<Option<String>> {
    Ok(sqlx::query_scalar("SELECT value FROM shared WHERE name = $1")
        .bind(name)
        .fetch_optional(conn.sql())
        .await?)
}

/// Sets a value, or with `None` removes it.
pub(crate) async fn set(tx: &mut Tx, name: &str, value: Option<&str>) -> Result<()> {
    sqlx::query("DELETE FROM shared WHERE name = $1").bind(name).execute(tx.sql()).await?;
    if let Some(value) = value {
        sqlx::query("INSERT INTO shared VALUES ($1, $2)")
            .bind(name)
            .bind(value)
            .execute(tx.sql())
            .await?;
    }
    Ok(())
}

pub(crate) async fn pause(conn: &mut Conn) -> Result<Pause> {
    let reason = get(conn, PAUSED).await?;
    Ok(Pause { paused: reason.is_some(), reason: reason.filter(|reason| !reason.is_empty()) })
}

/// Pauses pushes for a reason, which may be empty, or with `None` resumes them.
pub(crate) async fn set_pause(tx: &mut Tx, reason: Option<&str>) -> Result<()> {
    set(tx, PAUSED, reason).await
}

/// The greatest value under a prefix, apart from that of the name `except`.
pub(crate) async fn greatest_except(
    conn: &mut Conn,
    prefix: &str,
    except: &str,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "SELECT value FROM shared WHERE name LIKE $1 || '%' AND name <> $2 ORDER BY value DESC LIMIT 1",
    );
    Ok(query.bind(prefix).bind(except).fetch_optional(conn.sql()).await?)
}

/// Removes the values under a prefix that sort below `least`.
pub(crate) async fn remove_below(tx: &mut Tx, prefix: &str, least: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM shared WHERE name LIKE $1 || '%' AND value < $2");
    delete.bind(prefix).bind(least).execute(tx.sql()).await?;
    Ok(())
}

/// A random secret, made by whichever replica asks first.
pub(crate) async fn secret(store: &Store, name: &str) -> Result<String> {
    let mut tx = store.write().await?;
    if let Some(secret) = get(&mut tx, name).await? {
        return Ok(secret);
    }
    let secret = token::generate("");
    set(&mut tx, name, Some(&secret)).await?;
    tx.commit().await?;
    Ok(secret)
}

/// Uses up a nonce. False if it was used before.
pub(crate) async fn spend_nonce(tx: &mut Tx, nonce: &str, expires_at: Time) -> Result<bool> {
    sqlx::query("DELETE FROM used_nonces WHERE expires_at < $1")
        .bind(tx.now())
        .execute(tx.sql())
        .await?;
    let insert = sqlx::query("INSERT INTO used_nonces VALUES ($1, $2) ON CONFLICT DO NOTHING");
    Ok(insert.bind(nonce).bind(expires_at).execute(tx.sql()).await?.rows_affected() == 1)
}

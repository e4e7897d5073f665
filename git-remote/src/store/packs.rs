//! Packs that are held at the gateway, kept in parts so that none is ever whole in memory.

use std::{fs::File, path::Path};

use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::{Conn, Store, Tx};
use crate::domain::{MissionName, PushId, Result};

const PART_SIZE: u64 = 1 << 20;

/// Stores nothing more once the push has left review, so no part outlives it.
pub(crate) async fn save(store: &Store, id: &PushId, pack: File) -> Result<()> {
    let mut pack = tokio::fs::File::from_std(pack);
    pack.rewind().await?;
    for part in 0_i64.. {
        let mut data = Vec::new();
        if (&mut pack).take(PART_SIZE).read_to_end(&mut data).await? == 0 {
            break;
        }
        let mut tx = store.write().await?;
        let insert = sqlx::query(
            "INSERT INTO held_packs SELECT id, $2, $3 FROM pushes WHERE id = $1 AND state = 'reviewing'",
        );
        insert.bind(id).bind(part).bind(data).execute(tx.sql()).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// The pack in an unnamed file, if the push has one.
pub(crate) async fn load(store: &Store, id: &PushId, scratch: &Path) -> Result<Option<File>> {
    let mut snapshot = store.snapshot().await?;
    let mut pack = tokio::fs::File::from_std(tempfile::tempfile_in(scratch)?);
    for part in 0_i64.. {
        let query = sqlx::query_scalar::<_, Vec<u8>>(
            "SELECT data FROM held_packs WHERE push = $1 AND part = $2",
        );
        match query.bind(id).bind(part).fetch_optional(&mut *snapshot).await? {
            Some(data) => pack.write_all(&data).await?,
            None if part == 0 => return Ok(None),
            None => break,
        }
    }
    pack.flush().await?;
    pack.rewind().await?;
    Ok(Some(pack.into_std().await))
}

/// The bytes in all of a mission's packs.
pub(crate) async fn size_for(conn: &mut Conn, mission: &MissionName) -> Result<u64> {
    let query = sqlx::query_scalar::<_, i64>(
        "SELECT CAST(coalesce(sum(length(data)), 0) AS BIGINT) FROM held_packs
         WHERE (SELECT mission FROM pushes WHERE id = push) = $1",
    );
    Ok(query.bind(mission).fetch_one(conn.sql()).await?.unsigned_abs())
}

pub(crate) async fn delete(tx: &mut Tx, id: &PushId) -> Result<()> {
    sqlx::query("DELETE FROM held_packs WHERE push = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}

//! Reads arbitrary bytes as a backup, and panics if a rule is broken.

use std::{
    io::{Cursor, Write},
    sync::Arc,
};

use flate2::{Compression, write::GzEncoder};

use super::{Backup, Store, table};
use crate::domain::Time;

/// `lines` with a good checksum, which a fuzzer would not find by itself.
fn gzipped(lines: &[u8]) -> Cursor<Vec<u8>> {
    let mut out = GzEncoder::new(Vec::new(), Compression::none());
    Cursor::new(out.write_all(lines).and_then(|()| out.finish()).expect("memory can be written"))
}

/// The input as a whole file, and as the lines inside one.
pub fn backup_file(input: &[u8]) {
    for file in [Cursor::new(input.to_vec()), gzipped(input)] {
        let Ok(mut backup) = Backup::open(file) else { continue };
        while backup.lines.next().is_ok() {}
    }
}

/// Restores `lines` into SQLite, and says whether that worked. A restore that fails leaves no table.
pub async fn restore(lines: &[u8]) -> bool {
    let Ok(backup) = Backup::open(gzipped(lines)) else { return false };
    let clock = Arc::new(|| Time::from_millis(1_800_000_000_000));
    let store = Store::connect("sqlite::memory:?cache=private", clock).await.expect("it opens");
    let is_restored = backup.copy_in(&store).await.is_ok();
    let mut tx = store.write().await.expect("the database still works");
    let tables = table::all(tx.sql(), store.dialect).await.expect("its tables can be listed");
    assert_eq!(!tables.is_empty(), is_restored, "a restore keeps everything or nothing");
    drop(tx);
    store.close().await;
    is_restored
}

#[tokio::test]
async fn a_backup_without_its_tables_leaves_none() {
    let lines = br#"{"vaubaan":{"format":1,"schema":4,"created_at":"2026-12-26T05:21:45Z"}}
{"end":{"rows":0}}"#;
    backup_file(lines);
    assert!(Backup::open(gzipped(lines)).is_ok() && !restore(lines).await);
}

#[tokio::test]
async fn a_backup_whose_audit_log_has_no_next_number_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}/a.db", folder.path().display());
    let store = Store::open(&url, Arc::new(crate::clock::now)).await.unwrap();
    for (seq, is_restored) in [(1, true), (i64::MAX, false)] {
        let insert = "INSERT INTO audit VALUES ($1, 0, 'gateway', 'a', NULL, NULL, NULL, '{}', '')";
        sqlx::query(insert).bind(seq).execute(&store.pool).await.unwrap();
        let mut file = Vec::new();
        super::copy_out(&store, &mut file).await.unwrap();
        let lines = std::io::read_to_string(super::MultiGzDecoder::new(&file[..])).unwrap();
        assert_eq!(restore(lines.as_bytes()).await, is_restored);
    }
}

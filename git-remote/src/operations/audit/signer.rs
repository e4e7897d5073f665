//! Signing the log, and receipts with the same key.
//!
//! Whoever can write the database can rewrite the chain and delete its checkpoints. So the gateway
//! keeps its last checkpoint in the data folder too, and signs no log that has lost that entry
//! without first recording the loss in it.

use std::time::Duration;

use anyhow::Context;
use aws_lc_rs::signature::Ed25519KeyPair;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::sync::Mutex;

use crate::{
    domain::{
        Error, Result,
        audit::{Actor, Boundary, Checkpoint, DIVERGED, Entry, PublicKey, UNCHECKED},
        receipt::{Envelope, Statement},
        token,
    },
    settings::DataDir,
    store::{self, Store, Tx},
};

pub(crate) const KEY_FILE: &str = "audit-key";
const CHECKPOINT_FILE: &str = "audit-checkpoint";
const EVERY: Duration = Duration::from_secs(60);

pub(crate) struct Signer {
    store: Store,
    data_dir: DataDir,
    key: Ed25519KeyPair,
    last: Mutex<Option<Checkpoint>>,
}

impl Signer {
    /// Without a `seed`, the key is the data folder's own.
    pub fn open(
        store: Store,
        data_dir: DataDir,
        seed: Option<SecretString>,
    ) -> anyhow::Result<Self> {
        let key = existing_key(&data_dir, seed)?.map_or_else(|| generate_key(&data_dir), Ok)?;
        let last = data_dir.read(CHECKPOINT_FILE)?.map(|text| serde_json::from_str(&text));
        let last = last.transpose().with_context(|| {
            let path = data_dir.path().join(CHECKPOINT_FILE);
            format!("{} is damaged; find out why, then remove it", path.display())
        })?;
        Ok(Self { store, data_dir, key, last: Mutex::new(last) })
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey::of(&self.key)
    }

    pub fn receipt(&self, statement: &Statement) -> Result<Envelope> {
        let json = serde_json::to_vec(statement).map_err(|why| Error::internal("receipt", why))?;
        Ok(Envelope::sign(&self.key, &json))
    }

    pub async fn sign_forever(&self) {
        loop {
            if let Err(error) = self.checkpoint().await {
                tracing::warn!(%error, "cannot sign the audit log yet");
            }
            tokio::time::sleep(EVERY).await;
        }
    }

    /// The checkpoint that ends an export.
    pub(super) async fn final_checkpoint(&self) -> Result<Checkpoint> {
        let head = self
            .checkpoint()
            .await?
            .ok_or_else(|| Error::internal("audit log", "it was emptied"))?;
        Ok(Checkpoint::sign(&self.key, head.seq, head.hash, self.store.now(), true))
    }

    /// The line that ends an archive if `is_final`, and else the one that starts what follows it.
    pub(super) fn boundary(&self, seq: i64, hash: String, is_final: bool) -> Boundary {
        Boundary::sign(&self.key, seq, hash, self.store.now(), is_final)
    }

    /// Signs the newest entry, unless this gateway already has. `None` if the log is empty.
    pub async fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let mut last = self.last.lock().await;
        let mut tx = self.store.write().await?;
        if let Some(last) = &*last {
            record_if_gone(&mut tx, last).await?;
        }
        let Some((seq, hash)) = store::audit::head(&mut tx).await? else { return Ok(None) };
        if last.as_ref().is_some_and(|last| last.seq == seq && last.hash == hash) {
            return Ok(last.clone());
        }
        let signed = Checkpoint::sign(&self.key, seq, hash, tx.now(), false);
        store::audit::insert_checkpoint(&mut tx, &signed).await?;
        tx.commit().await?;
        *last = Some(signed.clone());
        tracing::info!(seq, hash = signed.hash, "signed the audit log");
        let (data_dir, text) = (self.data_dir.clone(), json!(signed).to_string());
        if let Err(error) =
            tokio::task::spawn_blocking(move || data_dir.write(CHECKPOINT_FILE, &text)).await?
        {
            tracing::warn!(
                error = format!("{error:#}"),
                "cannot keep the checkpoint in the data folder"
            );
        }
        Ok(Some(signed))
    }
}

/// Adds an entry if the log no longer has the entry that this gateway signed last.
async fn record_if_gone(tx: &mut Tx, last: &Checkpoint) -> Result<()> {
    let hash = store::audit::hash_of(tx, last.seq).await?;
    if hash.as_ref() == Some(&last.hash) {
        return Ok(());
    }
    // Anyone who can write the database can put a start there. `audit verify` checks who signed this one.
    if let Some(start) = store::audit_archive::start(tx).await?
        && hash.is_none()
        && (start.seq > last.seq || (start.seq, &start.hash) == (last.seq, &last.hash))
    {
        let detail = json!({ "last_signed": last, "start": start });
        return store::audit::record(tx, Entry::new(Actor::Gateway, UNCHECKED).detail(detail))
            .await;
    }
    tracing::error!(seq = last.seq, "the audit log has lost an entry that this gateway signed");
    let entry = Entry::new(Actor::Gateway, DIVERGED).detail(json!({ "lost": last }));
    store::audit::record(tx, entry).await
}

/// The key of `seed`, or else the data folder's own, if it has one yet.
pub(crate) fn existing_key(
    data_dir: &DataDir,
    seed: Option<SecretString>,
) -> anyhow::Result<Option<Ed25519KeyPair>> {
    if let Some(seed) = seed {
        return parse_key(&seed).context("VAUBAAN_AUDIT_KEY").map(Some);
    }
    let own = data_dir.read(KEY_FILE)?.map(|seed| parse_key(&seed.into())).transpose();
    own.with_context(|| data_dir.path().join(KEY_FILE).display().to_string())
}

fn generate_key(data_dir: &DataDir) -> anyhow::Result<Ed25519KeyPair> {
    let seed = token::digest(token::random_text(64));
    data_dir.write(KEY_FILE, &seed)?;
    parse_key(&seed.into())
}

fn parse_key(seed: &SecretString) -> anyhow::Result<Ed25519KeyPair> {
    let seed = hex::decode(seed.expose_secret()).ok().filter(|seed| seed.len() == 32);
    seed.and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed).ok())
        .context("the key must be 64 hex digits. Make one with `openssl rand -hex 32`.")
}

/// For a restore, which takes the log back on purpose.
pub(crate) fn forget_last_checkpoint(data_dir: &DataDir) -> std::io::Result<()> {
    let path = data_dir.path().join(CHECKPOINT_FILE);
    if path.exists() { std::fs::remove_file(path) } else { Ok(()) }
}

//! Signing the receipt of each landed push, and handing it out.
//!
//! A landing only queues its push, so git waits for no signature. The first receipt that is stored is
//! the push's for good. So a process may be killed at any moment, and several may sign at once.

use std::{sync::Arc, time::Duration};

use pack_review::Scanner;
use tokio::{task::spawn_blocking, time::sleep};

use super::audit::Signer;
use crate::{
    domain::{
        Error, Kind, Person, PushId, Result, Urls,
        push::{Caller, Push},
        receipt::{self, Issuer, PolicyText, Record, Statement},
    },
    store::{self, Conn, Store, Tx},
};

const POLL_EVERY: Duration = Duration::from_secs(1);
/// One transaction has at most this many receipts, and about this many bytes, so that it keeps no push waiting.
const RECEIPTS_AT_ONCE: u32 = 50;
const BYTES_AT_ONCE: usize = 1 << 20;
/// How long a push whose record could not be read stays out of the way of the others.
const RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Receipts {
    pub store: Store,
    pub signer: Arc<Signer>,
    pub scanner: Arc<Scanner>,
    pub urls: Urls,
    /// The upstream's address.
    pub host: String,
}

/// A receipt that is not yet stored.
struct Signed {
    envelope: String,
    policy: Option<PolicyText>,
}

impl Signed {
    async fn store(&self, tx: &mut Tx, id: &PushId) -> Result<()> {
        store::receipts::add(tx, id, &self.envelope, self.policy.as_ref()).await
    }
}

impl Receipts {
    /// The envelope, for anyone who may see the push. It is signed now if it has not been.
    pub async fn get(&self, by: &Person, id: &PushId) -> Result<String> {
        let mut conn = self.store.read().await?;
        receipt::check_landed(&store::pushes::get_for(&mut conn, Caller::Person(by), id).await?)?;
        if let Some(stored) = store::receipts::find(&mut conn, id).await? {
            return Ok(stored);
        }
        drop(conn);
        let signed = self.sign(id).await?;
        let mut tx = self.store.write().await?;
        signed.store(&mut tx, id).await?;
        // Another request or replica may have been first.
        let stored = store::receipts::find(&mut tx, id).await?;
        tx.commit().await?;
        stored.ok_or_else(|| Error::internal("database", "a receipt was not stored"))
    }

    /// The text behind the receipt's policy digest, for those who may read the push's mission.
    pub async fn policy(&self, by: &Person, id: &PushId) -> Result<PolicyText> {
        by.require_mission_reader()?;
        self.get(by, id).await?;
        store::receipts::policy(&mut self.store.read().await?, id).await?.ok_or_else(|| {
            Kind::Conflict.error(format!(
                "Push {id} is an undo, which no policy judges. Its receipt names none."
            ))
        })
    }

    pub async fn sign_forever(&self) {
        loop {
            self.sign_queued().await;
            sleep(POLL_EVERY).await;
        }
    }

    /// Works until the queue is empty. A fault of the database is logged, and left to the next call.
    pub async fn sign_queued(&self) {
        while self.sign_batch().await.is_ok_and(|is_all| !is_all) {}
    }

    /// Returns whether that was all of the queue.
    async fn sign_batch(&self) -> Result<bool> {
        let due = store::receipts::due(&mut self.store.read().await?, RECEIPTS_AT_ONCE).await?;
        if due.is_empty() {
            return Ok(true);
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for id in &due {
            let signed = self.sign(id).await;
            bytes += signed.as_ref().map_or(0, |it| it.envelope.len());
            batch.push((id, signed));
            if bytes >= BYTES_AT_ONCE {
                break;
            }
        }
        let mut tx = self.store.write().await?;
        for (id, signed) in &batch {
            match signed {
                Ok(signed) => signed.store(&mut tx, id).await?,
                Err(error) => {
                    tracing::warn!(push = %id, %error, "cannot sign a receipt yet");
                    store::receipts::postpone(&mut tx, id, self.store.now() + RETRY_AFTER).await?;
                }
            }
        }
        tx.commit().await?;
        Ok(batch.len() == due.len() && due.len() < RECEIPTS_AT_ONCE as usize)
    }

    async fn sign(&self, id: &PushId) -> Result<Signed> {
        let (record, this) = (record(&mut self.store.read().await?, id).await?, self.clone());
        spawn_blocking(move || {
            let Self { store, signer, scanner, urls, host } = &this;
            let statement =
                Statement::new(&record, &Issuer { host, urls, scanner, now: store.now() });
            Ok(Signed { envelope: signer.receipt(&statement)?.to_text(), policy: record.policy })
        })
        .await?
    }
}

async fn record(conn: &mut Conn, id: &PushId) -> Result<Record> {
    let (push, mut covering) = (store::pushes::get(conn, id).await?, Vec::<Push>::new());
    receipt::check_landed(&push)?;
    for id in &push.summary.covered_by {
        covering.push(store::pushes::get(conn, id).await?);
    }
    let policy = match push.request() {
        Some(_) => {
            Some(store::policies::text_at(conn, &push.mission, push.last_judged_under()).await?)
        }
        None => None,
    };
    let report = store::reports::get(conn, id).await?;
    Ok(Record { push, covering, policy: policy.map(PolicyText::new), report })
}

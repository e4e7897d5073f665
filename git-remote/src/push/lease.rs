//! Who is working on a push. A lease that is not renewed runs out, and any process takes the push over.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::Push;
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    ids::PushId,
    store::{self, Tx},
    time::Time,
    token,
};

const LENGTH: Duration = Duration::from_secs(5);
const RENEW_EVERY: Duration = Duration::from_secs(1);

/// The leases that this process holds.
#[derive(Default)]
pub(crate) struct Leases(Mutex<HashMap<PushId, String>>);

impl Leases {
    fn held(&self) -> MutexGuard<'_, HashMap<PushId, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn holds(&self, id: &PushId) -> bool {
        self.held().contains_key(id)
    }
}

/// Renewed for as long as it lives.
pub(super) struct Lease {
    pub gateway: Arc<Gateway>,
    pub id: PushId,
    worker: String,
}

impl Lease {
    /// Takes the lease on a push that the caller goes on to save.
    pub fn take(gateway: &Arc<Gateway>, push: &mut Push) -> Self {
        let worker = token::random_text(16);
        push.worker = Some(worker.clone());
        Self::extend(push);
        gateway.leases.held().insert(push.id.clone(), worker.clone());
        Self { gateway: gateway.clone(), id: push.id.clone(), worker }
    }

    /// Keeps the lease on a copy of the push that was read some time ago, and is about to be saved.
    pub fn extend(push: &mut Push) {
        push.due_at = Some(Time::now() + LENGTH);
    }

    /// Whether nobody is working on the push.
    pub fn is_free(gateway: &Gateway, push: &Push) -> bool {
        push.worker.is_none()
            || (push.due_at.is_none_or(Time::has_passed) && !gateway.leases.holds(&push.id))
    }

    /// A transaction and the push as it now is, unless the lease was lost.
    pub async fn open(&self) -> Result<(Tx, Push)> {
        let mut tx = self.gateway.store.write().await?;
        let push = super::load(&mut tx, &self.id).await?;
        if push.worker.as_ref() != Some(&self.worker) {
            let url = self.gateway.push_url(&self.id);
            return Err(Kind::Conflict
                .error(format!("The push was taken out of this process's hands. See {url}")));
        }
        Ok((tx, push))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut held = self.gateway.leases.held();
        if held.get(&self.id) == Some(&self.worker) {
            held.remove(&self.id);
        }
    }
}

/// Runs until the process ends, so that work which a shutdown waits for keeps its leases.
pub(crate) async fn renew_leases(gateway: Arc<Gateway>) {
    loop {
        tokio::time::sleep(RENEW_EVERY).await;
        if let Err(error) = renew(&gateway).await {
            tracing::warn!(%error, "cannot renew leases");
        }
    }
}

async fn renew(gateway: &Gateway) -> Result<()> {
    let held = gateway.leases.held().clone();
    if held.is_empty() {
        return Ok(());
    }
    let mut tx = gateway.store.write().await?;
    for (id, worker) in &held {
        store::pushes::renew_lease(&mut tx, id, worker, Time::now() + LENGTH).await?;
    }
    tx.commit().await
}

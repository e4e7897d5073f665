//! Who is working on a job. A lease that is not renewed runs out, and any process takes the job over.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use crate::{
    domain::{
        Error, Kind, Result,
        job::{Job, JobKind},
        token,
    },
    store::{self, Conn, Store, Tx},
};

const LENGTH: Duration = Duration::from_secs(5);
const RENEW_EVERY: Duration = Duration::from_secs(1);

/// The leases that this process holds.
pub(crate) struct Leases {
    store: Store,
    /// Each lease's token, and the id of its job.
    held: Mutex<HashMap<String, String>>,
}

/// Renewed for as long as it lives.
pub(crate) struct Lease {
    /// The job as it was before this lease. If it has a `worker`, an earlier lease ran out.
    pub job: Job,
    pub(super) token: String,
    leases: Arc<Leases>,
}

impl Leases {
    pub fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { store, held: Mutex::default() })
    }

    fn held(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leases a job that this transaction has just scheduled.
    pub async fn take(self: &Arc<Self>, tx: &mut Tx, id: &str) -> Result<Lease> {
        let job = store::jobs::find(tx, id).await?;
        self.lease(tx, job.ok_or_else(|| Error::internal("job queue", "a job is missing"))?).await
    }

    async fn lease(self: &Arc<Self>, tx: &mut Tx, job: Job) -> Result<Lease> {
        let (token, until) = (token::random_text(16), tx.now() + LENGTH);
        store::jobs::lease(tx, &job.id, &token, until).await?;
        self.held().insert(token.clone(), job.id.clone());
        Ok(Lease { job, token, leases: self.clone() })
    }

    /// Leases up to `count` due jobs. It writes only when there are some.
    pub async fn claim(self: &Arc<Self>, kinds: &[JobKind], count: usize) -> Result<Vec<Lease>> {
        if count == 0 || self.due(&mut self.store.read().await?, kinds, 1).await?.is_empty() {
            return Ok(Vec::new());
        }
        let (mut tx, mut leases) = (self.store.write().await?, Vec::new());
        for job in self.due(&mut tx, kinds, count).await? {
            leases.push(self.lease(&mut tx, job).await?);
        }
        tx.commit().await.map(|()| leases)
    }

    /// Leaves out jobs that this process is still working on, whose leases ran out while the database was away.
    async fn due(&self, conn: &mut Conn, kinds: &[JobKind], count: usize) -> Result<Vec<Job>> {
        let limit = count + self.held().len();
        let (jobs, held) = (store::jobs::due(conn, kinds, limit).await?, self.held());
        let is_free = |job: &Job| job.worker.as_ref().is_none_or(|token| !held.contains_key(token));
        Ok(jobs.into_iter().filter(is_free).take(count).collect())
    }

    /// For a job whose try under the lease `token` ended in an error or a panic.
    pub(super) async fn back_off(&self, job: &Job, token: &str) -> Result<()> {
        let mut tx = self.store.write().await?;
        store::jobs::back_off(&mut tx, job, token).await?;
        tx.commit().await
    }

    pub async fn renew_forever(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if let Err(error) = self.renew().await {
                tracing::warn!(%error, "cannot renew leases");
            }
        }
    }

    pub async fn renew(&self) -> Result<()> {
        let held = self.held().clone();
        if held.is_empty() {
            return Ok(());
        }
        let mut tx = self.store.write_urgently().await?;
        let until = tx.now() + LENGTH;
        for (token, id) in &held {
            store::jobs::renew(&mut tx, id, token, until).await?;
        }
        tx.commit().await
    }
}

impl Lease {
    /// Fails if the job has been replaced, or another process has taken it over.
    pub async fn check(&self, conn: &mut Conn) -> Result<()> {
        let job = store::jobs::find(conn, &self.job.id).await?;
        if job.is_some_and(|job| job.worker.as_ref() == Some(&self.token)) {
            return Ok(());
        }
        let push = &self.job.push;
        Err(Kind::Conflict.error(format!("Push {push} was changed by another process meanwhile. See where it stands before you push again.")))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.leases.held().remove(&self.token);
    }
}

//! What is wrong with this gateway process: for `/readyz`, the console, the API and `doctor`.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::timeout};

use super::{bypasses::Bypasses, disk::Disk, fetch::SharedClones};
use crate::{
    domain::{
        Person, RepoName, Result,
        status::{GatewayStatus, Trouble, TroubledPart},
    },
    forge::Forge,
    store::{self, Store},
};

/// How long a probe or a scrape waits for the database or the disk.
pub(crate) const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// A file that has just been replaced is dealt with by the end of this many looks at the files.
const LOOKS_AT_FILES: usize = 3;
const WAIT_FOR_FILES: Duration = Duration::from_secs(10);

pub(crate) struct Status {
    pub store: Store,
    pub forge: Forge,
    pub bypasses: Bypasses,
    pub disk: Arc<Disk>,
    pub clones: Arc<SharedClones>,
    /// The replaced files that are not in use. It is sent after each look at the files.
    pub files: watch::Sender<Vec<Trouble>>,
}

/// Why the gateway cannot take a push.
#[derive(Clone, Copy, strum::Display)]
pub(crate) enum Unready {
    #[strum(to_string = "the data folder's disk is full")]
    DiskFull,
    #[strum(to_string = "the data folder cannot be written")]
    Unwritable,
    #[strum(to_string = "the database does not answer")]
    Database,
}

impl Status {
    /// What is known without asking GitHub.
    pub async fn known(&self, by: &Person) -> GatewayStatus {
        self.with(by, self.disk.is_full().then_some(Unready::DiskFull)).await
    }

    /// Also tries the database, the disk and GitHub, and waits for files that were just replaced.
    pub async fn check(&self, by: &Person, repository: Option<RepoName>) -> Result<GatewayStatus> {
        by.require_admin()?;
        let mut files = self.files.subscribe();
        let looks = async {
            for _ in 0..LOOKS_AT_FILES {
                // This cannot fail while the sender lives, which it does in `self`.
                let _ = files.changed().await;
            }
        };
        let (_, unready) = tokio::join!(timeout(WAIT_FOR_FILES, looks), self.unready());
        let began = self.store.now();
        let github_tried_at = self.forge.try_credential(repository).await.then_some(began);
        Ok(GatewayStatus { github_tried_at, ..self.with(by, unready).await })
    }

    /// GitHub is left out, as its outage hits all replicas alike.
    pub async fn unready(&self) -> Option<Unready> {
        self.clones.give_way();
        if self.disk.is_full() {
            return Some(Unready::DiskFull);
        }
        let read = async { store::audit::head(&mut self.store.read().await?).await };
        let write = self.disk.is_writable();
        match tokio::join!(timeout(ANSWER_WITHIN, read), timeout(ANSWER_WITHIN, write)) {
            (Ok(Ok(_)), Ok(true)) => None,
            (Ok(Ok(_)), _) => Some(Unready::Unwritable),
            _ => Some(Unready::Database),
        }
    }

    async fn with(&self, by: &Person, unready: Option<Unready>) -> GatewayStatus {
        let mut troubles = self.forge.troubles();
        troubles.extend(self.files.borrow().iter().cloned());
        troubles.extend(unready.map(|why| {
            let (part, fix) = match why {
                Unready::DiskFull => (TroubledPart::Disk, "Make room on that disk."),
                Unready::Unwritable => (TroubledPart::Disk, "Check that its `tmp` is writable."),
                Unready::Database => (TroubledPart::Database, "Check that the database runs."),
            };
            Trouble::new(part, format!("The gateway takes no push: {why}."), fix, self.store.now())
        }));
        if by.require_auditor().is_err() {
            troubles.iter_mut().for_each(|trouble| trouble.detail = None);
        }
        let open_bypasses =
            timeout(ANSWER_WITHIN, self.bypasses.open(by)).await.ok().and_then(Result::ok);
        GatewayStatus { forge: self.forge.kind(), troubles, github_tried_at: None, open_bypasses }
    }
}

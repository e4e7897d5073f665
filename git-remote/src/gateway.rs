//! What every part of a running gateway shares.

use std::sync::Arc;

use anyhow::Context;
use pack_review::{Cache, Scanner};
use secrecy::ExposeSecret;
use tokio::sync::broadcast;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    audit, git,
    ids::PushId,
    missions::Policies,
    notify, people,
    push::{Capacity, Leases},
    server::Metrics,
    settings::{self, Settings, Values},
    store::Store,
};

pub(crate) struct Gateway {
    pub settings: Settings,
    /// The public address, without a final slash.
    pub url: String,
    /// Whether this process's own listener speaks TLS.
    pub speaks_tls: bool,
    pub store: Store,
    pub github: github_client::Client,
    pub cache: Cache,
    pub scanner: Arc<Scanner>,
    pub policies: Policies,
    pub capacity: Capacity,
    pub leases: Leases,
    pub git: git::Shared,
    pub audit: audit::Shared,
    pub people: people::Shared,
    pub notify: notify::Shared,
    pub metrics: Metrics,
    /// Pushes that this process has just changed. Other replicas' changes show only by polling.
    pub changes: broadcast::Sender<PushId>,
    /// Work that outlives its request, and that a shutdown waits for.
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

impl Gateway {
    /// Reads the settings, then opens the data folder and the database.
    pub async fn open(values: &Values, listener_url: &str) -> anyhow::Result<Arc<Self>> {
        let settings = Settings::read(values)?;
        let github = github_client::Client::new(settings::github(values)?)?;
        let scanner = Arc::new(settings::scanner(values)?);
        settings.data_dir.create()?;
        let store = Store::open(settings::database_url(values)?.expose_secret()).await?;
        let url = settings.public_url.as_ref().map_or(listener_url, |url| url.as_str());
        Ok(Arc::new(Self {
            url: url.trim_end_matches('/').to_owned(),
            speaks_tls: listener_url.starts_with("https:"),
            github,
            cache: Cache::new(
                settings.cache_size.try_into().context("VAUBAAN_CACHE_SIZE is too large")?,
            ),
            scanner,
            policies: Policies::default(),
            capacity: Capacity::new(&settings),
            leases: Leases::default(),
            git: git::Shared::open(values, &store).await?,
            audit: audit::Shared::open(values, &store).await?,
            people: people::Shared::open(values, &store).await?,
            notify: notify::Shared::read(values)?,
            metrics: Metrics::default(),
            changes: broadcast::Sender::new(1024),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            store,
            settings,
        }))
    }

    /// The console's page for a push.
    pub fn push_url(&self, id: &PushId) -> String {
        format!("{}/pushes/{id}", self.url)
    }

    /// The git address of a repository, or of a pattern of them.
    pub fn remote_url(&self, repository: &str) -> String {
        format!("{}/git/{repository}.git", self.url)
    }
}

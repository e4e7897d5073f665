//! `/healthz`, `/readyz` and `/metrics`.

use std::{io::Write, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::ConstCounter, gauge::ConstGauge},
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    domain::{Error, Result, push::Status},
    forge::Forge,
    metrics::Metrics,
    operations::push::Capacity,
    store::{self, Store},
};

/// How long a probe or a scrape waits for the database or the disk.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

pub(super) struct Probes {
    pub store: Store,
    pub forge: Forge,
    pub capacity: Arc<Capacity>,
    pub metrics: Arc<Metrics>,
    pub scratch: PathBuf,
    pub stopping: CancellationToken,
}

pub(super) fn routes(probes: Probes) -> Router {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready));
    routes.route("/metrics", get(scrape)).with_state(Arc::new(probes))
}

/// Whether this gateway can take a push. GitHub is left out, as its outage hits all replicas alike.
async fn ready(State(probes): State<Arc<Probes>>) -> (StatusCode, &'static str) {
    let (database, disk) = tokio::join!(
        timeout(ANSWER_WITHIN, database(&probes)),
        timeout(ANSWER_WITHIN, disk(&probes))
    );
    let trouble = match (database, disk) {
        _ if probes.stopping.is_cancelled() => "not ready: the gateway is stopping\n",
        (Ok(Ok(())), Ok(Ok(()))) => return (StatusCode::OK, "ok\n"),
        (Ok(Ok(())), _) => "not ready: the data folder cannot be written\n",
        _ => "not ready: the database does not answer\n",
    };
    (StatusCode::SERVICE_UNAVAILABLE, trouble)
}

async fn database(probes: &Probes) -> Result<()> {
    store::audit::head(&mut probes.store.read().await?).await.map(drop)
}

async fn disk(probes: &Probes) -> Result<()> {
    let scratch = probes.scratch.clone();
    let write = move || tempfile::tempfile_in(scratch)?.write_all(&[1; 4096]);
    Ok(tokio::task::spawn_blocking(write).await??)
}

async fn scrape(State(probes): State<Arc<Probes>>) -> Result<impl IntoResponse> {
    let mut all = probes.metrics.registry();
    let (github, (reviews, spool)) = (probes.forge.stats(), probes.capacity.in_use());
    for (name, help, count) in [
        ("github_requests", "Requests to GitHub", github.requests),
        ("github_retries", "Calls to GitHub that were tried again", github.retries),
        (
            "github_rate_limit_waits",
            "Calls that waited for GitHub's rate limit",
            github.rate_limit_waits,
        ),
    ] {
        all.register(name, help, ConstCounter::new(count));
    }
    all.register("reviews_running", "Packs under review", ConstGauge::new(reviews as i64));
    all.register("spool_bytes", "Disk taken by packs being pushed", ConstGauge::new(spool as i64));
    // The other metrics matter most just when the database is away.
    if let Ok(Ok([held, landing])) = timeout(ANSWER_WITHIN, waiting(&probes)).await {
        all.register(
            "pushes_held",
            "Pushes that wait for a reviewer, on all replicas",
            ConstGauge::new(held),
        );
        all.register(
            "pushes_landing",
            "Pushes that wait for GitHub, on all replicas",
            ConstGauge::new(landing),
        );
    }
    let mut text = String::new();
    encode(&mut text, &all).map_err(|why| Error::internal("metrics", why))?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}

async fn waiting(probes: &Probes) -> Result<[i64; 2]> {
    let mut conn = probes.store.read().await?;
    let held = store::pushes::count(&mut conn, Status::Held).await?;
    Ok([held, store::pushes::count(&mut conn, Status::Landing).await?])
}

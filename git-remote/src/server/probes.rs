//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::ConstGauge,
    },
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    domain::{Error, Result, bypass::OpenBypasses, person::Sight, push::Status},
    forge::Forge,
    metrics::Metrics,
    operations::{
        push::Capacity,
        status::{self, ANSWER_WITHIN},
    },
    store::{self, Store},
};

pub(super) struct Probes {
    pub store: Store,
    pub forge: Forge,
    pub capacity: Arc<Capacity>,
    pub metrics: Arc<Metrics>,
    pub status: Arc<status::Status>,
    pub stopping: CancellationToken,
    pub is_watching: bool,
}

pub(super) fn routes(probes: Probes) -> Router {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready));
    routes.route("/metrics", get(scrape)).with_state(Arc::new(probes))
}

/// Whether this gateway can take a push.
async fn ready(State(probes): State<Arc<Probes>>) -> (StatusCode, String) {
    let trouble = match probes.status.unready().await {
        _ if probes.stopping.is_cancelled() => "the gateway is stopping".to_owned(),
        Some(why) => why.to_string(),
        None => return (StatusCode::OK, "ok\n".to_owned()),
    };
    (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {trouble}\n"))
}

async fn scrape(State(probes): State<Arc<Probes>>) -> Result<impl IntoResponse> {
    let mut all = probes.metrics.registry();
    let (github, (reviews, spool)) = (probes.forge.stats(), probes.capacity.in_use());
    for (name, help, count) in [
        ("github_requests", "Requests to the forge", github.requests),
        ("github_retries", "Calls to the forge that were tried again", github.retries),
        (
            "github_rate_limit_waits",
            "Calls that waited for the forge's rate limit",
            github.rate_limit_waits,
        ),
    ] {
        all.register(name, help, ConstCounter::new(count));
    }
    let errors = Family::<[(&str, &str); 1], Counter>::default();
    for (kind, count) in probes.forge.error_counts() {
        errors.get_or_create(&[("kind", kind)]).inc_by(count);
    }
    all.register("github_errors", "Calls to the forge that failed after their retries", errors);
    all.register("reviews_running", "Packs under review", ConstGauge::new(reviews as i64));
    all.register("spool_bytes", "Disk taken by packs being pushed", ConstGauge::new(spool as i64));
    // The other metrics matter most just when the database is away.
    if let Ok(Ok(([held, landing, statuses], open))) =
        timeout(ANSWER_WITHIN, waiting(&probes)).await
    {
        for (name, help, count) in [
            (
                "bypasses_open",
                "Bypasses that have not been acknowledged, on all replicas",
                open.count,
            ),
            (
                "bypasses_open_leaked",
                "Those of them that were made with a leaked credential",
                open.leaked_credential_count,
            ),
        ] {
            all.register(name, help, ConstGauge::new(count as i64));
        }
        all.register(
            "pushes_held",
            "Pushes that wait for a reviewer, on all replicas",
            ConstGauge::new(held),
        );
        all.register(
            "pushes_landing",
            "Pushes that wait for the forge, on all replicas",
            ConstGauge::new(landing),
        );
        all.register(
            "commit_statuses_waiting",
            "Commit statuses that wait to be posted, on all replicas",
            ConstGauge::new(statuses),
        );
    }
    if let Ok(Ok([watched, refused, age])) = timeout(ANSWER_WITHIN, watching(&probes)).await {
        for (name, help, value) in [
            ("watch_repositories", "Repositories that the watcher looks at", watched),
            ("watch_refused_repositories", "Those whose last look the forge refused", refused),
            ("watch_age_seconds", "The longest that any other has gone without a listing", age),
        ] {
            all.register(name, help, ConstGauge::new(value));
        }
    }
    let mut text = String::new();
    encode(&mut text, &all).map_err(|why| Error::internal("metrics", why))?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}

async fn waiting(probes: &Probes) -> Result<([i64; 3], OpenBypasses)> {
    let mut conn = probes.store.read().await?;
    let held = store::pushes::count(&mut conn, Status::Held).await?;
    let landing = store::pushes::count(&mut conn, Status::Landing).await?;
    let open =
        store::bypasses::count_open(&mut conn, Sight::Everything, Default::default()).await?;
    Ok(([held, landing, store::commit_statuses::count_waiting(&mut conn).await?], open))
}

async fn watching(probes: &Probes) -> Result<[i64; 3]> {
    if !probes.is_watching {
        return Ok([0; 3]);
    }
    let mut conn = probes.store.read().await?;
    let progress = store::watch::progress(&mut conn).await?;
    let age = progress.oldest_listing.map_or(0, |at| conn.now().since(at).as_secs());
    Ok([progress.repositories, progress.refused, age as i64])
}

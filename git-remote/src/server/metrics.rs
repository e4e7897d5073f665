//! Prometheus metrics. Anyone who reaches the port can read them, so no label names anything of a user's.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::header,
    middleware::Next,
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::health;
use crate::{
    error::{Error, Result},
    gateway::Gateway,
    push::{self, Push},
    store,
};

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    pushes: Family<Labels<2>, Counter>,
    push_seconds: Family<Labels<1>, Histogram>,
    hold_seconds: Family<Labels<1>, Histogram>,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    pub(super) connections: Gauge,
    pub shared_clones: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let short = || Histogram::new(exponential_buckets(1.0 / 64.0, 2.0, 15));
        let long = || Histogram::new(exponential_buckets(15.0, 4.0, 8));
        Self {
            pushes: Family::default(),
            push_seconds: Family::new_with_constructor(short),
            hold_seconds: Family::new_with_constructor(long),
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(short),
            connections: Gauge::default(),
            shared_clones: Counter::default(),
        }
    }
}

impl Metrics {
    pub fn push_changed(&self, push: &Push) {
        let state = ("state", push.state.to_string());
        let code = ("code", push.code.map(|code| code.to_string()).unwrap_or_default());
        self.pushes.get_or_create(&[state.clone(), code]).inc();
        let durations = match push.state {
            push::State::Reviewing | push::State::Landing => return,
            push::State::Held => &self.push_seconds,
            _ if push.details.expires_at.is_some() => &self.hold_seconds,
            _ => &self.push_seconds,
        };
        durations
            .get_or_create(&[state])
            .observe(push.updated_at.since(push.created_at).as_secs_f64());
    }

    fn registry(&self) -> Registry {
        let mut all = Registry::with_prefix("vaubaan");
        all.register("pushes", "Pushes that entered a state", self.pushes.clone());
        all.register(
            "push_duration_seconds",
            "From a push's arrival to its hold or its end",
            self.push_seconds.clone(),
        );
        all.register(
            "hold_duration_seconds",
            "From arrival to end, for pushes that were held",
            self.hold_seconds.clone(),
        );
        all.register("http_requests", "Requests answered", self.requests.clone());
        all.register(
            "http_request_duration_seconds",
            "From a request's headers to its answer's",
            self.request_seconds.clone(),
        );
        all.register("http_connections", "Open connections", self.connections.clone());
        all.register(
            "shared_clones",
            "Clones served from another's download",
            self.shared_clones.clone(),
        );
        all
    }
}

/// Counts and logs a request by its route's pattern: a path or a query can hold a sign-in link.
pub(super) async fn observe(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Response {
    let route =
        request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    tracing::debug!(route, status, duration_seconds = seconds, "answered a request");
    let (route, metrics) = (("route", route), &gateway.metrics);
    metrics.requests.get_or_create(&[route.clone(), ("status", status.to_string())]).inc();
    metrics.request_seconds.get_or_create(&[route]).observe(seconds);
    response
}

pub(super) async fn scrape(State(gateway): State<Arc<Gateway>>) -> Result<impl IntoResponse> {
    let mut all = gateway.metrics.registry();
    let (github, (reviews, spool)) = (gateway.github.stats(), gateway.capacity.in_use());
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
    if let Ok(Ok([held, landing])) = tokio::time::timeout(health::PATIENCE, waiting(&gateway)).await
    {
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

async fn waiting(gateway: &Gateway) -> Result<[i64; 2]> {
    let mut conn = gateway.store.read().await?;
    let held = store::pushes::count(&mut conn, push::State::Held).await?;
    Ok([held, store::pushes::count(&mut conn, push::State::Landing).await?])
}

//! The HTTP server: its routes, its background work, and how it starts and stops.

mod background;
pub(crate) mod backup;
mod connections;
pub(crate) mod inspect;
pub(crate) mod lock;
mod logging;
mod pace;
mod parts;
mod probes;
mod reload;
#[cfg(test)]
mod tests;
mod tls;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use arc_swap::ArcSwapOption;
use axum::{
    extract::{MatchedPath, Request, State},
    middleware::{self, Next},
    response::Response,
};
use secrecy::ExposeSecret;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

pub(crate) use logging::start_logging;
pub(crate) use tls::local_pin;

use crate::{
    clock,
    fronts::{
        ForPeople,
        notify::{Slack, Webhook},
        sign_in,
    },
    metrics::Metrics,
    settings::{self, PushSettings, Values},
    store::Dialect,
};
use connections::{Bounds, Listener};
use parts::Parts;
use reload::Reloader;
use tls::Tls;

const DRAIN_FOR: Duration = Duration::from_secs(60);
/// For the last checkpoint and for closing the database, after the drain.
const CLOSE_WITHIN: Duration = Duration::from_secs(5);

/// A gateway that has its port and its database, and is not yet answering.
pub(crate) struct Server {
    parts: Parts,
    /// The listener's own address.
    pub url: String,
    listener: Listener,
    reloader: Reloader,
    signals: Signals,
}

/// SIGTERM and SIGINT, which no longer end the process once they are caught.
pub(crate) struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

impl Server {
    /// Finds what `bind` would refuse in the settings, without opening the port, the data folder or the database.
    pub fn check(values: &Values) -> anyhow::Result<()> {
        settings::listen(values)?;
        settings::scanner(values)?;
        Bounds::read(values)?;
        Tls::read(values)?;
        logging::logger(values)?;
        Dialect::of(settings::database_url(values)?.expose_secret())?;
        PushSettings::read(values)?;
        settings::WatchSettings::read(values)?;
        settings::keep_details_for(values)?;
        settings::public_url(values)?;
        settings::size(values, &settings::CACHE_SIZE)?;
        Webhook::read(values)?;
        Slack::read(values)?;
        values.secret(&settings::ADMIN_TOKEN)?;
        settings::duration(values, &settings::SESSION_FOR)?;
        settings::duration(values, &settings::GROUPS_FOR)?;
        sign_in::provider::read(values).map(drop)
    }

    pub async fn bind(values: &Values) -> anyhow::Result<Self> {
        let (address, bounds) = (settings::listen(values)?, Bounds::read(values)?);
        let watched = reload::watch(values).await?;
        let tls = Tls::read(values)?;
        let socket = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; set VAUBAAN_LISTEN to a free port")
        })?;
        let (address, scheme) =
            (socket.local_addr()?, if tls.is_some() { "https" } else { "http" });
        let local_url = format!("{scheme}://{}", settings::reachable(address));
        bounds.claim_open_files();
        let parts = Parts::open(values, &local_url, Arc::new(clock::now)).await?;
        if address.ip().is_unspecified() && settings::public_url(values)?.is_none() {
            tracing::warn!(
                "links and remotes will say {local_url}, which works on this machine only; set VAUBAAN_PUBLIC_URL"
            );
        }
        settings::ambiguous_durations(values).iter().for_each(|it| tracing::warn!("{it}"));
        settings::app_conflicts(values).iter().for_each(|it| tracing::warn!("{it}"));
        let data_dir = &settings::data_dir(values)?;
        let tls = Arc::new(ArcSwapOption::new(tls.map(|tls| tls.publish(data_dir)).transpose()?));
        let reloader = Reloader {
            values: values.clone(),
            watched,
            for_people: parts.for_people.clone(),
            tls: tls.clone(),
            webhook: parts.webhook.clone(),
            slack: parts.clicks.slack.clone(),
        };
        data_dir.record_gateway_url(&local_url)?;
        Ok(Self {
            url: format!("{scheme}://{address}"),
            listener: Listener { socket, tls, bounds },
            reloader,
            signals: Signals::catch()?,
            parts,
        })
    }

    /// The operations behind the API, for the demo.
    pub fn for_people(&self) -> &ForPeople {
        &self.parts.for_people
    }

    /// Serves until SIGTERM or SIGINT, then lets the work in hand finish. A second signal ends it at once.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { parts, listener, reloader, mut signals, url } = self;
        let drained = CancellationToken::new();
        background::start(&parts, reloader, &drained);
        let routes = (parts.routes.clone())
            .layer(middleware::from_fn_with_state(parts.metrics.clone(), observe));
        let open = parts.metrics.connections.clone();
        parts.requests.spawn(listener.serve(
            routes,
            parts.requests.clone(),
            open,
            parts.stopping.clone(),
        ));
        tracing::info!(version = env!("CARGO_PKG_VERSION"), url, "serving");
        signals.next().await;
        tokio::select! {
            () = stop(&parts, drained) => Ok(()),
            () = signals.next() => bail!("Stopped by a second signal. The next start finishes the pushes that were decided."),
        }
    }
}

async fn stop(parts: &Parts, drained: CancellationToken) {
    let (requests, jobs) = (&parts.requests, &parts.worker.running);
    parts.stopping.cancel();
    requests.close();
    jobs.close();
    tracing::info!("stopping once the work in hand is done");
    // A request may wait for a job, so new jobs are taken until the last request is answered.
    let drain = async {
        requests.wait().await;
        drained.cancel();
        jobs.wait().await;
    };
    if tokio::time::timeout(DRAIN_FOR, drain).await.is_err() {
        tracing::warn!(
            unfinished = requests.len() + jobs.len(),
            "gave up waiting for the work in hand"
        );
    }
    let close = async {
        parts.reads.catch_up().await;
        let signed = parts.signer.checkpoint().await;
        parts.for_people.receipts.sign_queued().await;
        parts.store.close().await;
        signed
    };
    if !matches!(tokio::time::timeout(CLOSE_WITHIN, close).await, Ok(Ok(_))) {
        tracing::warn!("the database was not closed in good order");
    }
}

/// Counts and logs a request.
async fn observe(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let route =
        request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    tracing::debug!(route, status, duration_seconds = seconds, "answered a request");
    metrics.request_answered(route, status, seconds);
    response
}

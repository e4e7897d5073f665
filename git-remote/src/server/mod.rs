//! The HTTP server: its routes, its background work, and how it starts and stops.

mod connections;
mod health;
mod logging;
mod metrics;
mod pace;
mod seats;
mod tls;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use axum::{Router, http::StatusCode, middleware, routing::get};
use secrecy::ExposeSecret;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
};

pub(crate) use logging::start_logging;
pub(crate) use metrics::Metrics;
pub(crate) use seats::Seat;
pub(crate) use tls::local_tls;

use crate::{
    api, audit, console,
    gateway::Gateway,
    git, lfs, mcp, notify, people, push,
    settings::{self, Setting, Values},
    store::Dialect,
};
use connections::{Bounds, Listener};
use tls::Tls;

pub(crate) const SETTINGS: &[Setting] = &[
    tls::CERT_FILE,
    tls::KEY,
    connections::MAX_CONNECTIONS,
    connections::CLIENT_TIMEOUT,
    logging::LEVEL,
    logging::FORMAT,
];
const DRAIN_FOR: Duration = Duration::from_secs(60);
/// For the last checkpoint and for closing the database, after the drain.
const CLOSE_WITHIN: Duration = Duration::from_secs(5);

/// A gateway that has its port and its database, and is not yet answering.
pub(crate) struct Server {
    pub gateway: Arc<Gateway>,
    /// The listener's own address.
    pub url: String,
    listener: Listener,
    signals: Signals,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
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
        notify::Shared::read(values)?;
        people::check_settings(values)
    }

    pub async fn bind(values: &Values) -> anyhow::Result<Self> {
        let (address, bounds) = (settings::listen(values)?, Bounds::read(values)?);
        let tls = Tls::read(values)?;
        let socket = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; set VAUBAAN_LISTEN to a free port")
        })?;
        let (address, scheme) =
            (socket.local_addr()?, if tls.is_some() { "https" } else { "http" });
        let local_url = format!("{scheme}://{}", reachable(address));
        bounds.claim_open_files();
        let gateway = Gateway::open(values, &local_url).await?;
        if address.ip().is_unspecified() && gateway.settings.public_url.is_none() {
            tracing::warn!(
                "links and remotes will say {local_url}, which works on this machine only; set VAUBAAN_PUBLIC_URL"
            );
        }
        let data_dir = &gateway.settings.data_dir;
        let tls = tls.map(|tls| tls.publish(data_dir)).transpose()?;
        data_dir.record_gateway_url(&local_url)?;
        Ok(Self {
            url: format!("{scheme}://{address}"),
            listener: Listener { socket, tls, bounds },
            signals: Signals::catch()?,
            gateway,
        })
    }

    /// Serves until SIGTERM or SIGINT, then lets the work in hand finish. A second signal ends it at once.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { gateway, listener, mut signals, url } = self;
        tokio::spawn(push::renew_leases(gateway.clone()));
        tokio::spawn(push::sweep(gateway.clone()));
        tokio::spawn(notify::run(gateway.clone()));
        gateway.tasks.spawn(audit::run(gateway.clone()));
        gateway.tasks.spawn(listener.serve(gateway.clone(), routes(&gateway)));
        tracing::info!(version = env!("CARGO_PKG_VERSION"), url, "serving");
        signals.next().await;
        tokio::select! {
            () = stop(&gateway) => Ok(()),
            () = signals.next() => bail!("Stopped by a second signal. The next start finishes the pushes that were decided."),
        }
    }
}

async fn stop(gateway: &Gateway) {
    gateway.stopping.cancel();
    gateway.tasks.close();
    tracing::info!("stopping once the work in hand is done");
    if tokio::time::timeout(DRAIN_FOR, gateway.tasks.wait()).await.is_err() {
        tracing::warn!(unfinished = gateway.tasks.len(), "gave up waiting for the work in hand");
    }
    let close = async {
        let signed = audit::checkpoint(gateway).await;
        gateway.store.close().await;
        signed
    };
    if !matches!(tokio::time::timeout(CLOSE_WITHIN, close).await, Ok(Ok(_))) {
        tracing::warn!("the database was not closed in good order");
    }
}

/// The address by which this machine reaches a listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

fn routes(gateway: &Arc<Gateway>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(metrics::scrape))
        .merge(git::routes())
        .merge(lfs::routes(gateway))
        .merge(mcp::routes(gateway))
        .merge(api::routes())
        .merge(people::routes())
        .merge(notify::routes())
        .merge(console::routes(gateway))
        .fallback((
            StatusCode::NOT_FOUND,
            "vaubaan: There is nothing here. A git remote's path is /git/OWNER/REPO.git\n",
        ))
        .layer(middleware::from_fn_with_state(gateway.clone(), metrics::observe))
        .with_state(gateway.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_on_every_address_is_reached_by_loopback() {
        for (listener, local) in
            [("0.0.0.0:1", "127.0.0.1:1"), ("[::]:1", "[::1]:1"), ("192.0.2.1:1", "192.0.2.1:1")]
        {
            assert_eq!(reachable(listener.parse().unwrap()).to_string(), local);
        }
    }
}

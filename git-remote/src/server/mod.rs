//! The HTTP server: its routes, its background work, and how it starts and stops.

mod metrics;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, http::StatusCode, routing::get, serve::ListenerExt};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

pub(crate) use metrics::Metrics;

use crate::{
    api, audit, console,
    gateway::Gateway,
    git, lfs, mcp, notify, people, push,
    settings::{self, Setting, Values},
};

pub(crate) const SETTINGS: &[Setting] = &[];
const DRAIN_FOR: Duration = Duration::from_secs(60);

/// A gateway that has its port and its database, and is not yet answering.
pub(crate) struct Server {
    pub gateway: Arc<Gateway>,
    /// The listener's own address.
    pub url: String,
    listener: TcpListener,
}

/// Sends the log to standard error.
pub(crate) fn start_logging(_values: &Values) -> anyhow::Result<()> {
    tracing_subscriber::fmt().json().with_writer(std::io::stderr).init();
    Ok(())
}

impl Server {
    pub async fn bind(values: &Values) -> anyhow::Result<Self> {
        let address = settings::listen(values)?;
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| {
            format!("cannot listen on {address}; set VAUBAAN_LISTEN to a free port")
        })?;
        let url = format!("http://{}", listener.local_addr()?);
        let gateway = Gateway::open(values, &url).await?;
        gateway.settings.data_dir.record_gateway_url(&url)?;
        Ok(Self { gateway, url, listener })
    }

    /// Serves until SIGTERM or SIGINT, then lets the work in hand finish.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { gateway, listener, .. } = self;
        tokio::spawn(push::renew_leases(gateway.clone()));
        tokio::spawn(push::sweep(gateway.clone()));
        tokio::spawn(notify::run(gateway.clone()));
        gateway.tasks.spawn(audit::run(gateway.clone()));
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let service =
            routes(&gateway).into_make_service_with_connect_info::<std::net::SocketAddr>();
        let serving =
            axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), service);
        let serving = tokio::spawn(
            serving
                .with_graceful_shutdown(gateway.stopping.clone().cancelled_owned())
                .into_future(),
        );
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        gateway.stopping.cancel();
        let drain = async {
            let _ = serving.await;
            gateway.tasks.close();
            gateway.tasks.wait().await;
            gateway.store.close().await;
        };
        let _ = tokio::time::timeout(DRAIN_FOR, drain).await;
        Ok(())
    }
}

fn routes(gateway: &Arc<Gateway>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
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
        .with_state(gateway.clone())
}

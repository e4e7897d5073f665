//! Accepting connections, and keeping each within its bounds.

use std::{net::SocketAddr, num::NonZeroU32, sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use axum::{Router, extract::ConnectInfo, http::Request};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use prometheus_client::metrics::gauge::Gauge;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::pace::Paced;
use crate::{
    fronts::{
        git::normalise_path,
        http::{ConnectionSlot, MissionConnections},
    },
    settings::{self, Values},
};

/// What a connection may buffer each way, and the most that a request's headers may take.
const BUFFER: usize = 64 << 10;
/// A connection's own socket, one to GitHub and a spool; and the files that the rest of the gateway needs.
const FILES_PER_CONNECTION: u64 = 3;
const OTHER_FILES: u64 = 512;
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    connections: u32,
    client_timeout: Duration,
}

impl Bounds {
    pub fn read(values: &Values) -> anyhow::Result<Self> {
        Ok(Self {
            connections: values.required::<NonZeroU32>(&settings::MAX_CONNECTIONS)?.get(),
            client_timeout: settings::duration(values, &settings::CLIENT_TIMEOUT)?,
        })
    }

    /// Raises the limit on open files as far as is needed and allowed.
    pub fn claim_open_files(self) {
        let needed = u64::from(self.connections) * FILES_PER_CONNECTION + OTHER_FILES;
        if let Ok(limit) = rlimit::increase_nofile_limit(needed)
            && limit < needed
        {
            tracing::warn!(
                limit,
                needed,
                "too few open files are allowed; raise the hard limit, or lower VAUBAAN_MAX_CONNECTIONS"
            );
        }
    }
}

pub(super) struct Listener {
    pub socket: TcpListener,
    pub tls: Arc<ArcSwapOption<ServerConfig>>,
    pub bounds: Bounds,
}

impl Listener {
    /// Accepts connections until the gateway stops. Each is one of `tasks`, and `open` counts them.
    pub async fn serve(
        self,
        routes: Router,
        tasks: TaskTracker,
        open: Gauge,
        stopping: CancellationToken,
    ) {
        let permits = Arc::new(Semaphore::new(self.bounds.connections as usize));
        let by_mission = MissionConnections::new(self.bounds.connections.div_ceil(2) as usize);
        let mut at_limit = CancellationToken::new();
        while let Some((stream, peer, permit)) =
            stopping.run_until_cancelled(self.admit(&permits, &mut at_limit)).await
        {
            let connection = Connection {
                routes: routes.clone(),
                peer,
                slot: by_mission.slot(),
                client_timeout: self.bounds.client_timeout,
                at_limit: at_limit.clone(),
                stopping: stopping.clone(),
            };
            let (tls, open) = (self.tls.load_full().map(TlsAcceptor::from), open.clone());
            tasks.spawn(async move {
                open.inc();
                connection.serve(stream, tls).await;
                open.dec();
                drop(permit);
            });
        }
    }

    /// The next connection, once there is room for it. To make room, idle connections are closed.
    async fn admit(
        &self,
        permits: &Arc<Semaphore>,
        at_limit: &mut CancellationToken,
    ) -> (TcpStream, SocketAddr, OwnedSemaphorePermit) {
        let (stream, peer) = loop {
            match self.socket.accept().await {
                Ok(accepted) => break accepted,
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(RETRY_AFTER).await;
                }
            }
        };
        if permits.available_permits() == 0 {
            tracing::warn!("new connections wait, as VAUBAAN_MAX_CONNECTIONS are open");
            std::mem::take(at_limit).cancel();
        }
        let permit = permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        (stream, peer, permit)
    }
}

struct Connection {
    routes: Router,
    peer: SocketAddr,
    slot: ConnectionSlot,
    client_timeout: Duration,
    at_limit: CancellationToken,
    stopping: CancellationToken,
}

impl Connection {
    async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        // This fails only on a connection that is already broken.
        let _ = stream.set_nodelay(true);
        let stream = Paced::new(stream, self.client_timeout);
        let Some(tls) = tls else { return self.speak_http(stream).await };
        match self
            .stopping
            .run_until_cancelled(timeout(self.client_timeout, tls.accept(stream)))
            .await
        {
            Some(Ok(Ok(stream))) => self.speak_http(stream).await,
            Some(Ok(Err(error))) => {
                tracing::debug!(peer = %self.peer, %error, "a TLS handshake failed")
            }
            Some(Err(_)) | None => {}
        }
    }

    async fn speak_http(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Self { routes, peer, slot, client_timeout, at_limit, stopping } = self;
        let routes = TowerToHyperService::new(routes);
        let first_request = CancellationToken::new();
        let service = service_fn(|mut request: Request<Incoming>| {
            first_request.cancel();
            normalise_path(request.uri_mut());
            request.extensions_mut().insert(ConnectInfo(peer));
            slot.offer(request.extensions_mut());
            routes.call(request.map(|body| Paced::new(body, client_timeout)))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(client_timeout)
            .max_buf_size(BUFFER)
            .max_header_size(BUFFER)
            .serve_connection(TokioIo::new(stream), service);
        tokio::pin!(connection);
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = stopping.cancelled() => {}
            // Even at the limit, each connection gets one answer.
            _ = async { tokio::join!(at_limit.cancelled(), first_request.cancelled()) } => {}
        }
        if first_request.is_cancelled() {
            connection.as_mut().graceful_shutdown();
            // How a client hangs up is no fault of the gateway's.
            let _ = connection.await;
        }
    }
}

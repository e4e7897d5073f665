//! Accepting connections, and keeping each within its bounds.

use std::{net::SocketAddr, num::NonZeroU32, sync::Arc, time::Duration};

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
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::{
    pace::Paced,
    seats::{Seat, Seats},
};
use crate::{
    gateway::Gateway,
    settings::{self, Setting, Values},
};

pub(super) const MAX_CONNECTIONS: Setting = Setting::new(
    "max_connections",
    "Connections served at once; others wait. One mission may have half.",
)
.default("2048");
pub(super) const CLIENT_TIMEOUT: Setting = Setting::new(
    "client_timeout",
    "How long a client may take over its headers, stall an upload or a download, or stay idle.",
)
.default("60s");

/// What a connection may buffer each way, and the most that a request's headers may take.
const BUFFER: usize = 64 << 10;
/// A connection's own socket, one to GitHub and a spool; and the files that the rest of the gateway needs.
const FILES_PER_CONNECTION: u64 = 3;
const OTHER_FILES: u64 = 512;
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    connections: u32,
    patience: Duration,
}

impl Bounds {
    pub fn read(values: &Values) -> anyhow::Result<Self> {
        Ok(Self {
            connections: values.required::<NonZeroU32>(&MAX_CONNECTIONS)?.get(),
            patience: settings::duration(values, &CLIENT_TIMEOUT)?,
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
    pub tls: Option<TlsAcceptor>,
    pub bounds: Bounds,
}

impl Listener {
    /// Accepts connections until the gateway stops. Each is one of the gateway's tasks.
    pub async fn serve(self, gateway: Arc<Gateway>, routes: Router) {
        let places = Arc::new(Semaphore::new(self.bounds.connections as usize));
        let seats = Seats::new(self.bounds.connections.div_ceil(2) as usize);
        let mut crowded = CancellationToken::new();
        while let Some((stream, peer, place)) =
            gateway.stopping.run_until_cancelled(self.admit(&places, &mut crowded)).await
        {
            let connection = Connection {
                routes: routes.clone(),
                peer,
                seat: seats.empty(),
                patience: self.bounds.patience,
                crowded: crowded.clone(),
                stopping: gateway.stopping.clone(),
            };
            let (tls, open) = (self.tls.clone(), gateway.metrics.connections.clone());
            gateway.tasks.spawn(async move {
                open.inc();
                connection.serve(stream, tls).await;
                open.dec();
                drop(place);
            });
        }
    }

    /// The next connection, once there is a place for it. To make one, idle connections are closed.
    async fn admit(
        &self,
        places: &Arc<Semaphore>,
        crowded: &mut CancellationToken,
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
        if places.available_permits() == 0 {
            tracing::warn!("new connections wait, as VAUBAAN_MAX_CONNECTIONS are open");
            std::mem::take(crowded).cancel();
        }
        let place = places.clone().acquire_owned().await.expect("the semaphore is never closed");
        (stream, peer, place)
    }
}

struct Connection {
    routes: Router,
    peer: SocketAddr,
    seat: Seat,
    patience: Duration,
    crowded: CancellationToken,
    stopping: CancellationToken,
}

impl Connection {
    async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        // This fails only on a connection that is already broken.
        let _ = stream.set_nodelay(true);
        let stream = Paced::new(stream, self.patience);
        let Some(tls) = tls else { return self.speak_http(stream).await };
        match self.stopping.run_until_cancelled(timeout(self.patience, tls.accept(stream))).await {
            Some(Ok(Ok(stream))) => self.speak_http(stream).await,
            Some(Ok(Err(error))) => {
                tracing::debug!(peer = %self.peer, %error, "a TLS handshake failed")
            }
            Some(Err(_)) | None => {}
        }
    }

    async fn speak_http(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Self { routes, peer, seat, patience, crowded, stopping } = self;
        let routes = TowerToHyperService::new(routes);
        let first_request = CancellationToken::new();
        let service = service_fn(|mut request: Request<Incoming>| {
            first_request.cancel();
            request.extensions_mut().insert(ConnectInfo(peer));
            seat.offer(request.extensions_mut());
            routes.call(request.map(|body| Paced::new(body, patience)))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_buf_size(BUFFER)
            .max_header_size(BUFFER)
            .serve_connection(TokioIo::new(stream), service);
        tokio::pin!(connection);
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = stopping.cancelled() => {}
            // However crowded it is, each connection gets one answer.
            _ = async { tokio::join!(crowded.cancelled(), first_request.cancelled()) } => {}
        }
        if first_request.is_cancelled() {
            connection.as_mut().graceful_shutdown();
            // How a client hangs up is no fault of the gateway's.
            let _ = connection.await;
        }
    }
}

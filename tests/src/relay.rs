//! An HTTP relay in front of a real server. It delays and counts requests, and can answer some itself.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use tokio::{net::TcpListener, task::JoinHandle};

use crate::{block_on, request};

/// It holds each request and each answer whole before it passes them on. It stops when dropped.
pub struct Relay {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

/// One request that reached the relay.
#[derive(Clone, Debug)]
pub struct Relayed {
    /// With its query.
    pub path: String,
    /// The size of its body.
    pub bytes_in: u64,
    /// The size of its answer's body, once there is one.
    pub bytes_out: u64,
}

struct Shared {
    target: String,
    state: Mutex<Settings>,
}

#[derive(Default)]
struct Settings {
    delay: Duration,
    answers: Vec<(String, StatusCode, String)>,
    log: Vec<Relayed>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, Settings> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Relay {
    /// `target` has no final slash.
    pub fn start(target: &str) -> Self {
        let shared = Arc::new(Shared { target: target.into(), state: Mutex::default() });
        let routes = Router::new()
            .fallback(pass_on)
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        let (url, server) = block_on(async {
            let listener =
                TcpListener::bind("127.0.0.1:0").await.expect("loopback has a free port");
            let url = format!("http://{}", listener.local_addr().expect("it listens"));
            (url, tokio::spawn(async { drop(axum::serve(listener, routes).await) }))
        });
        Self { url, shared, server }
    }

    /// Has each later request wait this long before it is passed on.
    pub fn set_delay(&self, delay: Duration) {
        self.shared.state().delay = delay;
    }

    /// From now on, answers each request whose path has `part`, and does not pass it on.
    pub fn answer(&self, part: &str, status: u16, body: &str) {
        let status = StatusCode::from_u16(status).expect("the status is valid");
        self.shared.state().answers.push((part.into(), status, body.into()));
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Relayed> {
        std::mem::take(&mut self.shared.state().log)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn pass_on(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let path = uri.to_string();
    let (delay, own, place) = {
        let mut state = shared.state();
        state.log.push(Relayed { path: path.clone(), bytes_in: body.len() as u64, bytes_out: 0 });
        (
            state.delay,
            state.answers.iter().find(|it| path.contains(&it.0)).cloned(),
            state.log.len() - 1,
        )
    };
    tokio::time::sleep(delay).await;
    if let Some((_, status, body)) = own {
        return (status, body).into_response();
    }
    headers.remove(header::TRANSFER_ENCODING);
    let exchange = async {
        let answer = request(method, &format!("{}{path}", shared.target))
            .headers(headers)
            .body(body)
            .send()
            .await?;
        reqwest::Result::Ok((answer.status(), answer.headers().clone(), answer.bytes().await?))
    };
    let Ok((status, mut headers, body)) = exchange.await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    headers.remove(header::TRANSFER_ENCODING);
    if let Some(logged) = shared.state().log.get_mut(place).filter(|it| it.path == path) {
        logged.bytes_out = body.len() as u64;
    }
    (status, headers, body).into_response()
}

//! The HTTP server and its thread. Each request is logged, delayed if the switches say so, checked
//! against the faults, and then passed to its handler.

mod call;
mod control;
mod effects;

use std::{
    io,
    sync::{Arc, atomic::Ordering},
    thread::JoinHandle,
    time::Duration,
};

use axum::{
    Router,
    body::{Body, HttpBody},
    extract::{Path, Request, State},
    response::Response,
    routing::any,
    serve::ListenerExt,
};
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

pub(crate) use call::{Call, form};

use crate::{
    Kind, lfs,
    log::Entry,
    reply::{Outcome, Reply, blocking},
    repository::Repository,
    request_body::RequestBody,
    rest,
    route::{Route, Service},
    sign_in, smart_http,
    state::{BackendState, lock},
};

pub(crate) struct Server {
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start(listener: std::net::TcpListener, state: Arc<BackendState>) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let router = Router::new()
            .route("/_control/{*path}", any(control::handle))
            .route("/{*path}", any(handle))
            .with_state(state);
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
                .tap_io(|socket| drop(socket.set_nodelay(true)))
        };
        let thread = std::thread::Builder::new().name("test-backend".into()).spawn(move || {
            runtime
                .block_on(stopped.run_until_cancelled(axum::serve(listener, router).into_future()));
            runtime.shutdown_timeout(Duration::from_secs(5));
        })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
        self.thread.take().map(JoinHandle::join);
    }
}

async fn handle(
    State(state): State<Arc<BackendState>>,
    Path(path): Path<String>,
    request: Request,
) -> Response {
    let (call, body) = Call::receive(state, path, request);
    let entry = call.entry.clone();
    // The request is handled in its own task, so that it is completed even if the client
    // disconnects.
    match tokio::spawn(async move { Some(logged(answer(call, body).await?, entry)) }).await {
        Ok(Some(response)) => response,
        // A body that fails at once makes the server close the connection before it has sent anything.
        _ => Response::new(Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other(
            "dropped",
        ))]))),
    }
}

/// Answers one request. Returns `None` to close the connection without an answer.
async fn answer(mut call: Call, mut body: RequestBody) -> Option<Response> {
    let read = read_request(&mut call, &mut body).await;
    if call.switches.down {
        return None;
    }
    if let Err(reply) = read {
        return Some(reply.into());
    }
    let _in_flight = PushInFlight::enter(&mut call);
    if !call.switches.delay.is_zero() {
        tokio::time::sleep(call.switches.delay).await;
    }
    let fault = lock(&call.state.faults).next_effect(&call.request);
    let response = match fault {
        Some((effect, handle)) => effects::apply(effect, &handle, call, &mut body).await?,
        None => work(call, &mut body).await,
    };
    body.discard().await;
    Some(response)
}

/// Reads enough of the body to log what it asks for, and to match faults.
async fn read_request(call: &mut Call, body: &mut RequestBody) -> Outcome<()> {
    match call.route {
        Route::Rpc(Service::UploadPack) => smart_http::read_fetch(call, body).await?,
        Route::Rpc(Service::ReceivePack) => smart_http::read_push(call, body).await?,
        Route::LfsTransfer => {}
        _ => {
            body.read_all().await?;
            call.body = body.buffer.split().freeze();
        }
    }
    let mut entry = lock(&call.entry);
    call.request.bytes_in = entry.bytes_in;
    *entry = call.request.clone();
    Ok(())
}

async fn work(call: Call, body: &mut RequestBody) -> Response {
    let state = call.state.clone();
    let last_reset = state.last_reset.read().await;
    if call.arrived < *last_reset {
        return Reply::text(503, "The stand-in was reset while this request waited.").into();
    }
    let outcome = match call.route {
        Route::Advertisement(service) => smart_http::advertise(&call, service).await,
        Route::Rpc(Service::UploadPack) => smart_http::fetch(&call).await,
        Route::Rpc(Service::ReceivePack) => smart_http::push(call, body).await.map(Into::into),
        Route::Rest(_) => blocking(move || Ok(rest::answer(&call))).await.map(Into::into),
        Route::Lfs => lfs::answer(&call).map(Into::into),
        Route::LfsTransfer => lfs::transfer(&call, body).await,
        Route::JobLog => rest::jobs::log(&call).map(Into::into),
        Route::SignIn => sign_in::answer(&call).map(Into::into),
        Route::AppPage => blocking(move || rest::registration::page(&call)).await.map(Into::into),
        Route::Unknown => Err(Reply::text(404, "Not Found")),
    };
    outcome.unwrap_or_else(Into::into)
}

fn logged(response: Response, entry: Entry) -> Response {
    lock(&entry).status = Some(response.status().as_u16());
    if let Some(length) = response.body().size_hint().exact() {
        lock(&entry).bytes_out = length;
        return response;
    }
    let count = move |chunk: &Bytes| lock(&entry).bytes_out += chunk.len() as u64;
    response.map(|body| Body::from_stream(body.into_data_stream().inspect_ok(count)))
}

/// Counts a push as in flight to its repository, from the push's arrival until it is answered.
struct PushInFlight(Arc<Repository>);

impl PushInFlight {
    fn enter(call: &mut Call) -> Option<Self> {
        let name = call.request.repository.as_ref().filter(|_| call.request.kind == Kind::Push)?;
        let repository = call.state.repository(name).ok()?;
        call.overlaps = repository.pushes_in_flight.fetch_add(1, Ordering::SeqCst) > 0;
        Some(Self(repository))
    }
}

impl Drop for PushInFlight {
    fn drop(&mut self) {
        self.0.pushes_in_flight.fetch_sub(1, Ordering::SeqCst);
    }
}

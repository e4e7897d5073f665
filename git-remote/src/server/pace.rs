//! Cutting off a client that stalls or trickles.
//!
//! Only time spent waiting for the client counts, so a long review or `-o wait` costs it nothing.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::BoxError;
use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, Sleep, sleep},
};

/// Bytes a second. A client that keeps this up is never cut off.
const SLOWEST_RATE: f64 = 1024.0;

/// A request's body, or a connection's writing side. Waiting uses its allowance up, and
/// each byte that is moved adds to it.
pub(super) struct Paced<T> {
    inner: T,
    full: Duration,
    allowance: Duration,
    /// Set while waiting; it ends when the allowance does.
    timer: Option<Pin<Box<Sleep>>>,
}

impl<T> Paced<T> {
    pub fn new(inner: T, allowance: Duration) -> Self {
        Self { inner, full: allowance, allowance, timer: None }
    }

    /// Ready once the allowance is spent.
    fn poll_spent(&mut self, context: &mut Context<'_>) -> Poll<io::Error> {
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.allowance)));
        ready!(timer.as_mut().poll(context));
        Poll::Ready(io::Error::new(io::ErrorKind::TimedOut, "the connection is too slow"))
    }

    fn moved(&mut self, bytes: usize) {
        if let Some(timer) = self.timer.take() {
            self.allowance = timer.deadline().saturating_duration_since(Instant::now());
        }
        let earned = Duration::from_secs_f64(bytes as f64 / SLOWEST_RATE);
        self.allowance = self.full.min(self.allowance + earned);
    }
}

impl Body for Paced<Incoming> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.inner).poll_frame(context) else {
            return self.poll_spent(context).map(|slow| Some(Err(slow.into())));
        };
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        self.moved(data.map_or(0, Bytes::len));
        Poll::Ready(frame.map(|frame| Ok(frame?)))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

/// Not paced: the server also reads while it works, to learn whether the client has hung up.
impl AsyncRead for Paced<TcpStream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, buffer)
    }
}

impl AsyncWrite for Paced<TcpStream> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match Pin::new(&mut self.inner).poll_write_vectored(context, data) {
            Poll::Pending => self.poll_spent(context).map(Err),
            Poll::Ready(written) => Poll::Ready(written.inspect(|&bytes| self.moved(bytes))),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

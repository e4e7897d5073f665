//! Serving a test's own routes on loopback.

use tests::block_on;
use tokio::{net::TcpListener, task::JoinHandle};

/// Stops when dropped.
pub(crate) struct Server {
    pub url: String,
    task: JoinHandle<std::io::Result<()>>,
}

impl Server {
    pub fn start(routes: axum::Router) -> Self {
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            Self { url, task: tokio::spawn(axum::serve(listener, routes).into_future()) }
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A secret: the prefix, and 32 letters and digits.
pub(crate) fn made_up(prefix: &str) -> String {
    prefix.chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(32)).collect()
}

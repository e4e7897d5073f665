//! Blocking HTTP: build a request with reqwest, and end it with [`Call::call`].

use std::{fmt, sync::LazyLock, thread};

use reqwest::{Client, Method, RequestBuilder, header::HeaderMap, redirect};
use serde_json::Value;
use tokio::runtime::{self, Runtime};

use crate::process::PATIENCE;

/// Runs a future to its end, from sync code or from inside another runtime.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .expect("threads can be started")
    });
    let result = thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A request on a connection of its own, with no proxy, cookies or following of redirects.
pub fn request(method: Method, url: &str) -> RequestBuilder {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        let client =
            Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none());
        client
            .pool_max_idle_per_host(0)
            .timeout(PATIENCE)
            .user_agent("tests")
            .build()
            .expect("the settings are valid")
    });
    CLIENT.request(method, url)
}

/// A GET [`request`].
pub fn get(url: &str) -> RequestBuilder {
    request(Method::GET, url)
}

/// A POST [`request`].
pub fn post(url: &str) -> RequestBuilder {
    request(Method::POST, url)
}

/// Sending a request and reading its whole answer.
pub trait Call: Sized {
    /// An error if no whole answer came.
    fn try_call(self) -> reqwest::Result<Response>;

    /// Panics if no whole answer came.
    #[track_caller]
    fn call(self) -> Response {
        self.try_call().expect("the server answers")
    }
}

impl Call for RequestBuilder {
    fn try_call(self) -> reqwest::Result<Response> {
        block_on(async {
            let response = self.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Response { status, headers, body: response.bytes().await?.into() })
        })
    }
}

/// A whole HTTP answer.
#[derive(Clone)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub body: Vec<u8>,
}

impl Response {
    /// Asserts the status.
    #[track_caller]
    pub fn has_status(self, status: u16) -> Self {
        assert!(self.status == status, "expected status {status}: {self:?}");
        self
    }

    /// Asserts that the body has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "expected {text:?}: {self:?}");
        self
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    /// The body, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|error| panic!("not JSON ({error}): {self:?}"))
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}\n{}", self.status, self.headers, self.text())
    }
}

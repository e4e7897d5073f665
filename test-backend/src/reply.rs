//! Answers that are built in memory.

use std::{io, time::Duration};

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode},
    response::Response,
};
use serde_json::{Value, json};

use crate::Error;

/// The error is also a reply to send, so that a handler can return a refusal early with `?`.
pub(crate) type Outcome<T = Reply> = Result<T, Reply>;

pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::empty(status) }.header("content-type", content_type)
    }

    pub fn text(status: u16, text: &str) -> Self {
        Self::new(status, "text/plain; charset=utf-8", format!("{text}\n"))
    }

    pub fn json(status: u16, value: &Value) -> Self {
        Self::new(status, "application/json; charset=utf-8", value.to_string())
    }

    /// An error in the REST API's format.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &error_body(status, message))
    }

    /// An error in the REST API's format, with one entry under `errors`.
    pub fn detailed_error(status: u16, message: &str, detail: Value) -> Self {
        let mut body = error_body(status, message);
        body["errors"] = json!([detail]);
        Self::json(status, &body)
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::json(status, &json!({ "message": "Moved Permanently", "url": location }))
            .header("location", location)
    }

    /// Sets a header, replacing an earlier value.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// A response with this reply's status and headers, and with `body` as its body.
    pub fn streaming(self, body: Body) -> Response {
        let mut response = Response::new(body);
        *response.status_mut() =
            StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        for (name, value) in self.headers {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }
}

/// The Unix time, in whole seconds, that is `ahead` from now.
pub(crate) fn seconds_since_epoch(ahead: Duration) -> u64 {
    (std::time::UNIX_EPOCH.elapsed().unwrap_or_default() + ahead).as_secs()
}

fn error_body(status: u16, message: &str) -> Value {
    json!({ "message": message, "documentation_url": "https://docs.github.com/rest", "status": status.to_string() })
}

impl From<Reply> for Response {
    fn from(mut reply: Reply) -> Self {
        let body = std::mem::take(&mut reply.body);
        reply.streaming(body.into())
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::error(500, &error.to_string())
    }
}

impl From<io::Error> for Reply {
    fn from(error: io::Error) -> Self {
        Error::Io(error).into()
    }
}

/// Runs `work`, which may block on git or the disk, on tokio's blocking threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

//! Who is asking, at which address, and how an LFS client is told no.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, StatusCode, header, request::Parts, uri::Authority},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use url::{Position, Url};

use crate::{
    error::{Error, Kind},
    gateway::Gateway,
    git::{Turned, Visit},
    text,
};

/// A request whose key works and may reach the repository.
pub(super) struct Admitted(pub Visit);

impl FromRequestParts<Arc<Gateway>> for Admitted {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        let visit = Visit::from_request_parts(parts, gateway).await.map_err(|Turned(why)| why);
        match visit.and_then(|visit| visit.agent.may_reach(&visit.repository).map(|()| visit)) {
            Ok(visit) => Ok(Self(visit)),
            // On a 401, git-lfs hides the reason and asks its credential helper for the same key again.
            Err(Error { kind: Kind::Unauthenticated, message })
                if parts.headers.contains_key(header::AUTHORIZATION) =>
            {
                Err(Problem::new(StatusCode::FORBIDDEN, message))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// The gateway as this client addresses it, without a final slash. A sandbox often has no way to the public URL.
pub(super) fn address(gateway: &Gateway, request: &Parts) -> String {
    let first =
        |name: &str| request.headers.get(name)?.to_str().ok()?.split(',').next().map(str::trim);
    let host = first("x-forwarded-host").or(first("host")).and_then(|host| host.parse().ok());
    let Some(host): Option<Authority> = host.or(request.uri.authority().cloned()) else {
        return gateway.url.clone();
    };
    let is_public = |url: Url| host == url[Position::BeforeHost..Position::AfterPort];
    if gateway.url.parse().is_ok_and(is_public) {
        return gateway.url.clone();
    }
    let secure = match first("x-forwarded-proto") {
        Some(scheme) => scheme.eq_ignore_ascii_case("https"),
        None if gateway.speaks_tls => true,
        // Port 80 and a proxy's port 443 look alike from here, and a wrong guess must not send the key in the clear.
        None => host.port().is_none() && gateway.url.starts_with("https:"),
    };
    format!("{}://{host}", if secure { "https" } else { "http" })
}

pub(super) fn reply(status: StatusCode, body: &Value) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/vnd.git-lfs+json"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (status, headers, body.to_string()).into_response()
}

/// An error in the form that git-lfs prints.
pub(super) struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: format!("vaubaan: {}", text::plain(message)) }
    }

    /// A limit of size or volume. git-lfs would answer a 429 by trying again at once.
    pub fn too_much(error: Error) -> Self {
        match error.kind {
            Kind::Limit => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            _ => error.into(),
        }
    }

    /// As the error of one object in a batch.
    pub fn of_object(&self) -> Value {
        json!({ "code": self.status.as_u16(), "message": self.message })
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(error.kind.status(), error)
    }
}

impl From<github_client::Error> for Problem {
    fn from(error: github_client::Error) -> Self {
        match error {
            github_client::Error::Missing(message) => Self::new(StatusCode::NOT_FOUND, message),
            error => Error::from(error).into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = reply(self.status, &json!({ "message": self.message }));
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Basic realm=\"vaubaan\"");
            response.headers_mut().insert("lfs-authenticate", challenge.clone());
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

//! Who is asking, at which address, and how an LFS client is told no.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, StatusCode, header, request::Parts, uri::Authority},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use url::{Position, Url};

use super::LfsFront;
use crate::{
    domain::{Error, Kind, text},
    fronts::git::GitClient,
};

/// A request whose key works and may reach the repository.
pub(super) struct LfsClient(pub GitClient);

impl FromRequestParts<Arc<LfsFront>> for LfsClient {
    type Rejection = LfsError;

    async fn from_request_parts(
        parts: &mut Parts,
        front: &Arc<LfsFront>,
    ) -> Result<Self, LfsError> {
        match GitClient::admit(parts, &front.agents, &front.urls).await {
            Ok(client) => Ok(Self(client)),
            // On a 401, git-lfs hides the reason and asks its credential helper for the same key again.
            Err(Error { kind: Kind::Unauthenticated, message })
                if parts.headers.contains_key(header::AUTHORIZATION) =>
            {
                Err(LfsError::new(StatusCode::FORBIDDEN, message))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// The gateway as this client addresses it, without a final slash. A sandbox often has no way to the public URL.
pub(super) fn address(front: &LfsFront, request: &Parts) -> String {
    let first =
        |name: &str| request.headers.get(name)?.to_str().ok()?.split(',').next().map(str::trim);
    let host = first("x-forwarded-host").or(first("host")).and_then(|host| host.parse().ok());
    let Some(host): Option<Authority> = host.or(request.uri.authority().cloned()) else {
        return front.urls.base().to_owned();
    };
    let is_public = |url: Url| host == url[Position::BeforeHost..Position::AfterPort];
    if front.urls.base().parse().is_ok_and(is_public) {
        return front.urls.base().to_owned();
    }
    let secure = match first("x-forwarded-proto") {
        Some(scheme) => scheme.eq_ignore_ascii_case("https"),
        None if front.speaks_tls => true,
        // Port 80 and a proxy's port 443 look alike from here, and a wrong guess must not send the key in the clear.
        None => host.port().is_none() && front.urls.is_https(),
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
pub(super) struct LfsError {
    status: StatusCode,
    message: String,
}

impl LfsError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: format!("vaubaan: {}", text::plain(message)) }
    }

    /// A limit of size or volume. git-lfs would answer a 429 by trying again at once.
    pub fn of_transfer(error: Error) -> Self {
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

impl From<Error> for LfsError {
    fn from(error: Error) -> Self {
        Self::new(error.kind.status(), error)
    }
}

impl IntoResponse for LfsError {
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

//! Who is asking about which repository, and how git is told no before the protocol starts.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, Path},
    http::{HeaderMap, HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use github_client::RepoName;
use serde::Deserialize;

use crate::{
    error::{Error, Kind},
    gateway::Gateway,
    missions::{self, Agent},
    server::Seat,
    text, token,
};

/// A request under `/git/{owner}/{repo}` with a key that was once issued. Check `agent.may_reach` before acting.
pub(crate) struct Visit {
    pub agent: Agent,
    pub repository: RepoName,
    /// The client speaks protocol version 2.
    pub v2: bool,
}

#[derive(Deserialize)]
struct Place {
    owner: String,
    repo: String,
}

impl FromRequestParts<Arc<Gateway>> for Visit {
    type Rejection = Turned;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Turned> {
        let key = key(&parts.headers).ok_or_else(|| {
            Kind::Unauthenticated.error("This remote needs a key. Give the mission's key as the password, with any user name.")
        })?;
        let agent = missions::identify(gateway, &key).await?;
        let unusable = |why: String| {
            Kind::NotFound
                .error(format!("{why} The address is {}", gateway.remote_url("OWNER/REPO")))
        };
        let Path(place) = Path::<Place>::from_request_parts(parts, gateway)
            .await
            .map_err(|why| unusable(format!("{why}.")))?;
        let repository = format!("{}/{}", place.owner, place.repo).parse().map_err(unusable)?;
        if agent.may_reach(&repository).is_ok() {
            Seat::take(&parts.extensions, &agent.mission.name)?;
        }
        let protocol = parts
            .headers
            .get("git-protocol")
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        Ok(Self {
            agent,
            repository,
            v2: protocol.split(':').any(|parameter| parameter.trim() == "version=2"),
        })
    }
}

/// The Basic password (or the user name, as in `https://KEY@host`), or a Bearer token.
fn key(headers: &HeaderMap) -> Option<String> {
    if let Some(key) = token::presented(headers, "Bearer") {
        return Some(key.to_owned());
    }
    let pair = BASE64_STANDARD.decode(token::presented(headers, "Basic")?).ok()?;
    let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.to_owned())
}

/// An error as plain text, which git prints after `remote:`.
pub(crate) struct Turned(pub Error);

impl<E: Into<Error>> From<E> for Turned {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Turned {
    fn into_response(self) -> Response {
        let Error { kind, message } = self.0;
        let mut response =
            (kind.status(), format!("vaubaan: {}\n", text::plain(message))).into_response();
        if kind == Kind::Unauthenticated {
            response.headers_mut().insert(
                header::WWW_AUTHENTICATE,
                HeaderValue::from_static("Basic realm=\"vaubaan\""),
            );
        }
        response
    }
}

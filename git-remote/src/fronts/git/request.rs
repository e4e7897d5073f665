//! Who is asking about which repository, and how git is told no before the protocol starts.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, Path},
    http::{HeaderMap, HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

use super::GitFront;
use crate::{
    domain::{Agent, Error, Kind, RepoName, Result, Urls, text},
    fronts::http::{self, ConnectionSlot, Reservation, Sender},
    operations::agents::Agents,
};

/// A request under `/git/{owner}/{repo}` whose key works and may reach that repository. Its body is still unread.
pub(crate) struct GitClient {
    pub agent: Agent,
    pub repository: RepoName,
    /// The client speaks protocol version 2.
    pub v2: bool,
}

#[derive(Deserialize)]
struct RepoPath {
    owner: String,
    repo: String,
}

impl FromRequestParts<Arc<GitFront>> for GitClient {
    type Rejection = PlainError;

    async fn from_request_parts(
        parts: &mut Parts,
        front: &Arc<GitFront>,
    ) -> Result<Self, PlainError> {
        Ok(Self::admit(parts, &front.agents, &front.urls).await?)
    }
}

impl GitClient {
    pub fn reservation(&self) -> Reservation {
        Reservation::new(Sender::Mission(self.agent.mission.name.clone()))
    }

    pub async fn admit(parts: &mut Parts, agents: &Agents, urls: &Urls) -> Result<Self> {
        let key = key(&parts.headers).ok_or_else(|| {
            Kind::Unauthenticated.error("This remote needs a key. Give the mission's key as the password, with any user name.")
        })?;
        let agent = agents.authenticate(&key).await?;
        let unusable = |why: String| {
            Kind::NotFound.error(format!("{why} The address is {}", urls.remote("OWNER/REPO")))
        };
        let Path(path) = Path::<RepoPath>::from_request_parts(parts, &())
            .await
            .map_err(|why| unusable(format!("{why}.")))?;
        let repository = format!("{}/{}", path.owner, path.repo).parse().map_err(unusable)?;
        agent.may_reach(&repository)?;
        ConnectionSlot::take(&parts.extensions, &agent.mission.name)?;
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
    if let Some(key) = http::presented(headers, "Bearer") {
        return Some(key.to_owned());
    }
    let pair = BASE64_STANDARD.decode(http::presented(headers, "Basic")?).ok()?;
    let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.to_owned())
}

/// An error as plain text, which git prints after `remote:`.
pub(crate) struct PlainError(pub Error);

impl<E: Into<Error>> From<E> for PlainError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for PlainError {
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

//! One request, with all that its handler needs.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::{
    Effect, Request, Switches,
    access::{Account, Credential},
    log::Entry,
    reply::{Outcome, Reply},
    request_body::RequestBody,
    route::Route,
    state::{BackendState, lock},
};

pub(crate) struct Call {
    pub state: Arc<BackendState>,
    /// The switches as they were when the request arrived.
    pub switches: Switches,
    pub arrived: Instant,
    pub route: Route,
    pub request: Request,
    pub entry: Entry,
    pub credential: Credential,
    pub query: BTreeMap<String, String>,
    /// The whole body; empty for a push or an LFS transfer, which are streamed.
    pub body: Bytes,
    /// The effect of a fault that the request's handler must apply, such as refusing a push.
    pub effect: Option<Effect>,
    /// Whether another push to the repository was in flight on arrival.
    pub overlaps: bool,
    /// The path, percent-decoded and without the first slash.
    path: String,
}

impl Call {
    /// Parses the request's head and adds the request to the log. The body is returned unread.
    pub fn receive(
        state: Arc<BackendState>,
        path: String,
        request: axum::extract::Request,
    ) -> (Self, RequestBody) {
        let (head, body) = request.into_parts();
        let query = form(head.uri.query().unwrap_or_default().as_bytes());
        let segments: Vec<_> = path.split('/').collect();
        let (route, repository) =
            Route::of(head.method.as_str(), &segments, query.get("service").map(String::as_str));
        let credential = Credential::of(&head.headers);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let entry = lock(&state.log).add(Request {
            kind: route.kind(),
            method: head.method.to_string(),
            path: head.uri.to_string(),
            headers: head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
                .collect(),
            repository,
            token: credential.secret().map(Into::into),
            ..Default::default()
        });
        let (request, switches) = (lock(&entry).clone(), lock(&state.switches).clone());
        let gzipped = request
            .headers
            .get("content-encoding")
            .is_some_and(|encoding| encoding.ends_with("gzip"));
        let request_body = RequestBody::new(body, gzipped, switches.stall_limit, entry.clone());
        let (body, effect, overlaps) = (Bytes::new(), None, false);
        (
            Self {
                state,
                switches,
                arrived: Instant::now(),
                route,
                request,
                entry,
                credential,
                query,
                body,
                effect,
                overlaps,
                path,
            },
            request_body,
        )
    }

    /// The account of the request's access token; `None` without a valid access token.
    pub fn account(&self) -> Option<Account> {
        Some(self.state.usable_token(self.credential.secret()?)?.account)
    }

    pub fn method(&self) -> &str {
        &self.request.method
    }

    pub fn segments(&self) -> Vec<&str> {
        self.path.split('/').collect()
    }

    /// The path and query as sent, without the first `count` segments or a leading slash.
    pub fn path_after(&self, count: usize) -> &str {
        self.request.path.splitn(count + 2, '/').nth(count + 1).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.request.headers.get(name).map(String::as_str)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// The body as JSON. An empty body counts as `{}`.
    pub fn json<T: DeserializeOwned>(&self) -> Outcome<T> {
        serde_json::from_slice(if self.body.is_empty() { b"{}" } else { &self.body }).map_err(
            |error| {
                if error.is_data() {
                    Reply::error(422, &format!("Invalid request.\n\n{error}"))
                } else {
                    Reply::error(400, "Problems parsing JSON")
                }
            },
        )
    }
}

pub(crate) fn form(encoded: &[u8]) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

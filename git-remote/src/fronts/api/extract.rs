//! Reading requests, so that every way of failing is answered in one form.

use axum::{
    extract::{
        FromRequest, FromRequestParts, Request,
        rejection::{PathRejection, QueryRejection},
    },
    http::{HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::form_urlencoded;
use utoipa::{IntoParams, ToSchema};

use crate::{
    domain::{Error, Kind, Labels, Person},
    fronts::{
        ForPeople,
        http::{self, Reservation, Sender},
    },
};

const MAX_BODY: usize = 4 << 20;

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Problem {
    /// `invalid`, `unauthenticated`, `forbidden`, `not_found`, `conflict`, `limit`, `upstream` or `unavailable`.
    pub code: String,
    /// What happened, and what to do next.
    pub message: String,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let problem = Problem { code: self.kind.to_string(), message: self.message };
        let mut response = (self.kind.status(), axum::Json(problem)).into_response();
        if self.kind == Kind::Unauthenticated {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// The holder of the request's API token. Cookies count for nothing here.
impl FromRequestParts<ForPeople> for Person {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &ForPeople) -> Result<Self, Error> {
        let missing = || {
            Kind::Unauthenticated
                .error("The API needs a token. Send the header `Authorization: Bearer TOKEN`.")
        };
        let token = http::presented(&parts.headers, "Bearer").ok_or_else(missing)?;
        let person = state.people.authenticate(token).await?;
        Ok(Self { request: parts.extensions.get().cloned(), ..person })
    }
}

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Path), rejection(Error))]
pub(super) struct Path<T>(pub T);

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Query), rejection(Error))]
pub(super) struct Query<T>(pub T);

/// The labels that a list is filtered by. `Query` cannot read a parameter that is repeated.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Labelled {
    /// `NAME=VALUE`, in any letter case. Repeat the parameter to ask for several labels at once.
    #[param(value_type = Option<Vec<String>>)]
    pub label: Labels,
}

impl<S: Sync> FromRequestParts<S> for Labelled {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let written = query.filter(|(name, _)| name == "label").map(|(_, value)| value);
        Ok(Self { label: Labels::parse(written)? })
    }
}

impl From<PathRejection> for Error {
    fn from(rejection: PathRejection) -> Self {
        Kind::NotFound.error(rejection.body_text().trim_start_matches("Invalid URL: "))
    }
}

impl From<QueryRejection> for Error {
    fn from(rejection: QueryRejection) -> Self {
        Kind::Invalid.error(rejection.body_text())
    }
}

/// A JSON body. An empty one counts as `{}`.
pub(super) struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        parse_body(&read_body(request.into_body()).await?).map(Self)
    }
}

pub(super) async fn read_body(body: axum::body::Body) -> Result<bytes::Bytes, Error> {
    Reservation::new(Sender::People).read(body, MAX_BODY, unreadable).await
}

pub(super) fn parse_body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(if bytes.is_empty() { b"{}" } else { bytes })
        .map_err(|why| unreadable(why.to_string()))
}

fn unreadable(why: String) -> Error {
    Kind::Invalid.error(format!("The request cannot be read: {why}. See /api/v1/openapi.json"))
}

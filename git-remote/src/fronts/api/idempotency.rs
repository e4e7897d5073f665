//! The header `Idempotency-Key`, with which any POST is carried out once.

use axum::{
    Json,
    body::{self, Body},
    extract::{FromRequestParts, MatchedPath, Request, State},
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use utoipa::{
    PartialSchema,
    openapi::{
        Required,
        path::{Parameter, ParameterBuilder, ParameterIn},
    },
};

use super::extract::read_body;
use crate::{
    domain::{
        Error, Kind, Person, PersonName, Result,
        idempotency::{KeptAnswer, KeyedRequest},
    },
    fronts::ForPeople,
};

pub(crate) const HEADER: &str = "Idempotency-Key";
/// Set in the answer to a repeat.
const REPLAYED: &str = "idempotent-replayed";

/// The routes whose answer shows a secret once.
#[derive(Clone, Copy)]
enum Issuing {
    Mission,
    Key,
    Rotation,
    User,
    Token,
    Link,
}

impl Issuing {
    fn of(head: &Parts) -> Option<Self> {
        Some(match head.extensions.get::<MatchedPath>()?.as_str().strip_prefix("/api/v1")? {
            "/missions" => Self::Mission,
            "/missions/{name}/keys" => Self::Key,
            "/keys/{id}/rotate" => Self::Rotation,
            "/users" => Self::User,
            "/users/{name}/tokens" => Self::Token,
            "/login-links" => Self::Link,
            _ => return None,
        })
    }

    /// The route's answer again, with a fresh secret.
    async fn repeat(self, all: &ForPeople, by: &Person, keyed: &KeyedRequest) -> Result<Response> {
        let ForPeople { missions, people, .. } = all;
        let body = match self {
            Self::Mission => Json(missions.repeat_creation(by, keyed).await?).into_response(),
            Self::Key | Self::Rotation => {
                Json(missions.repeat_issue(by, keyed).await?).into_response()
            }
            Self::User => Json(people.repeat_add(by, keyed).await?).into_response(),
            Self::Token => Json(people.repeat_token(by, keyed).await?).into_response(),
            Self::Link => Json(people.repeat_link(by, keyed).await?).into_response(),
        };
        let status =
            if matches!(self, Self::Rotation) { StatusCode::OK } else { StatusCode::CREATED };
        Ok(replayed((status, body)))
    }
}

/// `None` for a request without the header.
pub(super) fn keyed(head: &Parts, caller: PersonName, body: &[u8]) -> Result<Option<KeyedRequest>> {
    match Vec::from_iter(head.headers.get_all(HEADER))[..] {
        [] => Ok(None),
        [key] => {
            let address = head.uri.path_and_query().map_or("", |it| it.as_str());
            KeyedRequest::new(caller, key.as_bytes(), address, body).map(Some)
        }
        _ => Err(Kind::Invalid.error("The request has several Idempotency-Key headers. Send one.")),
    }
}

/// Runs a person's keyed POST, or answers it as a repeat.
pub(super) async fn once(
    State(all): State<ForPeople>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if request.method() != Method::POST || !request.headers().contains_key(HEADER) {
        return Ok(next.run(request).await);
    }
    let (mut head, body) = request.into_parts();
    let by = match Person::from_request_parts(&mut head, &all).await {
        // The route refuses the request, or takes another credential and is itself safe to repeat.
        Err(Error { kind: Kind::Unauthenticated, .. }) => {
            return Ok(next.run(Request::from_parts(head, body)).await);
        }
        other => other?,
    };
    let body = read_body(body).await?;
    let (keyed, issuing) = (keyed(&head, by.name.clone(), &body)?, Issuing::of(&head));
    let mut request = Request::from_parts(head, Body::from(body));
    let Some(keyed) = keyed else { return Ok(next.run(request).await) };
    request.extensions_mut().insert(keyed.clone());
    let first_time = next.run(request);
    match issuing {
        Some(issuing) => issue(&all, &by, &keyed, issuing, first_time).await,
        // A client that hangs up must not leave the request claimed and unfinished.
        None => all.tasks.spawn(claim_and_run(all.clone(), keyed, first_time)).await?,
    }
}

async fn issue(
    all: &ForPeople,
    by: &Person,
    keyed: &KeyedRequest,
    issuing: Issuing,
    first_time: impl Future<Output = Response>,
) -> Result<Response> {
    if !all.idempotency.has_issued(keyed).await? {
        let response = first_time.await;
        // It may have failed only because a duplicate got there first.
        if response.status().is_success() || !all.idempotency.has_issued(keyed).await? {
            return Ok(response);
        }
    }
    issuing.repeat(all, by, keyed).await
}

async fn claim_and_run(
    ForPeople { idempotency, .. }: ForPeople,
    keyed: KeyedRequest,
    first_time: impl Future<Output = Response>,
) -> Result<Response> {
    if let Some(KeptAnswer { status, body }) = idempotency.answer_or_claim(&keyed).await? {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::OK);
        return Ok(replayed((status, [(header::CONTENT_TYPE, "application/json")], body)));
    }
    let (head, body) = first_time.await.into_parts();
    let body = body::to_bytes(body, usize::MAX).await;
    let body = body.map_err(|why| Error::internal("answer", why))?;
    // If this write fails, the request stays claimed, and its answer is still worth sending.
    let _logged = match head.status.is_success() {
        true => idempotency.finish(&keyed, head.status.as_u16(), &body).await,
        false => idempotency.release(&keyed).await,
    };
    Ok(Response::from_parts(head, Body::from(body)))
}

pub(super) fn replayed(answer: impl IntoResponse) -> Response {
    ([(REPLAYED, HeaderValue::from_static("true"))], answer).into_response()
}

/// The header, as OpenAPI describes it on every POST.
pub(super) fn parameter() -> Parameter {
    let about = "Has the request happen once: up to 255 characters that you choose, remembered for a day. \
        A repeat gets the first answer and the header `Idempotent-Replayed: true`. If that answer showed \
        a key, token or link, a fresh one takes its place. A request that fails does not use the key up.";
    ParameterBuilder::new()
        .name(HEADER)
        .parameter_in(ParameterIn::Header)
        .required(Required::False)
        .description(Some(about))
        .schema(Some(String::schema()))
        .build()
}

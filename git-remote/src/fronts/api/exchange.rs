//! What a workload may do with no API token: start a mission with its OIDC token, and finish it with its key.

use axum::{
    Json,
    extract::{FromRequestParts, Request, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use utoipa_axum::routes;

use super::{
    Routes, Use,
    extract::{Path, parse_body, read_body},
    idempotency,
};
use crate::{
    domain::{Error, Kind, Person, Result, TemplateName, token},
    fronts::{ForPeople, http, issuer_keys::IssuerKeys},
    operations::missions::{CreatedMission, Exchange, Exchanged, Missions},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(exchange_token))
}

/// Exchange a workload's OIDC token for a mission, with its first key.
///
/// The Bearer token is the JWT, which the template's trust must accept. It works once, and a refused
/// request does not use it up. An `Idempotency-Key` counts only together with the same JWT.
#[utoipa::path(post, path = "/templates/{name}/exchange", tag = "templates", params(("name" = String, Path)),
    security(("oidc" = [])), request_body = Exchange, responses((status = CREATED, body = CreatedMission)))]
async fn exchange_token(
    State(missions): Use<Missions>,
    State(issuer_keys): Use<IssuerKeys>,
    Path(name): Path<TemplateName>,
    request: Request,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let token = http::presented(&head.headers, "Bearer").ok_or_else(|| {
        Kind::Unauthenticated
            .error("An exchange needs the workload's OIDC token. Send the header `Authorization: Bearer JWT`.")
    })?;
    let candidate = missions.candidate(&name, token).await?;
    let keys = issuer_keys.of(&candidate.trust, &candidate.jwt).await?;
    let trusted = missions.verify(&name, candidate, &keys)?;
    let body = read_body(body).await?;
    let keyed = idempotency::keyed(&head, trusted.name(), &body)?;
    Ok(match missions.exchange(trusted, parse_body(&body)?, keyed).await? {
        Exchanged::Now(created) => (StatusCode::CREATED, Json(created)).into_response(),
        Exchanged::Before(created) => idempotency::replayed((StatusCode::CREATED, Json(created))),
    })
}

/// The holder of the request's API token, or the workload whose key to the mission in the path it presents.
pub(super) struct Finisher(pub Person);

impl FromRequestParts<ForPeople> for Finisher {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &ForPeople) -> Result<Self> {
        let key = http::presented(&parts.headers, "Bearer");
        if let Some(key) = key.filter(|key| key.starts_with(token::KEY_PREFIX)).map(str::to_owned) {
            let Path(name) = Path::<String>::from_request_parts(parts, state).await?;
            return state.missions.workload_with_key(&name, &key).await?.map(Self).ok_or_else(|| {
                Kind::Unauthenticated.error(
                    "An agent's key can finish only its own mission, and only one that a workload's token started. \
                     Check the name, or set VAUBAAN_TOKEN to a launcher's or an admin's API token.",
                )
            });
        }
        Person::from_request_parts(parts, state).await.map(Self)
    }
}

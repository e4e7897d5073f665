//! The control API under `/_control`, for programs that cannot use the library. Its requests are
//! not logged, and faults do not apply to them.

mod accounts;
mod input;
mod repositories;
mod work;

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, Method},
    response::Response,
};
use serde_json::{Value, json};

use crate::{
    Backend,
    access::Credential,
    reply::{Outcome, Reply, blocking},
    rest::merged,
    state::{BackendState, lock},
};
use input::{not_understood, parse, refusal};

/// The most that may be seeded between two resets.
const MAX_SEEDED_BYTES: usize = 1 << 30;
/// What a request with a shorter body counts as.
const MIN_SEEDED_BYTES: usize = 4 << 10;

const ROUTES: &str = "The control API has no such route. It has: \
    POST reset; GET and DELETE requests; POST and DELETE faults; GET and PATCH switches; GET ref-log/OWNER/NAME; \
    POST repositories; PATCH repositories/OWNER/NAME, and below that POST check-runs, statuses, lfs-objects, jobs, \
    issues, issues/NUMBER/comments, issues/NUMBER/transfer, pulls/NUMBER/comments, pulls/NUMBER/reviews, \
    pulls/NUMBER/close and pulls/NUMBER/merge, and PUT associations; \
    POST tokens, apps and oauth-apps; PUT and DELETE tokens/TOKEN; POST and DELETE app-tokens; \
    PUT memberships, sign-in and quota.";

pub(super) async fn handle(
    State(state): State<Arc<BackendState>>,
    Path(path): Path<String>,
    method: Method,
    headers: HeaderMap,
    body: Body,
) -> Response {
    if Credential::of(&headers).secret() != Some(&state.token) {
        return Reply::error(401, "Send the stand-in's token, as `Authorization: Bearer TOKEN`.")
            .into();
    }
    let outcome = async {
        let body = input::read(body).await?;
        blocking(move || {
            let path: Vec<_> = path.trim_end_matches('/').split('/').collect();
            answer(&Backend::attach(state), method.as_str(), &path, &body)
        })
        .await
    };
    outcome.await.unwrap_or_else(|refusal| refusal).into()
}

fn answer(github: &Backend, method: &str, path: &[&str], body: &[u8]) -> Outcome {
    let state = &github.state;
    let mut seeded_bytes = lock(&state.seeded_bytes);
    match (method, path) {
        ("GET", ["requests"]) => return Ok(Reply::json(200, &json!(github.requests()))),
        ("GET", ["switches"]) => return Ok(Reply::json(200, &json!(*lock(&state.switches)))),
        ("GET", ["ref-log", owner, name]) => {
            let moves = github.ref_log(&format!("{owner}/{name}")).map_err(refusal)?;
            return Ok(Reply::json(200, &json!(moves)));
        }
        ("DELETE", ["requests"]) => github.clear_requests(),
        ("POST", ["faults"]) => drop(github.inject(parse(body)?)),
        ("DELETE", ["faults"]) => github.clear_faults(),
        ("PATCH", ["switches"]) => {
            let mut switches = lock(&state.switches);
            let changed = merged(json!(*switches), Value::Object(parse(body)?));
            *switches = serde_json::from_value(changed).map_err(not_understood)?;
        }
        ("POST", ["reset"]) => {
            input::no_fields(body)?;
            state.reset()?;
            *seeded_bytes = 0;
        }
        _ => {
            let total = *seeded_bytes + body.len().max(MIN_SEEDED_BYTES);
            if total > MAX_SEEDED_BYTES {
                return Err(input::unchanged(
                    409,
                    "1 GiB has been seeded; POST /_control/reset first",
                ));
            }
            return seed(github, method, path, body).inspect(|_| *seeded_bytes = total);
        }
    }
    Ok(Reply::empty(204))
}

fn seed(github: &Backend, method: &str, path: &[&str], body: &[u8]) -> Outcome {
    match (method, path) {
        ("POST", ["repositories"]) => repositories::create(github, parse(body)?),
        (_, ["repositories", owner, name, rest @ ..]) => {
            repositories::change(github, &format!("{owner}/{name}"), method, rest, body)
        }
        _ => accounts::change(github, method, path, body),
    }
}

fn no_such_route() -> Reply {
    Reply::error(404, ROUTES)
}

//! The control API under `/_control`, for programs that cannot use the library. Its requests are
//! not logged, and faults do not apply to them.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    http::{HeaderMap, Method},
    response::Response,
};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    access::Credential,
    reply::{Outcome, Reply},
    rest::merged,
    state::{BackendState, lock},
};

pub(super) async fn handle(
    State(state): State<Arc<BackendState>>,
    Path(path): Path<String>,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if Credential::of(&headers).secret() != Some(&state.token) {
        return Reply::error(401, "Send the stand-in's token, as `Authorization: Bearer TOKEN`.")
            .into();
    }
    answer(&state, method.as_str(), &path, &body).unwrap_or_else(|refusal| refusal).into()
}

fn answer(state: &BackendState, method: &str, path: &str, body: &[u8]) -> Outcome {
    match (method, path) {
        ("GET", "requests") => return Ok(Reply::json(200, &json!(lock(&state.log).requests()))),
        ("GET", "switches") => return Ok(Reply::json(200, &json!(*lock(&state.switches)))),
        ("GET", _) if let Some(name) = path.strip_prefix("ref-log/") => {
            let repository =
                state.repository(name).map_err(|error| Reply::error(404, &error.to_string()))?;
            return Ok(Reply::json(200, &json!(repository.moves())));
        }
        ("DELETE", "requests") => lock(&state.log).clear(),
        ("POST", "faults") => drop(lock(&state.faults).add(parse(body)?)),
        ("DELETE", "faults") => lock(&state.faults).clear(),
        ("PATCH", "switches") => {
            let mut switches = lock(&state.switches);
            let changed = merged(json!(*switches), Value::Object(parse(body)?));
            *switches = serde_json::from_value(changed).map_err(not_understood)?;
        }
        _ => {
            return Err(Reply::error(
                404,
                "The control API has requests, faults, switches and ref-log/OWNER/NAME.",
            ));
        }
    }
    Ok(Reply::empty(204))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Outcome<T> {
    serde_json::from_slice(body).map_err(not_understood)
}

fn not_understood(error: serde_json::Error) -> Reply {
    Reply::error(400, &format!("Nothing was changed: {error}"))
}

//! The control API under `/_control`, for programs that cannot use the library. It is never logged or faulted.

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
    site::{Site, lock},
};

pub(super) async fn handle(
    State(site): State<Arc<Site>>,
    Path(path): Path<String>,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if Credential::of(&headers).secret() != Some(&site.token) {
        return Reply::error(401, "Send the stand-in's token, as `Authorization: Bearer TOKEN`.")
            .into();
    }
    answer(&site, method.as_str(), &path, &body).unwrap_or_else(|refusal| refusal).into()
}

fn answer(site: &Site, method: &str, path: &str, body: &[u8]) -> Outcome {
    match (method, path) {
        ("GET", "requests") => return Ok(Reply::json(200, &json!(lock(&site.log).requests()))),
        ("GET", "switches") => return Ok(Reply::json(200, &json!(*lock(&site.switches)))),
        ("GET", _) if let Some(name) = path.strip_prefix("ref-log/") => {
            let repository =
                site.repository(name).map_err(|error| Reply::error(404, &error.to_string()))?;
            return Ok(Reply::json(200, &json!(repository.moves())));
        }
        ("DELETE", "requests") => lock(&site.log).clear(),
        ("POST", "faults") => drop(lock(&site.faults).add(parse(body)?)),
        ("DELETE", "faults") => lock(&site.faults).clear(),
        ("PATCH", "switches") => {
            let mut switches = lock(&site.switches);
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

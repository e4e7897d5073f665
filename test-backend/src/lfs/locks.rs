//! The LFS lock API. Every list fits one page.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{refusal, reply};
use crate::{reply::Outcome, repository::Repository, rest::CREATED_AT, server::Call, state::lock};

#[derive(Default)]
pub(crate) struct Locks {
    held: Vec<Value>,
    count: u64,
}

#[derive(Deserialize)]
struct LockRequest {
    path: Option<String>,
    #[serde(default)]
    force: bool,
}

pub(super) fn answer(call: &Call, repository: &Repository, actor: &str, path: &[&str]) -> Outcome {
    let (request, mut locks) = (call.json::<LockRequest>()?, lock(&repository.lfs_locks));
    let is_ours = |held: &&Value| held["owner"]["name"] == actor;
    match (call.method(), path) {
        ("GET", []) => {
            let asked = |held: &&Value| {
                ["path", "id"]
                    .iter()
                    .all(|key| call.parameter(key).is_none_or(|value| held[key] == value))
            };
            Ok(reply(200, json!({ "locks": locks.held.iter().filter(asked).collect::<Vec<_>>() })))
        }
        ("POST", []) => {
            let path = request.path.ok_or_else(|| refusal(422, "A lock needs a path."))?;
            if let Some(held) = locks.held.iter().find(|held| held["path"] == path) {
                return Err(reply(409, json!({ "lock": held, "message": "Lock exists" })));
            }
            locks.count += 1;
            let held = json!({ "id": locks.count.to_string(), "path": path, "locked_at": CREATED_AT, "owner": { "name": actor } });
            locks.held.push(held.clone());
            Ok(reply(201, json!({ "lock": held })))
        }
        ("POST", ["verify"]) => {
            let (ours, theirs): (Vec<_>, Vec<_>) = locks.held.iter().partition(is_ours);
            Ok(reply(200, json!({ "ours": ours, "theirs": theirs })))
        }
        ("POST", [id, "unlock"]) => {
            let index = locks
                .held
                .iter()
                .position(|held| held["id"] == *id)
                .ok_or_else(|| refusal(404, "Lock not found"))?;
            if !request.force && !is_ours(&&locks.held[index]) {
                return Err(refusal(403, "The lock belongs to someone else."));
            }
            Ok(reply(200, json!({ "lock": locks.held.remove(index) })))
        }
        _ => Err(refusal(404, "Not Found")),
    }
}

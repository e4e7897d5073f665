//! Refs, trees, blobs, commits and tags, under `git/`.

use base64::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Scope, commits};
use crate::{
    git::is_object_id,
    reply::{Outcome, Reply},
};

const MAX_TREE_ENTRIES: usize = 100_000;

pub(super) fn route(scope: &Scope, collection: &str, name: &str) -> Outcome {
    scope.require_commits()?;
    let full_name = format!("refs/{name}");
    let found =
        match (scope.call.method(), collection) {
            ("GET", "ref") => exact_ref(scope, &full_name)?,
            ("GET", "matching-refs") => refs_starting(scope, &full_name)?.into(),
            ("GET", "refs") => exact_ref(scope, &full_name).or_else(|not_found| {
                match refs_starting(scope, &full_name)? {
                    refs if refs.is_empty() => Err(not_found),
                    refs => Ok(refs.into()),
                }
            })?,
            ("POST", "refs") if name.is_empty() => return create_ref(scope),
            ("PATCH", "refs") => return update_ref(scope, &full_name),
            ("DELETE", "refs") => return delete_ref(scope, &full_name),
            ("GET", "trees") => tree(scope, name)?,
            ("GET", "blobs") => blob(scope, name)?,
            ("GET", "tags") => tag(scope, name)?,
            ("GET", "commits") if is_object_id(name) => {
                commits::find(scope, name).map_err(|_| Reply::not_found())?.git_json(scope)
            }
            _ => return Err(Reply::not_found()),
        };
    Ok(Reply::json(200, &found))
}

fn object(scope: &Scope, kind: &str, id: &str) -> Value {
    json!({ "type": kind, "sha": id, "url": format!("{}/git/{kind}s/{id}", scope.api_url) })
}

fn refs_starting(scope: &Scope, prefix: &str) -> Outcome<Vec<Value>> {
    let listing =
        scope.git().text(&["for-each-ref", "--format=%(refname) %(objecttype) %(objectname)"])?;
    let describe = |line: &str| {
        let [name, kind, id] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let url =
            format!("{}/git/{}", scope.api_url, super::shapes::escape(name).replace("%2F", "/"));
        Some(
            json!({ "ref": name, "node_id": format!("REF_{id}"), "url": url, "object": object(scope, kind, id) }),
        )
    };
    Ok(listing.lines().filter(|line| line.starts_with(prefix)).filter_map(describe).collect())
}

fn exact_ref(scope: &Scope, name: &str) -> Outcome<Value> {
    refs_starting(scope, &format!("{name} "))?.pop().ok_or_else(Reply::not_found)
}

#[derive(Deserialize)]
struct RefChange {
    #[serde(rename = "ref", default)]
    name: String,
    sha: String,
    #[serde(default)]
    force: bool,
}

fn create_ref(scope: &Scope) -> Outcome {
    let RefChange { name, sha, .. } = scope.call.json()?;
    if !name.starts_with("refs/") || name.matches('/').count() < 2 {
        return Err(Reply::error(
            422,
            "Reference name must start with 'refs' and have at least two slashes.",
        ));
    }
    move_ref(scope, &name, Some(&sha), |old| old.map(|_| "Reference already exists"))?;
    Ok(Reply::json(201, &exact_ref(scope, &name)?))
}

fn update_ref(scope: &Scope, name: &str) -> Outcome {
    let RefChange { sha, force, .. } = scope.call.json()?;
    move_ref(scope, name, Some(&sha), |old| match old {
        None => Some("Reference does not exist"),
        Some(old) => (!force && !scope.git().is_ancestor(old, &sha))
            .then_some("Update is not a fast forward"),
    })?;
    Ok(Reply::json(200, &exact_ref(scope, name)?))
}

fn delete_ref(scope: &Scope, name: &str) -> Outcome {
    let is_default = name == format!("refs/heads/{}", scope.repository.default_branch());
    move_ref(scope, name, None, |old| match old {
        None => Some("Reference does not exist"),
        Some(_) => is_default.then_some("Cannot delete the default branch"),
    })?;
    Ok(Reply::empty(204))
}

/// Moves or deletes a ref, unless `objection` has one given its present value.
fn move_ref(
    scope: &Scope,
    name: &str,
    new: Option<&str>,
    objection: impl Fn(Option<&str>) -> Option<&'static str>,
) -> Outcome<()> {
    let (repository, git) = (&scope.repository, scope.git());
    if new.is_some_and(|id| !is_object_id(id) || git.bytes(&["cat-file", "-e", id]).is_err()) {
        return Err(Reply::error(422, "Object does not exist"));
    }
    let _writing = repository.writing.blocking_lock();
    let before = repository.tips([name]);
    if let Some(message) = objection(before.get(name).map(String::as_str)) {
        return Err(Reply::error(422, message));
    }
    let is_hidden = scope.call.switches.hidden_refs.iter().any(|prefix| name.starts_with(prefix));
    if is_hidden
        || git
            .bytes(&new.map_or(["update-ref", "-d", name], |id| ["update-ref", name, id]))
            .is_err()
    {
        return Err(Reply::error(422, "Reference update failed"));
    }
    repository.record_moves(&[name], &before, &scope.token.value, scope.call.request.number);
    Ok(())
}

fn tree(scope: &Scope, name: &str) -> Outcome<Value> {
    let id = scope.git().text(&[
        "rev-parse",
        "--verify",
        "--end-of-options",
        &format!("{name}^{{tree}}"),
    ]);
    let id = id.map_err(|_| Reply::not_found())?;
    let flags = if scope.call.parameter("recursive").is_some() { "-zlrt" } else { "-zl" };
    let listing = scope.git().text(&["ls-tree", flags, &id])?;
    let mut entries = listing.split('\0').filter_map(|line| {
        let (fields, path) = line.split_once('\t')?;
        let [mode, kind, id, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let mut entry = object(scope, kind, id);
        (entry["path"], entry["mode"]) = (path.into(), mode.into());
        if let Ok(size) = size.parse::<u64>() {
            entry["size"] = size.into();
        }
        Some(entry)
    });
    let listed: Value = entries.by_ref().take(MAX_TREE_ENTRIES).collect();
    let url = format!("{}/git/trees/{id}", scope.api_url);
    Ok(json!({ "sha": id, "url": url, "tree": listed, "truncated": entries.next().is_some() }))
}

fn read_object(scope: &Scope, kind: &str, id: &str) -> Outcome<Vec<u8>> {
    let is_of_kind = is_object_id(id)
        && scope.git().text(&["cat-file", "-t", id]).is_ok_and(|found| found == kind);
    if is_of_kind {
        Ok(scope.git().bytes(&["cat-file", kind, id])?)
    } else {
        Err(Reply::not_found())
    }
}

fn blob(scope: &Scope, id: &str) -> Outcome<Value> {
    let bytes = read_object(scope, "blob", id)?;
    let content: String =
        bytes.chunks(45).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    Ok(json!({
        "sha": id, "node_id": format!("B_{id}"), "url": format!("{}/git/blobs/{id}", scope.api_url),
        "size": bytes.len(), "content": content, "encoding": "base64",
    }))
}

fn tag(scope: &Scope, id: &str) -> Outcome<Value> {
    let bytes = read_object(scope, "tag", id)?;
    let text = String::from_utf8_lossy(&bytes);
    let (headers, message) = text.split_once("\n\n").unwrap_or((&text, ""));
    let header =
        |name| headers.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let (name, rest) = header("tagger ").split_once(" <").unwrap_or_default();
    let (email, time) = rest.split_once("> ").unwrap_or_default();
    let date = time
        .split(' ')
        .next()
        .and_then(|seconds| jiff::Timestamp::from_second(seconds.parse().ok()?).ok());
    Ok(json!({
        "sha": id, "node_id": format!("TA_{id}"), "url": format!("{}/git/tags/{id}", scope.api_url),
        "tag": header("tag "), "message": message, "object": object(scope, header("type "), header("object ")),
        "tagger": { "name": name, "email": email, "date": date.unwrap_or_default().to_string() },
    }))
}

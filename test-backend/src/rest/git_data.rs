//! Refs, trees, blobs, commits and tags, under `git/`.

use base64::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{RepoContext, commits};
use crate::{
    git::is_object_id,
    reply::{Outcome, Reply},
    rulesets::{Verdict, judge},
};

const MAX_TREE_ENTRIES: usize = 100_000;

pub(super) fn route(context: &RepoContext, collection: &str, name: &str) -> Outcome {
    context.require_commits()?;
    let full_name = format!("refs/{name}");
    let found =
        match (context.call.method(), collection) {
            ("GET", "ref") => exact_ref(context, &full_name)?,
            ("GET", "matching-refs") => refs_starting(context, &full_name)?.into(),
            ("GET", "refs") => exact_ref(context, &full_name).or_else(|not_found| {
                match refs_starting(context, &full_name)? {
                    refs if refs.is_empty() => Err(not_found),
                    refs => Ok(refs.into()),
                }
            })?,
            ("POST", "refs") if name.is_empty() => return create_ref(context),
            ("PATCH", "refs") => return update_ref(context, &full_name),
            ("DELETE", "refs") => return delete_ref(context, &full_name),
            ("GET", "trees") => tree(context, name)?,
            ("GET", "blobs") => blob(context, name)?,
            ("GET", "tags") => tag(context, name)?,
            ("GET", "commits") if is_object_id(name) => {
                commits::find(context, name).map_err(|_| Reply::not_found())?.git_json(context)
            }
            _ => return Err(Reply::not_found()),
        };
    Ok(Reply::json(200, &found))
}

fn object(context: &RepoContext, kind: &str, id: &str) -> Value {
    json!({ "type": kind, "sha": id, "url": format!("{}/git/{kind}s/{id}", context.api_url) })
}

fn refs_starting(context: &RepoContext, prefix: &str) -> Outcome<Vec<Value>> {
    let listing =
        context.git().text(&["for-each-ref", "--format=%(refname) %(objecttype) %(objectname)"])?;
    let describe = |line: &str| {
        let [name, kind, id] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let url = format!(
            "{}/git/{}",
            context.api_url,
            super::common_json::escape(name).replace("%2F", "/")
        );
        Some(
            json!({ "ref": name, "node_id": format!("REF_{id}"), "url": url, "object": object(context, kind, id) }),
        )
    };
    Ok(listing.lines().filter(|line| line.starts_with(prefix)).filter_map(describe).collect())
}

fn exact_ref(context: &RepoContext, name: &str) -> Outcome<Value> {
    refs_starting(context, &format!("{name} "))?.pop().ok_or_else(Reply::not_found)
}

#[derive(Deserialize)]
struct RefChange {
    #[serde(rename = "ref", default)]
    name: String,
    sha: String,
    #[serde(default)]
    force: bool,
}

fn create_ref(context: &RepoContext) -> Outcome {
    let RefChange { name, sha, .. } = context.call.json()?;
    if !name.starts_with("refs/") || name.matches('/').count() < 2 {
        return Err(Reply::error(
            422,
            "Reference name must start with 'refs' and have at least two slashes.",
        ));
    }
    move_ref(context, &name, Some(&sha), |old| old.map(|_| "Reference already exists"))?;
    Ok(Reply::json(201, &exact_ref(context, &name)?))
}

fn update_ref(context: &RepoContext, name: &str) -> Outcome {
    let RefChange { sha, force, .. } = context.call.json()?;
    move_ref(context, name, Some(&sha), |old| match old {
        None => Some("Reference does not exist"),
        Some(old) => (!force && !context.git().is_ancestor(old, &sha))
            .then_some("Update is not a fast forward"),
    })?;
    Ok(Reply::json(200, &exact_ref(context, name)?))
}

fn delete_ref(context: &RepoContext, name: &str) -> Outcome {
    let is_default = name == format!("refs/heads/{}", context.repository.default_branch());
    move_ref(context, name, None, |old| match old {
        None => Some("Reference does not exist"),
        Some(_) => is_default.then_some("Cannot delete the default branch"),
    })?;
    Ok(Reply::empty(204))
}

/// Moves or deletes a ref. `refusal_for` is given the ref's current id, and returns a message to
/// refuse the change.
fn move_ref(
    context: &RepoContext,
    name: &str,
    new: Option<&str>,
    refusal_for: impl Fn(Option<&str>) -> Option<&'static str>,
) -> Outcome<()> {
    let (repository, git) = (&context.repository, context.git());
    if new.is_some_and(|id| !is_object_id(id) || git.bytes(&["cat-file", "-e", id]).is_err()) {
        return Err(Reply::error(422, "Object does not exist"));
    }
    let _writing = repository.writing.blocking_lock();
    let before = repository.tips([name]);
    if let Some(message) = refusal_for(before.get(name).map(String::as_str)) {
        return Err(Reply::error(422, message));
    }
    let verdict = judge(&context.call.state, repository, &context.token, name, new.is_none());
    if let Verdict::Refused(why) = verdict {
        return Err(Reply::error(422, &format!("Repository rule violations found\n\n{why}\n\n")));
    }
    let is_hidden = context.call.switches.hidden_refs.iter().any(|prefix| name.starts_with(prefix));
    if is_hidden
        || git
            .bytes(&new.map_or(["update-ref", "-d", name], |id| ["update-ref", name, id]))
            .is_err()
    {
        return Err(Reply::error(422, "Reference update failed"));
    }
    repository.record_moves(&[name], &before, &context.token, context.call.request.number);
    Ok(())
}

fn tree(context: &RepoContext, name: &str) -> Outcome<Value> {
    let id = context.git().text(&[
        "rev-parse",
        "--verify",
        "--end-of-options",
        &format!("{name}^{{tree}}"),
    ]);
    let id = id.map_err(|_| Reply::not_found())?;
    let flags = if context.call.parameter("recursive").is_some() { "-zlrt" } else { "-zl" };
    let listing = context.git().text(&["ls-tree", flags, &id])?;
    let mut entries = listing.split('\0').filter_map(|line| {
        let (fields, path) = line.split_once('\t')?;
        let [mode, kind, id, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let mut entry = object(context, kind, id);
        (entry["path"], entry["mode"]) = (path.into(), mode.into());
        if let Ok(size) = size.parse::<u64>() {
            entry["size"] = size.into();
        }
        Some(entry)
    });
    let listed: Value = entries.by_ref().take(MAX_TREE_ENTRIES).collect();
    let url = format!("{}/git/trees/{id}", context.api_url);
    Ok(json!({ "sha": id, "url": url, "tree": listed, "truncated": entries.next().is_some() }))
}

fn read_object(context: &RepoContext, kind: &str, id: &str) -> Outcome<Vec<u8>> {
    let is_of_kind = is_object_id(id)
        && context.git().text(&["cat-file", "-t", id]).is_ok_and(|found| found == kind);
    if is_of_kind {
        Ok(context.git().bytes(&["cat-file", kind, id])?)
    } else {
        Err(Reply::not_found())
    }
}

fn blob(context: &RepoContext, id: &str) -> Outcome<Value> {
    let bytes = read_object(context, "blob", id)?;
    let content: String =
        bytes.chunks(45).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    Ok(json!({
        "sha": id, "node_id": format!("B_{id}"), "url": format!("{}/git/blobs/{id}", context.api_url),
        "size": bytes.len(), "content": content, "encoding": "base64",
    }))
}

fn tag(context: &RepoContext, id: &str) -> Outcome<Value> {
    let bytes = read_object(context, "tag", id)?;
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
        "sha": id, "node_id": format!("TA_{id}"), "url": format!("{}/git/tags/{id}", context.api_url),
        "tag": header("tag "), "message": message, "object": object(context, header("type "), header("object ")),
        "tagger": { "name": name, "email": email, "date": date.unwrap_or_default().to_string() },
    }))
}

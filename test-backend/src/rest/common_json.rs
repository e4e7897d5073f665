//! The JSON objects that several answers share.

use serde_json::{Value, json};

use super::RepoContext;
use crate::access::Level;

/// The creation time that every object reports.
pub(crate) const CREATED_AT: &str = "2026-01-01T00:00:00Z";

/// Adds the fields of `more` to `object`.
pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

/// An object with the same `value` under each of the space-separated `names`.
pub(super) fn fields_with_value(names: &str, value: Value) -> Value {
    names.split_whitespace().map(|name| (name, value.clone())).collect()
}

/// `NAME_url` for each of the space-separated `names`.
pub(super) fn links(base: &str, names: &str) -> Value {
    names.split_whitespace().map(|name| (format!("{name}_url"), format!("{base}/{name}"))).collect()
}

/// `text` as one segment of a URL's path.
pub(super) fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// A user's id is a hash of the login, so that the id is the same in every run.
fn user_id(login: &str) -> u32 {
    login
        .to_lowercase()
        .bytes()
        .fold(7, |id: u32, byte| id.wrapping_mul(31).wrapping_add(byte.into()))
        >> 1
}

pub(super) fn user(base_url: &str, login: &str) -> Value {
    let id = user_id(login);
    let url = format!("{base_url}/api/v3/user/{id}");
    let names = "avatar events followers following gists organizations received_events repos starred subscriptions";
    let fields = json!({
        "login": login, "id": id, "node_id": format!("U_{id}"), "url": url, "html_url": format!("{base_url}/{id}"),
        "gravatar_id": "", "site_admin": false, "type": if login.ends_with("[bot]") { "Bot" } else { "User" },
    });
    merged(links(&url, names), fields)
}

pub(super) fn repository(context: &RepoContext) -> Value {
    let (full_name, id, html_url) =
        (context.repository.name(), context.repository.id, &context.html_url);
    let (owner, name) = full_name.split_once('/').unwrap_or_default();
    let names = "archive assignees blobs branches collaborators comments commits compare contents contributors \
        deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys \
        labels languages merges milestones notifications pulls releases stargazers statuses subscribers subscription \
        tags teams trees";
    let counts = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count \
        network_count subscribers_count";
    let flags = "fork archived disabled has_downloads has_issues has_projects has_wiki has_pages has_discussions";
    let may_push = context.token.permissions.allows("contents", Level::Write);
    let fields = json!({
        "id": id, "node_id": format!("R_{id}"), "name": name, "full_name": full_name, "private": true,
        "owner": user(&context.call.state.url, owner), "url": context.api_url, "html_url": html_url,
        "default_branch": context.repository.default_branch(),
        "permissions": { "admin": false, "push": may_push, "pull": true },
    });
    let parts = [
        links(&context.api_url, names),
        fields_with_value(counts, 0.into()),
        fields_with_value(flags, false.into()),
        fields_with_value("description homepage language license mirror_url", Value::Null),
        fields_with_value("created_at updated_at pushed_at", CREATED_AT.into()),
        fields_with_value("clone_url git_url ssh_url svn_url", format!("{html_url}.git").into()),
    ];
    parts.into_iter().fold(fields, merged)
}

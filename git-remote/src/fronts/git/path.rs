//! The paths that git and git-lfs make of a remote's address, in the one form that the routes match.

use axum::http::{Uri, uri::PathAndQuery};

/// Gives a request below `/git` the path `/git/OWNER/REPO/…`. Any other request is left as it is.
pub(crate) fn normalise_path(uri: &mut Uri) {
    let Some(path) = normalised(uri.path()).filter(|path| path != uri.path()) else { return };
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = PathAndQuery::try_from(path + &query).ok();
    if let Ok(normal) = Uri::from_parts(parts) {
        *uri = normal;
    }
}

fn normalised(path: &str) -> Option<String> {
    let segments = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty()));
    let ["git", owner, repo, rest @ ..] = &segments[..] else { return None };
    let rest = rest.strip_prefix(&[".git"]).unwrap_or(rest);
    // git-lfs adds `.git` to an address that has it in another letter case.
    let is_doubled =
        rest.starts_with(&["info", "lfs"]) && repo.to_ascii_lowercase().ends_with(".git.git");
    let repo = repo.strip_suffix(".git").filter(|_| is_doubled).unwrap_or(repo);
    Some([&["/git", owner, repo], rest].concat().join("/"))
}

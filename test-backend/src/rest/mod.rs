//! The REST API, under `/api/v3`.

mod actions;
pub(crate) mod activity;
pub(crate) mod app;
pub(crate) mod checks;
pub(crate) mod comments;
mod commits;
mod common_json;
mod diff;
mod git_data;
pub(crate) mod issues;
pub(crate) mod jobs;
mod page;
pub(crate) mod people;
pub(crate) mod pulls;
pub(crate) mod registration;
mod rulesets;
pub(crate) mod statuses;

use std::sync::Arc;

use serde_json::json;

use comments::List;
pub(crate) use common_json::{CREATED_AT, merged};

use crate::{
    access::{Level, Token},
    git::Git,
    reply::{Outcome, Reply},
    repository::Repository,
    server::Call,
    state::lock,
};

/// A request about one repository, with that repository and a token that may see it.
struct RepoContext<'a> {
    call: &'a Call,
    repository: Arc<Repository>,
    token: Token,
    /// The repository's address in the API.
    api_url: String,
    /// The address of the repository's web page.
    html_url: String,
    /// The path below the repository, without the query.
    endpoint: &'a str,
}

impl RepoContext<'_> {
    fn git(&self) -> &Git {
        &self.repository.git
    }

    fn require(&self, permission: &str, level: Level) -> Outcome<()> {
        let holder =
            if self.token.login().is_some() { "personal access token" } else { "integration" };
        let refusal = || Reply::error(403, &format!("Resource not accessible by {holder}"));
        let is_closed = permission == "checks" && self.is_fine_grained();
        let is_allowed = !is_closed && self.token.permissions.allows(permission, level);
        is_allowed.then_some(()).ok_or_else(refusal)
    }

    fn is_fine_grained(&self) -> bool {
        self.token.login().is_some() && self.call.switches.fine_grained_tokens
    }

    /// Lists the scopes of a classic token. A personal token that cannot write has no scope to
    /// match it, and so gets no list.
    fn with_scopes(&self, reply: Reply) -> Reply {
        let may_write = |permission| self.token.permissions.allows(permission, Level::Write);
        if self.token.login().is_none() || self.is_fine_grained() || !may_write("contents") {
            return reply;
        }
        reply.header(
            "x-oauth-scopes",
            if may_write("workflows") { "repo, workflow" } else { "repo" },
        )
    }

    fn require_commits(&self) -> Outcome<()> {
        let empty = self.git().text(&["for-each-ref", "--count=1"])?.is_empty();
        if empty { Err(Reply::error(409, "Git Repository is empty.")) } else { Ok(()) }
    }
}

pub(crate) fn answer(call: &Call) -> Reply {
    if call.method() == "GET" && call.segments()[2..] == ["rate_limit"] {
        return rate_limit(call);
    }
    let account = call.account();
    let rate = match lock(&call.state.quotas).count_request(&account) {
        Ok(rate) => rate,
        Err(refusal) => return refusal,
    };
    let outcome = check_headers(call).and_then(|()| route(call));
    rate.add_headers(outcome.unwrap_or_else(|refusal| refusal))
}

fn check_headers(call: &Call) -> Outcome<()> {
    if call.header("user-agent").is_none_or(str::is_empty) {
        return Err(Reply::text(
            403,
            "Request forbidden by administrative rules. It has no User-Agent header.",
        ));
    }
    match call.header("x-github-api-version") {
        None | Some("2022-11-28" | "2026-03-10") => Ok(()),
        Some(other) => Err(Reply::error(400, &format!("API version {other} is not supported."))),
    }
}

fn route(call: &Call) -> Outcome {
    match (call.method(), &call.segments()[2..]) {
        ("POST", ["app-manifests", code, "conversions"]) => registration::convert(call, code),
        ("GET", ["app"]) => app::describe(call),
        ("GET", ["app", "installations"]) => app::list_installations(call),
        ("POST", ["app", "installations", id, "access_tokens"]) => app::mint_token(call, id),
        ("GET", ["repos", owner, name, "installation"]) => {
            app::find_installation(call, call.state.repository(&format!("{owner}/{name}")).ok())
        }
        ("GET", ["repositories", id, "installation"]) => {
            app::find_installation(call, call.state.repository_by_id(id))
        }
        ("DELETE", ["installation", "token"]) => {
            let token = authenticate(call)?;
            lock(&call.state.tokens).remove(&token.value);
            Ok(Reply::empty(204))
        }
        ("GET", ["user"]) => people::user(call),
        ("GET", ["orgs", organization, "teams", team, "memberships", login]) => {
            people::membership(call, organization, team, login)
        }
        (_, ["repos", owner, name, rest @ ..]) => {
            let context =
                repo_context(call, call.state.repository(&format!("{owner}/{name}")).ok(), 5)?;
            redirect_if_renamed(call, &context.repository)?;
            route_in_repository(&context, rest)
        }
        (_, ["repositories", id, rest @ ..]) => {
            route_in_repository(&repo_context(call, call.state.repository_by_id(id), 4)?, rest)
        }
        _ => Err(Reply::not_found()),
    }
}

fn route_in_repository(context: &RepoContext, path: &[&str]) -> Outcome {
    if let ["rulesets" | "rules", ..] = path {
        return rulesets::route(context, path);
    }
    let method = context.call.method();
    let level = if method == "GET" { Level::Read } else { Level::Write };
    let permission = match path {
        [] => "metadata",
        // A pull request's conversation is under `issues`, and either permission opens it.
        ["issues", number, "comments"]
            if number.parse().is_ok_and(|number| context.repository.has_pull(number))
                && context.require("pull_requests", level).is_ok() =>
        {
            "pull_requests"
        }
        ["issues", ..] => "issues",
        ["pulls", ..] => "pull_requests",
        ["commits", _, .., "check-runs"] => "checks",
        ["commits", _, .., "status"] | ["statuses", _] => "statuses",
        ["actions", ..] => "actions",
        _ => "contents",
    };
    context.require(permission, level)?;
    if method == "POST" && matches!(path, ["statuses" | "pulls" | "issues", ..]) {
        let mut quotas = lock(&context.call.state.quotas);
        quotas.count_creation(&context.token.account, &context.call.switches)?;
    }
    match (method, path) {
        ("GET", []) => Ok(context.with_scopes(Reply::json(200, &common_json::repository(context)))),
        ("GET", ["actions", "runs"]) => Ok(actions::runs(context)),
        (_, ["actions", rest @ ..]) => jobs::route(context, rest),
        ("GET", ["activity"]) => activity::list(context),
        ("GET", ["compare", range @ ..]) => commits::compare(context, &range.join("/")),
        ("GET", ["commits"]) => commits::list(context),
        ("GET", ["commits", name @ .., "check-runs"]) => checks::runs(context, &name.join("/")),
        ("GET", ["commits", name @ .., "status"]) => {
            checks::combined_status(context, &name.join("/"))
        }
        ("GET", ["commits", name @ ..]) => commits::get(context, &name.join("/")),
        (_, ["git", collection, name @ ..]) => {
            git_data::route(context, collection, &name.join("/"))
        }
        ("POST", ["statuses", id]) => statuses::create(context, id),
        ("POST", ["pulls"]) => pulls::create(context),
        ("GET", ["pulls"]) => pulls::list(context),
        ("GET", ["pulls", number]) => pulls::get(context, number),
        ("GET", ["pulls", number, "reviews"]) => comments::list(context, number, List::Reviews),
        ("PATCH", ["pulls", number]) => pulls::update(context, number),
        ("GET", ["pulls", "comments", id]) => comments::get_on_diff(context, id),
        ("GET", ["pulls", number, "comments"]) => comments::list(context, number, List::OnDiff),
        ("POST", ["pulls", number, "comments", id, "replies"]) => {
            comments::reply(context, number, id)
        }
        ("GET", ["issues"]) => Ok(issues::list(context)),
        ("GET", ["issues", number]) => issues::get(context, number),
        ("GET", ["issues", number, "comments"]) => {
            comments::list(context, number, List::Conversation)
        }
        ("POST", ["issues", number, "comments"]) => comments::create(context, number),
        _ => Err(Reply::not_found()),
    }
}

fn authenticate(call: &Call) -> Outcome<Token> {
    let secret =
        call.credential.secret().ok_or_else(|| Reply::error(401, "Requires authentication"))?;
    call.state.usable_token(secret).ok_or_else(|| Reply::error(401, "Bad credentials"))
}

/// Checks that the request's token may see `repository`. Every repository is private, so one that
/// the token cannot see gets 404. `depth` is the number of path segments up to the end of the
/// repository's name or id.
fn repo_context(
    call: &Call,
    repository: Option<Arc<Repository>>,
    depth: usize,
) -> Outcome<RepoContext<'_>> {
    call.credential.secret().ok_or_else(Reply::not_found)?;
    let token = authenticate(call)?;
    let repository = repository.filter(|found| call.state.is_visible(found, &token.permissions));
    let repository = repository.ok_or_else(Reply::not_found)?;
    let (base_url, name) = (&call.state.url, repository.name());
    let endpoint = call.path_after(depth).split('?').next().unwrap_or_default();
    let (api_url, html_url) =
        (format!("{base_url}/api/v3/repos/{name}"), format!("{base_url}/{name}"));
    Ok(RepoContext { call, repository, token, api_url, html_url, endpoint })
}

fn redirect_if_renamed(call: &Call, repository: &Repository) -> Outcome<()> {
    if call
        .request
        .repository
        .as_ref()
        .is_none_or(|name| repository.name().eq_ignore_ascii_case(name))
    {
        return Ok(());
    }
    let location =
        format!("{}/api/v3/repositories/{}/{}", call.state.url, repository.id, call.path_after(5));
    Err(Reply::redirect(
        if call.method() == "GET" { 301 } else { 307 },
        location.trim_end_matches('/'),
    ))
}

/// Answers `GET /rate_limit`, which GitHub does not count against the quota.
fn rate_limit(call: &Call) -> Reply {
    let account = call.account();
    let rate = lock(&call.state.quotas).rate_limit(&account);
    let body = json!({ "rate": rate, "resources": { "core": rate, "search": rate } });
    let outcome = check_headers(call).and_then(|()| authenticate(call));
    rate.add_headers(outcome.map_or_else(|refusal| refusal, |_| Reply::json(200, &body)))
}

//! Git's smart HTTP protocol: GitHub's access checks and rules, and then `git http-backend`.

mod cgi;
mod contents;
mod pkt_line;
mod push;
mod report;
mod rules;

use std::sync::Arc;

use axum::response::Response;

pub(crate) use push::{push, read_push};

use crate::{
    Kind,
    access::{Credential, Level, Token},
    reply::{Outcome, Reply},
    repository::Repository,
    request_body::RequestBody,
    route::{Route, Service},
    server::Call,
};
use cgi::Cgi;

/// Checks the token, and finds the repository that a git or LFS request names.
pub(crate) fn authorize(call: &Call, level: Level) -> Outcome<(Arc<Repository>, Token)> {
    let challenge =
        |text| Reply::text(401, text).header("www-authenticate", "Basic realm=\"GitHub\"");
    let Credential::Basic(secret) = &call.credential else {
        return Err(challenge("Repository not found."));
    };
    let token = call.state.usable_token(secret).ok_or_else(|| {
        challenge("Invalid username or token. Password authentication is not supported for Git operations.")
    })?;
    let name = call.request.repository.as_deref().unwrap_or_default();
    let repository = call
        .state
        .repository(name)
        .ok()
        .filter(|found| call.state.is_visible_to_git(found, &token.permissions));
    let repository = repository.ok_or_else(|| Reply::text(404, "Repository not found."))?;
    if !repository.name().eq_ignore_ascii_case(name) {
        let status = if matches!(call.route, Route::Advertisement(_)) { 301 } else { 307 };
        return Err(Reply::redirect(
            status,
            &format!("{}/{}.git/{}", call.state.url, repository.name(), call.path_after(2)),
        ));
    }
    if !token.permissions.allows("contents", level) {
        return Err(Reply::text(
            403,
            &format!("Permission to {}.git denied to {}.", repository.name(), token.actor()),
        ));
    }
    Ok((repository, token))
}

pub(crate) async fn advertise(call: &Call, service: Service) -> Outcome<Response> {
    let level = if service == Service::ReceivePack { Level::Write } else { Level::Read };
    let (repository, _) = authorize(call, level)?;
    if service == Service::UploadPack
        && call.header("git-protocol").is_some_and(|asked| asked.contains("version=2"))
    {
        return Ok(capabilities(call.switches.filters).into());
    }
    Cgi::start(call, &repository, service)?.stream().await
}

/// GitHub's protocol v2 capabilities, which GitHub sends after a `# service` line. They are written
/// out here because stock git's list varies with its version.
fn capabilities(filters: bool) -> Reply {
    let fetch =
        if filters { "fetch=shallow wait-for-done filter" } else { "fetch=shallow wait-for-done" };
    let agent = format!("agent={}", cgi::AGENT);
    let lines =
        ["version 2", &agent, "ls-refs=unborn", fetch, "server-option", "object-format=sha1"];
    let body =
        [pkt_line::section(["# service=git-upload-pack"]), pkt_line::section(lines)].concat();
    Reply::new(200, "application/x-git-upload-pack-advertisement", body)
        .header("cache-control", "no-cache")
}

pub(crate) async fn read_fetch(call: &mut Call, body: &mut RequestBody) -> Outcome<()> {
    body.read_all().await?;
    call.body = body.buffer.split().freeze();
    call.request.arguments = pkt_line::payloads(&call.body).map(pkt_line::text).collect();
    if call.request.arguments.iter().any(|line| line == "command=ls-refs") {
        call.request.kind = Kind::LsRefs;
    }
    Ok(())
}

pub(crate) async fn fetch(call: &Call) -> Outcome<Response> {
    let (repository, _) = authorize(call, Level::Read)?;
    let mut cgi = Cgi::start(call, &repository, Service::UploadPack)?;
    cgi.send(&call.body).await;
    cgi.stream().await
}

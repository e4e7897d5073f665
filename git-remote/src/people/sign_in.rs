//! The routes by which people sign in and out. They render no page: a failure goes to `/login?problem=CODE`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Form, Router,
    extract::{ConnectInfo, Path, Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use super::{
    Purpose, credential, enrol,
    provider::Configured,
    session::{self, Cookie, local_path, login_page},
    throttle::Client,
};
use crate::{error::Error, gateway::Gateway, ids::PersonName, store, text, time::DAY, token};

pub(super) const LINK_PATH: &str = "/login/link";
const ATTEMPT_FOR: Duration = Duration::from_secs(15 * 60);

type Shared = State<Arc<Gateway>>;

/// A way to sign in, for the sign-in page.
pub(crate) struct Provider {
    /// Follows the words "Sign in with".
    pub label: String,
    /// Takes `?next=PATH`.
    pub start_path: String,
}

pub(crate) fn providers(gateway: &Gateway) -> Vec<Provider> {
    let describe = |provider: &Configured| Provider {
        label: provider.label.clone(),
        start_path: format!("/login/{}", provider.slug),
    };
    gateway.people.providers.iter().map(describe).collect()
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Problem {
    Link,
    Attempt,
    Declined,
    Provider,
    NoRole,
    Unlinked,
    Disabled,
    TooMany,
    Unavailable,
}

/// What to tell someone who arrives at `/login?problem=CODE`.
pub(crate) fn problem_text(code: &str) -> Option<&'static str> {
    let problem: Result<_, serde::de::value::Error> =
        Problem::deserialize(code.into_deserializer());
    Some(match problem.ok()? {
        Problem::Link => {
            "That link has been used, or has expired. Run vaubaan login for a new one."
        }
        Problem::Attempt => {
            "That sign-in took too long, or began in another browser or tab. Sign in again."
        }
        Problem::Declined => {
            "The provider did not sign you in. Try again, or ask its admin for access."
        }
        Problem::Provider => {
            "The provider's answer could not be checked. Try again; if it lasts, ask the gateway's operator to read the log."
        }
        Problem::NoRole => "You are in no group that has a role here. Ask an admin to add you.",
        Problem::Unlinked => {
            "An admin must first link this account to a person here. The gateway's log has what they need."
        }
        Problem::Disabled => "Your account here is disabled. Ask an admin to enable it.",
        Problem::TooMany => {
            "Too many sign-ins from your address have failed. Wait a minute, or run vaubaan login for a link."
        }
        Problem::Unavailable => "The gateway cannot sign you in just now. Try again in a minute.",
    })
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        tracing::warn!(%error, "a sign-in could not be finished");
        Self::Unavailable
    }
}

impl From<anyhow::Error> for Problem {
    fn from(cause: anyhow::Error) -> Self {
        tracing::warn!(cause = ?format!("{cause:#}"), "a sign-in failed at the provider");
        Self::Provider
    }
}

pub(crate) fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        // A link checker's HEAD must not use the link up.
        .route(LINK_PATH, get(follow_link).head(StatusCode::NO_CONTENT))
        .route("/login/{provider}", get(start))
        .route("/login/{provider}/callback", get(come_back))
        .route("/logout", post(sign_out))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    next: Option<String>,
    token: String,
    state: String,
    code: Option<String>,
    csrf: String,
}

fn redirect(to: &str, cookies: impl IntoIterator<Item = String>) -> Response {
    let private = [(header::CACHE_CONTROL, "no-store"), (header::REFERRER_POLICY, "no-referrer")];
    let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
    (private, cookies, Redirect::to(to)).into_response()
}

fn turn_away(problem: Problem, next: &str) -> Response {
    let code = problem.to_string();
    let query = [("problem", code.as_str()), ("next", next)];
    redirect(&login_page(if next == "/" { &query[..1] } else { &query }), [])
}

fn conclude(
    gateway: &Gateway,
    outcome: Result<(PersonName, String), Problem>,
    next: &str,
) -> Response {
    match outcome {
        Ok((name, secret)) => redirect(
            next,
            [
                Cookie::Session.set(gateway, &secret, gateway.people.session_for),
                Cookie::Browser.set(gateway, &gateway.people.throttle.mark(&name), 365 * DAY),
            ],
        ),
        Err(problem) => turn_away(problem, next),
    }
}

async fn follow_link(State(gateway): Shared, Query(fields): Query<Fields>) -> Response {
    conclude(
        &gateway,
        spend_link(&gateway, fields.token.trim()).await,
        local_path(fields.next.as_deref()),
    )
}

/// A link cannot be guessed, and a wrong one costs only a read. So links are not throttled, and nobody can lock them out.
async fn spend_link(gateway: &Gateway, secret: &str) -> Result<(PersonName, String), Problem> {
    let seen =
        credential::find(gateway, &mut *gateway.store.read().await?, Purpose::Link, secret).await?;
    seen.ok_or(Problem::Link)?;
    let mut tx = gateway.store.write().await?;
    let (link, owner) =
        credential::find(gateway, &mut tx, Purpose::Link, secret).await?.ok_or(Problem::Link)?;
    owner.person().ok_or(Problem::NoRole)?;
    store::people::delete_credential(&mut tx, &link.id).await?;
    let secret = session::start(gateway, &mut tx, &owner, "link").await?;
    tx.commit().await?;
    Ok((owner.name, secret))
}

fn provider<'a>(gateway: &'a Gateway, slug: &str) -> Result<&'a Configured, StatusCode> {
    gateway
        .people
        .providers
        .iter()
        .find(|provider| provider.slug == slug)
        .ok_or(StatusCode::NOT_FOUND)
}

/// The attempt is kept in the browser alone, so that strangers can fill no table.
async fn start(
    State(gateway): Shared,
    Path(slug): Path<String>,
    Query(fields): Query<Fields>,
) -> Result<Response, StatusCode> {
    let provider = provider(&gateway, &slug)?;
    let next = local_path(fields.next.as_deref());
    let secret = format!("{}.{}", token::generate(""), URL_SAFE_NO_PAD.encode(next));
    Ok(match provider.authorize_url(&provider.attempt(&gateway.url, &secret)).await {
        Ok(url) => redirect(url.as_str(), [Cookie::Attempt.set(&gateway, &secret, ATTEMPT_FOR)]),
        Err(cause) => turn_away(cause.into(), next),
    })
}

fn next_of(secret: &str) -> Option<String> {
    String::from_utf8(URL_SAFE_NO_PAD.decode(secret.split_once('.')?.1).ok()?).ok()
}

fn client(gateway: &Gateway, peer: SocketAddr, headers: &HeaderMap) -> Client {
    let forwarded =
        headers.get_all("x-forwarded-for").iter().next_back().and_then(|last| last.to_str().ok());
    gateway.people.throttle.client(
        Cookie::Browser.read(gateway, headers).as_deref(),
        peer.ip(),
        forwarded,
    )
}

async fn come_back(
    State(gateway): Shared,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path(slug): Path<String>,
    Query(fields): Query<Fields>,
    headers: HeaderMap,
) -> Result<Response, StatusCode> {
    let provider = provider(&gateway, &slug)?;
    let Some(secret) = Cookie::Attempt.read(&gateway, &headers) else {
        return Ok(turn_away(Problem::Attempt, "/"));
    };
    let outcome =
        finish(&gateway, provider, &client(&gateway, peer, &headers), &secret, fields).await;
    let spent = outcome.is_ok().then(|| (header::SET_COOKIE, Cookie::Attempt.clear(&gateway)));
    let response = conclude(&gateway, outcome, local_path(next_of(&secret).as_deref()));
    Ok((AppendHeaders(spent), response).into_response())
}

async fn finish(
    gateway: &Gateway,
    provider: &Configured,
    client: &Client,
    secret: &str,
    answer: Fields,
) -> Result<(PersonName, String), Problem> {
    let attempt = provider.attempt(&gateway.url, secret);
    if token::digest(&answer.state) != token::digest(&attempt.state) {
        return Err(Problem::Attempt);
    }
    let code = answer.code.ok_or(Problem::Declined)?;
    if !gateway.people.throttle.admit(client) {
        return Err(Problem::TooMany);
    }
    let visitor = provider.finish(&attempt, &code).await?;
    let outcome = enrol::admit(gateway, provider, &visitor).await;
    match &outcome {
        Ok(_) => gateway.people.throttle.forgive(client),
        Err(problem) => tracing::warn!(
            %problem, issuer = visitor.identity.issuer, subject = visitor.identity.subject,
            login = text::plain(text::cut(&visitor.login, 200)),
            groups = text::plain(text::cut(&visitor.groups.join(", "), 2000)), "a sign-in was refused"
        ),
    }
    outcome
}

async fn sign_out(
    State(gateway): Shared,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Response {
    // Another site's form comes without the cookie, and must not clear it.
    let had_cookie = Cookie::Session.read(&gateway, &headers).is_some();
    match session::end(&gateway, &headers, &fields.csrf).await {
        Ok(()) => redirect("/login", had_cookie.then(|| Cookie::Session.clear(&gateway))),
        Err(error) => (error.kind.status(), error.message).into_response(),
    }
}

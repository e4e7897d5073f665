//! The routes by which people sign in. They render no page: a failure goes to `/login?problem=CODE`.

mod oidc;
pub(crate) mod provider;
mod session;
mod throttle;

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use arc_swap::ArcSwap;
use axum::{
    Router,
    extract::{ConnectInfo, Path, Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, IntoResponse, IntoResponseParts, Redirect, Response},
    routing::get,
};
use axum_extra::extract::cookie::Cookie;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Deserialize;

pub(super) use session::{Session, local_path, login_page};

use super::Use;
use crate::{
    domain::{
        PersonName, Result, Urls, text,
        time::{DAY, HOUR},
        token,
    },
    operations::people::{LINK_PATH, MissingGroups, People, SignInProblem as Problem},
};
use provider::Provider;
use session::CookieKind;
use throttle::{Client, Throttle};

const ATTEMPT_FOR: Duration = Duration::from_secs(15 * 60);

pub(crate) struct SignIn {
    people: Arc<People>,
    pub(super) providers: ArcSwap<Vec<Arc<Provider>>>,
    throttle: Throttle,
    urls: Urls,
    /// In the demo: the shell words that run `vaubaan` with the admin token.
    pub demo_program: OnceLock<String>,
}

impl SignIn {
    /// `browser_key` signs the cookie that marks a browser as known.
    pub fn new(
        people: Arc<People>,
        providers: Vec<Provider>,
        browser_key: &str,
        urls: Urls,
    ) -> Self {
        let throttle = Throttle::new(browser_key);
        let providers = ArcSwap::from_pointee(providers.into_iter().map(Arc::new).collect());
        Self { people, providers, throttle, urls, demo_program: OnceLock::new() }
    }

    pub fn replace_providers(&self, providers: Vec<Provider>) {
        self.providers.store(Arc::new(providers.into_iter().map(Arc::new).collect()));
    }

    /// The command that prints a sign-in link to this gateway.
    pub fn login_command(&self) -> String {
        let program = self.demo_program.get().map_or("vaubaan", String::as_str);
        format!("{program} login --url {}", text::shell_word(self.urls.base()))
    }

    /// Has the next sign-in link that this browser opens lead to `page`.
    pub(super) fn remember_next(&self, page: &str) -> impl IntoResponseParts + use<> {
        set_cookies([self.cookie(CookieKind::Next, page.to_owned(), HOUR)])
    }

    /// Who last signed in with this browser. They need not be signed in now.
    pub(super) fn last_person(&self, headers: &HeaderMap) -> Option<PersonName> {
        self.throttle.marked(&self.read_cookie(CookieKind::Browser, headers)?)?.parse().ok()
    }

    /// Ends the browser's session. The caller has checked the form's token.
    pub(super) async fn sign_out(&self, headers: &HeaderMap) -> Result<Response> {
        // Another site's form comes without the cookie, and must not clear it.
        let Some(secret) = self.read_cookie(CookieKind::Session, headers) else {
            return Ok(redirect("/login", []));
        };
        if self.people.of_session(&secret).await?.is_some() {
            self.people.sign_out(&secret).await?;
        }
        Ok(redirect("/login", [self.cookie(CookieKind::Session, String::new(), Duration::ZERO)]))
    }

    fn provider(&self, slug: &str) -> Result<Arc<Provider>, StatusCode> {
        self.providers
            .load()
            .iter()
            .find(|provider| provider.slug == slug)
            .cloned()
            .ok_or(StatusCode::NOT_FOUND)
    }

    fn conclude(&self, outcome: Result<(PersonName, String), Problem>, next: &str) -> Response {
        match outcome {
            Ok((name, secret)) => redirect(
                next,
                [
                    self.cookie(CookieKind::Session, secret, self.people.session_for),
                    self.cookie(CookieKind::Browser, self.throttle.mark(&name), 365 * DAY),
                    self.cookie(CookieKind::Next, String::new(), Duration::ZERO),
                ],
            ),
            Err(problem) => refuse(problem, next),
        }
    }

    async fn finish(
        &self,
        provider: &Provider,
        client: &Client,
        secret: &str,
        answer: Fields,
    ) -> Result<(PersonName, String), Problem> {
        let attempt = provider.attempt(self.urls.base(), secret);
        if token::digest(&answer.state) != token::digest(&attempt.state) {
            return Err(Problem::Attempt);
        }
        let code = answer.code.ok_or(Problem::Declined)?;
        if !self.throttle.admit(client) {
            return Err(Problem::TooMany);
        }
        let claims = provider.finish(&attempt, &code).await.map_err(at_provider)?;
        let outcome = self.people.sign_in_by_provider(&provider.user(&claims)).await;
        let groups = claims.groups.as_deref().unwrap_or_default();
        match &outcome {
            Ok(_) => self.throttle.forgive(client),
            Err(problem) => tracing::warn!(
                %problem, issuer = claims.identity.issuer, subject = claims.identity.subject,
                login = text::plain(text::cut(&claims.login, 200)),
                groups = text::plain(text::cut(&groups.join(", "), 2000)),
                advice = claims.groups.as_ref().err().map(|why| advice(*why)), "a sign-in was refused"
            ),
        }
        outcome
    }
}

/// What to tell someone who arrives at `/login?problem=CODE`.
pub(super) fn problem_text(problem: Problem) -> &'static str {
    match problem {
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
        Problem::Groups => {
            "The provider did not say which groups you are in, so nothing about you was changed here. Ask the gateway's operator to read the log, or run vaubaan login for a link."
        }
        Problem::NoRole => "You are in no group that has a role here. Ask an admin to add you.",
        Problem::Unlinked => {
            "An admin must first link this account to a person here. The gateway's log has what they need."
        }
        Problem::Disabled => "Your account here is disabled. Ask an admin to enable it.",
        Problem::DisabledSelf => {
            "You disabled yourself, which signed you out and ended your tokens. Another admin can enable you."
        }
        Problem::GaveUpRole => {
            "Saved. Your role now comes from your provider, which gives you none at present. Sign in there again, or ask another admin for a role."
        }
        Problem::RevokedToken => {
            "Your token is revoked, which also signed you out. Your other tokens still work."
        }
        Problem::RevokedOnlyToken => {
            "Your only token is revoked, which also signed you out. To get back in, use your sign-in provider if you have one, or ask an admin for a sign-in link."
        }
        Problem::TooMany => {
            "Too many sign-ins from your address have failed. Wait a minute, or run vaubaan login for a link."
        }
        Problem::Unavailable => "The gateway cannot sign you in just now. Try again in a minute.",
        Problem::Unrecorded => {
            "Nothing was recorded, because your sign-in has ended or your account was disabled. Sign in, and send the form again."
        }
        Problem::Repeated => {
            "That form had been sent already, and nothing was done again. Your sign-in has since ended, as it does when you revoke your own token or disable yourself."
        }
    }
}

/// What the operator can do about a provider that gives no list of groups.
fn advice(missing: MissingGroups) -> &'static str {
    match missing {
        MissingGroups::TooMany => {
            "The provider left the groups out because there are too many (over 200 in Entra ID). Have it send only \
             the groups that are assigned to the application, or use app roles with VAUBAAN_OIDC_GROUPS_CLAIM=roles."
        }
        MissingGroups::NotSent => {
            "The provider sent no list of groups. Check VAUBAAN_OIDC_GROUPS_CLAIM and VAUBAAN_OIDC_SCOPES. If it never \
             sends one, as with Google, give the person a role: vaubaan user add NAME --issuer ISSUER --subject SUBJECT. \
             If the person has left their last group: vaubaan user disable NAME."
        }
    }
}

fn at_provider(cause: anyhow::Error) -> Problem {
    tracing::warn!(cause = ?format!("{cause:#}"), "a sign-in failed at the provider");
    Problem::Provider
}

pub(super) fn routes<S>(sign_in: Arc<SignIn>) -> Router<S> {
    Router::new()
        // A link checker's HEAD must not use the link up.
        .route(LINK_PATH, get(follow_link).head(StatusCode::NO_CONTENT))
        .route("/login/{provider}", get(start))
        .route("/login/{provider}/callback", get(come_back))
        .with_state(sign_in)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    next: Option<String>,
    token: String,
    state: String,
    code: Option<String>,
}

/// Sets the cookies in the order given, which a `CookieJar` does not keep.
fn set_cookies(cookies: impl IntoIterator<Item = Cookie<'static>>) -> impl IntoResponseParts {
    AppendHeaders(cookies.into_iter().map(|it| (header::SET_COOKIE, it.encoded().to_string())))
}

fn redirect(to: &str, cookies: impl IntoIterator<Item = Cookie<'static>>) -> Response {
    let private = [(header::CACHE_CONTROL, "no-store"), (header::REFERRER_POLICY, "no-referrer")];
    (private, set_cookies(cookies), Redirect::to(to)).into_response()
}

fn refuse(problem: Problem, next: &str) -> Response {
    let code = problem.to_string();
    let query = [("problem", code.as_str()), ("next", next)];
    redirect(&login_page(if next == "/" { &query[..1] } else { &query }), [])
}

async fn follow_link(
    State(this): Use<SignIn>,
    Query(fields): Query<Fields>,
    headers: HeaderMap,
) -> Response {
    let next = fields.next.or_else(|| this.read_cookie(CookieKind::Next, &headers));
    let outcome = this.people.sign_in_by_link(fields.token.trim()).await;
    this.conclude(outcome, local_path(next.as_deref()))
}

/// The attempt is kept in the browser alone, so that someone who is not signed in can fill no table.
async fn start(
    State(this): Use<SignIn>,
    Path(slug): Path<String>,
    Query(fields): Query<Fields>,
) -> Result<Response, StatusCode> {
    let (provider, next) = (this.provider(&slug)?, local_path(fields.next.as_deref()));
    let secret = format!("{}.{}", token::generate(""), URL_SAFE_NO_PAD.encode(next));
    Ok(match provider.authorize_url(&provider.attempt(this.urls.base(), &secret)).await {
        Ok(url) => redirect(url.as_str(), [this.cookie(CookieKind::Attempt, secret, ATTEMPT_FOR)]),
        Err(cause) => refuse(at_provider(cause), next),
    })
}

fn next_of(secret: &str) -> Option<String> {
    String::from_utf8(URL_SAFE_NO_PAD.decode(secret.split_once('.')?.1).ok()?).ok()
}

async fn come_back(
    State(this): Use<SignIn>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path(slug): Path<String>,
    Query(fields): Query<Fields>,
    headers: HeaderMap,
) -> Result<Response, StatusCode> {
    let provider = this.provider(&slug)?;
    let Some(secret) = this.read_cookie(CookieKind::Attempt, &headers) else {
        return Ok(refuse(Problem::Attempt, "/"));
    };
    let forwarded =
        headers.get_all("x-forwarded-for").iter().next_back().and_then(|last| last.to_str().ok());
    let mark = this.read_cookie(CookieKind::Browser, &headers);
    let client = this.throttle.client(mark.as_deref(), peer.ip(), forwarded);
    let outcome = this.finish(&provider, &client, &secret, fields).await;
    let spent =
        outcome.is_ok().then(|| this.cookie(CookieKind::Attempt, String::new(), Duration::ZERO));
    let answer = this.conclude(outcome, local_path(next_of(&secret).as_deref()));
    Ok((set_cookies(spent), answer).into_response())
}

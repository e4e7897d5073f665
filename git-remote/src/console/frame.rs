//! What every page has in common: a session, the CSRF check, the navigation and the headers.

use std::sync::Arc;

use askama::Template;
use axum::{
    Extension,
    body::{Body, to_bytes},
    extract::{FromRequestParts, Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};

use super::{assets, filters};
use crate::{
    error::{Error, Kind, Result},
    gateway::Gateway,
    ids::PushId,
    people::{Person, Session},
    push::{self, Caller, Push, pause},
    text,
};

const MAX_FORM: usize = 1 << 20;

const HEADERS: [(header::HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

const TABS: [(&str, &str); 5] = [
    ("/", "Inbox"),
    ("/pushes", "Pushes"),
    ("/missions", "Missions"),
    ("/people", "People"),
    ("/audit", "Audit log"),
];
/// The tabs after these lead to pages that only admins may see.
const REVIEWERS_TABS: usize = 2;

/// A request by someone who is signed in.
#[derive(Clone, FromRequestParts)]
#[from_request(via(Extension))]
pub(super) struct Visit {
    pub gateway: Arc<Gateway>,
    pub person: Person,
    pub csrf: String,
}

impl Visit {
    pub fn is_admin(&self) -> bool {
        self.person.require_admin().is_ok()
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller::Person(&self.person)
    }

    pub async fn push(&self, id: &PushId) -> Result<Push> {
        push::get(&mut *self.gateway.store.read().await?, self.caller(), id).await
    }
}

/// A page without its frame.
#[derive(Clone)]
pub(super) struct Page {
    title: String,
    body: String,
    status: StatusCode,
    /// Why what was asked for did not happen.
    problem: Option<String>,
}

pub(super) type Answer<T = Page> = Result<T, Failure>;

impl Page {
    pub fn new(title: impl ToString, body: &impl Template) -> Result<Self> {
        let (title, body) = (text::plain(title), body.render()?);
        Ok(Self { title, body, status: StatusCode::OK, problem: None })
    }

    /// The same page under the reason why its form failed, so that nothing typed is lost.
    pub fn despite(self, error: Error) -> Self {
        Self { status: error.kind.status(), problem: Some(error.message), ..self }
    }

    fn of_failure(status: StatusCode, message: String) -> Self {
        let title = status.canonical_reason().unwrap_or("Error").to_owned();
        Self { title, body: String::new(), status, problem: Some(message) }
    }

    /// The whole page, for someone who is not signed in.
    pub fn for_stranger(self) -> Response {
        self.framed(None, "", None)
    }

    fn framed(self, visit: Option<&Visit>, path: &str, pause: Option<pause::Pause>) -> Response {
        let tabs = match visit {
            Some(visit) if visit.is_admin() => &TABS[..],
            Some(_) => &TABS[..REVIEWERS_TABS],
            None => &[],
        };
        let here = format!("/{}", path.split('/').nth(1).unwrap_or_default());
        match (Frame { page: &self, visit, tabs, here, pause, version: assets::version() }).render()
        {
            Ok(html) => (self.status, Html(html)).into_response(),
            Err(cause) => Error::from(cause).into_response(),
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

/// An error, shown as a page.
pub(super) struct Failure(Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        Page::of_failure(self.0.kind.status(), self.0.message).into_response()
    }
}

impl From<askama::Error> for Error {
    fn from(cause: askama::Error) -> Self {
        Self::internal("console", cause)
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    page: &'a Page,
    visit: Option<&'a Visit>,
    tabs: &'a [(&'a str, &'a str)],
    here: String,
    pause: Option<pause::Pause>,
    version: &'a str,
}

pub(super) async fn signed_in(
    State(gateway): State<Arc<Gateway>>,
    session: Session,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path().to_owned();
    let visit = Visit { gateway, person: session.person.clone(), csrf: session.csrf.clone() };
    let mut response = match with_checked_form(&session, request).await {
        Ok(mut request) => {
            request.extensions_mut().insert(visit.clone());
            next.run(request).await
        }
        Err(error) => Failure(error).into_response(),
    };
    let page = match response.extensions_mut().remove::<Page>() {
        Some(page) => page,
        None if response.status().is_client_error() => unreadable(response).await,
        None => return response,
    };
    // A page about a lost database must still open.
    let pause = async { pause::get(&mut *visit.gateway.store.read().await?).await }.await;
    page.framed(Some(&visit), &path, pause.ok().filter(|pause| pause.paused))
}

async fn with_checked_form(session: &Session, request: Request) -> Result<Request> {
    if request.method().is_safe() {
        return Ok(request);
    }
    let (parts, body) = request.into_parts();
    let form = to_bytes(body, MAX_FORM).await.map_err(|_| {
        let most = text::size(MAX_FORM as u64);
        Kind::Invalid
            .error(format!("The form broke off, or has over {most}. Go back and try again."))
    })?;
    let sent = url::form_urlencoded::parse(&form).find(|(name, _)| name == "csrf");
    session.check_csrf(&sent.map(|(_, token)| token.into_owned()).unwrap_or_default())?;
    Ok(Request::from_parts(parts, Body::from(form)))
}

/// Turns axum's own words about an address or form into a page.
async fn unreadable(response: Response) -> Page {
    let status = response.status();
    let words = to_bytes(response.into_body(), MAX_FORM).await.unwrap_or_default();
    let words = text::cut(&String::from_utf8_lossy(&words), 500);
    Page::of_failure(status, format!("This address or form cannot be used. {words}"))
}

pub(super) async fn protect(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

//! What every page has in common: a session, the CSRF check, the navigation and the headers.

use askama::Template;
use axum::{
    Extension,
    body::{Body, to_bytes},
    extract::{FromRequestParts, Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};

use super::{Use, assets, filters};
use crate::{
    domain::{Error, Kind, Pause, Person, Result, Urls, push::Caller, text},
    fronts::{
        http::{Reservation, Sender},
        sign_in::Session,
    },
    operations::push::Decisions,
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

const TABS: [(&str, &str); 6] = [
    ("/", "Inbox"),
    ("/pushes", "Pushes"),
    ("/waivers", "Waivers"),
    ("/missions", "Missions"),
    ("/people", "People"),
    ("/audit", "Audit log"),
];
/// The tabs after these lead to pages that only admins and auditors may see.
const REVIEWERS_TABS: usize = 3;

/// The person who is signed in, and what every page needs to know of their session.
#[derive(Clone, FromRequestParts)]
#[from_request(via(Extension))]
pub(super) struct Viewer {
    pub urls: Urls,
    pub person: Person,
    pub csrf: String,
}

impl Viewer {
    pub fn is_admin(&self) -> bool {
        self.person.require_admin().is_ok()
    }

    /// Whether they may read missions, people and the audit log.
    pub fn may_audit(&self) -> bool {
        self.person.require_auditor().is_ok()
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller::Person(&self.person)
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
    pub fn with_error(self, error: Error) -> Self {
        Self { status: error.kind.status(), problem: Some(error.message), ..self }
    }

    fn of_failure(status: StatusCode, message: String) -> Self {
        let title = status.canonical_reason().unwrap_or("Error").to_owned();
        Self { title, body: String::new(), status, problem: Some(message) }
    }

    /// The whole page, for someone who is not signed in.
    pub fn signed_out(self) -> Response {
        self.framed(None, "", None)
    }

    fn framed(self, viewer: Option<&Viewer>, path: &str, pause: Option<Pause>) -> Response {
        let tabs = match viewer {
            Some(viewer) if viewer.may_audit() => &TABS[..],
            Some(_) => &TABS[..REVIEWERS_TABS],
            None => &[],
        };
        let here = format!("/{}", path.split('/').nth(1).unwrap_or_default());
        match (Frame { page: &self, viewer, tabs, here, pause, version: assets::version() })
            .render()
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
    viewer: Option<&'a Viewer>,
    tabs: &'a [(&'a str, &'a str)],
    here: String,
    pause: Option<Pause>,
    version: &'a str,
}

pub(super) async fn signed_in(
    State(urls): State<Urls>,
    State(decisions): Use<Decisions>,
    session: Session,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path().to_owned();
    let viewer = Viewer { urls, person: session.person.clone(), csrf: session.csrf.clone() };
    let mut response = match with_checked_form(&session, request).await {
        Ok(mut request) => {
            request.extensions_mut().insert(viewer.clone());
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
    let pause = decisions.pause().await;
    page.framed(Some(&viewer), &path, pause.ok().filter(|pause| pause.paused))
}

async fn with_checked_form(session: &Session, request: Request) -> Result<Request> {
    if request.method().is_safe() {
        return Ok(request);
    }
    let (parts, body) = request.into_parts();
    let most = text::size(MAX_FORM as u64);
    let unreadable = |_| {
        Kind::Invalid
            .error(format!("The form broke off, or has over {most}. Go back and try again."))
    };
    let form = Reservation::new(Sender::People).read(body, MAX_FORM, unreadable).await?;
    session.check_csrf(&form)?;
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

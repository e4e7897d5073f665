//! What every page has in common: the viewer, the navigation, the wording of failures and the headers.

use askama::Template;
use axum::{
    Extension,
    body::{Body, to_bytes},
    extract::{FromRequestParts, Request, State},
    http::{HeaderValue, StatusCode, header, response::Parts},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use serde::{Deserialize, Serialize};

use super::{Use, addresses::page_of, assets, filters};
use crate::{
    domain::{
        Error, Pause, Person, Result, Time, Urls,
        bypass::{OpenBypasses, REPLACE_THE_KEY},
        push::Caller,
        status::Trouble,
        text, token,
    },
    fronts::sign_in::SignIn,
    operations::{push::Decisions, status::Status},
};

/// How much is read of a failure that is not a page.
const MAX_WORDS: usize = 64 << 10;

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

const TABS: [(&str, &str); 9] = [
    ("/", "Inbox"),
    ("/pushes", "Pushes"),
    ("/overview", "Overview"),
    ("/waivers", "Waivers"),
    ("/missions", "Missions"),
    ("/templates", "Templates"),
    ("/policies", "Policies"),
    ("/people", "People"),
    ("/audit", "Audit log"),
];
/// The tabs after these lead to pages that only admins and auditors may see.
const REVIEWERS_TABS: usize = 4;
const LAUNCHERS_TABS: [(&str, &str); 5] = [
    ("/", "Inbox"),
    ("/pushes", "Pushes"),
    ("/overview", "Overview"),
    ("/missions", "Missions"),
    ("/templates", "Templates"),
];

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

    /// Whether they may create missions from templates, and finish and stop the missions that they see.
    pub fn may_launch(&self) -> bool {
        self.person.require_launcher().is_ok()
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller::Person(&self.person)
    }

    /// A new id for one rendering of a form, by which a repeat of that form is known.
    pub fn form_id(&self) -> String {
        token::generate("")
    }
}

/// A page without its frame.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Page {
    title: String,
    pub body: String,
    status: u16,
    /// Why what was asked for did not happen.
    problem: Option<String>,
    pub notice: Option<String>,
    /// The labels and text of fields that were sent, and are in no form on the page.
    pub typed: Vec<(String, String)>,
    /// Where a page without a body leads back to, if not to the page of its own address.
    pub back: Option<String>,
    #[serde(skip)]
    pub repeat: Option<Repeat>,
}

/// What a page shows in answer to a form that was sent before, with the time at which the form was first sent.
#[derive(Clone, Copy)]
pub(super) enum Repeat {
    FirstResult(Time),
    PresentState(Time),
}

/// Marks a failure that is not meant for a browser.
#[derive(Clone)]
pub(super) struct Unframed;

pub(super) type Answer<T = Page> = Result<T, Failure>;

impl Page {
    pub fn new(title: impl ToString, body: &impl Template) -> Result<Self> {
        Ok(Self { body: body.render()?, ..Self::bare(StatusCode::OK, &text::plain(title)) })
    }

    /// A page without a body. The frame gives it a heading and a way on.
    pub fn bare(status: StatusCode, title: &str) -> Self {
        Self::default().titled(title).with_status(status)
    }

    pub fn of_failure(error: Error) -> Self {
        Self::of_status(error.kind.status(), error.message)
    }

    fn of_status(status: StatusCode, message: String) -> Self {
        let title = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "You may not do that",
            StatusCode::NOT_FOUND => "There is nothing here",
            _ if status.is_server_error() => "That did not work just now",
            _ => "That could not be done",
        };
        Self { problem: Some(message), ..Self::bare(status, title) }
    }

    /// The same page under the reason why its form failed, so that nothing typed is lost.
    pub fn with_error(self, error: Error) -> Self {
        Self { problem: Some(error.message), ..self.with_status(error.kind.status()) }
    }

    pub fn with_notice(self, notice: impl Into<String>) -> Self {
        Self { notice: Some(notice.into()), ..self }
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status: status.as_u16(), ..self }
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.to_owned(), ..self }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or_default()
    }

    /// Whether the page refuses a request, and shows only why.
    pub fn is_bare_refusal(&self) -> bool {
        self.body.is_empty() && self.status().is_client_error()
    }

    /// The whole page, for someone who is not signed in.
    pub fn signed_out(self) -> Response {
        self.framed(None, "", Banners::default())
    }

    fn framed(self, viewer: Option<&Viewer>, path: &str, banners: Banners) -> Response {
        let tabs = match viewer {
            Some(viewer) if viewer.may_audit() => &TABS[..],
            Some(viewer) if viewer.person.is_launcher() => &LAUNCHERS_TABS,
            Some(_) => &TABS[..REVIEWERS_TABS],
            None => &[],
        };
        let here = format!("/{}", path.split('/').nth(1).unwrap_or_default());
        match (Frame { page: &self, viewer, tabs, here, banners, version: assets::version() })
            .render()
        {
            Ok(html) => (self.status(), Html(html)).into_response(),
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
        Page::of_failure(self.0).into_response()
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
    banners: Banners,
    version: &'a str,
}

/// What is said above every page to someone who is signed in.
#[derive(Default)]
struct Banners {
    pause: Option<Pause>,
    troubles: Vec<Trouble>,
    bypasses: OpenBypasses,
}

/// Finds the request's session, if it has one, and puts the frame around the page or failure that answers.
pub(super) async fn around(
    State(urls): State<Urls>,
    State(sign_in): Use<SignIn>,
    State(decisions): Use<Decisions>,
    State(status): Use<Status>,
    mut request: Request,
    next: Next,
) -> Response {
    let viewer = match sign_in.session(request.headers()).await {
        Ok(Some(session)) => {
            let viewer =
                Viewer { urls, person: session.person.clone(), csrf: session.csrf.clone() };
            request.extensions_mut().insert(session);
            request.extensions_mut().insert(viewer.clone());
            Some(viewer)
        }
        Ok(None) => None,
        Err(error) => return Page::of_failure(error).signed_out(),
    };
    let (path, is_form) = (request.uri().path().to_owned(), !request.method().is_safe());
    let (mut head, body) = next.run(request).await.into_parts();
    let mut page = match head.extensions.remove::<Page>() {
        Some(page) => page,
        None if needs_words(&head) => unreadable(head.status, body).await,
        None => return Response::from_parts(head, body),
    };
    let back = page_of(&path);
    page.back = page.back.or((back != "/" && (is_form || back != path)).then_some(back));
    // A page about a lost database must still open.
    let banners = match &viewer {
        Some(viewer) => {
            let (pause, known) = tokio::join!(decisions.pause(), status.known(&viewer.person));
            Banners {
                pause: pause.ok().filter(|pause| pause.paused),
                troubles: known.troubles,
                bypasses: known.open_bypasses.unwrap_or_default(),
            }
        }
        None => Banners::default(),
    };
    let mut framed = page.framed(viewer.as_ref(), &path, banners);
    for cookie in head.headers.get_all(header::SET_COOKIE) {
        framed.headers_mut().append(header::SET_COOKIE, cookie.clone());
    }
    framed
}

/// Whether an answer is a failure in axum's own words, or in none.
fn needs_words(head: &Parts) -> bool {
    let kind = head.headers.get(header::CONTENT_TYPE);
    head.status.is_client_error()
        && head.extensions.get::<Unframed>().is_none()
        && kind.is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"))
}

/// Turns axum's own words about an address or form into a page.
async fn unreadable(status: StatusCode, body: Body) -> Page {
    let words = to_bytes(body, MAX_WORDS).await.unwrap_or_default();
    let words = text::cut(&String::from_utf8_lossy(&words), 500);
    Page::of_status(status, format!("This address or form cannot be used. {words}"))
}

pub(super) async fn protect(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

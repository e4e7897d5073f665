//! The pages that `vaubaan github connect` serves on loopback while it runs.

use std::{sync::Arc, time::Duration};

use askama::Template;
use axum::{
    Router,
    extract::{Path, RawQuery, State},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{Use, console::STYLE};
use crate::domain::{app_code::Returned, token};

/// How long a browser has to receive its last page.
const CLOSE_WITHIN: Duration = Duration::from_secs(2);

const HEADERS: [(header::HeaderName, &str); 3] = [
    // There is no `form-action`: browsers apply it to GitHub's redirects too, such as to single sign-on.
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "strict-origin"),
];

/// The form that posts the manifest to GitHub. By itself it is a page that needs no server.
#[derive(Template)]
#[template(path = "connect/alone.html")]
pub(crate) struct Form {
    pub action: String,
    pub manifest: String,
    pub permissions: Vec<String>,
    /// Whose App it will be, in words.
    pub owner: String,
}

impl Form {
    /// An address that holds the whole page.
    pub fn data_url(&self) -> askama::Result<String> {
        Ok(format!("data:text/html;base64,{}", STANDARD.encode(self.render()?)))
    }
}

/// How far the command has come.
#[derive(Clone)]
pub(crate) enum Step {
    Create,
    Install { slug: String, url: String },
    Failed(String),
}

#[derive(Template)]
#[template(path = "connect/page.html")]
struct Page<'a> {
    step: &'a Step,
    form: &'a Form,
}

struct Site {
    form: Form,
    state: String,
    step: watch::Receiver<Step>,
    returned: mpsc::Sender<Returned>,
}

/// The running listener.
pub(crate) struct Pages {
    step: watch::Sender<Step>,
    stop: CancellationToken,
    server: JoinHandle<std::io::Result<()>>,
}

/// The page with the form. Its address holds `state`, so that nobody can read that by asking the port.
pub(crate) fn start_url(port: u16, state: &str) -> String {
    format!("http://127.0.0.1:{port}/start/{state}")
}

/// Where GitHub sends the browser back to.
pub(crate) fn return_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/created")
}

impl Pages {
    /// Each code that a browser brings back is offered to `returned`.
    pub fn serve(
        listener: TcpListener,
        form: Form,
        state: String,
        returned: mpsc::Sender<Returned>,
    ) -> Self {
        let (step, seen) = watch::channel(Step::Create);
        let routes = Router::new()
            .route("/start/{state}", get(start))
            .route("/created", get(come_back))
            .route("/style.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
            .fallback(async |State(site): Use<Site>| site.not_found())
            .with_state(Arc::new(Site { form, state, step: seen, returned }));
        let stop = CancellationToken::new();
        let server =
            axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned());
        Self { step, stop, server: tokio::spawn(server.into_future()) }
    }

    pub fn show(&self, step: Step) {
        self.step.send_replace(step);
    }

    /// Lets the requests in hand be answered.
    pub async fn close(self) {
        self.stop.cancel();
        let _ = tokio::time::timeout(CLOSE_WITHIN, self.server).await;
    }
}

impl Site {
    fn page(&self, status: StatusCode, step: &Step) -> Response {
        match (Page { step, form: &self.form }).render() {
            Ok(page) => (status, HEADERS, Html(page)).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }

    fn current_page(&self) -> Response {
        let step = self.step.borrow().clone();
        let has_failed = matches!(step, Step::Failed(_));
        self.page(if has_failed { StatusCode::BAD_REQUEST } else { StatusCode::OK }, &step)
    }

    fn not_found(&self) -> Response {
        let text = "There is no such page. Open the whole address that the terminal shows.";
        self.page(StatusCode::NOT_FOUND, &Step::Failed(text.to_owned()))
    }
}

async fn start(State(site): Use<Site>, Path(state): Path<String>) -> Response {
    match token::digest(state) == token::digest(&site.state) {
        true => site.current_page(),
        false => site.not_found(),
    }
}

/// The command takes only the first code, so a reload shows what came of that one.
async fn come_back(State(site): Use<Site>, RawQuery(query): RawQuery) -> Response {
    let Some(returned) = Returned::of_query(&query.unwrap_or_default(), &site.state) else {
        return site.not_found();
    };
    let is_ours = returned != Returned::WrongState;
    if site.returned.try_send(returned).is_err() && !is_ours {
        return site.not_found();
    }
    let _ = site.step.clone().wait_for(|step| !matches!(step, Step::Create)).await;
    site.current_page()
}

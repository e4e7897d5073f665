//! The pages on which people sign in and out.

use askama::Template;
use axum::{
    Extension, Router,
    extract::{Query, Request, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use serde::Deserialize;

use super::{
    Routes, Use, filters,
    forms::{Draft, SentForm},
    frame::{Answer, Page, Viewer},
    paging::address,
};
use crate::{
    domain::Result,
    fronts::sign_in::{self, Session, SignIn, local_path},
    operations::{forms::Forms, people::SignInProblem},
};

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/login", get(login))
        .route("/logout", get(offer_sign_out).post(sign_out))
        .route("/session", get(session))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoginQuery {
    next: Option<String>,
    problem: String,
}

#[derive(Template)]
#[template(path = "login.html")]
struct Login<'a> {
    viewer: Option<Viewer>,
    /// Each provider's label, and where its sign-in starts.
    providers: Vec<(String, String)>,
    problem: Option<&'static str>,
    /// The fields of the form that was not recorded.
    typed: Vec<(String, String)>,
    command: String,
    is_demo: bool,
    next: &'a str,
}

async fn login(
    State(sign_in): Use<SignIn>,
    State(forms): Use<Forms>,
    viewer: Option<Extension<Viewer>>,
    Query(query): Query<LoginQuery>,
    headers: HeaderMap,
) -> Answer<Response> {
    let (next, problem) = (local_path(query.next.as_deref()), query.problem.parse().ok());
    let is_settled =
        matches!(problem, None | Some(SignInProblem::Unrecorded | SignInProblem::Repeated));
    if viewer.is_some() && query.next.is_some() && is_settled {
        return Ok(Redirect::to(next).into_response());
    }
    let providers = sign_in.providers.load_full();
    let providers = providers.iter().map(|provider| {
        (provider.label.clone(), address(&format!("/login/{}", provider.slug), &[("next", next)]))
    });
    let draft = match (sign_in.last_person(&headers), next.parse()) {
        (Some(person), Ok(page)) => Draft::find(&forms, &person, &page).await?,
        _ => None,
    };
    let login = Login {
        viewer: viewer.map(|Extension(viewer)| viewer),
        providers: providers.collect(),
        problem: problem.map(sign_in::problem_text),
        typed: draft.map(|draft| draft.typed()).unwrap_or_default(),
        command: sign_in.login_command(),
        is_demo: sign_in.demo_program.get().is_some(),
        next,
    };
    let wanted = query.next.is_some().then(|| sign_in.remember_next(next));
    Ok((wanted, Page::new("Sign in", &login)?).into_response())
}

/// Tells the script whether the browser is signed in.
async fn session(viewer: Option<Extension<Viewer>>) -> Response {
    match viewer {
        Some(_) => StatusCode::NO_CONTENT.into_response(),
        None => Redirect::to("/login").into_response(),
    }
}

#[derive(Template)]
#[template(path = "logout.html")]
struct SignOut<'a> {
    viewer: &'a Viewer,
    /// Whether a form from another sign-in has just failed to sign out.
    was_refused: bool,
}

fn sign_out_page(viewer: &Viewer, was_refused: bool) -> Result<Page> {
    Page::new("Sign out", &SignOut { viewer, was_refused })
}

async fn offer_sign_out(viewer: Option<Extension<Viewer>>) -> Answer<Response> {
    Ok(match viewer {
        Some(viewer) => sign_out_page(&viewer, false)?.into_response(),
        None => Redirect::to("/login").into_response(),
    })
}

async fn sign_out(
    State(sign_in): Use<SignIn>,
    viewer: Option<Extension<Viewer>>,
    session: Option<Extension<Session>>,
    request: Request,
) -> Answer<Response> {
    let headers = request.headers().clone();
    if let Some((viewer, session)) = viewer.zip(session)
        && !SentForm::read(request).await?.has_token_of(&session)
    {
        return Ok(sign_out_page(&viewer, true)?
            .with_status(StatusCode::FORBIDDEN)
            .into_response());
    }
    Ok(sign_in.sign_out(&headers).await?)
}

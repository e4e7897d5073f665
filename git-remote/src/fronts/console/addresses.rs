//! Where an address that has no page of its own leads.

use axum::{
    Extension,
    extract::{Request, State},
    http::{Method, StatusCode, Uri, header::ACCEPT},
    response::{IntoResponse, Redirect, Response},
};

use super::{
    Use,
    frame::{Answer, Page, Unframed, Viewer},
};
use crate::{domain::Kind, operations::missions::Missions};

/// The page that has the form with this address. For a key's form it is an address that redirects there.
pub(super) fn page_of(action: &str) -> String {
    match Vec::from_iter(action.split('/').skip(1).take(3))[..] {
        [list @ ("pushes" | "missions" | "templates" | "people"), item, ..] => {
            format!("/{list}/{item}")
        }
        [
            list
            @ ("pushes" | "missions" | "templates" | "people" | "tokens" | "waivers" | "audit"),
            ..,
        ] => {
            format!("/{list}")
        }
        ["policies", item, "edit" | "remove"] => format!("/policies/{item}"),
        ["retention"] => "/retention".to_owned(),
        ["bypasses", ..] => "/bypasses".to_owned(),
        ["policies", ..] => "/policies".to_owned(),
        ["keys", _, _] => action.to_owned(),
        _ => "/".to_owned(),
    }
}

/// The page that opens with the form that was sent to `action` from the address `sent_from`.
pub(super) fn page_of_form(action: &str, sent_from: Option<String>) -> String {
    match action {
        // A refusal shows this form at `/missions`, and opening that address gives the list.
        "/missions" => "/missions/_new".to_owned(),
        "/templates" => "/templates/_new".to_owned(),
        _ => sent_from.unwrap_or_else(|| page_of(action)),
    }
}

/// Answers a method that a route does not have. Opening a form's address leads to the form's page.
pub(super) async fn other_method(
    State(missions): Use<Missions>,
    viewer: Viewer,
    method: Method,
    uri: Uri,
) -> Answer<Response> {
    if !method.is_safe() {
        let why = Kind::Invalid.error("This address takes no such form.");
        return Ok(Page::of_failure(why)
            .with_status(StatusCode::METHOD_NOT_ALLOWED)
            .into_response());
    }
    let page = match uri.path().strip_prefix("/keys/").and_then(|rest| rest.split_once('/')) {
        Some((id, _)) => {
            let id = id.parse().map_err(|why: String| Kind::NotFound.error(why))?;
            format!("/missions/{}", missions.mission_of_key(&viewer.person, &id).await?)
        }
        None => page_of(uri.path()),
    };
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    Ok(Redirect::to(&(page + &query)).into_response())
}

/// Answers any address that the gateway does not know: a browser with a page, and git with a line of text.
pub(super) async fn unknown(request: Request) -> Response {
    let accepted = request.headers().get(ACCEPT).and_then(|types| types.to_str().ok());
    if accepted.is_some_and(|types| types.contains("text/html"))
        || request.extensions().get::<Viewer>().is_some()
    {
        let why = Kind::NotFound.error("The console has no page at this address. Check the link.");
        return Page::of_failure(why).into_response();
    }
    let words = "vaubaan: There is nothing here. A git remote's path is /git/OWNER/REPO.git\n";
    (StatusCode::NOT_FOUND, Extension(Unframed), words).into_response()
}

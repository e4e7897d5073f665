//! Carrying out a form once, however often a reload or a double click sends it.

use axum::{
    http::{StatusCode, Uri, header::LOCATION},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use serde::{Deserialize, Serialize};

use super::{SentForm, parameter, with_parameter};
use crate::{
    domain::{Result, Time, form::SubmissionState},
    fronts::{
        ForPeople,
        console::frame::{Page, Repeat},
        sign_in::Session,
    },
};

/// The query parameter with which a repeat is redirected. It has the time at which the form was first sent.
pub(super) const PARAMETER: &str = "repeated";

/// What a handler answered, as it is kept for a repeat of its form.
#[derive(Serialize, Deserialize)]
enum Outcome {
    Page(Page),
    Redirect(String),
}

impl Outcome {
    fn of(response: &Response) -> Option<Self> {
        let redirect = || Some(response.headers().get(LOCATION)?.to_str().ok()?.to_owned());
        let page = response.extensions().get().cloned();
        page.map(Self::Page).or_else(|| redirect().map(Self::Redirect))
    }
}

/// Runs the form's handler, or gives the outcome of the request that did.
pub(super) async fn run(
    operations: &ForPeople,
    session: &Session,
    digest: &str,
    form: &SentForm,
    next: Next,
) -> Result<Response> {
    let forms = &operations.forms;
    loop {
        if let Some((state, sent_at)) = forms.wait_for(digest).await? {
            return Ok(repeat(
                state,
                sent_at,
                forms.open(&session.person.name, &session.seal(digest)).await?,
            ));
        }
        // At a second click the browser drops its first request, which must not cancel the handler.
        let attempt = claim_and_run(
            operations.clone(),
            session.clone(),
            digest.to_owned(),
            form.clone(),
            next.clone(),
        );
        if let Some(response) = operations.tasks.spawn(attempt).await?? {
            return Ok(response);
        }
    }
}

/// `None` if another request has claimed the submission.
async fn claim_and_run(
    ForPeople { forms, .. }: ForPeople,
    session: Session,
    digest: String,
    form: SentForm,
    next: Next,
) -> Result<Option<Response>> {
    let by = &session.person.name;
    if !forms.claim(by, &digest).await? {
        return Ok(None);
    }
    let response = next.run(form.into_request()).await;
    let status = response.extensions().get().map_or(response.status(), Page::status);
    let state =
        if status.is_server_error() { SubmissionState::Failed } else { SubmissionState::Done };
    let outcome = Outcome::of(&response);
    // If this write fails, the submission stays claimed, and its answer is still worth showing.
    let _logged = match status.is_client_error() {
        true => forms.release(&digest).await,
        false => forms.finish(by, &digest, state, &session.seal(&digest), outcome).await,
    };
    Ok(Some(response))
}

fn repeat(state: SubmissionState, sent_at: Time, outcome: Option<Outcome>) -> Response {
    let page = match (outcome, state) {
        (Some(Outcome::Redirect(to)), _) => {
            // A fragment would scroll the notice out of view.
            let page = to.split('#').next().unwrap_or_default();
            let page = with_parameter(page, PARAMETER, &sent_at.to_string());
            return Redirect::to(&page).into_response();
        }
        (Some(Outcome::Page(mut page)), _) => {
            page.repeat = Some(Repeat::FirstResult(sent_at));
            page
        }
        (None, SubmissionState::Done) => Page::bare(StatusCode::OK, "This was done already")
            .with_notice(
                "This form was sent before, and nothing was done again. \
                 A key or token that it issued can no longer be shown.",
            ),
        (None, SubmissionState::Running | SubmissionState::Failed) => Page::bare(
            StatusCode::ACCEPTED,
            "This was sent already",
        )
        .with_notice(
            "This form was sent before, and is not known to have finished. Nothing was done again. \
                 Go back, and see whether it took effect before you retry.",
        ),
    };
    page.into_response()
}

/// The notice for a page to which a repeat was redirected.
pub(super) fn notice_for(page: &Uri) -> Option<Repeat> {
    parameter(page, PARAMETER)?.parse().ok().map(Repeat::PresentState)
}

pub(super) fn sent_in_another_session() -> Page {
    Page::bare(StatusCode::OK, "This was sent already")
        .with_notice("This form was sent during an earlier sign-in, and nothing was done again.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_its_outcome_only_a_finished_form_is_said_to_be_done() {
        use SubmissionState::{Done, Failed, Running};
        let status =
            |state| repeat(state, Time::from_millis(0), None).extensions().get().map(Page::status);
        let (ok, accepted) = (Some(StatusCode::OK), Some(StatusCode::ACCEPTED));
        assert_eq!([Done, Failed, Running].map(status), [ok, accepted, accepted]);
    }
}

//! What happens to every request before its handler: the check of the session, and of a form's token.

mod drafts;
mod once;
mod refill;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{Uri, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use bytes::Bytes;
use url::form_urlencoded;

pub(super) use drafts::Draft;

use super::{
    addresses::page_of,
    frame::{Answer, Page},
};
use crate::{
    domain::{Kind, Result, text, token},
    fronts::{
        ForPeople,
        http::{Reservation, Sender},
        sign_in::{Session, local_path, login_page},
    },
    operations::people::SignInProblem,
};

const MAX_FORM: usize = 1 << 20;

/// The fields that the `csrf` macro puts in every form.
const TOKEN_FIELD: &str = "csrf";
const ID_FIELD: &str = "form_id";

/// A form as the browser sent it.
#[derive(Clone)]
pub(super) struct SentForm {
    head: Parts,
    body: Bytes,
}

impl SentForm {
    pub async fn read(request: Request) -> Result<Self> {
        let (head, body) = request.into_parts();
        let most = text::size(MAX_FORM as u64);
        let unreadable = |_| {
            Kind::Invalid
                .error(format!("The form broke off, or has over {most}. Go back and try again."))
        };
        let body = Reservation::new(Sender::People).read(body, MAX_FORM, unreadable).await?;
        Ok(Self { head, body })
    }

    fn path(&self) -> &str {
        self.head.uri.path()
    }

    fn fields(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(&self.body)
    }

    fn field(&self, name: &str) -> Option<String> {
        self.fields().find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
    }

    pub fn has_token_of(&self, session: &Session) -> bool {
        // Comparing digests takes the same time however much of the token is right.
        token::digest(self.field(TOKEN_FIELD).unwrap_or_default()) == token::digest(&session.csrf)
    }

    /// The same whenever one rendering of a form is sent with the same fields. `None` for a form without an id.
    fn digest(&self) -> Option<String> {
        self.field(ID_FIELD).filter(|id| !id.is_empty())?;
        let mut all = form_urlencoded::Serializer::new(String::new());
        all.append_key_only(&self.head.uri.to_string());
        all.extend_pairs(self.fields().filter(|(name, _)| name != TOKEN_FIELD));
        Some(token::digest(all.finish()))
    }

    fn into_request(self) -> Request {
        Request::from_parts(self.head, Body::from(self.body))
    }
}

fn parameter(page: &Uri, name: &str) -> Option<String> {
    let mut query = form_urlencoded::parse(page.query()?.as_bytes());
    query.find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
}

/// `value` must need no escaping.
fn with_parameter(page: &str, name: &str, value: &str) -> String {
    format!("{page}{}{name}={value}", if page.contains('?') { '&' } else { '?' })
}

/// Lets only someone who is signed in reach a handler, and a form only once and with its session's token.
pub(super) async fn guard(
    State(operations): State<ForPeople>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let session = request.extensions().get::<Session>().cloned();
    Ok(match (session, request.method().is_safe()) {
        (Some(session), true) => {
            let draft = Draft::find(&operations.forms, &session.person.name, request.uri()).await?;
            let repeat = once::notice_for(request.uri());
            let mut response = next.run(request).await;
            if let Some(page) = response.extensions_mut().get_mut::<Page>() {
                page.repeat = repeat;
                draft.inspect(|draft| draft.give_back(page));
            }
            response
        }
        (Some(session), false) => {
            submit(&operations, &session, SentForm::read(request).await?, next).await?
        }
        (None, true) => {
            let page = local_path(request.uri().path_and_query().map(|page| page.as_str()));
            Redirect::to(&login_page(&[("next", page)])).into_response()
        }
        (None, false) => {
            let (problem, page) = turn_away(&operations, request).await?;
            let query = [("problem", &*problem.to_string()), ("next", local_path(Some(&page)))];
            Redirect::to(&login_page(&query)).into_response()
        }
    })
}

async fn submit(
    operations: &ForPeople,
    session: &Session,
    form: SentForm,
    next: Next,
) -> Result<Response> {
    Draft::spend(&operations.forms, &session.person.name, &form).await?;
    let mut response = match (form.has_token_of(session), form.digest()) {
        (true, Some(digest)) => once::run(operations, session, &digest, &form, next).await?,
        (true, None) => next.run(form.clone().into_request()).await,
        (false, Some(digest)) if operations.forms.was_sent(&digest).await? => {
            once::sent_in_another_session().into_response()
        }
        (false, _) => {
            let why = "The form is from another sign-in. Load the page again, and retry.";
            Page::of_failure(Kind::Forbidden.error(why))
                .titled("Nothing was recorded")
                .into_response()
        }
    };
    // A refusal that does not show the form again must not lose what was typed.
    if let Some(page) = response.extensions_mut().get_mut::<Page>()
        && page.is_bare_refusal()
        && let Some(draft) = Draft::of(&form)
    {
        page.typed = draft.typed();
        if !page.typed.is_empty() {
            page.back = Some(draft.keep(&operations.forms, &session.person.name).await?);
        }
    }
    Ok(response)
}

/// What to tell someone whose form came without a session, and the page to open once they have signed in.
async fn turn_away(operations: &ForPeople, request: Request) -> Result<(SignInProblem, String)> {
    let page = page_of(request.uri().path());
    // Only a browser that has signed in before can make the gateway read a form or keep a draft.
    let last_person = operations.sign_in.last_person(request.headers());
    let Some(person) = last_person else { return Ok((SignInProblem::Unrecorded, page)) };
    let form = SentForm::read(request).await?;
    Draft::spend(&operations.forms, &person, &form).await?;
    if let Some(digest) = form.digest()
        && operations.forms.was_sent(&digest).await?
    {
        return Ok((SignInProblem::Repeated, page));
    }
    Ok(match Draft::of(&form) {
        Some(draft) => (SignInProblem::Unrecorded, draft.keep(&operations.forms, &person).await?),
        None => (SignInProblem::Unrecorded, page),
    })
}

//! The one page for someone who is not signed in.

use askama::Template;
use axum::{
    extract::{Query, State},
    response::Response,
};
use serde::Deserialize;

use super::{Use, filters, frame::Page, paging::address};
use crate::{
    domain::Result,
    fronts::sign_in::{self, SignIn},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct LoginQuery {
    next: String,
    problem: String,
}

#[derive(Template)]
#[template(path = "login.html")]
struct Login {
    /// Each provider's label, and where its sign-in starts.
    providers: Vec<(String, String)>,
    problem: Option<&'static str>,
}

pub(super) async fn page(
    State(sign_in): Use<SignIn>,
    Query(query): Query<LoginQuery>,
) -> Result<Response> {
    let providers = sign_in
        .providers
        .iter()
        .map(|provider| {
            (
                provider.label.clone(),
                address(&format!("/login/{}", provider.slug), &[("next", &query.next)]),
            )
        })
        .collect();
    let login = Login { providers, problem: sign_in::problem_text(&query.problem) };
    Ok(Page::new("Sign in", &login)?.signed_out())
}

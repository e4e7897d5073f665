//! The one page that a stranger sees.

use std::sync::Arc;

use askama::Template;
use axum::{
    extract::{Query, State},
    response::Response,
};
use serde::Deserialize;

use super::{filters, frame::Page, paging::address};
use crate::{error::Result, gateway::Gateway, people};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Arrival {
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
    State(gateway): State<Arc<Gateway>>,
    Query(arrival): Query<Arrival>,
) -> Result<Response> {
    let providers = people::providers(&gateway)
        .into_iter()
        .map(|provider| (provider.label, address(&provider.start_path, &[("next", &arrival.next)])))
        .collect();
    let login = Login { providers, problem: people::problem_text(&arrival.problem) };
    Ok(Page::new("Sign in", &login)?.for_stranger())
}

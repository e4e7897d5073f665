//! A person's own API tokens.

use askama::Template;
use axum::{
    Form, Router,
    extract::Path,
    response::Redirect,
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, filled, filters,
    frame::{Answer, Page, Visit},
};
use crate::{
    error::Result,
    people::tokens::{self, NewToken, TokenView},
    text,
};

pub(super) fn routes() -> Routes {
    Router::new().route("/tokens", get(list).post(issue)).route("/tokens/{id}/revoke", post(revoke))
}

#[derive(Template)]
#[template(path = "people/tokens.html")]
struct List<'a> {
    visit: &'a Visit,
    tokens: Vec<TokenView>,
    /// The command that puts a new token to use, shown this once.
    issued: Option<String>,
}

#[derive(Deserialize)]
struct Draft {
    #[serde(default)]
    expires: String,
}

async fn page(visit: &Visit, token: Option<String>) -> Result<Page> {
    let tokens = tokens::list(&visit.gateway, &visit.person, &visit.person.name).await?;
    let url = text::shell_word(&visit.gateway.url);
    let issued = token.map(|token| format!("export VAUBAAN_URL={url} VAUBAAN_TOKEN={token}"));
    Page::new("Your API tokens", &List { visit, tokens, issued })
}

async fn list(visit: Visit) -> Answer {
    Ok(page(&visit, None).await?)
}

async fn issue(visit: Visit, Form(draft): Form<Draft>) -> Answer {
    let new = NewToken { expires: filled(&draft.expires) };
    Ok(match tokens::issue(&visit.gateway, &visit.person, &visit.person.name, new).await {
        Ok(issued) => page(&visit, Some(issued.token)).await?,
        Err(error) => page(&visit, None).await?.despite(error),
    })
}

async fn revoke(visit: Visit, Path(id): Path<String>) -> Answer<Redirect> {
    tokens::revoke(&visit.gateway, &visit.person, &visit.person.name, &id).await?;
    Ok(Redirect::to("/tokens"))
}

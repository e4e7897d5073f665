//! A person's own API tokens.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, State},
    response::Redirect,
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
};
use crate::{
    domain::{Result, text},
    operations::people::{NewToken, People, TokenView},
};

pub(super) fn routes() -> Routes {
    Router::new().route("/tokens", get(list).post(issue)).route("/tokens/{id}/revoke", post(revoke))
}

#[derive(Template)]
#[template(path = "people/tokens.html")]
struct List<'a> {
    viewer: &'a Viewer,
    tokens: Vec<TokenView>,
    /// The command that puts a new token to use, shown this once.
    issued: Option<String>,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(default)]
    expires: String,
}

async fn page(people: &People, viewer: &Viewer, token: Option<String>) -> Result<Page> {
    let tokens = people.list_tokens(&viewer.person, &viewer.person.name).await?;
    let url = text::shell_word(viewer.urls.base());
    let issued = token.map(|token| format!("export VAUBAAN_URL={url} VAUBAAN_TOKEN={token}"));
    Page::new("Your API tokens", &List { viewer, tokens, issued })
}

async fn list(State(people): Use<People>, viewer: Viewer) -> Answer {
    Ok(page(&people, &viewer, None).await?)
}

async fn issue(State(people): Use<People>, viewer: Viewer, Form(draft): Form<Fields>) -> Answer {
    let new = NewToken { expires: filled(&draft.expires) };
    Ok(match people.issue_token(&viewer.person, &viewer.person.name, new).await {
        Ok(issued) => page(&people, &viewer, Some(issued.token)).await?,
        Err(error) => page(&people, &viewer, None).await?.with_error(error),
    })
}

async fn revoke(
    State(people): Use<People>,
    viewer: Viewer,
    Path(id): Path<String>,
) -> Answer<Redirect> {
    people.revoke_token(&viewer.person, &viewer.person.name, &id).await?;
    Ok(Redirect::to("/tokens"))
}

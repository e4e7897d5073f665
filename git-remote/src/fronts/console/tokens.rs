//! API tokens and sign-in links: the viewer's own at `/tokens`, and anyone's on that person's page.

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
    people::{Details, Done, signed_out},
};
use crate::{
    domain::{PersonName, Result, Time, text},
    operations::people::{
        IssuedToken, Link, NewLink, NewToken, People, SignInProblem, TokenView, UserView,
    },
};

const SUGGESTED_DURATION: &str = "90d";

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/tokens", get(list_own).post(issue_own))
        .route("/tokens/{id}/revoke", post(revoke_own))
        .route("/people/{name}/tokens", post(issue))
        .route("/people/{name}/tokens/{id}/revoke", post(revoke))
        .route("/people/{name}/link", post(link))
}

/// A person's tokens, and the form that issues another.
pub(super) struct Tokens {
    pub owner: UserView,
    pub live: Vec<TokenView>,
    /// Whether the owner is the viewer.
    pub are_own: bool,
    /// What the form's duration field holds.
    pub expires: String,
}

impl Tokens {
    pub async fn load(people: &People, viewer: &Viewer, name: &PersonName) -> Result<Self> {
        let owner = people.show(&viewer.person, name).await?;
        let live = people.list_tokens(&viewer.person, name).await?;
        let are_own = owner.name == viewer.person.name;
        Ok(Self { owner, live, are_own, expires: SUGGESTED_DURATION.to_owned() })
    }
}

#[derive(Template)]
#[template(path = "people/tokens.html")]
struct OwnTokens<'a> {
    viewer: &'a Viewer,
    tokens: Tokens,
    /// A new token, shown this once.
    issued: Option<IssuedToken>,
}

impl OwnTokens<'_> {
    fn page(&self) -> Result<Page> {
        Page::new("Your API tokens", self)
    }
}

/// A token that an admin hands on, shown this once.
#[derive(Template)]
#[template(path = "people/token.html")]
struct NewTokenPage<'a> {
    viewer: &'a Viewer,
    name: &'a PersonName,
    token: &'a str,
    id: &'a str,
    expires_at: Option<Time>,
}

/// A sign-in link, shown this once.
#[derive(Template)]
#[template(path = "people/link.html")]
struct LinkPage {
    link: Link,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(default)]
    expires: String,
}

/// The shell's assignments that put a token to use.
fn variables(viewer: &Viewer, token: &str) -> String {
    format!("VAUBAAN_URL={} VAUBAAN_TOKEN={token}", text::shell_word(viewer.urls.base()))
}

pub(super) fn new_token_page(
    viewer: &Viewer,
    name: &PersonName,
    token: &str,
    id: &str,
    expires_at: Option<Time>,
) -> Result<Page> {
    Page::new("New API token", &NewTokenPage { viewer, name, token, id, expires_at })
}

async fn list_own(State(people): Use<People>, viewer: Viewer) -> Answer {
    let tokens = Tokens::load(&people, &viewer, &viewer.person.name).await?;
    Ok(OwnTokens { viewer: &viewer, tokens, issued: None }.page()?)
}

async fn issue_own(
    State(people): Use<People>,
    viewer: Viewer,
    Form(Fields { expires }): Form<Fields>,
) -> Answer {
    let (name, new) = (&viewer.person.name, NewToken { expires: filled(&expires) });
    let outcome = people.issue_token(&viewer.person, name, new).await;
    let tokens = Tokens { expires, ..Tokens::load(&people, &viewer, name).await? };
    let page = |issued| OwnTokens { viewer: &viewer, tokens, issued }.page();
    Ok(match outcome {
        Ok(issued) => page(Some(issued))?,
        Err(error) => page(None)?.with_error(error),
    })
}

async fn issue(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
    Form(Fields { expires }): Form<Fields>,
) -> Answer {
    let new = NewToken { expires: filled(&expires) };
    Ok(match people.issue_token(&viewer.person, &name, new).await {
        Ok(IssuedToken { view, token }) => {
            new_token_page(&viewer, &view.user, &token, &view.id, view.expires_at)?
        }
        Err(error) => {
            let mut details = Details::load(&people, &viewer, &name).await?;
            details.tokens.expires = expires;
            details.page()?.with_error(error)
        }
    })
}

async fn revoke_own(
    people: Use<People>,
    viewer: Viewer,
    Path(id): Path<String>,
) -> Answer<Redirect> {
    let name = viewer.person.name.clone();
    revoke(people, viewer, Path((name, id))).await
}

async fn revoke(
    State(people): Use<People>,
    viewer: Viewer,
    Path((name, id)): Path<(PersonName, String)>,
) -> Answer<Redirect> {
    let owner = people.revoke_token(&viewer.person, &name, &id).await?.user;
    if owner != viewer.person.name {
        return Ok(Done::Revoked.redirect(&owner));
    }
    Ok(signed_out(match people.list_tokens(&viewer.person, &owner).await?.is_empty() {
        true => SignInProblem::RevokedOnlyToken,
        false => SignInProblem::RevokedToken,
    }))
}

async fn link(State(people): Use<People>, viewer: Viewer, Path(name): Path<PersonName>) -> Answer {
    let link = people.link(&viewer.person, NewLink { user: Some(name) }).await?;
    Ok(Page::new("New sign-in link", &LinkPage { link })?)
}

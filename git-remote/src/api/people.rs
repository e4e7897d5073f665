//! People and their tokens.

use axum::{Json, extract::State, http::StatusCode};
use utoipa_axum::routes;

use super::{
    Answer, Routes, Shared,
    extract::{Body, Path},
};
use crate::{
    error::Result,
    ids::PersonName,
    people::{
        Identity, Person,
        manage::{self, AddedUser, NewUser, UserChange, UserView},
        tokens::{self, IssuedToken, Link, NewLink, NewToken, TokenView},
    },
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_self))
        .routes(routes!(list_users, add_user))
        .routes(routes!(show_user, update_user))
        .routes(routes!(disable_user))
        .routes(routes!(enable_user))
        .routes(routes!(move_user))
        .routes(routes!(list_tokens, issue_token))
        .routes(routes!(revoke_token))
        .routes(routes!(issue_link))
}

/// Show the person whose token this is.
#[utoipa::path(get, path = "/user", tag = "users", responses((status = OK, body = UserView)))]
async fn show_self(State(gateway): Shared, by: Person) -> Answer<UserView> {
    manage::show(&gateway, &by, &by.name).await.map(Json)
}

/// List people.
#[utoipa::path(get, path = "/users", tag = "users", responses((status = OK, body = Vec<UserView>)))]
async fn list_users(State(gateway): Shared, by: Person) -> Answer<Vec<UserView>> {
    manage::list(&gateway, &by).await.map(Json)
}

/// Add a person, with their first API token.
#[utoipa::path(post, path = "/users", tag = "users", request_body = NewUser,
    responses((status = CREATED, body = AddedUser)))]
async fn add_user(
    State(gateway): Shared,
    by: Person,
    Body(new): Body<NewUser>,
) -> Result<(StatusCode, Json<AddedUser>)> {
    Ok((StatusCode::CREATED, Json(manage::add(&gateway, &by, new).await?)))
}

/// Show a person.
#[utoipa::path(get, path = "/users/{name}", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = UserView)))]
async fn show_user(
    State(gateway): Shared,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<UserView> {
    manage::show(&gateway, &by, &name).await.map(Json)
}

/// Change a person's role, groups, repositories or Slack id.
#[utoipa::path(patch, path = "/users/{name}", tag = "users", params(("name" = String, Path)),
    request_body = UserChange, responses((status = OK, body = UserView)))]
async fn update_user(
    State(gateway): Shared,
    by: Person,
    Path(name): Path<PersonName>,
    Body(change): Body<UserChange>,
) -> Answer<UserView> {
    manage::update(&gateway, &by, &name, change).await.map(Json)
}

/// Shut a person out, and end their sessions, links and tokens for good.
#[utoipa::path(post, path = "/users/{name}/disable", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = UserView)))]
async fn disable_user(
    State(gateway): Shared,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<UserView> {
    manage::disable(&gateway, &by, &name).await.map(Json)
}

/// Let a disabled person in again.
#[utoipa::path(post, path = "/users/{name}/enable", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = UserView)))]
async fn enable_user(
    State(gateway): Shared,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<UserView> {
    manage::enable(&gateway, &by, &name).await.map(Json)
}

/// Give a person an identity at a sign-in provider, in place of any that they have.
#[utoipa::path(post, path = "/users/{name}/move", tag = "users", params(("name" = String, Path)),
    request_body = Identity, responses((status = OK, body = UserView)))]
async fn move_user(
    State(gateway): Shared,
    by: Person,
    Path(name): Path<PersonName>,
    Body(identity): Body<Identity>,
) -> Answer<UserView> {
    manage::move_to(&gateway, &by, &name, identity).await.map(Json)
}

/// List a person's API tokens, newest first.
#[utoipa::path(get, path = "/users/{name}/tokens", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = Vec<TokenView>)))]
async fn list_tokens(
    State(gateway): Shared,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<Vec<TokenView>> {
    tokens::list(&gateway, &by, &name).await.map(Json)
}

/// Issue another API token to a person.
#[utoipa::path(post, path = "/users/{name}/tokens", tag = "users", params(("name" = String, Path)),
    request_body = NewToken, responses((status = CREATED, body = IssuedToken)))]
async fn issue_token(
    State(gateway): Shared,
    by: Person,
    Path(name): Path<PersonName>,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    Ok((StatusCode::CREATED, Json(tokens::issue(&gateway, &by, &name, new).await?)))
}

/// Revoke an API token, and sign its owner out of the console.
#[utoipa::path(post, path = "/users/{name}/tokens/{id}/revoke", tag = "users",
    params(("name" = String, Path), ("id" = String, Path)), responses((status = OK, body = TokenView)))]
async fn revoke_token(
    State(gateway): Shared,
    by: Person,
    Path((name, id)): Path<(PersonName, String)>,
) -> Answer<TokenView> {
    tokens::revoke(&gateway, &by, &name, &id).await.map(Json)
}

/// Make a one-time link that signs in to the console.
#[utoipa::path(post, path = "/login-links", tag = "users", request_body = NewLink,
    responses((status = CREATED, body = Link)))]
async fn issue_link(
    State(gateway): Shared,
    by: Person,
    Body(new): Body<NewLink>,
) -> Result<(StatusCode, Json<Link>)> {
    Ok((StatusCode::CREATED, Json(tokens::link(&gateway, &by, new).await?)))
}

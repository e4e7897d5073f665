//! People and their tokens.

use axum::{Json, extract::State, http::StatusCode};
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    extract::{Body, Path},
};
use crate::{
    domain::{Person, PersonName, Result, person::Identity},
    operations::people::{
        AddedUser, IssuedToken, Link, NewLink, NewToken, NewUser, People, TokenView, UserChange,
        UserView,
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
async fn show_self(State(people): Use<People>, by: Person) -> Answer<UserView> {
    people.show(&by, &by.name).await.map(Json)
}

/// List people.
#[utoipa::path(get, path = "/users", tag = "users", responses((status = OK, body = Vec<UserView>)))]
async fn list_users(State(people): Use<People>, by: Person) -> Answer<Vec<UserView>> {
    people.list(&by).await.map(Json)
}

/// Add a person, with their first API token.
#[utoipa::path(post, path = "/users", tag = "users", request_body = NewUser,
    responses((status = CREATED, body = AddedUser)))]
async fn add_user(
    State(people): Use<People>,
    by: Person,
    Body(new): Body<NewUser>,
) -> Result<(StatusCode, Json<AddedUser>)> {
    Ok((StatusCode::CREATED, Json(people.add(&by, new).await?)))
}

/// Show a person.
#[utoipa::path(get, path = "/users/{name}", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = UserView)))]
async fn show_user(
    State(people): Use<People>,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<UserView> {
    people.show(&by, &name).await.map(Json)
}

/// Change a person's role, groups, repositories or Slack id.
#[utoipa::path(patch, path = "/users/{name}", tag = "users", params(("name" = String, Path)),
    request_body = UserChange, responses((status = OK, body = UserView)))]
async fn update_user(
    State(people): Use<People>,
    by: Person,
    Path(name): Path<PersonName>,
    Body(change): Body<UserChange>,
) -> Answer<UserView> {
    people.update(&by, &name, change).await.map(Json)
}

/// Shut a person out, and end their sessions, links, tokens, pending votes and waivers for good.
#[utoipa::path(post, path = "/users/{name}/disable", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = UserView)))]
async fn disable_user(
    State(people): Use<People>,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<UserView> {
    people.disable(&by, &name).await.map(Json)
}

/// Let a disabled person in again.
#[utoipa::path(post, path = "/users/{name}/enable", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = UserView)))]
async fn enable_user(
    State(people): Use<People>,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<UserView> {
    people.enable(&by, &name).await.map(Json)
}

/// Give a person an identity at a sign-in provider, in place of any that they have.
#[utoipa::path(post, path = "/users/{name}/move", tag = "users", params(("name" = String, Path)),
    request_body = Identity, responses((status = OK, body = UserView)))]
async fn move_user(
    State(people): Use<People>,
    by: Person,
    Path(name): Path<PersonName>,
    Body(identity): Body<Identity>,
) -> Answer<UserView> {
    people.move_to(&by, &name, identity).await.map(Json)
}

/// List a person's API tokens, newest first.
#[utoipa::path(get, path = "/users/{name}/tokens", tag = "users", params(("name" = String, Path)),
    responses((status = OK, body = Vec<TokenView>)))]
async fn list_tokens(
    State(people): Use<People>,
    by: Person,
    Path(name): Path<PersonName>,
) -> Answer<Vec<TokenView>> {
    people.list_tokens(&by, &name).await.map(Json)
}

/// Issue another API token to a person.
#[utoipa::path(post, path = "/users/{name}/tokens", tag = "users", params(("name" = String, Path)),
    request_body = NewToken, responses((status = CREATED, body = IssuedToken)))]
async fn issue_token(
    State(people): Use<People>,
    by: Person,
    Path(name): Path<PersonName>,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    Ok((StatusCode::CREATED, Json(people.issue_token(&by, &name, new).await?)))
}

/// Revoke an API token, and sign its owner out of the console.
#[utoipa::path(post, path = "/users/{name}/tokens/{id}/revoke", tag = "users",
    params(("name" = String, Path), ("id" = String, Path)), responses((status = OK, body = TokenView)))]
async fn revoke_token(
    State(people): Use<People>,
    by: Person,
    Path((name, id)): Path<(PersonName, String)>,
) -> Answer<TokenView> {
    people.revoke_token(&by, &name, &id).await.map(Json)
}

/// Make a one-time link that signs in to the console.
#[utoipa::path(post, path = "/login-links", tag = "users", request_body = NewLink,
    responses((status = CREATED, body = Link)))]
async fn issue_link(
    State(people): Use<People>,
    by: Person,
    Body(new): Body<NewLink>,
) -> Result<(StatusCode, Json<Link>)> {
    Ok((StatusCode::CREATED, Json(people.link(&by, new).await?)))
}

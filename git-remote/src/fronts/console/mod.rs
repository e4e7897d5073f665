//! The pages that people use. They hold no rule of access: each calls the operation that the API calls.
//!
//! A handler returns the body of its page. `forms` stands before each handler: it requires a
//! session, checks the CSRF token of a POST, and has each form carried out once. `frame` puts the
//! navigation around the body.

mod addresses;
mod assets;
mod audit;
mod bypasses;
mod diff;
mod filters;
mod forms;
mod frame;
mod lists;
mod lock;
mod login;
mod missions;
mod overview;
mod paging;
mod pause;
mod people;
mod policies;
mod push;
mod retention;
mod templates;
mod tokens;
mod undo;
mod waivers;
mod why;

pub(super) use assets::STYLE;

use axum::{Router, middleware};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use super::{ForPeople, Use, sign_in};
use crate::domain::{Kind, Result};

type Routes = Router<ForPeople>;

pub(crate) fn routes(operations: ForPeople) -> Router {
    Router::new()
        .merge(lists::routes())
        .merge(push::routes())
        .merge(overview::routes())
        .merge(why::routes())
        .merge(undo::routes())
        .merge(waivers::routes())
        .merge(bypasses::routes())
        .merge(missions::routes())
        .merge(templates::routes())
        .merge(policies::routes())
        .merge(lock::routes())
        .merge(people::routes())
        .merge(tokens::routes())
        .merge(audit::routes())
        .merge(retention::routes())
        .merge(pause::routes())
        .method_not_allowed_fallback(addresses::other_method)
        .route_layer(middleware::from_fn_with_state(operations.clone(), forms::guard))
        .merge(login::routes())
        .merge(sign_in::routes(operations.sign_in.clone()))
        .fallback(addresses::unknown)
        .layer(middleware::from_fn_with_state(operations.clone(), frame::around))
        .merge(assets::routes())
        .layer(middleware::map_response(frame::protect))
        .with_state(operations)
}

/// A form field, unless it was left blank.
fn filled(field: &str) -> Option<String> {
    Some(field.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The items of a form field, typed with commas, spaces or line breaks between them.
fn items(field: &str) -> Vec<String> {
    field.split(|c: char| c == ',' || c.is_whitespace()).filter_map(filled).collect()
}

/// A name or id from a form field, unless that was left blank.
fn parsed<T: DeserializeOwned>(field: &str) -> Result<Option<T>> {
    let invalid = |why: value::Error| Kind::Invalid.error(why.to_string());
    filled(field).map(|text| T::deserialize(text.into_deserializer()).map_err(invalid)).transpose()
}

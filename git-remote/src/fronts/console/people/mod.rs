//! The list of people, and each person's page.

mod fields;

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, Use, filters,
    frame::{Answer, Page, Viewer},
    paging::{PageQuery, Paged, address},
    tokens::{self, Tokens},
};
use crate::{
    domain::{PersonName, Result, person::Role, text},
    fronts::sign_in::login_page,
    operations::people::{AddedUser, People, SignInProblem, UserSettings, UserView},
};
use fields::Fields;

const PAGE: usize = 100;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/people", get(list).post(add))
        .route("/people/{name}", get(show).post(update))
        .route("/people/{name}/disable", post(disable))
        .route("/people/{name}/enable", post(enable))
}

#[derive(Template)]
#[template(path = "people/list.html")]
struct List<'a> {
    viewer: &'a Viewer,
    page: Paged<UserView>,
    draft: &'a Fields,
    /// Always empty, since nobody else can have changed a new person.
    meanwhile: Fields,
}

#[derive(Template)]
#[template(path = "people/person.html")]
pub(super) struct Details<'a> {
    viewer: &'a Viewer,
    pub tokens: Tokens,
    draft: Fields,
    /// The values that someone else has set since the refused form was opened.
    meanwhile: Fields,
    done: Option<Done>,
    /// The fields that a save has left as another change made them.
    left: Vec<&'static str>,
}

/// What the form that led to a person's page did.
#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Done {
    Saved,
    Disabled,
    Enabled,
    Revoked,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DoneQuery {
    done: String,
    /// Some of `UserSettings::FIELDS`, with commas between them.
    left: String,
}

impl Done {
    pub fn redirect(self, name: &PersonName) -> Redirect {
        Redirect::to(&format!("/people/{name}?done={self}"))
    }
}

/// To the sign-in page, which says how the viewer's own act has ended their session.
pub(super) fn signed_out(why: SignInProblem) -> Redirect {
    Redirect::to(&login_page(&[("problem", &why.to_string())]))
}

impl<'a> Details<'a> {
    pub async fn load(people: &People, viewer: &'a Viewer, name: &PersonName) -> Result<Self> {
        let tokens = Tokens::load(people, viewer, name).await?;
        let draft = Fields::of(&UserSettings::from(&tokens.owner));
        Ok(Self {
            viewer,
            tokens,
            draft,
            meanwhile: Fields::default(),
            done: None,
            left: Vec::new(),
        })
    }

    pub fn page(&self) -> Result<Page> {
        Page::new(&self.tokens.owner.name, self)
    }

    /// Says what was done, unless the person's present state contradicts it.
    fn notice(&self) -> Option<String> {
        let UserView { name, role, disabled_at, .. } = &self.tokens.owner;
        Some(match (self.done?, *role, disabled_at) {
            (Done::Saved, Some(role), _) if self.tokens.are_own && role != Role::Admin => format!(
                "Saved. You are now {}, and can no longer change missions or people. Another admin can change that back.",
                role.with_article()
            ),
            (Done::Saved, Some(role), _) => format!("Saved. {name} is {}.", role.with_article()),
            (Done::Saved, None, _) => "Saved.".to_owned(),
            (Done::Disabled, _, Some(_)) => {
                format!("{name} is disabled. Their sign-ins, links and tokens have ended.")
            }
            (Done::Enabled, Some(_), None) => format!(
                "{name} is enabled. Their old tokens stay ended, so give them a sign-in link or a token below."
            ),
            (Done::Enabled, None, None) => format!("{name} is enabled."),
            (Done::Revoked, ..) => {
                format!("The token is revoked, and {name} is signed out of the console.")
            }
            (Done::Disabled | Done::Enabled, ..) => return None,
        })
    }
}

fn role_label(user: &UserView) -> String {
    match (user.role, user.disabled_at) {
        (_, Some(_)) => "disabled".to_owned(),
        (Some(role), _) => role.to_string(),
        (None, None) => "inactive".to_owned(),
    }
}

/// The repositories that the person sees, in at most about `longest` bytes.
fn reach(user: &UserView, longest: usize) -> String {
    match user.repositories.is_empty() {
        true if user.given_role == Some(Role::Launcher) => "only its own missions".to_owned(),
        true => "all repositories".to_owned(),
        false => text::cut(&user.repositories.join(", "), longest),
    }
}

async fn list_page(people: &People, viewer: &Viewer, from: usize, draft: &Fields) -> Result<Page> {
    let page = Paged::of(people.list(&viewer.person).await?, from, PAGE);
    Page::new("People", &List { viewer, page, draft, meanwhile: Fields::default() })
}

async fn list(
    State(people): Use<People>,
    viewer: Viewer,
    Query(start): Query<PageQuery>,
) -> Answer {
    Ok(list_page(&people, &viewer, start.from, &Fields::default()).await?)
}

async fn add(State(people): Use<People>, viewer: Viewer, Form(draft): Form<Fields>) -> Answer {
    Ok(match async { people.add(&viewer.person, draft.as_new()?).await }.await {
        Ok(AddedUser { view, token, token_id }) => {
            tokens::new_token_page(&viewer, &view.name, &token, &token_id, None)?
        }
        Err(error) => list_page(&people, &viewer, 0, &draft).await?.with_error(error),
    })
}

async fn show(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
    Query(query): Query<DoneQuery>,
) -> Answer {
    let details = Details::load(&people, &viewer, &name).await?;
    let is_left = |field: &&str| query.left.split(',').any(|it| it == *field);
    let left = UserSettings::FIELDS.into_iter().filter(is_left).collect();
    Ok(Details { done: query.done.parse().ok(), left, ..details }.page()?)
}

async fn update(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
    Form(typed): Form<Fields>,
) -> Answer<Response> {
    let save = async {
        let change = typed.as_change()?;
        let user = people.update(&viewer.person, &name, change.clone()).await?;
        Ok((change.left_to_others(&UserSettings::from(&user)).join(","), user))
    };
    Ok(match save.await {
        Ok((_, user)) if user.name == viewer.person.name && user.role.is_none() => {
            signed_out(SignInProblem::GaveUpRole).into_response()
        }
        Ok((left, user)) => {
            let query = [("done", &*Done::Saved.to_string()), ("left", &left)];
            Redirect::to(&address(&format!("/people/{}", user.name), &query)).into_response()
        }
        Err(error) => {
            let details = Details::load(&people, &viewer, &name).await?;
            let (draft, meanwhile) = typed.over(&UserSettings::from(&details.tokens.owner));
            Details { draft, meanwhile, ..details }.page()?.with_error(error).into_response()
        }
    })
}

async fn disable(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
) -> Answer<Redirect> {
    let user = people.disable(&viewer.person, &name).await?;
    Ok(match user.name == viewer.person.name {
        true => signed_out(SignInProblem::DisabledSelf),
        false => Done::Disabled.redirect(&user.name),
    })
}

async fn enable(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
) -> Answer<Redirect> {
    let user = people.enable(&viewer.person, &name).await?;
    Ok(Done::Enabled.redirect(&user.name))
}

//! Reviewers and admins.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
    items,
    paging::{PageQuery, Paged},
    parsed,
};
use crate::{
    domain::{Kind, PersonName, Result, text},
    operations::people::{AddedUser, NewUser, People, UserChange, UserView},
};

const PAGE: usize = 100;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/people", get(list).post(add))
        .route("/people/{name}", get(show).post(update))
        .route("/people/{name}/disable", post(disable))
        .route("/people/{name}/enable", post(enable))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    /// Blank: whatever their provider's groups give.
    role: String,
    groups: String,
    repositories: String,
    slack_id: String,
}

impl Fields {
    fn of(user: &UserView) -> Self {
        Self {
            name: user.name.to_string(),
            role: user.given_role.map(|role| role.to_string()).unwrap_or_default(),
            groups: user.groups.join(", "),
            repositories: user.repositories.join(" "),
            slack_id: user.slack_id.clone().unwrap_or_default(),
        }
    }

    /// A group's name may have spaces.
    fn groups(&self) -> Vec<String> {
        self.groups.split(',').filter_map(filled).collect()
    }

    fn as_new(&self) -> Result<NewUser> {
        Ok(NewUser {
            name: self.name.parse().map_err(|why: String| Kind::Invalid.error(why))?,
            role: parsed(&self.role)?,
            groups: self.groups(),
            repositories: items(&self.repositories),
            slack_id: filled(&self.slack_id),
            identity: None,
        })
    }

    fn as_change(&self) -> Result<UserChange> {
        Ok(UserChange {
            role: parsed(&self.role)?,
            role_from_provider: filled(&self.role).is_none(),
            groups: Some(self.groups()),
            repositories: Some(items(&self.repositories)),
            slack_id: Some(self.slack_id.clone()),
        })
    }
}

#[derive(Template)]
#[template(path = "people/list.html")]
struct List<'a> {
    viewer: &'a Viewer,
    page: Paged<UserView>,
    draft: &'a Fields,
}

#[derive(Template)]
#[template(path = "people/person.html")]
struct Details<'a> {
    viewer: &'a Viewer,
    user: &'a UserView,
    draft: &'a Fields,
}

/// A new person's API token, shown this once.
#[derive(Template)]
#[template(path = "people/token.html")]
struct NewTokenPage<'a> {
    added: AddedUser,
    url: &'a str,
}

impl NewTokenPage<'_> {
    fn login_command(&self) -> String {
        let url = text::shell_word(self.url);
        format!("VAUBAAN_URL={url} VAUBAAN_TOKEN={} vaubaan login", self.added.token)
    }
}

fn role_label(user: &UserView) -> String {
    match (user.role, user.disabled_at) {
        (_, Some(_)) => "disabled".to_owned(),
        (Some(role), _) => role.to_string(),
        (None, None) => "inactive".to_owned(),
    }
}

async fn list_page(people: &People, viewer: &Viewer, from: usize, draft: &Fields) -> Result<Page> {
    let page = Paged::of(people.list(&viewer.person).await?, from, PAGE);
    Page::new("People", &List { viewer, page, draft })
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
        Ok(added) => Page::new("New API token", &NewTokenPage { added, url: viewer.urls.base() })?,
        Err(error) => list_page(&people, &viewer, 0, &draft).await?.with_error(error),
    })
}

async fn person_page(
    people: &People,
    viewer: &Viewer,
    name: &PersonName,
    typed: Option<Fields>,
) -> Result<Page> {
    let user = people.show(&viewer.person, name).await?;
    let draft = typed.unwrap_or_else(|| Fields::of(&user));
    Page::new(name, &Details { viewer, user: &user, draft: &draft })
}

async fn show(State(people): Use<People>, viewer: Viewer, Path(name): Path<PersonName>) -> Answer {
    Ok(person_page(&people, &viewer, &name, None).await?)
}

async fn update(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
    Form(draft): Form<Fields>,
) -> Answer<Response> {
    let change = async { people.update(&viewer.person, &name, draft.as_change()?).await };
    Ok(match change.await {
        Ok(_) => Redirect::to("/people").into_response(),
        Err(error) => person_page(&people, &viewer, &name, Some(draft))
            .await?
            .with_error(error)
            .into_response(),
    })
}

async fn disable(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
) -> Answer<Redirect> {
    people.disable(&viewer.person, &name).await?;
    Ok(Redirect::to("/people"))
}

async fn enable(
    State(people): Use<People>,
    viewer: Viewer,
    Path(name): Path<PersonName>,
) -> Answer<Redirect> {
    people.enable(&viewer.person, &name).await?;
    Ok(Redirect::to("/people"))
}

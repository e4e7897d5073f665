//! Reviewers and admins.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, filled, filters,
    frame::{Answer, Page, Visit},
    items,
    paging::{Paged, Start},
    parsed,
};
use crate::{
    error::{Kind, Result},
    ids::PersonName,
    people::manage::{self, AddedUser, NewUser, UserChange, UserView},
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
struct Draft {
    name: String,
    /// Blank: whatever their provider's groups give.
    role: String,
    groups: String,
    repositories: String,
    slack_id: String,
}

impl Draft {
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
    visit: &'a Visit,
    page: Paged<UserView>,
    draft: &'a Draft,
}

#[derive(Template)]
#[template(path = "people/person.html")]
struct Details<'a> {
    visit: &'a Visit,
    user: &'a UserView,
    draft: &'a Draft,
}

/// A new person's API token, shown this once.
#[derive(Template)]
#[template(path = "people/token.html")]
struct Welcome<'a> {
    added: AddedUser,
    url: &'a str,
}

impl Welcome<'_> {
    fn login_command(&self) -> String {
        let url = crate::text::shell_word(self.url);
        format!("VAUBAAN_URL={url} VAUBAAN_TOKEN={} vaubaan login", self.added.token)
    }
}

fn standing(user: &UserView) -> String {
    match (user.role, user.disabled_at) {
        (_, Some(_)) => "disabled".to_owned(),
        (Some(role), _) => role.to_string(),
        (None, None) => "inactive".to_owned(),
    }
}

async fn list_page(visit: &Visit, from: usize, draft: &Draft) -> Result<Page> {
    let page = Paged::of(manage::list(&visit.gateway, &visit.person).await?, from, PAGE);
    Page::new("People", &List { visit, page, draft })
}

async fn list(visit: Visit, Query(start): Query<Start>) -> Answer {
    Ok(list_page(&visit, start.from, &Draft::default()).await?)
}

async fn add(visit: Visit, Form(draft): Form<Draft>) -> Answer {
    Ok(match async { manage::add(&visit.gateway, &visit.person, draft.as_new()?).await }.await {
        Ok(added) => Page::new("New API token", &Welcome { added, url: &visit.gateway.url })?,
        Err(error) => list_page(&visit, 0, &draft).await?.despite(error),
    })
}

async fn person_page(visit: &Visit, name: &PersonName, typed: Option<Draft>) -> Result<Page> {
    let user = manage::show(&visit.gateway, &visit.person, name).await?;
    let draft = typed.unwrap_or_else(|| Draft::of(&user));
    Page::new(name, &Details { visit, user: &user, draft: &draft })
}

async fn show(visit: Visit, Path(name): Path<PersonName>) -> Answer {
    Ok(person_page(&visit, &name, None).await?)
}

async fn update(
    visit: Visit,
    Path(name): Path<PersonName>,
    Form(draft): Form<Draft>,
) -> Answer<Response> {
    let change =
        async { manage::update(&visit.gateway, &visit.person, &name, draft.as_change()?).await };
    Ok(match change.await {
        Ok(_) => Redirect::to("/people").into_response(),
        Err(error) => person_page(&visit, &name, Some(draft)).await?.despite(error).into_response(),
    })
}

async fn disable(visit: Visit, Path(name): Path<PersonName>) -> Answer<Redirect> {
    manage::disable(&visit.gateway, &visit.person, &name).await?;
    Ok(Redirect::to("/people"))
}

async fn enable(visit: Visit, Path(name): Path<PersonName>) -> Answer<Redirect> {
    manage::enable(&visit.gateway, &visit.person, &name).await?;
    Ok(Redirect::to("/people"))
}

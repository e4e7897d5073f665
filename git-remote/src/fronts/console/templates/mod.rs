//! The list of templates, and a template's page, where a mission is created from it.

mod fields;

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};

use super::{
    Routes, Use, filters,
    frame::{Answer, Page, Viewer},
    missions::first_key_page,
    paging::{PageQuery, Paged},
};
use crate::{
    domain::{Kind, Result, TemplateName},
    operations::missions::{Missions, TemplateInFull, TemplateView},
};
use fields::{Fields, MissionFields};

const PAGE: usize = 100;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/templates", get(list).post(create))
        // No template's name starts with `_`.
        .route("/templates/_new", get(new_form))
        .route("/templates/{name}", get(show).post(update))
        .route("/templates/{name}/remove", post(remove))
        .route("/templates/{name}/missions", post(launch))
}

#[derive(Template)]
#[template(path = "templates/list.html")]
struct List<'a> {
    viewer: &'a Viewer,
    page: Paged<TemplateView>,
}

#[derive(Template)]
#[template(path = "templates/new.html")]
struct NewForm<'a> {
    viewer: &'a Viewer,
    draft: Fields,
}

#[derive(Template)]
#[template(path = "templates/template.html")]
struct Details<'a> {
    viewer: &'a Viewer,
    about: TemplateInFull,
    draft: Fields,
    mission: MissionFields,
}

impl<'a> Details<'a> {
    async fn load(missions: &Missions, viewer: &'a Viewer, name: &TemplateName) -> Result<Self> {
        let about = missions.show_template(&viewer.person, name).await?;
        Ok(Self { viewer, draft: Fields::of(&about), about, mission: MissionFields::default() })
    }

    fn page(&self) -> Result<Page> {
        Page::new(format!("Template {}", self.about.template.name), self)
    }
}

fn to_page(name: &TemplateName) -> Response {
    Redirect::to(&format!("/templates/{name}")).into_response()
}

async fn list(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Query(start): Query<PageQuery>,
) -> Answer {
    let page = Paged::of(missions.list_templates(&viewer.person).await?, start.from, PAGE);
    Ok(Page::new("Templates", &List { viewer: &viewer, page })?)
}

fn new_page(viewer: &Viewer, draft: Fields) -> Result<Page> {
    viewer.person.require_admin()?;
    Page::new("New template", &NewForm { viewer, draft })
}

async fn new_form(viewer: Viewer) -> Answer {
    Ok(new_page(&viewer, Fields::default())?)
}

async fn create(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Form(draft): Form<Fields>,
) -> Answer<Response> {
    Ok(match async { missions.create_template(&viewer.person, draft.as_new()?).await }.await {
        Ok(created) => to_page(&created.template.name),
        Err(error) => new_page(&viewer, draft)?.with_error(error).into_response(),
    })
}

async fn show(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<TemplateName>,
) -> Answer {
    Ok(Details::load(&missions, &viewer, &name).await?.page()?)
}

async fn update(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<TemplateName>,
    Form(mut draft): Form<Fields>,
) -> Answer<Response> {
    let save = async { missions.update_template(&viewer.person, &name, draft.as_change()?).await };
    let Err(error) = save.await else { return Ok(to_page(&name)) };
    let details = Details::load(&missions, &viewer, &name).await?;
    if error.kind == Kind::Conflict {
        draft = draft.over(Fields::of(&details.about));
    }
    Ok(Details { draft, ..details }.page()?.with_error(error).into_response())
}

async fn remove(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<TemplateName>,
) -> Answer<Redirect> {
    match missions.remove_template(&viewer.person, &name).await {
        // On a stale page the template is gone already, which is what was asked for.
        Err(error) if error.kind != Kind::NotFound => Err(error.into()),
        _ => Ok(Redirect::to("/templates")),
    }
}

async fn launch(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<TemplateName>,
    Form(mission): Form<MissionFields>,
) -> Answer {
    Ok(match async { missions.create(&viewer.person, mission.as_new(&name)?).await }.await {
        Ok(created) => first_key_page(&viewer, created)?,
        Err(error) => {
            let details = Details::load(&missions, &viewer, &name).await?;
            Details { mission, ..details }.page()?.with_error(error)
        }
    })
}

//! Templates. A mission is created from one by the route that creates any mission.

use axum::{Json, extract::State, http::StatusCode};
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    extract::{Body, Path},
};
use crate::{
    domain::{Person, Result, TemplateName},
    operations::missions::{Missions, NewTemplate, TemplateChange, TemplateInFull, TemplateView},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_templates, create_template)).routes(routes!(
        show_template,
        update_template,
        remove_template
    ))
}

/// List templates, by name. A launcher gets those that name it.
#[utoipa::path(get, path = "/templates", tag = "templates", responses((status = OK, body = Vec<TemplateView>)))]
async fn list_templates(State(missions): Use<Missions>, by: Person) -> Answer<Vec<TemplateView>> {
    missions.list_templates(&by).await.map(Json)
}

/// Create a template, from which its launchers may create missions.
#[utoipa::path(post, path = "/templates", tag = "templates", request_body = NewTemplate,
    responses((status = CREATED, body = TemplateInFull)))]
async fn create_template(
    State(missions): Use<Missions>,
    by: Person,
    Body(new): Body<NewTemplate>,
) -> Result<(StatusCode, Json<TemplateInFull>)> {
    Ok((StatusCode::CREATED, Json(missions.create_template(&by, new).await?)))
}

/// Show a template.
#[utoipa::path(get, path = "/templates/{name}", tag = "templates", params(("name" = String, Path)),
    responses((status = OK, body = TemplateInFull)))]
async fn show_template(
    State(missions): Use<Missions>,
    by: Person,
    Path(name): Path<TemplateName>,
) -> Answer<TemplateInFull> {
    missions.show_template(&by, &name).await.map(Json)
}

/// Change a template. The missions that were created from it stay as they are.
#[utoipa::path(patch, path = "/templates/{name}", tag = "templates", params(("name" = String, Path)),
    request_body = TemplateChange, responses((status = OK, body = TemplateInFull)))]
async fn update_template(
    State(missions): Use<Missions>,
    by: Person,
    Path(name): Path<TemplateName>,
    Body(change): Body<TemplateChange>,
) -> Answer<TemplateInFull> {
    missions.update_template(&by, &name, change).await.map(Json)
}

/// Remove a template, and show it as it was. The missions that were created from it stay as they are.
#[utoipa::path(delete, path = "/templates/{name}", tag = "templates", params(("name" = String, Path)),
    responses((status = OK, body = TemplateView)))]
async fn remove_template(
    State(missions): Use<Missions>,
    by: Person,
    Path(name): Path<TemplateName>,
) -> Answer<TemplateView> {
    missions.remove_template(&by, &name).await.map(Json)
}

//! Missions and keys.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    exchange::Finisher,
    extract::{Body, Labelled, Path, Query},
    pages,
};
use crate::{
    domain::{
        KeyId, MissionName, Person, PersonName, Result, TemplateName,
        mission::{Filter, MissionState},
        push::undo::{MissionUndo, Undo},
    },
    operations::{
        missions::{
            CheckedPolicy, CreatedMission, IssuedKey, KeyView, MissionChange, MissionInFull,
            MissionView, Missions, NewKey, NewMission, PolicyCheck, Rotation,
        },
        push::Undoer,
    },
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_missions, create_mission))
        .routes(routes!(show_mission, update_mission))
        .routes(routes!(check_policy))
        .routes(routes!(finish_mission))
        .routes(routes!(stop_mission))
        .routes(routes!(undo_mission))
        .routes(routes!(issue_key))
        .routes(routes!(list_keys))
        .routes(routes!(rotate_key))
        .routes(routes!(revoke_key))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// Part of a mission's name or of one of its repositories, in any letter case. A whole `OWNER/REPO`
    /// also finds the missions that reach it by a wildcard.
    search: Option<String>,
    #[param(inline)]
    state: Option<MissionState>,
    /// Only those that were created from this template.
    #[param(value_type = Option<String>)]
    template: Option<TemplateName>,
    /// Only those that this person created.
    #[param(value_type = Option<String>)]
    created_by: Option<PersonName>,
    /// The last mission of the previous page.
    #[param(value_type = Option<String>)]
    before: Option<MissionName>,
    /// The size of a page, at most 1,000. Without it, all missions come in one answer.
    limit: Option<u32>,
}

/// List missions, newest first. A launcher gets those that it created.
#[utoipa::path(get, path = "/missions", tag = "missions", params(Listing, Labelled),
    responses((status = OK, body = Vec<MissionView>)))]
async fn list_missions(
    State(missions): Use<Missions>,
    by: Person,
    Query(Listing { search, state, template, created_by, before, limit }): Query<Listing>,
    Labelled { label: labels }: Labelled,
) -> Result<Response> {
    let filter = Filter { search, state, labels, template, created_by };
    let page = move |before: Option<MissionName>, limit| {
        let (missions, by, filter) = (missions.clone(), by.clone(), filter.clone());
        async move { missions.list(&by, &filter, before.as_ref(), limit).await }
    };
    pages::answer((before, limit), |it: &MissionView| it.name.clone(), page).await
}

/// Create a mission, with its first key.
#[utoipa::path(post, path = "/missions", tag = "missions", request_body = NewMission,
    responses((status = CREATED, body = CreatedMission)))]
async fn create_mission(
    State(missions): Use<Missions>,
    by: Person,
    Body(new): Body<NewMission>,
) -> Result<(StatusCode, Json<CreatedMission>)> {
    Ok((StatusCode::CREATED, Json(missions.create(&by, new).await?)))
}

/// Show a mission, with its keys and policy versions.
#[utoipa::path(get, path = "/missions/{name}", tag = "missions", params(("name" = String, Path)),
    responses((status = OK, body = MissionInFull)))]
async fn show_mission(
    State(missions): Use<Missions>,
    by: Person,
    Path(name): Path<MissionName>,
) -> Answer<MissionInFull> {
    missions.show(&by, &name).await.map(Json)
}

/// Change a mission. A changed policy becomes a new version.
#[utoipa::path(patch, path = "/missions/{name}", tag = "missions", params(("name" = String, Path)),
    request_body = MissionChange, responses((status = OK, body = MissionInFull)))]
async fn update_mission(
    State(missions): Use<Missions>,
    by: Person,
    Path(name): Path<MissionName>,
    Body(change): Body<MissionChange>,
) -> Answer<MissionInFull> {
    missions.update(&by, &name, change).await.map(Json)
}

/// Get the warnings that creating or changing a mission would give. Changes nothing.
#[utoipa::path(post, path = "/policy-check", tag = "missions", request_body = PolicyCheck,
    responses((status = OK, body = CheckedPolicy)))]
async fn check_policy(
    State(missions): Use<Missions>,
    by: Person,
    Body(check): Body<PolicyCheck>,
) -> Answer<CheckedPolicy> {
    missions.check_policy(&by, check).await.map(Json)
}

/// Finish a mission: its keys stop working, and its held pushes still land on approval.
///
/// A mission that was finished or stopped already stays as it is. For a mission that a workload's
/// token started, the Bearer token may be the mission's own key.
#[utoipa::path(post, path = "/missions/{name}/finish", tag = "missions", params(("name" = String, Path)),
    responses((status = OK, body = MissionInFull)))]
async fn finish_mission(
    State(missions): Use<Missions>,
    Finisher(by): Finisher,
    Path(name): Path<MissionName>,
) -> Answer<MissionInFull> {
    missions.finish(&by, &name).await.map(Json)
}

/// Stop a mission for good, and cancel its waiting pushes.
#[utoipa::path(post, path = "/missions/{name}/stop", tag = "missions", params(("name" = String, Path)),
    responses((status = OK, body = MissionInFull)))]
async fn stop_mission(
    State(missions): Use<Missions>,
    by: Person,
    Path(name): Path<MissionName>,
) -> Answer<MissionInFull> {
    missions.stop(&by, &name).await.map(Json)
}

/// Restore the refs that a mission has moved since a given time.
#[utoipa::path(post, path = "/missions/{name}/undo", tag = "missions", params(("name" = String, Path)),
    request_body = MissionUndo, responses((status = OK, body = Undo)))]
async fn undo_mission(
    State(undoer): Use<Undoer>,
    by: Person,
    Path(name): Path<MissionName>,
    Body(span): Body<MissionUndo>,
) -> Answer<Undo> {
    undoer.undo_mission(&by, &name, span).await.map(Json)
}

/// Issue another key to a mission.
#[utoipa::path(post, path = "/missions/{name}/keys", tag = "keys", params(("name" = String, Path)),
    request_body = NewKey, responses((status = CREATED, body = IssuedKey)))]
async fn issue_key(
    State(missions): Use<Missions>,
    by: Person,
    Path(name): Path<MissionName>,
    Body(new): Body<NewKey>,
) -> Result<(StatusCode, Json<IssuedKey>)> {
    Ok((StatusCode::CREATED, Json(missions.issue_key(&by, &name, new).await?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct KeyFilter {
    #[param(value_type = Option<String>)]
    mission: Option<MissionName>,
    /// The last key of the previous page.
    #[param(value_type = Option<String>)]
    before: Option<KeyId>,
    /// The size of a page, at most 1,000. Without it, all keys come in one answer.
    limit: Option<u32>,
}

/// List keys, newest first.
#[utoipa::path(get, path = "/keys", tag = "keys", params(KeyFilter), responses((status = OK, body = Vec<KeyView>)))]
async fn list_keys(
    State(missions): Use<Missions>,
    by: Person,
    Query(KeyFilter { mission, before, limit }): Query<KeyFilter>,
) -> Result<Response> {
    let page = move |before: Option<KeyId>, limit| {
        let (missions, by, mission) = (missions.clone(), by.clone(), mission.clone());
        async move { missions.list_keys(&by, mission.as_ref(), before.as_ref(), limit).await }
    };
    pages::answer((before, limit), |it: &KeyView| it.id.clone(), page).await
}

/// Replace a key.
#[utoipa::path(post, path = "/keys/{id}/rotate", tag = "keys", params(("id" = String, Path)),
    request_body = Rotation, responses((status = OK, body = IssuedKey)))]
async fn rotate_key(
    State(missions): Use<Missions>,
    by: Person,
    Path(id): Path<KeyId>,
    Body(rotation): Body<Rotation>,
) -> Answer<IssuedKey> {
    missions.rotate_key(&by, &id, rotation).await.map(Json)
}

/// Revoke a key, and cancel its waiting pushes.
#[utoipa::path(post, path = "/keys/{id}/revoke", tag = "keys", params(("id" = String, Path)),
    responses((status = OK, body = KeyView)))]
async fn revoke_key(
    State(missions): Use<Missions>,
    by: Person,
    Path(id): Path<KeyId>,
) -> Answer<KeyView> {
    missions.revoke_key(&by, &id).await.map(Json)
}

//! Pushes: reading, deciding, undoing and pausing.

use axum::{Json, extract::State};
use github_client::RepoName;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Answer, Routes, Shared,
    extract::{Body, Path, Query},
};
use crate::{
    gateway::Gateway,
    ids::{MissionName, PushId},
    people::Person,
    push::{
        self, Caller, Filter, Push,
        decide::{self, Ballot},
        diff::{self, Patches},
        pause::{self, Pause},
        undo::{self, Undo},
        view::{self, Record},
    },
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_pushes))
        .routes(routes!(show_push))
        .routes(routes!(show_diff))
        .routes(routes!(approve_push))
        .routes(routes!(reject_push))
        .routes(routes!(cancel_push))
        .routes(routes!(waive_secret))
        .routes(routes!(undo_push))
        .routes(routes!(drop_restore_points))
        .routes(routes!(show_pause, set_pause))
}

async fn whole(gateway: &Gateway, push: Push) -> Answer<Record> {
    Record::whole(gateway, push).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    state: Option<push::State>,
    #[param(value_type = Option<String>)]
    mission: Option<MissionName>,
    #[param(value_type = Option<String>)]
    repository: Option<RepoName>,
    /// The last push of the previous page.
    #[param(value_type = Option<String>)]
    before: Option<PushId>,
    /// Default 100, at most 1,000.
    limit: Option<u32>,
}

/// List pushes, newest first.
#[utoipa::path(get, path = "/pushes", tag = "pushes", params(Listing), responses((status = OK, body = Vec<Record>)))]
async fn list_pushes(
    State(gateway): Shared,
    by: Person,
    Query(listing): Query<Listing>,
) -> Answer<Vec<Record>> {
    let Listing { state, mission, repository, before, limit } = listing;
    let filter = Filter { state, mission, repository };
    let pushes =
        view::list(&gateway, Caller::Person(&by), filter, before.as_ref(), limit.unwrap_or(100))
            .await?;
    Ok(Json(pushes.into_iter().map(|push| Record::brief(&gateway, push)).collect()))
}

/// Show a push in full.
#[utoipa::path(get, path = "/pushes/{id}", tag = "pushes", params(("id" = String, Path)), responses((status = OK, body = Record)))]
async fn show_push(State(gateway): Shared, by: Person, Path(id): Path<PushId>) -> Answer<Record> {
    let push = push::get(&mut *gateway.store.read().await?, Caller::Person(&by), &id).await?;
    whole(&gateway, push).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Page {
    offset: Option<usize>,
    /// At most 100, which is the default.
    limit: Option<usize>,
}

/// Show a page of a push's diff, flagged changes first.
#[utoipa::path(get, path = "/pushes/{id}/diff", tag = "pushes", params(("id" = String, Path), Page),
    responses((status = OK, body = Patches)))]
async fn show_diff(
    State(gateway): Shared,
    by: Person,
    Path(id): Path<PushId>,
    Query(page): Query<Page>,
) -> Answer<Patches> {
    let (offset, limit) = (page.offset.unwrap_or(0), page.limit.unwrap_or(diff::MAX_FILES));
    diff::patches(&gateway, Caller::Person(&by), &id, offset, limit).await.map(Json)
}

/// Approve a held push, and wait for it to land.
///
/// It stays `held` if more approvals are due, and `landing` if GitHub cannot be reached for now.
#[utoipa::path(post, path = "/pushes/{id}/approve", tag = "pushes", params(("id" = String, Path)),
    request_body = Ballot, responses((status = OK, body = Record)))]
async fn approve_push(
    State(gateway): Shared,
    by: Person,
    Path(id): Path<PushId>,
    Body(ballot): Body<Ballot>,
) -> Answer<Record> {
    let approved = decide::approve(&gateway, &by, &id, ballot).await?;
    whole(&gateway, push::wait_for_landing(&gateway, approved).await).await
}

/// Reject a held push. One rejection is final.
#[utoipa::path(post, path = "/pushes/{id}/reject", tag = "pushes", params(("id" = String, Path)),
    request_body = Ballot, responses((status = OK, body = Record)))]
async fn reject_push(
    State(gateway): Shared,
    by: Person,
    Path(id): Path<PushId>,
    Body(ballot): Body<Ballot>,
) -> Answer<Record> {
    whole(&gateway, decide::reject(&gateway, &by, &id, ballot).await?).await
}

/// Cancel a push that has not been sent to land.
#[utoipa::path(post, path = "/pushes/{id}/cancel", tag = "pushes", params(("id" = String, Path)),
    responses((status = OK, body = Record)))]
async fn cancel_push(State(gateway): Shared, by: Person, Path(id): Path<PushId>) -> Answer<Record> {
    whole(&gateway, decide::cancel(&gateway, Caller::Person(&by), &id).await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Waiver {
    fingerprint: String,
}

/// Waive one of a push's secret findings, for its repository.
#[utoipa::path(post, path = "/pushes/{id}/waive", tag = "pushes", params(("id" = String, Path)),
    request_body = Waiver, responses((status = OK, body = Record)))]
async fn waive_secret(
    State(gateway): Shared,
    by: Person,
    Path(id): Path<PushId>,
    Body(waiver): Body<Waiver>,
) -> Answer<Record> {
    whole(&gateway, decide::waive(&gateway, &by, &id, &waiver.fingerprint).await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PushUndo {
    /// Only say what would be restored.
    #[serde(default)]
    dry_run: bool,
}

/// Restore the refs that a push moved.
#[utoipa::path(post, path = "/pushes/{id}/undo", tag = "pushes", params(("id" = String, Path)),
    request_body = PushUndo, responses((status = OK, body = Undo)))]
async fn undo_push(
    State(gateway): Shared,
    by: Person,
    Path(id): Path<PushId>,
    Body(how): Body<PushUndo>,
) -> Answer<Undo> {
    undo::undo_push(&gateway, &by, &id, how.dry_run).await.map(Json)
}

/// Drop a push's restore points before their time.
#[utoipa::path(delete, path = "/pushes/{id}/restore-points", tag = "pushes", params(("id" = String, Path)),
    responses((status = OK, body = Record)))]
async fn drop_restore_points(
    State(gateway): Shared,
    by: Person,
    Path(id): Path<PushId>,
) -> Answer<Record> {
    whole(&gateway, undo::drop_restore_points(&gateway, &by, &id).await?).await
}

/// Show whether pushes are paused.
#[utoipa::path(get, path = "/pause", tag = "pushes", responses((status = OK, body = Pause)))]
async fn show_pause(State(gateway): Shared, _: Person) -> Answer<Pause> {
    pause::get(&mut *gateway.store.read().await?).await.map(Json)
}

/// Pause or resume all pushes.
#[utoipa::path(put, path = "/pause", tag = "pushes", request_body = Pause, responses((status = OK, body = Pause)))]
async fn set_pause(State(gateway): Shared, by: Person, Body(wanted): Body<Pause>) -> Answer<Pause> {
    pause::set(&gateway, &by, wanted).await.map(Json)
}

//! Pushes: reading, deciding, undoing and pausing.

use axum::{Json, extract::State};
use pack_review::Bases;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Answer, Routes, Use,
    extract::{Body, Labelled, Path, Query},
};
use crate::{
    domain::{
        Hosts, MissionName, NamePart, Pause, Person, PushId, RepoAddress, RepoPart,
        diff::{Patches, RefChanges},
        push::{Ballot, Caller, Filter, PushView, Status, undo::Undo},
    },
    operations::{
        push::{Decided, Decisions, Diffs, Pushes, Undoer, diff::Selection},
        waivers::Waivers,
    },
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_pushes))
        .routes(routes!(show_push))
        .routes(routes!(wait_for_push))
        .routes(routes!(show_refs))
        .routes(routes!(show_diff))
        .routes(routes!(approve_push))
        .routes(routes!(reject_push))
        .routes(routes!(cancel_push))
        .routes(routes!(waive_secret))
        .routes(routes!(undo_push))
        .routes(routes!(drop_restore_points))
        .routes(routes!(show_pause, set_pause))
}

async fn whole(pushes: &Pushes, by: &Person, id: &PushId) -> Answer<PushView> {
    pushes.whole(Caller::Person(by), id).await.map(Json)
}

/// A decision that was stored is no failure, whatever the database does afterwards.
async fn after(decided: Decided, pushes: &Pushes, by: &Person) -> Answer<PushView> {
    Ok(Json(pushes.stored(Caller::Person(by), &decided).await.unwrap_or(decided.0)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    state: Option<Status>,
    #[param(value_type = Option<String>)]
    mission: Option<MissionName>,
    /// Part of a mission's name, in any letter case. A whole name means only that one.
    #[param(value_type = Option<String>)]
    mission_part: Option<NamePart>,
    #[param(value_type = Option<String>)]
    repository: Option<RepoAddress>,
    /// Part of a repository's name, in any letter case. A whole name means only that one.
    #[param(value_type = Option<String>)]
    repository_part: Option<RepoPart>,
    /// The last push of the previous page.
    #[param(value_type = Option<String>)]
    before: Option<PushId>,
    /// Default 100, at most 1,000.
    limit: Option<u32>,
}

/// List pushes, newest first.
#[utoipa::path(get, path = "/pushes", tag = "pushes", params(Listing, Labelled), responses((status = OK, body = Vec<PushView>)))]
async fn list_pushes(
    State(pushes): Use<Pushes>,
    State(hosts): State<Hosts>,
    by: Person,
    Query(listing): Query<Listing>,
    Labelled { label: labels }: Labelled,
) -> Answer<Vec<PushView>> {
    let Listing { state, mission, mission_part, repository, repository_part, before, limit } =
        listing;
    let (repository, repository_part) =
        (hosts.filter(repository)?, hosts.filter_part(repository_part)?);
    let filter = Filter { state, mission, mission_part, repository, repository_part, labels };
    pushes.list(Caller::Person(&by), filter, before.as_ref(), limit.unwrap_or(100)).await.map(Json)
}

/// Show a push in full.
#[utoipa::path(get, path = "/pushes/{id}", tag = "pushes", params(("id" = String, Path)), responses((status = OK, body = PushView)))]
async fn show_push(
    State(pushes): Use<Pushes>,
    by: Person,
    Path(id): Path<PushId>,
) -> Answer<PushView> {
    whole(&pushes, &by, &id).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// How long to wait. Default 50, at most 600.
    seconds: Option<u64>,
}

/// Wait until a push has ended, and show it in full.
///
/// When the time is up, or the gateway stops, the push is shown as it is. Ask again while its state is
/// `reviewing`, `held` or `landing`. A push that has landed is also waited for until the pull request
/// that it asked for has been opened or given up.
#[utoipa::path(get, path = "/pushes/{id}/wait", tag = "pushes", params(("id" = String, Path), Wait),
    responses((status = OK, body = PushView)))]
async fn wait_for_push(
    State(pushes): Use<Pushes>,
    by: Person,
    Path(id): Path<PushId>,
    Query(Wait { seconds }): Query<Wait>,
) -> Answer<PushView> {
    let seen = pushes.wait_for_end(Caller::Person(&by), &id, seconds).await?;
    after(Decided(seen), &pushes, &by).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Page {
    offset: Option<usize>,
    /// At most 100 patches or 20 refs, which is the default.
    limit: Option<usize>,
    /// Only this ref, and only the patches that turn its base into its new tip.
    #[serde(rename = "ref")]
    name: Option<String>,
    /// Take the one ref's old tip as its base.
    from_old_tip: Option<bool>,
}

impl From<Page> for Selection {
    fn from(Page { offset, limit, name, from_old_tip }: Page) -> Self {
        let bases = if from_old_tip == Some(true) { Bases::OldTips } else { Bases::Usual };
        Self { name, bases, offset: offset.unwrap_or(0), limit: limit.unwrap_or(usize::MAX) }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Renames {
    /// Give a renamed file one patch, with `old_path`, instead of a deletion and an addition.
    renames: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Against {
    /// Give the lines that differ from this push instead, such as one in `earlier`. Renames are not paired.
    #[param(value_type = Option<String>)]
    since: Option<PushId>,
}

/// Show a page of a push's diff, flagged changes first.
#[utoipa::path(get, path = "/pushes/{id}/diff", tag = "pushes", params(("id" = String, Path), Page, Renames, Against),
    responses((status = OK, body = Patches)))]
async fn show_diff(
    State(diffs): Use<Diffs>,
    by: Person,
    Path(id): Path<PushId>,
    Query(page): Query<Page>,
    Query(Renames { renames }): Query<Renames>,
    Query(Against { since }): Query<Against>,
) -> Answer<Patches> {
    if let Some(earlier) = since {
        return diffs
            .patches_since(Caller::Person(&by), &id, &earlier, page.into())
            .await
            .map(Json);
    }
    diffs.patches(Caller::Person(&by), &id, page.into(), renames == Some(true)).await.map(Json)
}

/// Show what a page of a push's refs gain and lose, their tags, and the bases of their diffs.
#[utoipa::path(get, path = "/pushes/{id}/refs", tag = "pushes", params(("id" = String, Path), Page),
    responses((status = OK, body = RefChanges)))]
async fn show_refs(
    State(diffs): Use<Diffs>,
    by: Person,
    Path(id): Path<PushId>,
    Query(page): Query<Page>,
) -> Answer<RefChanges> {
    diffs.refs(Caller::Person(&by), &id, page.into()).await.map(Json)
}

/// Approve a held push, and wait for it to land.
///
/// It stays `held` if more approvals are due, and `landing` if GitHub cannot be reached for now.
#[utoipa::path(post, path = "/pushes/{id}/approve", tag = "pushes", params(("id" = String, Path)),
    request_body = Ballot, responses((status = OK, body = PushView)))]
async fn approve_push(
    State(decisions): Use<Decisions>,
    State(pushes): Use<Pushes>,
    by: Person,
    Path(id): Path<PushId>,
    Body(ballot): Body<Ballot>,
) -> Answer<PushView> {
    after(decisions.approve_and_wait(&by, &id, ballot).await?, &pushes, &by).await
}

/// Reject a held push. One rejection is final.
#[utoipa::path(post, path = "/pushes/{id}/reject", tag = "pushes", params(("id" = String, Path)),
    request_body = Ballot, responses((status = OK, body = PushView)))]
async fn reject_push(
    State(decisions): Use<Decisions>,
    State(pushes): Use<Pushes>,
    by: Person,
    Path(id): Path<PushId>,
    Body(ballot): Body<Ballot>,
) -> Answer<PushView> {
    after(decisions.reject(&by, &id, ballot).await?, &pushes, &by).await
}

/// Cancel a push that has not been sent to land.
#[utoipa::path(post, path = "/pushes/{id}/cancel", tag = "pushes", params(("id" = String, Path)),
    responses((status = OK, body = PushView)))]
async fn cancel_push(
    State(decisions): Use<Decisions>,
    State(pushes): Use<Pushes>,
    by: Person,
    Path(id): Path<PushId>,
) -> Answer<PushView> {
    after(decisions.cancel(Caller::Person(&by), &id).await?, &pushes, &by).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Waiver {
    fingerprint: String,
}

/// Waive one of a push's secret findings, for its repository and wherever you may decide on that finding.
#[utoipa::path(post, path = "/pushes/{id}/waive", tag = "pushes", params(("id" = String, Path)),
    request_body = Waiver, responses((status = OK, body = PushView)))]
async fn waive_secret(
    State(pushes): Use<Pushes>,
    State(waivers): Use<Waivers>,
    by: Person,
    Path(id): Path<PushId>,
    Body(waiver): Body<Waiver>,
) -> Answer<PushView> {
    waivers.waive(&by, &id, &waiver.fingerprint).await?;
    whole(&pushes, &by, &id).await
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
    State(undoer): Use<Undoer>,
    by: Person,
    Path(id): Path<PushId>,
    Body(how): Body<PushUndo>,
) -> Answer<Undo> {
    undoer.undo_push(&by, &id, how.dry_run).await.map(Json)
}

/// Drop a push's restore points before their time.
#[utoipa::path(delete, path = "/pushes/{id}/restore-points", tag = "pushes", params(("id" = String, Path)),
    responses((status = OK, body = PushView)))]
async fn drop_restore_points(
    State(undoer): Use<Undoer>,
    State(pushes): Use<Pushes>,
    by: Person,
    Path(id): Path<PushId>,
) -> Answer<PushView> {
    after(undoer.drop_restore_points(&by, &id).await?, &pushes, &by).await
}

/// Show whether pushes are paused.
#[utoipa::path(get, path = "/pause", tag = "pushes", responses((status = OK, body = Pause)))]
async fn show_pause(State(decisions): Use<Decisions>, _: Person) -> Answer<Pause> {
    decisions.pause().await.map(Json)
}

/// Pause or resume all pushes.
#[utoipa::path(put, path = "/pause", tag = "pushes", request_body = Pause, responses((status = OK, body = Pause)))]
async fn set_pause(
    State(decisions): Use<Decisions>,
    by: Person,
    Body(wanted): Body<Pause>,
) -> Answer<Pause> {
    decisions.set_pause(&by, wanted).await.map(Json)
}

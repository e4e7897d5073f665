//! Issuing, rotating and revoking keys, and the page that shows a new key.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, State},
    response::Redirect,
    routing::post,
};
use serde::Deserialize;

use super::{RefusedForm, mission_page};
use crate::{
    domain::{
        KeyId, MissionName, PushId, Result, Time, Urls, mission::Validity,
        policy_warnings::Warning, text,
    },
    fronts::console::{
        Routes, Use, filled, filters,
        frame::{Answer, Page, Viewer},
    },
    operations::{
        missions::{CreatedMission, IssuedKey, KeyView, MissionView, Missions, NewKey, Rotation},
        push::Pushes,
    },
};

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/missions/{name}/keys", post(issue))
        .route("/keys/{id}/rotate", post(rotate))
        .route("/keys/{id}/revoke", post(revoke))
}

/// A new key, shown this once, with the set-up to copy.
#[derive(Template)]
#[template(path = "missions/key.html")]
struct NewKeyPage<'a> {
    urls: &'a Urls,
    mission: MissionView,
    key: String,
    id: KeyId,
    expires_at: Time,
    /// About the policy of a new mission.
    warnings: Vec<Warning>,
    replaced: Option<KeyView>,
    cancelled_pushes: Vec<PushId>,
    notes: Vec<String>,
}

impl NewKeyPage<'_> {
    fn setup_command(&self) -> String {
        let url = text::shell_word(self.urls.base());
        let forge = self
            .urls
            .forge_url
            .as_ref()
            .map(|it| text::shell_word(it.as_str().trim_end_matches('/')));
        let forge = forge.map(|url| format!(" --github-url {url}")).unwrap_or_default();
        format!("export VAUBAAN_KEY={}\nvaubaan setup --url {url}{forge} --apply", self.key)
    }

    fn page(&self) -> Result<Page> {
        Page::new(format!("New key for {}", self.mission.name), self)
    }
}

pub(in crate::fronts::console) fn first_key_page(
    viewer: &Viewer,
    created: CreatedMission,
) -> Result<Page> {
    let CreatedMission { mission, key, key_id: id, warnings } = created;
    let (urls, expires_at) = (&viewer.urls, mission.expires_at);
    let (replaced, cancelled_pushes, notes) = (None, Vec::new(), Vec::new());
    NewKeyPage { urls, mission, key, id, expires_at, warnings, replaced, cancelled_pushes, notes }
        .page()
}

async fn new_key_page(missions: &Missions, viewer: &Viewer, issued: IssuedKey) -> Result<Page> {
    let IssuedKey { view, key, replaced, cancelled_pushes, notes } = issued;
    let KeyView { id, mission, expires_at, .. } = view;
    let mission = missions.show(&viewer.person, &mission).await?.mission;
    let (urls, warnings) = (&viewer.urls, Vec::new());
    NewKeyPage { urls, mission, key, id, expires_at, warnings, replaced, cancelled_pushes, notes }
        .page()
}

/// How long a new key lasts, or a rotated one goes on working.
#[derive(Deserialize)]
struct DurationForm {
    #[serde(default)]
    duration: String,
}

async fn issue(
    State(missions): Use<Missions>,
    State(pushes): Use<Pushes>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Form(DurationForm { duration }): Form<DurationForm>,
) -> Answer {
    let new = NewKey { expires: filled(&duration) };
    Ok(match missions.issue_key(&viewer.person, &name, new).await {
        Ok(issued) => new_key_page(&missions, &viewer, issued).await?,
        Err(error) => {
            let form = Some(RefusedForm { key: None, duration: &duration });
            mission_page((&missions, &pushes), &viewer, &name, 0, form).await?.with_error(error)
        }
    })
}

async fn rotate(
    State(missions): Use<Missions>,
    State(pushes): Use<Pushes>,
    viewer: Viewer,
    Path(id): Path<KeyId>,
    Form(DurationForm { duration }): Form<DurationForm>,
) -> Answer {
    let rotation = Rotation { grace: filled(&duration) };
    Ok(match missions.rotate_key(&viewer.person, &id, rotation).await {
        Ok(issued) => new_key_page(&missions, &viewer, issued).await?,
        Err(error) => {
            let name = missions.mission_of_key(&viewer.person, &id).await?;
            let form = Some(RefusedForm { key: Some(&id), duration: &duration });
            mission_page((&missions, &pushes), &viewer, &name, 0, form).await?.with_error(error)
        }
    })
}

async fn revoke(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(id): Path<KeyId>,
) -> Answer<Redirect> {
    let revoked = missions.revoke_key(&viewer.person, &id).await?;
    Ok(Redirect::to(&format!("/missions/{}", revoked.mission)))
}

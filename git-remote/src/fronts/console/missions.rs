//! Missions and their keys.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query, State},
    response::Redirect,
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
    items,
    paging::{PageQuery, Paged},
};
use crate::{
    domain::{
        KeyId, Kind, MissionName, Result,
        mission::{PolicyVersion, Validity},
        text,
    },
    operations::missions::{
        KeyView, MissionInFull, MissionView, Missions, NewKey, NewMission, Rotation,
    },
};

const PAGE: usize = 100;

const PRESETS: [(&str, &str); 3] = [
    ("guarded", "Holds changes to CI, repository control and protected branches."),
    ("open", "Holds only workflow changes and rewrites of others' work."),
    ("hardened", "Denies most of that, and holds at the gateway."),
];

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/missions", get(list).post(create))
        .route("/missions/{name}", get(show))
        .route("/missions/{name}/stop", post(stop))
        .route("/missions/{name}/keys", post(issue))
        .route("/keys/{id}/rotate", post(rotate))
        .route("/keys/{id}/revoke", post(revoke))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    repositories: String,
    policy: String,
    policy_text: String,
    expires: String,
}

impl Fields {
    fn read(&self) -> Result<NewMission> {
        let policy_text = filled(&self.policy_text);
        Ok(NewMission {
            name: self.name.parse().map_err(|why: String| Kind::Invalid.error(why))?,
            repositories: items(&self.repositories),
            policy: filled(&self.policy).filter(|_| policy_text.is_none()),
            policy_text,
            expires: filled(&self.expires),
            signing_keys: Vec::new(),
        })
    }
}

#[derive(Template)]
#[template(path = "missions/list.html")]
struct List<'a> {
    viewer: &'a Viewer,
    page: Paged<MissionView>,
    draft: &'a Fields,
}

#[derive(Template)]
#[template(path = "missions/mission.html")]
struct Details<'a> {
    viewer: &'a Viewer,
    mission: MissionView,
    keys: Paged<KeyView>,
    policy: Option<&'a PolicyVersion>,
}

/// A new key, shown this once, with the set-up to copy.
#[derive(Template)]
#[template(path = "missions/key.html")]
struct NewKeyPage<'a> {
    mission: MissionView,
    key: &'a str,
    url: &'a str,
}

impl NewKeyPage<'_> {
    fn clone_commands(&self) -> Vec<String> {
        let with_key = format!("://agent:{}@", self.key);
        let command = |remote: &String| {
            format!("git clone {}", text::shell_word(&remote.replacen("://", &with_key, 1)))
        };
        self.mission.remotes.iter().map(command).collect()
    }

    fn setup_command(&self) -> String {
        let url = text::shell_word(self.url);
        format!("export VAUBAAN_KEY={}\nvaubaan setup --url {url} --apply", self.key)
    }
}

async fn new_key_page(
    missions: &Missions,
    viewer: &Viewer,
    name: &MissionName,
    key: &str,
) -> Answer {
    let mission = missions.show(&viewer.person, name).await?.mission;
    Ok(Page::new(
        format!("New key for {name}"),
        &NewKeyPage { mission, key, url: viewer.urls.base() },
    )?)
}

async fn list_page(
    missions: &Missions,
    viewer: &Viewer,
    from: usize,
    draft: &Fields,
) -> Result<Page> {
    let page = Paged::of(missions.list(&viewer.person).await?, from, PAGE);
    Page::new("Missions", &List { viewer, page, draft })
}

async fn list(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Query(start): Query<PageQuery>,
) -> Answer {
    Ok(list_page(&missions, &viewer, start.from, &Fields::default()).await?)
}

async fn create(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Form(draft): Form<Fields>,
) -> Answer {
    match async { missions.create(&viewer.person, draft.read()?).await }.await {
        Ok(created) => new_key_page(&missions, &viewer, &created.mission.name, &created.key).await,
        Err(error) => Ok(list_page(&missions, &viewer, 0, &draft).await?.with_error(error)),
    }
}

async fn show(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Query(start): Query<PageQuery>,
) -> Answer {
    let MissionInFull { mission, keys, policies } = missions.show(&viewer.person, &name).await?;
    let keys = Paged::of(keys, start.from, PAGE);
    Ok(Page::new(name, &Details { viewer: &viewer, mission, keys, policy: policies.first() })?)
}

async fn stop(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
) -> Answer<Redirect> {
    missions.stop(&viewer.person, &name).await?;
    Ok(Redirect::to(&format!("/missions/{name}")))
}

/// How long a new key lasts, or a rotated one goes on working.
#[derive(Deserialize)]
struct DurationForm {
    #[serde(default)]
    duration: String,
}

async fn issue(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Form(form): Form<DurationForm>,
) -> Answer {
    let new = NewKey { expires: filled(&form.duration) };
    let issued = missions.issue_key(&viewer.person, &name, new).await?;
    new_key_page(&missions, &viewer, &name, &issued.key).await
}

async fn rotate(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(id): Path<KeyId>,
    Form(form): Form<DurationForm>,
) -> Answer {
    let rotation = Rotation { grace: filled(&form.duration) };
    let issued = missions.rotate_key(&viewer.person, &id, rotation).await?;
    new_key_page(&missions, &viewer, &issued.view.mission, &issued.key).await
}

async fn revoke(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(id): Path<KeyId>,
) -> Answer<Redirect> {
    let revoked = missions.revoke_key(&viewer.person, &id).await?;
    Ok(Redirect::to(&format!("/missions/{}", revoked.mission)))
}

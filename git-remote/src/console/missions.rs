//! Missions and their keys.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, Query},
    response::Redirect,
    routing::{get, post},
};
use serde::Deserialize;

use super::{
    Routes, filled, filters,
    frame::{Answer, Page, Visit},
    items,
    paging::{Paged, Start},
};
use crate::{
    error::{Kind, Result},
    ids::{KeyId, MissionName},
    missions::{
        PolicyVersion, Standing,
        keys::{self, KeyView, NewKey, Rotation},
        manage::{self, MissionInFull, MissionView, NewMission},
    },
    text,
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
struct Draft {
    name: String,
    repositories: String,
    policy: String,
    policy_text: String,
    expires: String,
}

impl Draft {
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
    visit: &'a Visit,
    page: Paged<MissionView>,
    draft: &'a Draft,
}

#[derive(Template)]
#[template(path = "missions/mission.html")]
struct Details<'a> {
    visit: &'a Visit,
    mission: MissionView,
    keys: Paged<KeyView>,
    policy: Option<&'a PolicyVersion>,
}

/// A new key, shown this once, with the set-up to copy.
#[derive(Template)]
#[template(path = "missions/key.html")]
struct Handover<'a> {
    mission: MissionView,
    key: &'a str,
    url: &'a str,
}

impl Handover<'_> {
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

async fn hand_over(visit: &Visit, name: &MissionName, key: &str) -> Answer {
    let mission = manage::show(&visit.gateway, &visit.person, name).await?.mission;
    Ok(Page::new(
        format!("New key for {name}"),
        &Handover { mission, key, url: &visit.gateway.url },
    )?)
}

async fn list_page(visit: &Visit, from: usize, draft: &Draft) -> Result<Page> {
    let page = Paged::of(manage::list(&visit.gateway, &visit.person).await?, from, PAGE);
    Page::new("Missions", &List { visit, page, draft })
}

async fn list(visit: Visit, Query(start): Query<Start>) -> Answer {
    Ok(list_page(&visit, start.from, &Draft::default()).await?)
}

async fn create(visit: Visit, Form(draft): Form<Draft>) -> Answer {
    match async { manage::create(&visit.gateway, &visit.person, draft.read()?).await }.await {
        Ok(created) => hand_over(&visit, &created.mission.name, &created.key).await,
        Err(error) => Ok(list_page(&visit, 0, &draft).await?.despite(error)),
    }
}

async fn show(visit: Visit, Path(name): Path<MissionName>, Query(start): Query<Start>) -> Answer {
    let MissionInFull { mission, keys, policies } =
        manage::show(&visit.gateway, &visit.person, &name).await?;
    let keys = Paged::of(keys, start.from, PAGE);
    Ok(Page::new(name, &Details { visit: &visit, mission, keys, policy: policies.first() })?)
}

async fn stop(visit: Visit, Path(name): Path<MissionName>) -> Answer<Redirect> {
    manage::stop(&visit.gateway, &visit.person, &name).await?;
    Ok(Redirect::to(&format!("/missions/{name}")))
}

/// How long a new key lasts, or a rotated one goes on working.
#[derive(Deserialize)]
struct Life {
    #[serde(default)]
    duration: String,
}

async fn issue(visit: Visit, Path(name): Path<MissionName>, Form(life): Form<Life>) -> Answer {
    let new = NewKey { expires: filled(&life.duration) };
    let issued = keys::issue(&visit.gateway, &visit.person, &name, new).await?;
    hand_over(&visit, &name, &issued.key).await
}

async fn rotate(visit: Visit, Path(id): Path<KeyId>, Form(life): Form<Life>) -> Answer {
    let rotation = Rotation { grace: filled(&life.duration) };
    let issued = keys::rotate(&visit.gateway, &visit.person, &id, rotation).await?;
    hand_over(&visit, &issued.view.mission, &issued.key).await
}

async fn revoke(visit: Visit, Path(id): Path<KeyId>) -> Answer<Redirect> {
    let revoked = keys::revoke(&visit.gateway, &visit.person, &id).await?;
    Ok(Redirect::to(&format!("/missions/{}", revoked.mission)))
}

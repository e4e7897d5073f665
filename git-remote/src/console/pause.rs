//! The switch that pauses all pushes.

use axum::{Form, Router, response::Redirect, routing::post};

use super::{
    Routes, filled,
    frame::{Answer, Visit},
};
use crate::push::pause::{self, Pause};

pub(super) fn routes() -> Routes {
    Router::new().route("/pause", post(switch))
}

async fn switch(visit: Visit, Form(form): Form<Switch>) -> Answer<Redirect> {
    let wanted = Pause { paused: form.paused, reason: filled(&form.reason) };
    pause::set(&visit.gateway, &visit.person, wanted).await?;
    Ok(Redirect::to("/"))
}

#[derive(serde::Deserialize)]
struct Switch {
    paused: bool,
    #[serde(default)]
    reason: String,
}

//! The switch that pauses all pushes.

use axum::{Form, Router, extract::State, response::Redirect, routing::post};

use super::{
    Routes, Use, filled,
    frame::{Answer, Viewer},
};
use crate::{domain::Pause, operations::push::Decisions};

pub(super) fn routes() -> Routes {
    Router::new().route("/pause", post(switch))
}

async fn switch(
    State(decisions): Use<Decisions>,
    viewer: Viewer,
    Form(form): Form<PauseForm>,
) -> Answer<Redirect> {
    let wanted = Pause { paused: form.paused, reason: filled(&form.reason) };
    decisions.set_pause(&viewer.person, wanted).await?;
    Ok(Redirect::to("/"))
}

#[derive(serde::Deserialize)]
struct PauseForm {
    paused: bool,
    #[serde(default)]
    reason: String,
}

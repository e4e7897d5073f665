//! What the gateway keeps: a GET previews pruning, and a POST prunes up to the time that the preview showed.

use std::time::Duration;

use askama::Template;
use axum::{
    Form, Router,
    extract::{Query, State},
    routing::get,
};
use serde::Deserialize;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
    parsed,
};
use crate::{
    domain::{
        Kind,
        retention::{PruneRequest, Pruning, RetentionStatus},
        text,
        time::DAY,
    },
    operations::retention::Retention,
};

pub(super) fn routes() -> Routes {
    Router::new().route(
        "/retention",
        get(|retention, viewer, Query(fields)| answer(retention, viewer, fields, true))
            .post(|retention, viewer, Form(fields)| answer(retention, viewer, fields, false)),
    )
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    before: String,
    after: String,
}

#[derive(Template)]
#[template(path = "retention.html")]
struct RetentionPage<'a> {
    viewer: &'a Viewer,
    status: &'a RetentionStatus,
    typed: &'a str,
    pruning: Option<Pruning>,
}

impl RetentionPage<'_> {
    fn kept_for(&self) -> Option<String> {
        let seconds = self.status.keep_details_for_seconds?;
        Some(match seconds % DAY.as_secs() {
            0 => text::count((seconds / DAY.as_secs()) as usize, "day"),
            _ => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
        })
    }
}

async fn answer(
    State(retention): Use<Retention>,
    viewer: Viewer,
    fields: Fields,
    dry_run: bool,
) -> Answer {
    let (viewer, status) = (&viewer, &retention.status(&viewer.person).await?);
    let page = |pruning| {
        Page::new("Retention", &RetentionPage { viewer, status, typed: &fields.before, pruning })
    };
    if dry_run && filled(&fields.before).is_none() {
        return Ok(page(None)?);
    }
    let request =
        PruneRequest { before: fields.before.clone(), dry_run, after: parsed(&fields.after)? };
    Ok(match retention.prune(&viewer.person, request).await {
        Err(error) if error.kind == Kind::Invalid => page(None)?.with_error(error),
        pruning => page(Some(pruning?))?,
    })
}

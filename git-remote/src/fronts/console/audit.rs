//! The audit log.

use askama::Template;
use axum::{
    Router,
    extract::{Query, State},
    routing::get,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Routes, Use, filled, filters,
    frame::{Answer, Page, Viewer},
    paging::address,
    parsed,
};
use crate::{
    domain::{Result, audit::Filter, text},
    operations::audit::{AuditLog, EntryView},
};

const PAGE: usize = 50;
const LONGEST_VALUE: usize = 2000;

pub(super) fn routes() -> Routes {
    Router::new().route("/audit", get(list))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    repository: String,
    mission: String,
    action: String,
    push: String,
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Log<'a> {
    search: &'a Search,
    entries: Vec<EntryView>,
    older: Option<String>,
}

impl Search {
    fn filter(&self) -> Result<Filter> {
        Ok(Filter {
            mission: parsed(&self.mission)?,
            repository: parsed(&self.repository)?,
            push: parsed(&self.push)?,
            action: filled(&self.action),
        })
    }

    fn fields(&self) -> [(&str, &str); 4] {
        let Self { repository, mission, action, push, .. } = self;
        [("repository", repository), ("mission", mission), ("action", action), ("push", push)]
    }

    fn below(&self, seq: i64) -> String {
        address("/audit", &[&self.fields()[..], &[("before", &seq.to_string())]].concat())
    }
}

/// The fields of an entry's detail that have a value.
fn details(entry: &EntryView) -> Vec<(&str, String)> {
    let shown = |value: &Value| {
        text::cut(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), LONGEST_VALUE)
    };
    let Some(fields) = entry.detail.as_object() else {
        return vec![("detail", shown(&entry.detail))];
    };
    let given = fields.iter().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| (name.as_str(), shown(value))).collect()
}

async fn list(State(audit): Use<AuditLog>, viewer: Viewer, Query(search): Query<Search>) -> Answer {
    let (filter, limit) = (search.filter()?, PAGE as u32 + 1);
    let mut entries = audit.list(&viewer.person, filter, search.before, limit).await?;
    let older = (entries.len() > PAGE).then(|| search.below(entries[PAGE - 1].seq));
    entries.truncate(PAGE);
    Ok(Page::new("Audit log", &Log { search: &search, entries, older })?)
}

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
    domain::{Hosts, Kind, Result, audit::Filter, text},
    operations::{
        audit::{AuditLog, AuditedNames, EntryView},
        retention::Retention,
    },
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
    person: String,
    push: String,
    since: String,
    until: String,
    before: String,
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Log<'a> {
    search: &'a Search,
    known: AuditedNames,
    entries: Vec<EntryView>,
    older: Option<String>,
    /// A sentence, if entries have been archived.
    archived: Option<String>,
}

impl Search {
    fn filter(&self, hosts: &Hosts) -> Result<Filter> {
        Ok(Filter {
            mission_part: parsed(&self.mission)?,
            repository_part: hosts.filter_part(parsed(&self.repository)?)?,
            action_part: parsed(&self.action)?,
            person_part: parsed(&self.person)?,
            push: parsed(&self.push)?,
            since: filled(&self.since),
            until: filled(&self.until),
            ..Filter::default()
        })
    }

    fn below(&self, seq: i64) -> String {
        let parameters = [
            ("repository", self.repository.as_str()),
            ("mission", &self.mission),
            ("action", &self.action),
            ("person", &self.person),
            ("push", &self.push),
            ("since", &self.since),
            ("until", &self.until),
            ("before", &seq.to_string()),
        ];
        address("/audit", &parameters)
    }

    /// One page of entries, and the address of the next.
    async fn run(
        &self,
        audit: &AuditLog,
        hosts: &Hosts,
        viewer: &Viewer,
    ) -> Result<(Vec<EntryView>, Option<String>)> {
        let before = filled(&self.before).map(|seq| seq.parse()).transpose().map_err(|_| {
            Kind::Invalid.error("`before` is not an entry's number. Press Filter to start anew.")
        })?;
        let mut entries =
            audit.list(&viewer.person, self.filter(hosts)?, before, PAGE as u32 + 1).await?;
        let older = (entries.len() > PAGE).then(|| self.below(entries[PAGE - 1].seq));
        entries.truncate(PAGE);
        Ok((entries, older))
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

async fn list(
    State(audit): Use<AuditLog>,
    State(retention): Use<Retention>,
    State(hosts): State<Hosts>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    let known = audit.names(&viewer.person).await?;
    let archived = retention.status(&viewer.person).await?.archive_note();
    let page = |(entries, older)| {
        Page::new("Audit log", &Log { search: &search, known, entries, older, archived })
    };
    Ok(match search.run(&audit, &hosts, &viewer).await {
        Ok(found) => page(found)?,
        Err(error) => page((Vec::new(), None))?.with_error(error),
    })
}

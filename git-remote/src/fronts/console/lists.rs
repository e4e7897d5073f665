//! The inbox of held pushes, and the history of all.

use std::collections::BTreeSet;

use askama::Template;
use axum::{
    Router,
    extract::{Query, State},
    routing::get,
};
use serde::Deserialize;
use strum::VariantNames;

use super::{
    Routes, Use, filters,
    frame::{Answer, Page, Viewer},
    paging::address,
    parsed,
    push::Headline,
};
use crate::{
    domain::{
        Hosts, Labels, Result,
        push::{Filter, PushView, Requirement, Status},
        text,
    },
    operations::push::{Decisions, Pushes},
};

const PAGE: usize = 50;
const RULES_PER_ROW: usize = 5;

pub(super) fn routes() -> Routes {
    Router::new().route("/", get(inbox)).route("/pushes", get(history))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    repository: String,
    mission: String,
    state: String,
    label: String,
    before: String,
}

struct Row {
    push: PushView,
    headline: Headline,
    /// In the inbox: whose approval is still due, unless the viewer's would count.
    waits_for: Option<String>,
}

impl Row {
    fn new(push: PushView) -> Self {
        Self { headline: Headline::of(&push), push, waits_for: None }
    }

    fn rules(&self) -> Vec<String> {
        self.push.rules().into_iter().take(RULES_PER_ROW).collect()
    }
}

/// Pushes as the lists show them, for use in another page.
#[derive(Template)]
#[template(source = r#"{% import "macros.html" as m %}{% include "rows.html" %}"#, ext = "html")]
pub(super) struct PushRows {
    rows: Vec<Row>,
}

impl PushRows {
    pub fn new(pushes: Vec<PushView>) -> Self {
        Self { rows: pushes.into_iter().map(Row::new).collect() }
    }
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox<'a> {
    viewer: &'a Viewer,
    rows: Vec<Row>,
    older: Option<String>,
    paused: bool,
}

#[derive(Template)]
#[template(path = "history.html")]
struct History<'a> {
    search: &'a Search,
    repositories: Vec<String>,
    missions: Vec<String>,
    states: Vec<String>,
    rows: Vec<Row>,
    older: Option<String>,
}

impl Search {
    fn filter(&self, hosts: &Hosts) -> Result<Filter> {
        Ok(Filter {
            state: parsed(&self.state.to_lowercase())?,
            mission_part: parsed(&self.mission)?,
            repository_part: hosts.filter_part(parsed(&self.repository)?)?,
            labels: Labels::parse_line(&self.label)?,
            ..Filter::default()
        })
    }

    /// One page of pushes, and the address of the next.
    async fn run(
        &self,
        pushes: &Pushes,
        hosts: &Hosts,
        viewer: &Viewer,
    ) -> Result<(Vec<Row>, Option<String>)> {
        let (filter, before) = (self.filter(hosts)?, parsed(&self.before)?);
        let mut pushes =
            pushes.list(viewer.caller(), filter, before.as_ref(), PAGE as u32 + 1).await?;
        let older = (pushes.len() > PAGE).then(|| {
            let Self { repository, mission, state, label, .. } = self;
            let parameters = [
                ("repository", repository.as_str()),
                ("mission", mission),
                ("state", state),
                ("label", label),
                ("before", &pushes[PAGE - 1].id),
            ];
            address("/pushes", &parameters)
        });
        pushes.truncate(PAGE);
        Ok((pushes.into_iter().map(Row::new).collect(), older))
    }
}

async fn inbox(
    State(hosts): State<Hosts>,
    State(pushes): Use<Pushes>,
    State(decisions): Use<Decisions>,
    viewer: Viewer,
) -> Answer {
    let held = Search { state: Status::Held.to_string(), ..Search::default() };
    let (mut rows, older) = held.run(&pushes, &hosts, &viewer).await?;
    for row in &mut rows {
        let barred = pushes
            .voting_options(&viewer.person, &row.push.id)
            .await?
            .filter(|it| it.barred.is_some());
        row.waits_for = barred.map(|decision| still_due(&decision.requirements));
    }
    let paused = decisions.pause().await?.paused;
    let title = match rows.len() {
        0 => "Inbox".to_owned(),
        held => format!("({held}{}) Inbox", if older.is_some() { "+" } else { "" }),
    };
    Ok(Page::new(title, &Inbox { viewer: &viewer, rows, older, paused })?)
}

fn still_due(requirements: &[Requirement]) -> String {
    let open = requirements.iter().filter(|requirement| !requirement.is_met());
    let named: BTreeSet<_> = open.flat_map(|open| &open.waiting_for).map(String::as_str).collect();
    if named.is_empty() {
        return "another reviewer".to_owned();
    }
    text::cut(&Vec::from_iter(named).join(", "), 80)
}

async fn history(
    State(hosts): State<Hosts>,
    State(pushes): Use<Pushes>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    let (repositories, missions) = pushes.names(&viewer.person).await?;
    let states = Status::VARIANTS.iter().map(ToString::to_string).collect();
    let page = |(rows, older)| {
        Page::new(
            "Pushes",
            &History { search: &search, repositories, missions, states, rows, older },
        )
    };
    Ok(match search.run(&pushes, &hosts, &viewer).await {
        Ok(found) => page(found)?,
        Err(error) => page((Vec::new(), None))?.with_error(error),
    })
}

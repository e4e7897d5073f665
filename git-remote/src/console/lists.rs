//! The inbox of held pushes, and the history of all.

use std::collections::BTreeSet;

use askama::Template;
use axum::{Router, extract::Query, routing::get};
use clap::ValueEnum;
use serde::Deserialize;

use super::{
    Routes, filters,
    frame::{Answer, Page, Visit},
    paging::address,
    parsed,
    push::Headline,
};
use crate::{
    error::Result,
    ids::PushId,
    push::{Filter, Push, State, Tally, pause, view},
    text,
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
    before: Option<PushId>,
}

struct Row {
    push: Push,
    headline: Headline,
    /// In the inbox: whose approval is still due, unless the viewer's would count.
    waits_for: Option<String>,
}

impl Row {
    fn new(push: Push) -> Self {
        Self { headline: Headline::of(&push), push, waits_for: None }
    }

    fn rules(&self) -> Vec<&str> {
        let findings = self.push.details.findings.iter();
        let rules: BTreeSet<_> = findings.map(|brief| brief.finding.rule.as_str()).collect();
        rules.into_iter().take(RULES_PER_ROW).collect()
    }
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox<'a> {
    visit: &'a Visit,
    rows: Vec<Row>,
    older: Option<String>,
    paused: bool,
}

#[derive(Template)]
#[template(path = "history.html")]
struct History<'a> {
    search: &'a Search,
    states: Vec<String>,
    rows: Vec<Row>,
    older: Option<String>,
}

impl Search {
    fn filter(&self) -> Result<Filter> {
        Ok(Filter {
            state: parsed(&self.state.to_lowercase())?,
            mission: parsed(&self.mission)?,
            repository: parsed(&self.repository)?,
        })
    }

    /// One page of pushes, and the address of the next.
    async fn run(&self, visit: &Visit) -> Result<(Vec<Row>, Option<String>)> {
        let (filter, before) = (self.filter()?, self.before.as_ref());
        let mut pushes =
            view::list(&visit.gateway, visit.caller(), filter, before, PAGE as u32 + 1).await?;
        let older = (pushes.len() > PAGE).then(|| {
            let Self { repository, mission, state, .. } = self;
            let parameters = [
                ("repository", repository.as_str()),
                ("mission", mission),
                ("state", state),
                ("before", &pushes[PAGE - 1].id),
            ];
            address("/pushes", &parameters)
        });
        pushes.truncate(PAGE);
        Ok((pushes.into_iter().map(Row::new).collect(), older))
    }
}

async fn inbox(visit: Visit) -> Answer {
    let held = Search { state: State::Held.to_string(), ..Search::default() };
    let (mut rows, older) = held.run(&visit).await?;
    let mut conn = visit.gateway.store.read().await?;
    for row in &mut rows {
        let tally = Tally::of(&visit.gateway, &mut conn, &row.push).await?;
        let voted = row.push.details.votes.iter().any(|vote| vote.person == visit.person.name);
        row.waits_for =
            (voted || tally.may_approve(&visit.person).is_err()).then(|| still_due(&tally));
    }
    let paused = pause::get(&mut conn).await?.paused;
    let title = match rows.len() {
        0 => "Inbox".to_owned(),
        held => format!("({held}{}) Inbox", if older.is_some() { "+" } else { "" }),
    };
    Ok(Page::new(title, &Inbox { visit: &visit, rows, older, paused })?)
}

fn still_due(tally: &Tally) -> String {
    let open = tally.requirements.iter().filter(|requirement| !requirement.is_met());
    let named: BTreeSet<_> = open.flat_map(|open| &open.reviewers).map(String::as_str).collect();
    if named.is_empty() {
        return "another reviewer".to_owned();
    }
    text::cut(&Vec::from_iter(named).join(", "), 80)
}

async fn history(visit: Visit, Query(search): Query<Search>) -> Answer {
    let states = State::value_variants().iter().map(State::to_string).collect();
    let page =
        |(rows, older)| Page::new("Pushes", &History { search: &search, states, rows, older });
    Ok(match search.run(&visit).await {
        Ok(found) => page(found)?,
        Err(error) => page((Vec::new(), None))?.despite(error),
    })
}

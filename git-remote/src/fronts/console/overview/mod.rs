//! The overview: pushes by outcome over time, and holds by rule.

mod plots;

use askama::Template;
use axum::{
    Router,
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
        Hosts, Labels, Result,
        push::Filter,
        stats::{DEFAULT_SINCE, Stats},
    },
    operations::{insights::Insights, push::Pushes},
};
use plots::{RuleBars, Timeline};

/// What the field "Since" offers. It takes any other period too.
const PERIODS: [&str; 5] = ["24h", DEFAULT_SINCE, "30d", "90d", "1y"];

pub(super) fn routes() -> Routes {
    Router::new().route("/overview", get(overview))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    since: String,
    repository: String,
    mission: String,
    label: String,
}

#[derive(Template)]
#[template(path = "overview/page.html")]
struct Overview<'a> {
    search: &'a Search,
    repositories: &'a [String],
    missions: &'a [String],
    plots: Option<Plots<'a>>,
}

struct Plots<'a> {
    stats: &'a Stats,
    timeline: Timeline,
    rules: Vec<RuleBars<'a>>,
}

impl Search {
    async fn run(&self, insights: &Insights, hosts: &Hosts, viewer: &Viewer) -> Result<Stats> {
        let filter = Filter {
            mission_part: parsed(&self.mission)?,
            repository_part: hosts.filter_part(parsed(&self.repository)?)?,
            labels: Labels::parse_line(&self.label)?,
            ..Filter::default()
        };
        insights.stats(&viewer.person, filled(&self.since).as_deref(), filter).await
    }
}

async fn overview(
    State(insights): Use<Insights>,
    State(pushes): Use<Pushes>,
    State(hosts): State<Hosts>,
    viewer: Viewer,
    Query(search): Query<Search>,
) -> Answer {
    let (names, stats) =
        tokio::join!(pushes.names(&viewer.person), search.run(&insights, &hosts, &viewer));
    let (repositories, missions) = &names?;
    let page =
        |plots| Page::new("Overview", &Overview { search: &search, repositories, missions, plots });
    Ok(match &stats {
        Ok(stats) => page(Some(Plots {
            stats,
            timeline: Timeline::of(stats),
            rules: RuleBars::all_of(stats),
        }))?,
        Err(error) => page(None)?.with_error(error.clone()),
    })
}

//! What the watcher should have reported, by upstream's ref log, against what it did report.

use serde::Deserialize;
use test_backend::RefMove;

use super::{
    promises::Promise,
    run::History,
    setup::{Host, Setup},
};

/// The branches whose names start so are watched. `main`, `mark-*` and `free-*` are not.
pub const WATCHED: [&str; 4] = ["agent-", "shared-", "proposal-", "side-"];

#[derive(Clone, Debug, Deserialize)]
pub struct Report {
    pub id: String,
    #[serde(rename = "ref")]
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub actor: Option<String>,
    pub leaked_credential: bool,
}

/// A move that the watcher may report.
#[derive(Clone, Debug)]
pub struct Bypass {
    name: String,
    new: Option<String>,
    /// The ids that the ref had since the gateway last moved it. A report's `old` is one of them.
    earlier: Vec<Option<String>>,
    /// `None` if the host does not say.
    actor: Option<&'static str>,
    is_leak: bool,
    must_be_reported: bool,
}

#[derive(Clone)]
pub struct Watch {
    pub bypasses: Vec<Bypass>,
    /// Oldest first.
    pub reports: Vec<Report>,
}

impl Watch {
    pub fn gather(setup: &Setup, history: &History) -> Self {
        let moves = setup.world.upstream().ref_log();
        let bypasses = (0..moves.len()).filter_map(|place| bypass(setup, history, &moves, place));
        let listed = setup.world.cli_json(&["bypass", "list"]);
        let mut reports: Vec<Report> = serde_json::from_value(listed).unwrap();
        reports.reverse();
        Self { bypasses: bypasses.collect(), reports }
    }

    pub fn check(&self) -> Vec<(Promise, String)> {
        let (mut reports, mut broken) = (Vec::from_iter(&self.reports), Vec::new());
        let mut bypasses = Vec::from_iter(&self.bypasses);
        // A branch can be deleted many times, so the moves that have least choice choose first.
        bypasses.sort_by_key(|it| (!it.must_be_reported, it.earlier.len()));
        for bypass in bypasses {
            match reports.iter().position(|report| bypass.is_told_by(report)) {
                Some(place) => _ = reports.remove(place),
                None if !bypass.must_be_reported => {}
                None => broken.push((Promise::NoBypassMissed, format!("{bypass:?}"))),
            }
        }
        broken.extend(reports.iter().map(|it| (Promise::NoBypassInvented, format!("{it:?}"))));
        broken
    }
}

impl Bypass {
    fn is_told_by(&self, report: &Report) -> bool {
        (&report.name, &report.new) == (&self.name, &self.new)
            && self.earlier.contains(&report.old)
            && (report.actor.as_deref(), report.leaked_credential) == (self.actor, self.is_leak)
    }
}

fn bypass(setup: &Setup, history: &History, moves: &[RefMove], place: usize) -> Option<Bypass> {
    let moved = &moves[place];
    let branch = moved.name.strip_prefix("refs/heads/")?;
    let is_leak = setup.leaked_token.as_ref() == Some(&moved.token);
    let is_watched = WATCHED.iter().any(|start| branch.starts_with(start));
    let ends_a_merge = moved.new.is_none() && history.merged.contains(&moved.name);
    if setup.is_gateways(moved) || !(is_leak || is_watched) || ends_a_merge {
        return None;
    }
    let of_ref = |other: &&RefMove| other.name == moved.name;
    let so_far = moves[..=place].iter().rev().filter(of_ref);
    let earlier = so_far.take_while(|it| !setup.is_gateways(it)).map(|it| it.old.clone());
    let earlier = Vec::from_iter(earlier);
    // Listings alone are sure to show only where a branch was left, if that is not where it began.
    let is_last = moves[place + 1..].iter().find(of_ref).is_none_or(|it| setup.is_gateways(it));
    let lasts = is_last && earlier.last() != Some(&moved.new);
    let has_log = setup.host != Host::WithoutActivity;
    Some(Bypass {
        name: moved.name.clone(),
        new: moved.new.clone(),
        earlier,
        actor: has_log.then_some(if is_leak { "stand-in[bot]" } else { "person" }),
        is_leak,
        must_be_reported: has_log || lasts,
    })
}

//! Prometheus metrics. Anyone who reaches the port can read them, so no label names a repository, a mission or
//! a person. The names of rules are shown, also those that admins give their own.
//!
//! Every series is there from the start, at 0, so that an alert sees its first event. Those of a policy's own
//! rules start when that policy is loaded. Those by `route` start with a request, since the router does not list
//! its routes.

mod commit_statuses;
mod rules;

use pack_review::Policy;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use strum::IntoEnumIterator;

use crate::domain::{
    job::JobKind,
    push::{Code, Push, State, Status},
};
use commit_statuses::CommitStatusMetrics;
use rules::RuleMetrics;

type Labels<const N: usize> = [(&'static str, String); N];

/// How one of the watcher's looks at a repository ended.
#[derive(Clone, Copy, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum LookOutcome {
    Ok,
    Refused,
    Unavailable,
}

pub(crate) struct Metrics {
    pushes: Family<Labels<2>, Counter>,
    push_seconds: Family<Labels<1>, Histogram>,
    hold_seconds: Family<Labels<1>, Histogram>,
    rules: RuleMetrics,
    responses: Family<Labels<1>, Counter>,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    panics: Family<Labels<1>, Counter>,
    looks: Family<Labels<1>, Counter>,
    pub commit_statuses: CommitStatusMetrics,
    pub connections: Gauge,
    pub shared_clones: Counter,
    pub bypasses: Counter,
}

fn long_histogram() -> Histogram {
    Histogram::new(exponential_buckets(15.0, 4.0, 8))
}

fn push_labels(status: Status, code: Option<Code>) -> Labels<2> {
    [("state", status.to_string()), ("code", code.map(|code| code.to_string()).unwrap_or_default())]
}

fn class_label(status: u16) -> Labels<1> {
    [("class", format!("{}xx", status / 100))]
}

impl Default for Metrics {
    fn default() -> Self {
        let short = || Histogram::new(exponential_buckets(1.0 / 64.0, 2.0, 15));
        let all = Self {
            pushes: Family::default(),
            push_seconds: Family::new_with_constructor(short),
            hold_seconds: Family::new_with_constructor(long_histogram),
            rules: RuleMetrics::default(),
            responses: Family::default(),
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(short),
            panics: Family::default(),
            looks: Family::default(),
            commit_statuses: CommitStatusMetrics::default(),
            connections: Gauge::default(),
            shared_clones: Counter::default(),
            bypasses: Counter::default(),
        };
        for (status, code) in State::all_words() {
            let labels = push_labels(status, code);
            drop(all.pushes.get_or_create(&labels));
            let [state, _] = labels;
            if status.is_final() {
                drop(all.hold_seconds.get_or_create(std::array::from_ref(&state)));
            }
            if status.is_final() || status == Status::Held {
                drop(all.push_seconds.get_or_create(&[state]));
            }
        }
        for status in [200, 300, 400, 500] {
            drop(all.responses.get_or_create(&class_label(status)));
        }
        for outcome in LookOutcome::iter() {
            drop(all.looks.get_or_create(&[("outcome", outcome.to_string())]));
        }
        JobKind::iter().for_each(|kind| all.add_task(&kind.to_string()));
        all
    }
}

impl Metrics {
    pub fn push_changed(&self, was: Status, push: &Push) {
        let labels = push_labels(push.status(), push.state.code());
        self.pushes.get_or_create(&labels).inc();
        self.rules.push_changed(was, push);
        let [state, _] = labels;
        let durations = match push.status() {
            Status::Reviewing | Status::Landing => return,
            Status::Held => &self.push_seconds,
            _ if push.state.hold().is_some() => &self.hold_seconds,
            _ => &self.push_seconds,
        };
        durations
            .get_or_create(&[state])
            .observe(push.updated_at.since(push.created_at).as_secs_f64());
    }

    /// `route` is the route's pattern, since a path or a query can hold a sign-in link.
    pub fn request_answered(&self, route: String, status: u16, seconds: f64) {
        let route = ("route", route);
        self.responses.get_or_create(&class_label(status)).inc();
        self.requests.get_or_create(&[route.clone(), ("status", status.to_string())]).inc();
        self.request_seconds.get_or_create(&[route]).observe(seconds);
    }

    pub fn looked(&self, outcome: LookOutcome) {
        self.looks.get_or_create(&[("outcome", outcome.to_string())]).inc();
    }

    /// Starts the series of a policy's rules.
    pub fn add_rules(&self, policy: &Policy) {
        self.rules.add(policy);
    }

    /// Starts the count of a background task's panics.
    pub fn add_task(&self, task: &str) {
        drop(self.panics.get_or_create(&[("task", task.to_owned())]));
    }

    /// Logs and counts a panic in background work, which no request would report.
    pub fn task_panicked(&self, task: &str, cause: impl std::fmt::Display) {
        tracing::error!(task, cause = %cause, "background work panicked, and will be tried again");
        self.panics.get_or_create(&[("task", task.to_owned())]).inc();
    }

    pub fn registry(&self) -> Registry {
        let mut all = Registry::with_prefix("vaubaan");
        all.register("pushes", "Pushes that entered a state", self.pushes.clone());
        all.register(
            "push_duration_seconds",
            "From a push's arrival to its hold or its end",
            self.push_seconds.clone(),
        );
        all.register(
            "hold_duration_seconds",
            "From arrival to end, for pushes that were held",
            self.hold_seconds.clone(),
        );
        self.rules.register(&mut all);
        self.commit_statuses.register(&mut all);
        all.register("http_responses", "Answers, by their status's class", self.responses.clone());
        all.register("http_requests", "Requests answered", self.requests.clone());
        all.register(
            "http_request_duration_seconds",
            "From a request's headers to its answer's",
            self.request_seconds.clone(),
        );
        all.register("watch_looks", "The watcher's looks at repositories", self.looks.clone());
        all.register(
            "bypasses",
            "Moves that were seen to go around the gateway",
            self.bypasses.clone(),
        );
        all.register("task_panics", "Panics in background work", self.panics.clone());
        all.register("http_connections", "Open connections", self.connections.clone());
        all.register(
            "shared_clones",
            "Clones served from another's download",
            self.shared_clones.clone(),
        );
        all
    }
}

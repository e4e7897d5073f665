//! What becomes of commit statuses.

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use strum::IntoEnumIterator;

use super::Labels;
use crate::domain::commit_status::State;

pub(crate) struct CommitStatusMetrics {
    ended: Family<Labels<1>, Counter>,
    pub failed_tries: Counter,
}

impl Default for CommitStatusMetrics {
    fn default() -> Self {
        let ended = Family::<_, Counter>::default();
        for state in State::iter().filter(|state| *state != State::Waiting) {
            drop(ended.get_or_create(&[("state", state.to_string())]));
        }
        Self { ended, failed_tries: Counter::default() }
    }
}

impl CommitStatusMetrics {
    pub fn ended(&self, state: State) {
        self.ended.get_or_create(&[("state", state.to_string())]).inc();
    }

    pub(super) fn register(&self, all: &mut Registry) {
        all.register(
            "commit_statuses",
            "Commit statuses that ended in a state",
            self.ended.clone(),
        );
        all.register(
            "commit_status_failures",
            "Tries at posting a commit status that failed",
            self.failed_tries.clone(),
        );
    }
}

//! Prometheus metrics.

use crate::push::Push;

#[derive(Default)]
pub(crate) struct Metrics {}

impl Metrics {
    pub fn push_changed(&self, _push: &Push) {}
}

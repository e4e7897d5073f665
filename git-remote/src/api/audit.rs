//! The audit log.

use super::Routes;

pub(super) fn routes() -> Routes {
    Routes::new()
}

//! The pages that people use.

use std::sync::Arc;

use axum::Router;

use crate::gateway::Gateway;

pub(crate) fn routes(_gateway: &Arc<Gateway>) -> Router<Arc<Gateway>> {
    Router::new()
}

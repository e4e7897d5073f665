//! Tools for agents, over the Model Context Protocol.

use std::sync::Arc;

use axum::Router;

use crate::gateway::Gateway;

pub(crate) fn routes(_gateway: &Arc<Gateway>) -> Router<Arc<Gateway>> {
    Router::new()
}

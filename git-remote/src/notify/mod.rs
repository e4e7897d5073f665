//! Telling people and other systems about pushes.

use std::sync::Arc;

use axum::Router;

use crate::{
    error::Result,
    gateway::Gateway,
    push::{Push, State},
    settings::{Setting, Values},
    store::{Store, Tx},
};

pub(crate) const SETTINGS: &[Setting] = &[];

pub(crate) struct Shared;

impl Shared {
    pub async fn open(_values: &Values, _store: &Store) -> anyhow::Result<Self> {
        Ok(Self)
    }
}

/// Called in the transaction that takes a push from `before` to its present state.
/// A vote that leaves the push held comes with `before` equal to `State::Held`.
pub(crate) async fn enqueue(
    _gateway: &Gateway,
    _tx: &mut Tx,
    _push: &Push,
    _before: State,
) -> Result<()> {
    Ok(())
}

pub(crate) fn routes() -> Router<Arc<Gateway>> {
    Router::new()
}

pub(crate) async fn run(_gateway: Arc<Gateway>) {}

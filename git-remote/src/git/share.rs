//! Gets packs from GitHub.

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;

use super::{Visit, fetch::Ask};
use crate::{error::Result, gateway::Gateway, settings::Values};

pub(super) struct Packs;

impl Packs {
    pub fn new(_values: &Values) -> anyhow::Result<Self> {
        Ok(Self)
    }

    pub async fn fetch(
        &self,
        gateway: &Arc<Gateway>,
        visit: &Visit,
        _ask: &Ask,
        request: Bytes,
    ) -> Result<Body> {
        Ok(Body::from_stream(
            gateway.github.repository(&visit.repository).upload_pack(visit.v2, request).await?,
        ))
    }
}

//! Who an agent is, and what it may know about its own mission. git, LFS and MCP all ask here.

use std::sync::Arc;

use pack_review::Scanner;
use serde_json::{Value, json};

use crate::{
    domain::{
        Agent, Kind, Result,
        meter::{Meter, Usage},
        text, token,
    },
    store::{self, Store},
};

/// Of each tool call's arguments, in the audit log.
const MAX_AUDITED: usize = 1000;

pub(crate) struct Agents {
    pub store: Store,
    pub scanner: Arc<Scanner>,
}

impl Agents {
    /// Finds the holder of a key that works.
    pub async fn authenticate(&self, key: &str) -> Result<Agent> {
        let mut conn = self.store.read().await?;
        let key = store::missions::key_by_digest(&mut conn, &token::digest(key.trim())).await?;
        let key = key.ok_or_else(|| {
            Kind::Unauthenticated.error(
                "That key is not known here. Use the mission's key, which starts with vbk_, as the password; \
                 an admin issues it.",
            )
        })?;
        let agent = store::missions::agent(&mut conn, key).await?;
        agent.check_key().map(|()| agent)
    }

    /// The meters of the mission's policy, and how much of each is used.
    pub async fn allowances(
        &self,
        Agent { mission, policy, .. }: &Agent,
    ) -> Result<Vec<(Meter, Usage)>> {
        let (mut conn, mut all) = (self.store.read().await?, Vec::new());
        let others = [Meter::lfs_bytes(&policy.limits), Meter::RERUNS];
        for meter in Meter::pushes(&policy.limits).into_iter().chain(others).chain(Meter::WRITES) {
            all.push((meter, store::meters::usage(&mut conn, &mission.name, meter).await?));
        }
        Ok(all)
    }

    /// Counts and records a call of an MCP tool, before it runs.
    pub async fn record_tool_call(
        &self,
        agent: &Agent,
        tool: &str,
        arguments: &Value,
    ) -> Result<()> {
        let kept = |text: &str| text::cut(&self.scanner.mask(text), MAX_AUDITED);
        let detail = json!({ "tool": kept(tool), "arguments": kept(&arguments.to_string()) });
        let mut entry = agent.audit("mcp.call").detail(detail);
        if let Some(repository) =
            arguments["repository"].as_str().and_then(|name| name.parse().ok())
        {
            entry = entry.repository(&repository);
        }
        let mut tx = self.store.write().await?;
        store::meters::spend(&mut tx, &agent.mission.name, Meter::REQUESTS, 1).await?;
        store::audit::record(&mut tx, entry).await?;
        tx.commit().await
    }
}

//! The tool that tells an agent its rules.

use pack_review::Effect;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Desk, tools::Call};
use crate::{
    error::Result,
    missions::{Agent, Meter},
    store,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetMission {
    /// Also give the whole policy file, with the paths and conditions of each rule.
    #[serde(default)]
    with_policy: bool,
}

impl Call for GetMission {
    const NAME: &str = "get_mission";
    const DESCRIPTION: &str = "Read your mission before you push: its repositories and git remotes, the branches \
        and tags you may push, the rules that hold a push for a person (ask) or refuse it (deny), its limits, and \
        how much of each allowance remains. To try one push against the rules, run `git push -o check`.";

    async fn run(self, Desk { gateway, agent }: &Desk) -> Result<Value> {
        let Agent { mission, policy, .. } = agent;
        let mut conn = gateway.store.read().await?;
        let mut allowances = serde_json::Map::new();
        for meter in [Meter::PushesPerMinute, Meter::PushesPerDay, Meter::LfsBytesPerDay] {
            let reading = meter.read(&mut conn, agent).await?;
            let remaining = reading.limit.saturating_sub(reading.used);
            let left = json!({ "limit": reading.limit, "remaining": remaining, "resets_at": reading.resets_at });
            allowances.insert(reading.name.to_owned(), left);
        }
        let rules = policy.rules().filter(|(_, rule)| rule.effect != Effect::Allow);
        let rules = rules.map(
            |(name, rule)| json!({ "name": name, "effect": rule.effect, "reason": rule.reason }),
        );
        let repositories = mission.repositories.as_slice();
        let mut answer = json!({
            "name": mission.name,
            "expires_at": mission.expires_at,
            "repositories": repositories,
            "remotes": Vec::from_iter(repositories.iter().map(|name| gateway.remote_url(name))),
            "mode": policy.mode,
            "branches": policy.branches(),
            "tags": if policy.may_write() { policy.tags() } else { &[] },
            "lfs": policy.lfs && policy.may_write(),
            "require_signed_push": policy.require_signed_push,
            "require_signed_commits": policy.require_signed_commits,
            "rules": Vec::from_iter(rules),
            "limits": policy.limits,
            "allowances": allowances,
        });
        if self.with_policy {
            let stored = store::missions::policy(&mut conn, &mission.name, mission.policy_version);
            answer["policy"] = stored.await?.text.into();
        }
        Ok(answer)
    }
}

//! The tool that tells an agent its rules.

use pack_review::RuleEffect;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ToolContext,
    tools::{self, Call},
};
use crate::domain::{Agent, Result};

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
        and tags you may push, the rules that hold a push for a person (ask), refuse it (deny) or only remark on \
        it (warn), its limits, and how much of each allowance remains. \
        To try one push against the rules, run `git push -o check`.";

    async fn run(self, tool_context: &ToolContext) -> Result<Value> {
        let ToolContext { front, agent } = tool_context;
        let Agent { mission, policy, .. } = agent;
        let mut allowances = serde_json::Map::new();
        for (meter, usage) in front.agents.allowances(agent).await? {
            let (remaining, resets_at) =
                (meter.limit.saturating_sub(usage.used), meter.resets_at(usage));
            let left =
                json!({ "limit": meter.limit, "remaining": remaining, "resets_at": resets_at });
            allowances.insert(meter.name.to_owned(), left);
        }
        let rules = policy.rules().filter(|(_, rule)| rule.written_effect() != RuleEffect::Allow);
        let rules = rules.map(
            |(name, rule)| json!({ "name": name, "effect": rule.written_effect(), "reason": rule.reason }),
        );
        let repositories = mission.repositories.as_slice();
        let mut answer = json!({
            "name": mission.name,
            "labels": mission.labels,
            "expires_at": mission.expires_at,
            "repositories": repositories,
            "remotes": Vec::from_iter(repositories.iter().map(|name| front.urls.remote(name))),
            "mode": policy.mode,
            "branches": policy.branches(),
            "tags": if policy.may_write() { policy.tags() } else { &[] },
            "git_notes": if policy.may_write() { policy.git_notes() } else { &[] },
            "lfs": policy.lfs && policy.may_write(),
            "require_signed_push": policy.require_signed_push,
            "require_signed_commits": policy.require_signed_commits,
            "rules": Vec::from_iter(rules),
            "tools": Vec::from_iter(tools::offered(tool_context).map(|tool| tool.name)),
            "limits": policy.limits,
            "allowances": allowances,
        });
        if self.with_policy {
            answer["policy"] = policy.to_toml().into();
        }
        Ok(answer)
    }
}

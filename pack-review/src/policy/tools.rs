//! The key `tools`: which of the gateway's MCP tools a mission has.

use super::{Policy, source::suggest};

/// The tools of a policy without the key. Such policies are stored, so this list never grows.
const WITHOUT_THE_KEY: [&str; 8] = [
    "get_mission",
    "list_pushes",
    "get_push",
    "wait_for_push",
    "cancel_push",
    "open_pull_request",
    "get_pull_request",
    "get_checks",
];
/// The tools that a mission has only if `tools` lists them.
const ONLY_IF_LISTED: [&str; 5] =
    ["get_issue", "get_job_log", "comment", "update_pull_request", "rerun_failed_jobs"];

impl Policy {
    /// The name of every tool that `tools` can list.
    pub fn tool_names() -> impl Iterator<Item = &'static str> {
        WITHOUT_THE_KEY.into_iter().chain(ONLY_IF_LISTED)
    }

    /// Whether the policy gives a mission the MCP tool of this name.
    pub fn allows_tool(&self, name: &str) -> bool {
        match &self.tools {
            Some(patterns) => patterns.iter().any(|pattern| matches(pattern, name)),
            None => WITHOUT_THE_KEY.contains(&name),
        }
    }
}

/// A pattern is a tool's name, or the start of one followed by `*`.
fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

/// One item of `tools` as it is stored. It must match some tool.
pub(super) fn pattern(typed: &str) -> Result<String, String> {
    let pattern = typed.trim().to_lowercase().replace("**", "*");
    let names = Vec::from_iter(Policy::tool_names());
    match names.iter().any(|name| matches(&pattern, name)) {
        true => Ok(pattern),
        false => {
            Err(format!("{{key}} has {typed:?}, which is no tool; {}", suggest(typed, &names)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tools(policy: &Policy) -> Vec<&'static str> {
        let stored = Policy::parse(&policy.to_toml()).unwrap();
        Policy::tool_names().filter(|name| stored.allows_tool(name)).collect()
    }

    #[test]
    fn a_list_replaces_the_presets_and_takes_names_as_people_type_them() {
        let with = |list: &str| Policy::parse(&format!("extends = 'hardened'\n{list}")).unwrap();
        assert_eq!(tools(&with("")), Vec::from_iter(Policy::tool_names()));
        assert_eq!(tools(&with("tools = []")), [""; 0]);
        assert_eq!(
            tools(&with("tools = [' Comment', 'get_pu*']")),
            ["get_push", "get_pull_request", "comment"]
        );
    }

    #[test]
    fn a_stored_policy_without_the_key_keeps_its_tools_when_it_adopts_rules() {
        let stored = Policy::preset("guarded").unwrap().to_toml();
        let earlier =
            stored.replace("tools = [\"*\"]\n", "").replace("[rules.ci-reach]", "[rules.own]");
        let earlier = Policy::parse(&earlier).unwrap();
        assert_eq!(tools(&earlier), WITHOUT_THE_KEY);
        assert_eq!(tools(&earlier.preset_additions().unwrap().policy), WITHOUT_THE_KEY);
    }

    #[test]
    fn an_unknown_tool_is_named_with_its_line() {
        let error = |list: &str| Policy::parse(&format!("tools = {list}")).unwrap_err().to_string();
        assert_eq!(
            error("[\n'comment',\n'get_isue']"),
            "line 3: `tools` has \"get_isue\", which is no tool; did you mean `get_issue`?"
        );
        assert!(error("['merge_*']").contains("expected one of: get_mission, "));
        assert!(error("'*'").contains("`tools` must be a list"));
    }
}

//! Branch protection rules, and which of them are the lock.
//!
//! A rule has one pattern, which is also its only name. The first rule that matches a branch is the
//! only one that applies. The lock is one rule for each glob, before all other rules.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Bypasser, Lock, LockHolder};

/// Gitea's `**/` needs at least one folder, and a glob's may stand for none.
const ANY_FOLDERS: &str = "{**/,}";
/// Those of a rule's fields that are not settings.
const NO_SETTINGS: [&str; 5] = ["rule_name", "branch_name", "priority", "created_at", "updated_at"];

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Rule(Map<String, Value>);

/// The rule that locks `glob` for `account`.
pub(super) fn locking(account: &str, glob: &str) -> Value {
    json!({
        "rule_name": pattern(glob),
        "enable_push": true,
        "enable_push_whitelist": true,
        "push_whitelist_usernames": [account],
        "push_whitelist_teams": [],
        "push_whitelist_deploy_keys": false,
        "enable_force_push": true,
        "enable_force_push_allowlist": true,
        "force_push_allowlist_usernames": [account],
        "force_push_allowlist_teams": [],
        "force_push_allowlist_deploy_keys": false,
        "enable_merge_whitelist": true,
        "merge_whitelist_usernames": [account],
        "merge_whitelist_teams": [],
        "block_admin_merge_override": true,
        "unprotected_file_patterns": "",
    })
}

pub(super) fn pattern(glob: &str) -> String {
    glob.replace("**/", ANY_FOLDERS)
}

impl Rule {
    pub fn pattern(&self) -> &str {
        self.text("rule_name")
    }

    pub fn glob(&self) -> String {
        self.pattern().replace(ANY_FOLDERS, "**/")
    }

    pub fn priority(&self) -> i64 {
        self.0.get("priority").and_then(Value::as_i64).unwrap_or_default()
    }

    /// A rule has no field for a mark. It is taken for the lock's if it lets only `account` merge, or
    /// lets `account` force-push, which people's own rules hardly do.
    pub fn is_lock_for(&self, account: &str) -> bool {
        let merges_alone = self.names("merge_whitelist_usernames") == [account]
            && self.names("merge_whitelist_teams").is_empty();
        merges_alone || self.lists_for_force_push(account)
    }

    /// Whether every setting is as a lock makes it, so that deleting the rule loses nothing of a person's.
    pub fn is_unedited(&self, account: &str) -> bool {
        let own = locking(account, "");
        self.0.iter().all(|(field, value)| match (value, &own[field]) {
            _ if NO_SETTINGS.contains(&field.as_str()) => true,
            (Value::Array(_) | Value::Null, own) => {
                json!(self.names(field)) == json!(own.as_array().unwrap_or(&Vec::new()))
            }
            (Value::Bool(is_on), own) => *is_on == (own == true),
            (Value::Number(number), _) => number.as_u64() == Some(0),
            (text, _) => text == "",
        })
    }

    fn lists_for_force_push(&self, account: &str) -> bool {
        self.names("force_push_allowlist_usernames").iter().any(|it| it == account)
    }

    /// A server that has no such setting allows no force push at all, and no lock can change that.
    fn withholds_force_push(&self, account: &str) -> bool {
        let is_allowed =
            !self.is_on("enable_force_push_allowlist") || self.lists_for_force_push(account);
        self.0.contains_key("enable_force_push") && !(self.is_on("enable_force_push") && is_allowed)
    }

    /// Whether some branch may match both rules. Only the text before the first wildcard is compared.
    fn may_overlap(&self, other: &Self) -> bool {
        let start = |rule: &Self| match rule.pattern().split_once(['*', '?', '[', '{', '\\']) {
            Some((start, _)) => (start.to_lowercase(), true),
            None => (rule.pattern().to_lowercase(), false),
        };
        let ((one, one_goes_on), (other, other_goes_on)) = (start(self), start(other));
        one == other
            || (one_goes_on && other.starts_with(&one))
            || (other_goes_on && one.starts_with(&other))
    }

    fn is_open(&self) -> bool {
        self.is_on("enable_push") && !self.is_on("enable_push_whitelist")
    }

    /// Who is let through: by the rule's list for pushes, by that for merges, or for some files.
    fn bypassers(&self) -> Vec<Bypasser> {
        let other = |name: String, may_push| Bypasser { name, holder: None, app: None, may_push };
        let mut all = Vec::new();
        let pushes = self.is_on("enable_push");
        for (list, may_push, is_used) in
            [("push", true, pushes), ("merge", false, self.is_on("enable_merge_whitelist"))]
        {
            let names = |of: &str| {
                self.names(&format!("{list}_whitelist_{of}")).into_iter().filter(|_| is_used)
            };
            all.extend(names("usernames").map(|login| Bypasser {
                holder: Some(LockHolder::Account(login.clone())),
                ..other(login, may_push)
            }));
            all.extend(names("teams").map(|team| other(format!("team {team}"), may_push)));
        }
        let files = self.text("unprotected_file_patterns");
        let more = [
            (pushes && self.is_on("push_whitelist_deploy_keys"))
                .then(|| "every deploy key".to_owned()),
            (!self.is_on("enable_merge_whitelist"))
                .then(|| "whoever merges a pull request".to_owned()),
            (!files.is_empty()).then(|| format!("whoever changes only {files}")),
        ];
        all.extend(more.into_iter().flatten().map(|name| other(name, true)));
        all
    }

    fn lets_push(&self, account: &str) -> bool {
        self.is_open()
            || (self.is_on("enable_push")
                && self.names("push_whitelist_usernames").iter().any(|it| it == account))
    }

    fn is_on(&self, field: &str) -> bool {
        self.0.get(field).is_some_and(|it| it == true)
    }

    fn text(&self, field: &str) -> &str {
        self.0.get(field).and_then(Value::as_str).unwrap_or_default()
    }

    fn names(&self, field: &str) -> Vec<String> {
        let names = self.0.get(field).and_then(Value::as_array).into_iter().flatten();
        names.filter_map(Value::as_str).map(str::to_lowercase).collect()
    }
}

/// The lock among a repository's rules, which are in the order in which they apply.
pub(super) fn lock_among(rules: &[Rule], account: &str, url: String) -> Option<Lock> {
    let own = Vec::from_iter(rules.iter().filter(|rule| rule.is_lock_for(account)));
    let comes_first = |(at, rule): &(usize, &Rule)| {
        !rule.is_lock_for(account)
            && rules[*at..].iter().any(|it| it.is_lock_for(account) && it.may_overlap(rule))
    };
    let comes_later = |(at, rule): &(usize, &Rule)| {
        !rule.is_lock_for(account)
            && rules[..*at].iter().any(|it| it.is_lock_for(account) && it.may_overlap(rule))
    };
    let gateway = LockHolder::Account(account.to_owned());
    let gateway_pushes = own.iter().all(|rule| rule.lets_push(account));
    let mut bypassers = Vec::from_iter(own.iter().flat_map(|rule| rule.bypassers()));
    bypassers
        .iter_mut()
        .filter(|it| it.holder.as_ref() == Some(&gateway))
        .for_each(|it| it.may_push = gateway_pushes);
    bypassers.sort_by(|a, b| (&a.name, b.may_push).cmp(&(&b.name, a.may_push)));
    bypassers.dedup_by(|a, b| a.name == b.name);
    (!own.is_empty()).then(|| Lock {
        id: 0,
        url,
        is_enforced: true,
        branches: own.iter().map(|rule| rule.glob()).collect(),
        excluded: rules
            .iter()
            .enumerate()
            .filter(comes_first)
            .map(|(_, rule)| rule.glob())
            .collect(),
        overrides: rules
            .iter()
            .enumerate()
            .filter(comes_later)
            .map(|(_, rule)| rule.glob())
            .collect(),
        open_to: if own.iter().any(|rule| rule.is_open()) {
            vec!["create", "push to"]
        } else {
            Vec::new()
        },
        other_rules: Vec::from_iter(
            own.iter()
                .any(|rule| rule.withholds_force_push(account))
                .then(|| "against the gateway's force pushes".into()),
        ),
        reader_bypasses: None,
        bypassers: Some(bypassers),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(glob: &str, edits: Value) -> Rule {
        let mut rule: Rule = serde_json::from_value(locking("bot", glob)).unwrap();
        rule.0.extend(edits.as_object().unwrap().clone());
        rule
    }

    fn of_people(pattern: &str) -> Rule {
        serde_json::from_value(json!({ "rule_name": pattern, "enable_push": true, "push_whitelist_usernames": ["bot"] })).unwrap()
    }

    fn bypassers(rules: &[Rule]) -> Vec<(String, bool)> {
        let lock = lock_among(rules, "bot", String::new()).unwrap();
        lock.bypassers.unwrap().into_iter().map(|it| (it.name, it.may_push)).collect()
    }

    #[test]
    fn only_an_earlier_rule_that_may_match_is_an_exception() {
        let before = ["main", "agent", "release/*", "agent/x", "**", "Ag*"].map(of_people);
        let rules = Vec::from_iter(
            before.into_iter().chain([rule("agent/**/y", json!({})), of_people("*")]),
        );
        let lock = lock_among(&rules, "bot", String::new()).unwrap();
        assert_eq!(lock.branches, ["agent/**/y"]);
        assert_eq!(lock.excluded, ["agent/x", "**", "Ag*"]);
        assert_eq!(lock.overrides, ["*"]);
        assert_eq!(lock_among(&[of_people("agent/**")], "bot", String::new()), None);
    }

    #[test]
    fn each_way_past_the_lock_is_named() {
        assert_eq!(bypassers(&[rule("a/*", json!({}))]), [("bot".into(), true)]);
        let edits = json!({
            "push_whitelist_usernames": ["Bot", "Dev"], "push_whitelist_teams": ["ops"], "push_whitelist_deploy_keys": true,
            "enable_merge_whitelist": false, "unprotected_file_patterns": "*.md",
        });
        let names = Vec::from_iter(bypassers(&[rule("a/*", edits)]).into_iter().map(|it| it.0));
        let expected = "bot, dev, every deploy key, team ops, whoever changes only *.md, whoever merges a pull request";
        assert_eq!(names.join(", "), expected);
    }

    #[test]
    fn one_rule_that_keeps_the_gateway_out_makes_the_lock_block_it() {
        let closed = json!({ "enable_push": false, "force_push_allowlist_usernames": [] });
        assert_eq!(
            bypassers(&[rule("a/*", json!({})), rule("b/*", closed)]),
            [("bot".into(), false)]
        );
    }

    #[test]
    fn a_rule_with_a_setting_of_a_persons_is_not_the_locks_to_delete() {
        let unset = json!({ "priority": -1, "required_approvals": 0, "status_check_contexts": null, "created_at": "now" });
        assert!(rule("a/*", unset).is_unedited("bot"));
        for edit in [
            json!({ "required_approvals": 1 }),
            json!({ "enable_push": false }),
            json!({ "push_whitelist_usernames": [] }),
            json!({ "require_signed_commits": true }),
            json!({ "push_whitelist_teams": ["ops"] }),
        ] {
            assert!(!rule("a/*", edit).is_unedited("bot"));
        }
    }
}

//! `stats`, the overview, and the metrics by rule.

use std::collections::BTreeMap;

use tests::*;

use crate::{audit::execute, backup::keeps, console::visitor::Visitor, why::reviewer};

const POLICY: &str =
    "extends = 'guarded'\n[rules.payroll]\neffect = 'ask'\npaths = ['payroll/**']\n";

/// Pushes a change to `path` on a new branch, and gives the id of its hold.
fn hold(agent: &WorkingCopy, branch: &str, path: &str) -> String {
    agent.git(&["switch", "--create", branch, "origin/main"]);
    agent.commit_file(path, format!("on: pull_request # {branch}\n"));
    agent.push(branch).fails().says("held").push_id()
}

/// The mission `pay` has 10 approved holds of the rule `payroll`. The mission `ci`, in `acme/tools`, has a push that
/// was allowed, and holds of `workflows` that are approved, rejected, cancelled and waiting.
pub(crate) fn a_week(world: &World) {
    let policy = world.sandbox.write("policy.toml", POLICY);
    let pay = world
        .mission_with("pay", &["--repo", REPOSITORY, "--policy", &policy, "--label", "team=pay"]);
    let agent = world.clone_as(&pay);
    for n in 0..10 {
        world
            .cli(&["push", "approve", &hold(&agent, &format!("b{n}"), "payroll/rates")])
            .succeeds();
    }
    world.add_repository("acme/tools");
    let ci =
        world.mission_with("ci", &["--repo", "acme/tools", "--label", "team=ci", "--label", "a=b"]);
    let agent = world.clone_from(&ci.remote_for("acme/tools"), &[]);
    agent.push("main:copy").succeeds();
    world.cli(&["push", "approve", &hold(&agent, "a", WORKFLOW)]).succeeds();
    world.cli(&["push", "reject", &hold(&agent, "b", WORKFLOW), "--reason", "No"]).succeeds();
    world.cli(&["push", "cancel", &hold(&agent, "c", WORKFLOW)]).succeeds();
    hold(&agent, "d", WORKFLOW);
}

/// Each series of `/metrics` that is not by route, with its value.
fn series(world: &World) -> BTreeMap<String, String> {
    let text = world.gateway.request(Method::GET, "/metrics").call().text();
    let lines = text.lines().filter(|line| !line.contains("route="));
    let pairs = lines.filter_map(|line| line.strip_prefix("vaubaan_")?.rsplit_once(' '));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[test]
fn pushes_and_holds_are_counted_in_the_cli_the_console_and_the_metrics() {
    let world = World::new();
    let at_the_start = series(&world);
    assert_eq!(at_the_start[r#"pushes_total{state="failed",code="upstream"}"#], "0");
    world.cli(&["stats"]).succeeds().says("No pushes since");
    Visitor::admin(&world).reads("/overview").says("No pushes in this period");
    a_week(&world);

    let stats = world.cli_json(&["stats"]);
    let expected = json!({
        "pushes": { "landed": 12, "rejected": 1, "cancelled": 1, "held": 1, "failed": 0 },
        "rules": [
            { "rule": "payroll", "held": 10, "approved": 10, "rejected": 0, "always_approved": true },
            { "rule": "workflows", "held": 4, "approved": 1, "rejected": 1, "waiting": 1, "always_approved": false },
        ],
    });
    assert!(keeps(&expected, &stats), "{stats:#}");
    assert!(stats["rules"][1]["median_wait_seconds"].is_u64());
    world.cli(&["stats"]).says("15 pushes since").says("`payroll` is always approved").says("50%");
    Visitor::admin(&world)
        .reads("/overview")
        .says("Landed 12")
        .says("is always approved: 10 times");

    let now = series(&world);
    let of_the_gateway = now.keys().filter(|name| !name.contains("payroll"));
    assert!(of_the_gateway.eq(at_the_start.keys()), "{now:#?}");
    assert_eq!(now[r#"rule_holds_total{rule="payroll"}"#], "10");
    assert_eq!(now[r#"rule_hold_outcomes_total{rule="payroll",outcome="approved"}"#], "10");
    for (name, value) in [
        (r#"rule_findings_total{rule="workflows",effect="ask"}"#, "4"),
        (r#"rule_holds_total{rule="(other)"}"#, "0"),
        (r#"rule_hold_outcomes_total{rule="workflows",outcome="rejected"}"#, "1"),
        (r#"rule_hold_outcomes_total{rule="workflows",outcome="undecided"}"#, "1"),
        (r#"rule_wait_seconds_count{rule="workflows"}"#, "2"),
    ] {
        assert_eq!((&*at_the_start[name], &*now[name]), ("0", value), "{name}");
    }

    filters_narrow_both_counts(&world);
}

#[test]
fn a_policy_s_own_rules_have_series_once_it_is_stored_and_after_a_restart() {
    let world = World::new();
    let file = |rule: &str| world.sandbox.write("policy.toml", POLICY.replace("payroll", rule));
    world.cli(&["policy", "put", "company", &file("shared")]).succeeds();
    world.cli(&["policy", "put", "company", &file("tried"), "--dry-run"]).succeeds();
    world.mission_with("pay", &["--repo", REPOSITORY, "--policy", &file("own")]);
    let holds = |rule| series(&world).remove(&format!("rule_holds_total{{rule=\"{rule}\"}}"));
    let at_zero = || ["shared", "own"].map(holds).iter().all(|it| it.as_deref() == Some("0"));
    assert!(at_zero() && holds("tried").is_none(), "{:#?}", series(&world));
    world.gateway.restart();
    eventually("the rules' series", at_zero);
}

fn filters_narrow_both_counts(world: &World) {
    let (admin, limited) = (world.gateway.admin_token(), reviewer(world, "r1", "acme/t*"));
    // How many pushes landed, and the rules.
    let counted = |token: &str, flags: &str| {
        let args = Vec::from_iter(["stats", "--json"].into_iter().chain(flags.split_whitespace()));
        let stats = world.gateway.cli_as(token, &args).succeeds().json();
        let rules =
            stats["rules"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap());
        format!("{} {}", stats["pushes"]["landed"], Vec::from_iter(rules).join(" "))
    };
    for flags in ["--repo Acme/Tools", "--mission CI", "--label Team=CI --label a=b"] {
        assert_eq!(counted(&admin, flags), "2 workflows", "{flags}");
    }
    assert_eq!(counted(&admin, "--label team=pay --label a=b"), "0 ");
    assert_eq!([counted(&limited, ""), counted(&limited, "--mission pay")], ["2 workflows", "0 "]);
    world
        .gateway
        .cli_as(&limited, &["stats", "--repo", REPOSITORY])
        .fails()
        .says("not one of your");
    Visitor::with_token(world, &limited).reads("/overview").says("Landed 2").never_says("payroll");
    Visitor::admin(world).reads("/overview?repository=tool&label=a%3Db").says("Landed 2");

    let days_earlier =
        "UPDATE pushes SET created_at = created_at - 8 * 86400000 WHERE mission = 'pay';
        INSERT INTO unindexed_pushes (push, repository, created_at)
            SELECT id, repository, created_at FROM pushes WHERE mission = 'pay';
        DELETE FROM rule_holds WHERE mission = 'pay'";
    execute(&world.gateway, days_earlier);
    assert_eq!(
        [counted(&admin, ""), counted(&admin, "--since 9d")],
        ["2 workflows", "12 payroll workflows"]
    );
    let waited =
        world.cli_json(&["stats", "--since", "9d"])["rules"][0]["median_wait_seconds"].as_u64();
    assert_eq!(waited.unwrap() / 86_400, 8);

    world.cli(&["stats", "--since", "soon"]).fails().says("like 2h or 7d");
    Visitor::admin(world).get("/overview?since=2999-01-01").has_status(400).says("in the future");
}

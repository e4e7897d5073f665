//! A mission whose policy was stored before the presets had signs.

use tests::*;

use super::{SCRIPT, furnish};
use crate::{audit::execute, console::visitor::Visitor};

const COMMAND: &str = "vaubaan mission update old --adopt-rules";

/// The mission `old`, named after `guarded`, with the text that an earlier release stored for that
/// preset and one more rule, `migrations`.
pub(crate) fn earlier_mission(world: &World) -> Mission {
    let rows = include_str!("../upgrade/schema-4/rows.jsonl").lines();
    let mut rows = rows.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let row = rows.find(|row| row[0] == "policies" && row[1]["mission"] == "work").unwrap();
    let text = row[1]["text"].as_str().unwrap().replace('\'', "''");
    let mission = world.mission("old", "guarded");
    execute(&world.gateway, &format!("UPDATE policies SET text = '{text}' WHERE mission = 'old'"));
    mission
}

fn doctor(world: &World) -> Output {
    world.gateway.local_command(&["doctor"]).run().succeeds()
}

#[test]
fn a_mission_keeps_its_rules_until_it_adopts_the_new_ones() {
    let world = World::new();
    furnish(&world);
    let agent = world.clone_as(&earlier_mission(&world));
    let landed = agent.branch("fix").commit_file(SCRIPT, "echo one\n");
    agent.push("fix").succeeds();

    let before = world.cli_json(&["mission", "show", "old"]);
    let additions = &before["preset_additions"];
    assert_eq!([&additions["preset"], &additions["command"]], ["guarded", COMMAND]);
    world.cli(&["mission", "show", "old"]).says("ci-reach").says(COMMAND);
    doctor(&world).says("ci-reach").says(COMMAND);
    Visitor::admin(&world).reads("/missions/old").says(COMMAND).says("Adopt the rules");

    for _ in 0..2 {
        let after = world.cli_json(&["mission", "update", "old", "--adopt-rules"]);
        assert_eq!((&after["policy"], &after["policy_version"]), (&json!("guarded"), &json!(2)));
        assert_eq!(after["preset_additions"], Value::Null);
        let [old, new] = [&before, &after].map(|it| it["policies"][0]["text"].as_str().unwrap());
        let widened = ["[rules.workflows]", "[rules.repo-control]"];
        let mut kept = old.split("\n\n").filter(|it| !widened.iter().any(|name| it.contains(name)));
        assert!(old.contains("[rules.migrations]") && kept.all(|part| new.contains(part)), "{new}");
        assert!(new.contains("**/action.{yml,yaml}") && new.contains("chainguard"), "{new}");
    }
    doctor(&world).never_says(COMMAND);
    agent.commit_file(SCRIPT, "echo two\n");
    agent.push("fix").fails().says("ci-reach (ask)");
    assert_eq!(world.upstream().tip("fix"), Some(landed));
}

#[test]
fn naming_the_preset_again_brings_its_rules_too() {
    let world = World::new();
    earlier_mission(&world);
    world.cli(&["mission", "update", "old", "--adopt-rules", "--policy", "open"]).exits(2);
    let both = json!({ "adopt_rules": true, "policy": "open" });
    world.api(Method::PATCH, "/missions/old").json(&both).call().has_status(400);
    let after = world.cli_json(&["mission", "update", "old", "--policy", "guarded"]);
    assert_eq!((&after["policy_version"], &after["preset_additions"]), (&json!(2), &Value::Null));
}

#[test]
fn a_stopped_mission_and_a_policy_of_ones_own_are_left_alone() {
    let world = World::new();
    earlier_mission(&world);
    world.cli(&["mission", "stop", "old"]).succeeds();
    world.mission("own", "[rules.docs]\neffect = 'ask'\npaths = ['docs/**']");
    for name in ["old", "own"] {
        assert_eq!(world.cli_json(&["mission", "show", name])["preset_additions"], Value::Null);
    }
    doctor(&world).says("No active mission lacks");
}

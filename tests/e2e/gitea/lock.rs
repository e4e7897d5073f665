//! The lock as branch protection, beside rules that people have made.

use tests::*;

use super::check;
use crate::forge_contract::{Host, OnGitea};

const RULES: &str = "/repos/acme/app/branch_protections";

#[test]
#[ignore = "needs Gitea"]
fn the_lock_goes_before_peoples_rules_and_deletes_none_of_them() {
    let host = OnGitea::prepare();
    let (OnGitea { world, gitea }, (_, agent), person) = (&host, host.start("open"), host.person());
    let file = world.sandbox.write("token", format!("\u{feff}{}\r\n", gitea.token));
    let lock = |rest: &[&str]| {
        world.gateway.local_command(&[&["lock", "--repo", REPOSITORY], rest].concat()).run()
    };
    let look = || lock(&["--token-file", &file]);
    let apply = |globs| lock(&["--branches", globs, "--apply", "--token-file", &file]);
    let edit = |edit: Value| gitea.send(Method::PATCH, &format!("{RULES}/agent%2F**"), edit);
    lock(&[]).succeeds().says("only to the repository's admins").says("--token-file");
    assert!(check(world, REPOSITORY, "lock").starts_with("skipped"));
    gitea.create(RULES, json!({ "rule_name": "**", "enable_push": true }));
    let only_merges = json!({ "rule_name": "main", "enable_merge_whitelist": true, "merge_whitelist_usernames": [Gitea::GATEWAY] });
    gitea.create(RULES, only_merges);
    gitea.create(RULES, json!({ "rule_name": "release/*" }));
    look().succeeds().says("There is no lock");
    apply("agent/**,release/*").fails().says("already has a rule for release/*");

    apply("Main").fails().says("the default branch");
    apply("agent/**")
        .succeeds()
        .says("Nobody can delete them")
        .says("instead of the rules for **.");
    person.push("main:refs/heads/agent/x").fails();
    agent.push("main:refs/heads/agent/x").succeeds().never_says("references");
    let created = world.last_push()["id"].take();
    world
        .cli(&["push", "undo", created.as_str().unwrap()])
        .fails()
        .says("Nobody can delete a protected branch");
    agent.push(":agent/x").fails().says("protected from deletion");
    assert_eq!(host.tip("agent/x"), Some(agent.head()));

    edit(
        json!({ "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": ["person"] }),
    );
    agent.push("main:refs/heads/agent/z").fails().says("check the branch's rule");
    edit(json!({ "priority": 9 }));
    look().fails().says("cannot bypass").says("bypassed by person").says("It leaves out **");
    apply("agent/**")
        .succeeds()
        .says("Takes the bypass from person")
        .says("Ends the exception for **");
    person.push("main:refs/heads/agent/y").fails();

    edit(json!({ "enable_force_push": false }));
    look().succeeds().says("against the gateway's force pushes");
    apply("bot/*").fails().says("nothing was changed");
    apply("agent/**").succeeds().says("Removes the rules");
    edit(json!({ "required_approvals": 1 }));
    apply("bot/*").fails().says("nothing was changed");
    assert_eq!(gitea.read(RULES).as_array().unwrap().len(), 4);

    gitea.grant(REPOSITORY, Gitea::GATEWAY, "admin");
    lock(&["--branches", "agent/**,bot/*", "--apply"]).succeeds().says("Adds bot/*");
    assert!(check(world, REPOSITORY, "lock").starts_with("ok"));
    assert_eq!(gitea.read(&format!("{RULES}/agent%2F**"))["required_approvals"], 1);
}

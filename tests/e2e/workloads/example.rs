//! The shell steps of `docs/examples/github-actions.yml`, run as a runner would, with a stand-in for `docker`.

use std::{collections::HashMap, env, fs, os::unix::fs::PermissionsExt};

use regex::Regex;
use tests::*;

const EXAMPLE: &str = include_str!("../../../docs/examples/github-actions.yml");

/// Passes on only the variables that are named, and fails at any option that could share more of the runner.
const DOCKER: &str = r#"#!/bin/bash
[[ $1 == run ]] || exit 125
shift
passed=("PATH=$PATH" "HOME=$(mktemp -d)" "TMPDIR=$TMPDIR")
while [[ $1 == -* ]]; do
  case $1 in
    --rm | --interactive) shift ;;
    --env) passed+=("$2=${!2}"); shift 2 ;;
    --user | --cap-drop | --security-opt) shift 2 ;;
    *) echo "unexpected option $1" >&2; exit 125 ;;
  esac
done
exec env -i "${passed[@]}" "${@:2}"
"#;

const AGENT: &str = r#"#!/bin/sh -e
env
echo "task: $1"
git -c user.name=agent -c user.email=agent@example.com commit -q --allow-empty -m Fix
git push -q origin HEAD:refs/heads/fix
"#;

#[test]
#[ignore = "needs jq"]
fn the_example_workflow_gives_its_agent_a_key_and_none_of_the_runners_tokens() {
    let (world, issuer) = super::trusting_actions();
    for (name, script) in [("bin/docker", DOCKER), ("bin/run-agent", AGENT)] {
        let path = world.sandbox.write(name, script);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let folders = [world.sandbox.path().join("bin"), vaubaan_binary().parent().unwrap().into()];
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths(folders.into_iter().chain(env::split_paths(&inherited))).unwrap();
    let outputs = world.sandbox.write("outputs", "");
    let own_tokens =
        ["GITHUB_TOKEN", "ACTIONS_RUNTIME_TOKEN"].map(|name| (name, format!("runner's {name}")));
    let tokens = [issuer.actions_variables(), own_tokens].concat();

    let (job, steps) = EXAMPLE.split_once("    steps:\n").unwrap();
    let variable = Regex::new(r"(?m)^ +([A-Z_]+): (.*)$").unwrap();
    let run = |step: &str| {
        let (head, script) = step.split_once("        run: |\n").expect("no step uses an action");
        assert!(!script.contains("${{"), "an expression in a script can be injected into");
        let script = Vec::from_iter(script.lines().map(|line| line.get(10..).unwrap_or_default()));
        let mut values = HashMap::from([
            ("https://git.example.com".to_owned(), world.gateway.url()),
            ("${{ github.event.issue.number }}".to_owned(), "7".to_owned()),
        ]);
        for (name, value) in
            fs::read_to_string(&outputs).unwrap().lines().flat_map(|it| it.split_once('='))
        {
            values.insert(format!("${{{{ steps.mission.outputs.{name} }}}}"), value.to_owned());
        }
        let mut shell = world.sandbox.command("bash");
        for found in variable.captures_iter(job).chain(variable.captures_iter(head)) {
            shell.env(&found[1], values.get(&found[2]).map_or(&found[2], String::as_str));
        }
        shell
            .env("PATH", &path)
            .env("GITHUB_OUTPUT", &outputs)
            .env("GITHUB_REPOSITORY", REPOSITORY);
        shell.envs(tokens.clone()).args(["-ec", &script.join("\n")]).run().succeeds()
    };
    let ran = Vec::from_iter(steps.split("      - name: ").skip(1).map(run));
    let [exchange, agent, finish] = ran.try_into().ok().unwrap();

    exchange.says("::add-mask::vbk_");
    let agent = agent
        .says("::stop-commands::")
        .says("VAUBAAN_KEY=vbk_")
        .says("task: Read issue 7 of acme/app");
    for (name, value) in &tokens {
        assert!(!agent.contains(name) && !agent.contains(value), "{name}");
    }
    finish.says("Finished mission agents-");
    assert!(world.upstream().tip("fix").is_some());
    assert_eq!(world.last_push()["labels"]["issue"], "7");
}

//! The corners of the push protocol: probes, shallow clones, many refs, thin packs and slow answers.

use std::{
    io,
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use tests::*;

#[test]
fn a_chunked_push_lands_and_its_probe_records_nothing() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let tip = agent.branch("fix").write_noise("large", 3 << 20, 1).commit("Add a large file");
    agent.push("fix").succeeds();
    assert_eq!((world.upstream().tip("fix"), world.pushes().len()), (Some(tip), 1));
}

#[test]
fn a_shallow_clone_pushes_when_current_and_when_behind() {
    let world = World::new();
    let person = world.person();
    let move_main = |content: &str| {
        person.commit_file(WORKFLOW, content);
        person.push("main").succeeds();
    };
    move_main("on: one\n");
    let agent = world.clone_from(&world.mission("m", "guarded").remote(), &["--depth=1"]);
    for branch in ["current", "behind"] {
        agent.git(&["switch", "--create", branch, "main"]);
        let tip = agent.commit_file(branch, "x");
        agent.push(branch).succeeds().says("1 new commit, 1 path");
        assert_eq!(world.upstream().tip(branch), Some(tip));
        move_main(branch);
    }
}

#[test]
fn a_thin_pack_lands() {
    let world = World::new();
    let person = world.person();
    let text: String = (0..2000).map(|n| format!("line {n}\n")).collect();
    person.commit_file("long", &text);
    person.push("main").succeeds();
    let tip = person.commit_file("long", text + "one more\n");
    let thin = person
        .command(&["pack-objects", "--thin", "--revs", "--stdout"])
        .run_with_input(b"HEAD\n^HEAD~\n");
    assert!(thin.stdout_bytes.len() < 1000, "the file is sent as a delta");
    world
        .mission("m", "guarded")
        .raw_push(&RawPush::new(NO_ID, &tip, "refs/heads/fix").pack(thin.stdout_bytes));
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

fn make_branches(agent: &WorkingCopy, count: usize) {
    let head = agent.head();
    let script: String =
        (0..count).map(|n| format!("create refs/heads/many/{n} {head}\n")).collect();
    agent.command(&["update-ref", "--stdin"]).run_with_input(script.as_bytes()).succeeds();
}

#[test]
fn a_thousand_refs_land_in_one_push() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let tip = agent.commit_file("a", "a");
    make_branches(&agent, 1000);
    agent.push("--atomic refs/heads/many/*").succeeds();
    assert_eq!(world.upstream().refs().values().filter(|id| **id == tip).count(), 1000);
}

#[test]
fn three_thousand_refusals_with_long_reasons_each_get_a_status() {
    let world = World::new();
    let allowed: Vec<_> = (0..40).map(|n| format!("a-rather-long-branch-pattern-{n}/**")).collect();
    let mission = world.mission("m", &format!("extends = 'guarded'\nbranches = {allowed:?}"));
    let tip = world.upstream().tip("main").unwrap();
    let first = RawPush::new(NO_ID, &tip, "refs/heads/0");
    let push =
        (1..3000).fold(first, |push, n| push.command(NO_ID, &tip, &format!("refs/heads/{n}")));
    let report = mission.raw_push(&push).push_report();
    let denied = Vec::from_iter(report.iter().filter(|line| line.contains(" denied: ")));
    assert_eq!((denied.len(), denied.iter().filter(|line| line.len() > 900).count()), (3000, 20));
    assert_eq!(world.upstream().refs().len(), 1);
}

/// Passes connections on to `target`, and cuts one that is silent for `idle`. Returns its address.
fn impatient_proxy(target: String, idle: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect(&target).unwrap();
            server.set_read_timeout(Some(idle)).unwrap();
            let (mut from_client, mut to_server) =
                (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from_client, &mut to_server));
            thread::spawn(move || {
                let _ = io::copy(&mut server, &mut client);
                client.shutdown(Shutdown::Both)
            });
        }
    });
    address
}

#[test]
fn keep_alives_carry_a_slow_push_through_a_proxy_with_an_idle_timeout() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    let gateway = world.gateway.url().replace("http://", "");
    let proxied = mission
        .remote()
        .replace(&gateway, &impatient_proxy(gateway.clone(), Duration::from_secs(5)));
    let tip = agent.branch("fix").commit_file("a", "a");
    world.github.inject(Fault::new(On::CustomRefPush, Effect::Delay(Duration::from_secs(15))));
    let quiet = agent.spawn(&["push", "--quiet", &proxied, "fix:quiet"]);
    agent.try_git(&["push", "--progress", &proxied, "fix"]).succeeds().says("vaubaan: reviewing (");
    quiet.wait().succeeds().never_says("reviewing");
    assert_eq!(
        (world.upstream().tip("fix"), world.upstream().tip("quiet")),
        (Some(tip.clone()), Some(tip))
    );
}

#[test]
fn a_branch_outside_the_policy_gets_the_patterns_and_a_command_that_works() {
    let world = World::new();
    let agent = world.clone_as(
        &world.mission("m", "extends = 'open'\nmode = 'observe'\nbranches = ['agent/**']"),
    );
    let tip = agent.branch("fix").commit_file("a", "a");
    let refused = agent.push("fix");
    insta::assert_snapshot!(refused);
    let command = refused.stderr.split_once("name: git ").unwrap().1.lines().next().unwrap();
    agent.git(&command.split_whitespace().collect::<Vec<_>>());
    assert_eq!((world.upstream().tip("fix"), world.upstream().tip("agent/fix")), (None, Some(tip)));
}

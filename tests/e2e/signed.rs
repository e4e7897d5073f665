//! Signed pushes and signed commits.

use tests::*;

const SIGNED_PUSHES: &str = "extends = 'open'\nrequire_signed_push = true";

/// Makes an SSH key that `agent` signs with. Returns the path of its public half.
fn use_new_ssh_key(world: &World, agent: &WorkingCopy) -> String {
    let path = world.sandbox.fresh_path("key").display().to_string();
    world
        .sandbox
        .command("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-N", "", "-f", &path])
        .run()
        .succeeds();
    agent.git(&["config", "gpg.format", "ssh"]);
    agent.git(&["config", "user.signingKey", &path]);
    path + ".pub"
}

fn register(world: &World, public_key: &str) {
    world.cli(&["mission", "update", "m", "--signing-key", public_key]).succeeds();
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_push_signed_with_a_registered_ssh_key_lands_and_keeps_its_certificate() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", SIGNED_PUSHES));
    register(&world, &use_new_ssh_key(&world, &agent));
    let tip = agent.commit_file("a", "a");
    agent.push("main").fails().says("(denied: ").says("git push --signed");
    agent.push("--signed -o note=hello main").succeeds();
    let certificate = &world.last_push()["certificate"];
    assert!(certificate["signer"].as_str().unwrap().starts_with("SHA256:"));
    assert!(
        certificate["text"]
            .as_str()
            .unwrap()
            .contains(&format!("{tip} refs/heads/main\n-----BEGIN SSH SIGNATURE"))
    );

    use_new_ssh_key(&world, &agent);
    agent.commit_file("b", "b");
    agent.push("--signed main").fails().says("(invalid: ").says("Ask an admin to register");
    assert_eq!(world.upstream().tip("main"), Some(tip));
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_certificate_cannot_be_replayed_edited_or_moved_to_another_key() {
    let world = World::new();
    let mission = world.mission("m", SIGNED_PUSHES);
    let agent = world.clone_as(&mission);
    register(&world, &use_new_ssh_key(&world, &agent));
    agent.push("--signed main:copy").succeeds();
    let certificate = world.last_push()["certificate"]["text"].as_str().unwrap().to_owned();
    world.upstream().git(&["branch", "-D", "copy"]);

    let send = |mission: &Mission, certificate: &str| {
        let lines =
            ["push-cert\0report-status"].into_iter().chain(certificate.split_inclusive('\n'));
        let packets: Vec<u8> = lines.chain(["push-cert-end\n"]).flat_map(pkt_line).collect();
        mission
            .rpc("git-receive-pack", [&packets, &b"0000"[..], EMPTY_PACK].concat())
            .call()
            .says(" invalid: ")
    };
    send(&mission, &certificate).says("used before");
    send(&mission, &certificate.replace("refs/heads/copy", "refs/heads/other"))
        .says("cannot be verified");
    let other_key = world.cli_json(&["key", "issue", "m"]);
    send(&mission.with_key(other_key["key"].as_str().unwrap()), &certificate).says("nonce");
    assert_eq!(world.upstream().refs().len(), 1);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_policy_can_require_signed_commits_and_they_cross_byte_for_byte() {
    let world = World::new();
    let agent =
        world.clone_as(&world.mission("m", "extends = 'open'\nrequire_signed_commits = true"));
    register(&world, &use_new_ssh_key(&world, &agent));
    let unsigned = agent.commit_file("a", "a");
    agent.push("main").fails().says("signed-commits (deny)").says(&unsigned[..10]);
    agent.git(&["commit", "--amend", "--no-edit", "--gpg-sign"]);
    agent.push("main").succeeds();
    let stored = world.upstream().git(&["cat-file", "commit", "main"]);
    assert!(stored.contains("BEGIN SSH SIGNATURE"));
    assert_eq!(stored, agent.git(&["cat-file", "commit", "HEAD"]));
}

#[test]
#[ignore = "needs gpg"]
fn a_push_signed_with_a_registered_openpgp_key_lands() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", SIGNED_PUSHES));
    let gpg = |args: &[&str]| {
        world.sandbox.command("gpg").arg("--batch").args(args).run().succeeds().stdout
    };
    gpg(&["--passphrase", "", "--quick-generate-key", "agent@example.com", "ed25519", "sign"]);
    register(&world, &world.sandbox.write("key.asc", gpg(&["--armor", "--export"])));
    agent.git(&["config", "user.signingKey", "agent@example.com"]);
    let tip = agent.commit_file("a", "a");
    let pushed = agent.push("--signed main");
    world.sandbox.command("gpgconf").args(["--kill", "gpg-agent"]).run();
    pushed.succeeds();
    assert_eq!(world.upstream().tip("main"), Some(tip));
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_hold_does_not_land_once_the_key_that_signed_it_is_withdrawn() {
    for (required, flag) in [("require_signed_push", "--signed"), ("require_signed_commits", "")] {
        let world = World::new();
        let agent =
            world.clone_as(&world.mission("m", &format!("extends = 'guarded'\n{required} = true")));
        register(&world, &use_new_ssh_key(&world, &agent));
        agent.git(&["config", "commit.gpgSign", "true"]);
        agent.branch("fix").commit_file(WORKFLOW, "on: push\n");
        let id = agent.push(&format!("{flag} fix")).fails().says("(held: ").push_id();
        register(&world, &use_new_ssh_key(&world, &agent));
        world.cli(&["push", "approve", &id]).exits(1);
        assert_eq!(world.push_record(&id)["code"], "denied");
        assert_eq!(world.upstream().tip("fix"), None);
    }
}

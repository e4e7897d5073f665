//! Credential and certificate files are read again while the gateway runs.

use std::{fs, os::unix::fs::symlink};

use tests::*;

use super::{doctor, metric, troubles};

/// Replaces a file as most tools do: by renaming a new one over it.
fn replace(world: &World, name: &str, content: &str) -> String {
    let path = world.sandbox.path().join(name);
    fs::rename(world.sandbox.write("new", content), &path).unwrap();
    path.display().to_string()
}

/// Replaces `secret/token` as Kubernetes does: by changing a link to the folder that has it.
fn swap_folder(world: &World, version: &str, content: &str) {
    world.sandbox.write(format!("{version}/token"), content);
    let root = world.sandbox.path();
    symlink(root.join(version), root.join("link")).unwrap();
    fs::rename(root.join("link"), root.join("secret")).unwrap();
}

fn wait_for_refusal(world: &World, cause: &str) {
    eventually(cause, || {
        troubles(world).iter().any(|it| it["detail"].as_str().unwrap().contains(cause))
    });
}

#[test]
fn a_new_token_is_used_and_a_bad_one_is_not() {
    let world = World::builder().prepare();
    let (first, file) = (world.github.token(), world.sandbox.path().join("secret/token"));
    swap_folder(&world, "first", &first);
    world.gateway.unset("VAUBAAN_GITHUB_TOKEN");
    world.gateway.set("VAUBAAN_GITHUB_TOKEN_FILE", file.to_str().unwrap()).start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let second = world.github.add_token("gateway", Permissions::all());

    for (content, cause) in [("", "is empty"), (&second[..20], "GitHub refuses the new credential")]
    {
        fs::write(&file, content).unwrap();
        doctor(&world).exits(1).says("keeps the last good value").says(cause);
        agent.git(&["fetch"]);
    }
    assert_eq!(world.gateway.log().matches("ERROR").count(), 3, "{}", world.gateway.log());

    world.github.revoke_token(&first);
    agent.try_git(&["fetch"]).fails();
    swap_folder(&world, "second", &format!("\u{feff}{second}\r\n"));
    eventually("nothing is wrong", || troubles(&world).is_empty());
    let tip = agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    doctor(&world).succeeds();
    assert!(!world.gateway.log().contains(&second[..20]));
}

#[test]
fn an_apps_new_key_is_used() {
    let world = World::builder().prepare();
    let (app, other) = (world.use_app(), world.github.install_app(Permissions::all()));
    replace(&world, "app.pem", &other.private_key_pem);
    world.gateway.start();
    let remote = world.mission("m", "guarded").remote();
    world.try_git(&["ls-remote", &remote]).fails().says("App credentials");
    assert_eq!(metric(&world, r#"github_errors_total{kind="credential"}"#), Some(1.0));

    replace(&world, "app.pem", &app.private_key_pem[..500]);
    wait_for_refusal(&world, "not an RSA private key");
    replace(&world, "app.pem", &app.private_key_pem);
    eventually("nothing is wrong", || troubles(&world).is_empty());
    world.try_git(&["ls-remote", &remote]).succeeds();
}

#[test]
fn a_renewed_certificate_is_presented_once_its_key_is_there() {
    let world = World::builder().prepare();
    let [old, new] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let gateway = &world.gateway;
    gateway.set("VAUBAAN_TLS_CERT_FILE", &replace(&world, "cert.pem", &old.cert.pem()));
    gateway
        .set("VAUBAAN_TLS_KEY_FILE", &replace(&world, "key.pem", &old.signing_key.serialize_pem()));
    gateway.start();
    let create = ["mission", "create", "m", "--repo", REPOSITORY, "--json"];
    let mission = gateway.local_command(&create).run().succeeds().json();
    let login = format!("//agent:{}@", mission["key"].as_str().unwrap());
    let remote = mission["remotes"][0].as_str().unwrap().replace("//", &login);
    let list_trusting = |pem: String| {
        let trust = format!("http.sslCAInfo={}", world.sandbox.write("roots.pem", pem));
        world.try_git(&["-c", &trust, "ls-remote", &remote])
    };

    replace(&world, "cert.pem", &new.cert.pem());
    doctor(&world).exits(1).says("A replaced file for the TLS certificate cannot be used");
    list_trusting(old.cert.pem()).succeeds();
    replace(&world, "key.pem", &new.signing_key.serialize_pem());
    eventually("it is presented", || list_trusting(new.cert.pem()).is_success());
    list_trusting(old.cert.pem()).fails();
    doctor(&world).succeeds();
}

#[test]
fn a_new_admin_token_ends_the_old_one_and_a_new_audit_key_waits_for_a_restart() {
    let world = World::builder().prepare();
    let (old, gateway) = (world.gateway.admin_token(), &world.gateway);
    let new = String::from_iter(old.chars().rev());
    gateway.unset("VAUBAAN_ADMIN_TOKEN");
    gateway.set("VAUBAAN_ADMIN_TOKEN_FILE", &replace(&world, "admin", &old));
    gateway.set("VAUBAAN_AUDIT_KEY_FILE", &replace(&world, "audit", &"a".repeat(64))).start();
    gateway.set("VAUBAAN_ADMIN_TOKEN", &old);
    replace(&world, "admin", &new[..4]);
    wait_for_refusal(&world, "at least 16 characters");
    gateway.cli_as(&new[..4], &["mission", "list"]).fails();

    replace(&world, "admin", &new);
    eventually("it works", || gateway.cli_as(&new, &["mission", "list"]).is_success());
    gateway.cli_as(&old, &["mission", "list"]).fails();
    gateway.set("VAUBAAN_ADMIN_TOKEN", &new);
    replace(&world, "audit", &"b".repeat(64));
    wait_for_refusal(&world, "needs a restart");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn new_connections_use_a_new_database_login() {
    let world = World::builder().prepare();
    let mut url = url::Url::parse(&world.postgres_url().unwrap()).unwrap();
    let (usual, file) = (url.to_string(), replace(&world, "database", url.as_str()));
    world.gateway.unset("VAUBAAN_DATABASE_URL").set("VAUBAAN_DATABASE_URL_FILE", &file).start();
    world.gateway.set("VAUBAAN_DATABASE_URL", &usual);
    replace(&world, "database", &format!("{usual}_other"));
    wait_for_refusal(&world, "another database");

    let role = format!("{}_role", &url.path()[1..]);
    url.set_username(&role).unwrap();
    replace(&world, "database", url.as_str());
    wait_for_refusal(&world, "cannot be opened");
    let execute = |sql: &str| crate::audit::execute(&world.gateway, sql);
    execute(&format!("CREATE ROLE {role} LOGIN SUPERUSER"));
    eventually("it is accepted", || troubles(&world).is_empty());
    let others =
        "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    execute(&format!("SELECT pg_terminate_backend(pid) {others}"));
    eventually("it reconnects", || world.cli(&["mission", "list"]).is_success());
    // This divides by zero unless the new role is connected.
    execute(&format!("SELECT 1 / count(*) {others} AND usename = '{role}'"));
    world.gateway.kill();
    execute(&format!("DROP ROLE {role}"));
}

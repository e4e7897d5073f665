//! The audit log: what it covers, and what `audit verify` notices.

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tests::*;

/// Connects to a gateway's database.
pub(crate) fn connect(gateway: &Gateway) -> AnyConnection {
    let sqlite = || format!("sqlite://{}/vaubaan.db?mode=rwc", gateway.data_dir().display());
    let url = gateway.settings().remove("VAUBAAN_DATABASE_URL").unwrap_or_else(sqlite);
    sqlx::any::install_default_drivers();
    block_on(AnyConnection::connect(&url)).unwrap()
}

/// Runs SQL on a gateway's database, behind its back.
pub(crate) fn execute(gateway: &Gateway, sql: &str) {
    let mut connection = connect(gateway);
    block_on(async {
        sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
}

pub(crate) fn export(gateway: &Gateway) -> String {
    gateway.cli(&["audit", "export"]).succeeds().stdout
}

/// Verifies with no gateway, token or data folder at hand.
pub(crate) fn verify(world: &World, export: &str, flags: &[&str]) -> Output {
    let file = world.sandbox.write(world.sandbox.fresh_path("audit"), export);
    world.sandbox.vaubaan(&[&["audit", "verify", &file], flags].concat()).run()
}

fn public_key(gateway: &Gateway) -> String {
    gateway.cli(&["audit", "key"]).succeeds().stdout.trim().to_owned()
}

fn listed(world: &World, field: &str, flags: &[&str]) -> Vec<Value> {
    let entries = world.cli_json(&[&["audit", "list"], flags].concat());
    entries.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn the_log_covers_admin_acts_fetches_pushes_and_decisions() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let agent = world.clone_as(&mission);
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("HEAD:refs/heads/fix").fails().push_id();
    world.cli(&["push", "approve", &id]).succeeds();

    let of_push = ["push.landed", "push.landing", "push.approved", "push.held", "push.received"];
    assert_eq!(listed(&world, "action", &["--push", &id]), of_push);
    assert_eq!(listed(&world, "actor", &["--action", "Push.Approved "]), ["person:admin"]);
    assert_eq!(listed(&world, "action", &["--repo", "ACME/app"]).last().unwrap(), "git.fetch");
    assert_eq!(
        listed(&world, "seq", &["--mission", "FIX-CI", "--before", "4", "--limit", "2"]),
        [3, 2]
    );
    assert_eq!(
        listed(&world, "detail", &["--action", "push.held"])[0]["rules"],
        json!(["workflows"])
    );
    world.cli(&["audit", "list"]).succeeds().says("mission.created");
    for command in ["list", "export"] {
        world.gateway.cli_as(&mission.key, &["audit", command]).exits(1).never_says("push.held");
    }
}

#[test]
fn an_export_verifies_offline_until_it_is_tampered_with() {
    let world = World::new();
    for round in 0..120 {
        world
            .api(Method::PUT, "/pause")
            .json(&json!({ "paused": round % 2 == 0 }))
            .call()
            .has_status(200);
    }
    let (key, _, text) =
        (public_key(&world.gateway), export(&world.gateway), export(&world.gateway));
    world.gateway.kill();

    verify(&world, &text, &[])
        .succeeds()
        .says("Entries 1 to 122")
        .says("only that the file agrees with itself");
    let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    verify(&world, &as_on_windows, &["--key", &key.to_uppercase()])
        .succeeds()
        .says("a key that you gave");
    verify(&world, &text, &["--key", &"1".repeat(64)]).exits(1).says(&key);
    verify(&world, &text, &["--key", "short"]).exits(2);
    verify(&world, "", &[]).exits(1).says("no whole entry");

    let line = text.lines().find(|line| line.starts_with(r#"{"type":"entry","seq":107,"#)).unwrap();
    let edited = text.replace(line, &line.replace("person:admin", "person:dba"));
    let report = verify(&world, &edited, &["--json"]).exits(1).says("Entry 107 was edited").json();
    assert_eq!((&report["ok"], &report["fault"]["entry"]), (&json!(false), &json!(107)));
    verify(&world, &text.replace(line, ""), &[]).exits(1).says("Entry 107 is missing");
    let (cut, _) = text.trim_end().rsplit_once('\n').unwrap();
    verify(&world, cut, &[]).exits(1).says("cut off after entry 122");
}

#[test]
fn an_edit_in_the_database_shows_in_the_export() {
    let world = World::new();
    world.mission("fix-ci", "guarded");
    execute(&world.gateway, "UPDATE audit SET actor = 'person:dba' WHERE seq = 2");
    verify(&world, &export(&world.gateway), &[]).exits(1).says("Entry 2 was edited");
}

#[test]
fn a_log_that_was_replaced_with_its_checkpoints_is_not_signed_as_sound() {
    let world = World::new();
    world.mission("fix-ci", "guarded");
    world.gateway.terminate().succeeds().says("signed the audit log");
    execute(&world.gateway, "DELETE FROM audit; DELETE FROM audit_checkpoints");
    world.gateway.start();

    let text = export(&world.gateway);
    let report = verify(&world, &text, &["--json"]).exits(1).says("lost entries").json();
    verify(&world, &text, &["--accept-divergence", &report["fault"]["entry"].to_string()])
        .succeeds();
}

#[test]
fn checkpoints_by_several_keys_verify_and_none_is_written_without_news() {
    let world = World::new();
    world.mission("fix-ci", "guarded");
    let generated = public_key(&world.gateway);
    for _ in 0..2 {
        world.gateway.terminate().succeeds();
        world.gateway.start();
    }
    assert_eq!(world.gateway.log().matches("signed the audit log").count(), 1);
    assert_eq!(public_key(&world.gateway), generated);

    world.gateway.kill();
    let refusal = world.gateway.set("VAUBAAN_AUDIT_KEY", "too-short").try_start().unwrap_err();
    refusal.says("openssl rand -hex 32").never_says("too-short");
    let seed: String = std::iter::repeat_with(|| fastrand::digit(16)).take(64).collect();
    world.gateway.set("VAUBAAN_AUDIT_KEY", &seed).start();
    let (chosen, text) = (public_key(&world.gateway), export(&world.gateway));
    verify(&world, &text, &["--key", &generated, "--key", &chosen]).succeeds();
    verify(&world, &text, &["--key", &chosen]).exits(1).says(&generated);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_with_keys_of_their_own_sign_one_log() {
    let world = World::new();
    assert!(world.postgres_url().is_some(), "VAUBAAN_TEST_POSTGRES is set");
    let replica = world.replica();
    let keys = [public_key(&world.gateway), public_key(&replica)];
    assert_ne!(keys[0], keys[1]);
    export(&world.gateway);
    verify(&world, &export(&replica), &["--key", &keys.join(",")])
        .succeeds()
        .says(&keys[0])
        .says(&keys[1]);
}

#[test]
fn a_clone_does_not_wait_for_the_write_lock_and_is_audited_once_that_is_free() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let lock = match world.postgres_url() {
        Some(_) => "BEGIN; SELECT pg_advisory_xact_lock(8417)",
        None => "BEGIN IMMEDIATE",
    };
    let mut writer = connect(&world.gateway);
    block_on(sqlx::raw_sql(lock).execute(&mut writer)).unwrap();
    assert_eq!(Some(world.clone_as(&mission).head()), world.upstream().tip("main"));

    block_on(sqlx::raw_sql("ROLLBACK").execute(&mut writer)).unwrap();
    let fetches = || listed(&world, "mission", &["--action", "git.fetch"]);
    eventually("the fetch is in the log", || !fetches().is_empty());
    assert_eq!(fetches(), ["fix-ci"]);
    verify(&world, &export(&world.gateway), &[]).succeeds();
}

//! `backup` and `restore`, and databases of other versions.

mod afterwards;

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use tests::*;

use crate::{
    audit::{execute, export, verify},
    receipts,
};

fn local(world: &World, args: &[&str]) -> Output {
    world.gateway.local_command(args).run()
}

/// Stops the gateway, and points it at a new data folder, with SQLite unless there is a `database_url`.
pub(crate) fn move_house(world: &World, database_url: Option<String>) {
    world.gateway.kill();
    world.gateway.set("VAUBAAN_DATA_DIR", world.sandbox.fresh_path("data").to_str().unwrap());
    match database_url {
        Some(url) => world.gateway.set("VAUBAAN_DATABASE_URL", &url),
        None => world.gateway.unset("VAUBAAN_DATABASE_URL"),
    };
}

fn on_sqlite() -> World {
    let world = World::builder().prepare();
    move_house(&world, None);
    world
}

pub(crate) fn unpacked(world: &World, file: &str) -> String {
    let (packed, mut text) = (fs::read(world.sandbox.path().join(file)).unwrap(), String::new());
    GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    text
}

fn packed(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Holds one push at GitHub and one in the database, moves to each database in turn, and approves both.
fn holds_survive(world: &World, databases: &[Option<String>]) {
    world.gateway.start();
    let holds = [("guarded", WORKFLOW), ("hardened", "Cargo.toml")].map(|(policy, path)| {
        let agent = world.clone_as(&world.mission(policy, policy));
        let tip = agent.write_noise("data.bin", 1 << 21, 7).commit_file(path, "# é\n");
        let id = agent.push(&format!("HEAD:refs/heads/{policy}")).fails().says("held").push_id();
        (policy, world.push_record(&id), tip, agent)
    });
    assert!(!world.upstream().has_object(&holds[1].2));
    let earlier_log = export(&world.gateway);
    for (number, database) in databases.iter().enumerate() {
        let file = format!("backup-{number}");
        local(world, &["backup", &file]).succeeds();
        move_house(world, database.clone());
        local(world, &["restore", &file]).succeeds();
        world.gateway.start();
    }
    for (branch, record, tip, agent) in holds {
        let id = record["id"].as_str().unwrap();
        assert_eq!(world.push_record(id), record);
        world.cli(&["push", "approve", id]).succeeds();
        assert_eq!(world.upstream().tip(branch), Some(tip));
        agent.git(&["fetch"]);
    }
    let log = export(&world.gateway);
    assert!(log.starts_with(earlier_log.trim_end().rsplit_once('\n').unwrap().0));
    assert_eq!(log.matches("database.restored").count(), databases.len());
    verify(world, &log, &[]).succeeds();
}

#[test]
fn holds_are_backed_up_while_serving_and_land_after_a_restore() {
    holds_survive(&on_sqlite(), &[None]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_backup_moves_from_sqlite_into_postgres_and_back() {
    let world = on_sqlite();
    holds_survive(
        &world,
        &[Some(world.postgres_url().expect("VAUBAAN_TEST_POSTGRES is set")), None],
    );
}

#[test]
fn backup_is_private_overwrites_nothing_and_creates_no_database() {
    let world = on_sqlite();
    let (file, data_dir) = (world.sandbox.path().join("backup"), world.gateway.data_dir());
    fs::create_dir(&data_dir).unwrap();
    local(&world, &["backup", "backup"]).exits(1).says("nothing to back up");
    assert!(!file.exists() && fs::read_dir(&data_dir).unwrap().next().is_none());

    world.gateway.start();
    local(&world, &["backup", "nowhere/backup"]).exits(1).says("cannot write nowhere/backup");
    local(&world, &["backup", "backup"]).succeeds();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let before = fs::read(&file).unwrap();
    local(&world, &["backup", "backup"]).exits(1).says("already exists");
    assert_eq!(fs::read(&file).unwrap(), before);
    let audit_key = fs::read_to_string(data_dir.join("audit-key")).unwrap();
    assert!(!unpacked(&world, "backup").contains(audit_key.trim()));
}

#[test]
fn restore_is_all_or_nothing() {
    let world = on_sqlite();
    world.gateway.start();
    world.mission("fix-ci", "guarded");
    let schema = local(&world, &["backup", "good", "--json"]).succeeds().json()["schema"].clone();
    local(&world, &["restore", "good"]).exits(1).says("not empty");

    move_house(&world, world.postgres_url());
    let (bytes, text) =
        (fs::read(world.sandbox.path().join("good")).unwrap(), unpacked(&world, "good"));
    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 1;
    let last_row = text.lines().rfind(|line| line.starts_with("{\"row\"")).unwrap();
    for (bad, words) in [
        (bytes[..bytes.len() - 1].to_vec(), "cut short"),
        (flipped, "damaged"),
        (Vec::new(), "not what `vaubaan backup` writes"),
        (packed("hello\n"), "not what `vaubaan backup` writes"),
        (packed(text.trim_end().rsplit_once('\n').unwrap().0), "cut short"),
        (packed(&text.replace(&format!("{last_row}\n"), "")), "rows are missing"),
        (packed(&text.replacen("\"format\":1", "\"format\":2", 1)), "newer vaubaan"),
        (
            packed(&text.replacen(&format!("\"schema\":{schema}"), "\"schema\":9999", 1)),
            "newer vaubaan",
        ),
    ] {
        world.sandbox.write("bad", bad);
        local(&world, &["restore", "bad"]).exits(1).says(words);
    }
    local(&world, &["restore", "good"]).succeeds();
    world.gateway.start();
    world.cli(&["mission", "show", "fix-ci"]).succeeds();
}

#[test]
fn a_restore_in_the_same_data_folder_is_no_divergence() {
    let world = on_sqlite();
    world.gateway.start();
    local(&world, &["backup", "backup"]).succeeds();
    world.mission("fix-ci", "guarded");
    world.gateway.terminate().succeeds();
    fs::remove_file(world.gateway.data_dir().join("vaubaan.db")).unwrap();
    local(&world, &["restore", "backup"]).succeeds();
    world.gateway.start();
    verify(&world, &export(&world.gateway), &[]).succeeds();
}

#[test]
fn the_first_schema_is_backed_up_as_it_is_and_migrated_when_restored() {
    let world = on_sqlite();
    fs::create_dir(world.gateway.data_dir()).unwrap();
    execute(
        &world.gateway,
        include_str!("../../git-remote/migrations/0001_missions_and_pushes.sql"),
    );
    execute(
        &world.gateway,
        "CREATE TABLE _sqlx_migrations (version BIGINT); INSERT INTO _sqlx_migrations VALUES (1);
         INSERT INTO audit VALUES (1, 0, 'gateway', 'long.ago', NULL, NULL, NULL, '{}', '')",
    );
    assert_eq!(local(&world, &["backup", "old", "--json"]).succeeds().json()["schema"], 1);

    move_house(&world, world.postgres_url());
    local(&world, &["restore", "old"]).succeeds();
    assert_ne!(local(&world, &["backup", "new", "--json"]).succeeds().json()["schema"], 1);
    world.gateway.start();
    world.cli(&["audit", "list"]).succeeds().says("long.ago");
}

#[test]
fn a_database_from_a_newer_version_is_refused_untouched() {
    let world = on_sqlite();
    world.gateway.start();
    world.gateway.terminate().succeeds();
    execute(
        &world.gateway,
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         VALUES (9999, 'later', true, x'00', 0)",
    );
    let bytes = || fs::read(world.gateway.data_dir().join("vaubaan.db")).unwrap();
    let before = bytes();
    world.gateway.try_start().unwrap_err().exits(1).says("newer vaubaan");
    local(&world, &["backup", "backup"]).exits(1).says("newer vaubaan");
    assert!(bytes() == before);
}

/// Whether `now` has all that `then` had. Fields may have been added.
pub(crate) fn keeps(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| keeps(then, now)))
        }
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(then, now)| keeps(then, now))
        }
        _ => then == now,
    }
}

/// The two files are never made again: they stand for what users have stored, and for what their programs read.
#[test]
fn a_backup_in_the_first_format_restores_whole() {
    let world = World::builder().env("VAUBAAN_PUBLIC_URL", "https://git.example.com").prepare();
    world.sandbox.write("old", packed(include_str!("backup/format-1.jsonl")));
    local(&world, &["restore", "old"]).succeeds();
    world.gateway.start();
    let answers: Value =
        serde_json::from_str(include_str!("backup/format-1-answers.json")).unwrap();
    for (command, then) in answers.as_object().unwrap() {
        let now = world.cli_json(&Vec::from_iter(command.split(' ')));
        assert!(keeps(then, &now), "{command} gave {then:#}, and now gives {now:#}");
    }
    assert_eq!(world.cli_json(&["mission", "show", "fix-ci"])["stopped_by"], "admin");
    let landed = Vec::from_iter(world.pushes().into_iter().filter(|it| it["state"] == "landed"));
    assert!(!landed.is_empty());
    for push in landed {
        let statement = receipts::statement(&world, push["id"].as_str().unwrap());
        receipts::assert_says(
            &statement,
            json!({ "updates": push["updates"], "landed_at": push["updated_at"] }),
        );
    }
    verify(&world, &export(&world.gateway), &[]).succeeds();
}

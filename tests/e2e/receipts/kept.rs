//! A receipt is signed once, soon after its landing, and then stays as it is.

use tests::*;

use super::{assert_says, land, landed, pem, receipt, statement, verify};
use crate::audit::{connect, execute};

pub(crate) fn count(gateway: &Gateway, table: &str) -> i64 {
    let query = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT count(*) FROM {table}")));
    let mut connection = connect(gateway);
    block_on(query.fetch_one(&mut connection)).unwrap()
}

#[test]
fn a_later_edit_of_the_record_does_not_reach_the_receipt() {
    let world = World::new();
    // A queued push that cannot be read keeps no other waiting.
    execute(&world.gateway, "INSERT INTO unsigned_pushes VALUES ('0000000000000000', 0)");
    let (_, id) = landed(&world);
    eventually("it is signed unasked", || count(&world.gateway, "receipts") == 1);
    execute(&world.gateway, "UPDATE pushes SET repository = 'acme/other'; DELETE FROM reports");
    assert_eq!(world.push_record(&id)["repository"], "acme/other");
    assert_says(&statement(&world, &id), json!({ "repository": REPOSITORY }));
}

#[test]
fn a_push_whose_report_is_damaged_is_signed_only_once_it_is_repaired() {
    let world = World::new();
    let (agent, id) = landed(&world);
    eventually("it is signed", || count(&world.gateway, "receipts") == 1);
    execute(
        &world.gateway,
        "CREATE TABLE intact AS SELECT * FROM reports;
         UPDATE reports SET report = substr(report, 1, 9);
         DELETE FROM receipts",
    );
    world.gateway.cli(&["push", "receipt", &id]).exits(1).says("report failed");
    assert_eq!(count(&world.gateway, "receipts"), 0);

    execute(&world.gateway, "UPDATE reports SET report = (SELECT report FROM intact)");
    assert_says(&statement(&world, &id), json!({ "reviewed_tips": [agent.head()] }));
}

#[test]
fn replicas_with_keys_of_their_own_give_the_same_bytes() {
    let world = World::new();
    let replica = world.replica();
    replica.set("VAUBAAN_AUDIT_KEY", &"ab".repeat(32)).restart();
    let (_, id) = landed(&world);
    eventually("it is signed", || count(&replica, "receipts") == 1);
    // As for a push from before receipts, which the first request signs.
    execute(&replica, "DELETE FROM receipts");
    let gateways = [&world.gateway, &replica, &world.gateway, &replica];
    let all = std::thread::scope(|scope| {
        gateways.map(|it| scope.spawn(|| receipt(it, &id))).map(|it| it.join().unwrap())
    });
    assert!(all.iter().all(|it| *it == all[0]), "{all:?}");
    let keys = [&world.gateway, &replica].map(pem);
    let accepting = keys.iter().filter(|key| verify(&world, &all[0], key, &[]).is_success());
    assert_eq!(accepting.count(), 1);
    verify(&world, &all[0], &keys[0], &["--key", &keys[1]]).succeeds();
}

#[test]
fn a_receipt_outlasts_a_restore_and_a_new_key() {
    let world = World::new();
    let (agent, first) = landed(&world);
    let (text, old_key) = (receipt(&world.gateway, &first), pem(&world.gateway));
    agent.commit_file("b.txt", "b");
    let last = land(&world, &agent, "fix");
    world.gateway.terminate().succeeds();
    world.gateway.local_command(&["backup", "backup"]).run().succeeds();
    let folder = world.sandbox.fresh_path("data");
    world.gateway.set("VAUBAAN_DATA_DIR", folder.to_str().unwrap()).unset("VAUBAAN_DATABASE_URL");
    world.gateway.local_command(&["restore", "backup"]).run().succeeds();
    world.gateway.start();

    assert_eq!(receipt(&world.gateway, &first), text);
    verify(&world, &text, &pem(&world.gateway), &[]).exits(1).says("key was replaced");
    verify(&world, &receipt(&world.gateway, &last), &old_key, &[]).succeeds();
}

//! Loads what an earlier release stored into a new world, without the help of the binary under test.

use std::{collections::BTreeMap, fs};

use aws_lc_rs::digest::{SHA256, digest};
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use sqlx::{Connection, migrate::Migrate};
use tests::*;

use crate::{
    audit::{connect, execute},
    crashes::has_ended,
};

const MIGRATIONS: [&str; 4] = [
    include_str!("../../../git-remote/migrations/0001_missions_and_pushes.sql"),
    include_str!("../../../git-remote/migrations/0002_people.sql"),
    include_str!("../../../git-remote/migrations/0003_outbox.sql"),
    include_str!("../../../git-remote/migrations/0004_checkpoints.sql"),
];
const ROWS: &str = include_str!("schema-4/rows.jsonl");
const ANSWERS: &str = include_str!("schema-4/answers.json");
const REPOSITORY_EXPORT: &[u8] = include_bytes!("schema-4/repository.fast-export");

/// A world whose gateway has not been started yet.
pub struct Fixture {
    pub world: World,
    /// What the earlier release answered just before it was killed.
    pub answers: Value,
    /// The rows as they were loaded, each with the name of its table.
    rows: Vec<(String, Value)>,
    /// The key of each mission and the token of each person, by name.
    credentials: BTreeMap<String, String>,
}

impl Fixture {
    pub fn load() -> Self {
        let world = World::builder()
            .empty_repository()
            .env("VAUBAAN_PUBLIC_URL", "https://git.example.com")
            .prepare();
        let mut import = world.upstream().command(&["fast-import", "--quiet"]);
        import.run_with_input(REPOSITORY_EXPORT).succeeds();

        let answers: Value = serde_json::from_str(ANSWERS).unwrap();
        let written_at = answers["written_at"].as_str().unwrap().parse().unwrap();
        // Work that is under way looks an hour old, however old the fixture is. So its leases have run out, and no
        // hold has expired. All other rows keep their times, which the audit log has too.
        let shift = Timestamp::now().duration_since(written_at) - SignedDuration::from_hours(1);
        let mut rows: Vec<(String, Value)> =
            ROWS.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        // The fixture holds no credential or secret. New ones are stored here, in the earlier release's form.
        let mut credentials = BTreeMap::new();
        for (table, row) in &mut rows {
            match table.as_str() {
                "keys" => {
                    let key = random_credential("vbk_");
                    row["digest"] = sha256(&key).into();
                    credentials.insert(row["mission"].as_str().unwrap().to_owned(), key);
                }
                "credentials" => {
                    let token = random_credential("vbt_");
                    row["digest"] = sha256(&sha256(&token)).into();
                    credentials.insert(row["person"].as_str().unwrap().to_owned(), token);
                }
                "shared" if row["value"] == "" => row["value"] = random_credential("").into(),
                "pushes" if !has_ended(row) => shift_times(row, shift),
                "outbox" => shift_times(row, shift),
                _ => {}
            }
        }
        create_database(&world, &rows);
        Self { world, answers, rows, credentials }
    }

    pub fn rows(&self, table: &str) -> Vec<&Value> {
        self.rows.iter().filter(|(own, _)| own == table).map(|(_, row)| row).collect()
    }

    /// The key of a mission, or the token of a person.
    pub fn credential(&self, name: &str) -> &str {
        &self.credentials[name]
    }

    /// The record of a push, by the name that `generate.rs` gave it.
    pub fn record(&self, name: &str) -> &Value {
        &self.answers["pushes"][name]
    }

    pub fn id(&self, name: &str) -> &str {
        self.record(name)["id"].as_str().unwrap()
    }

    /// The commit that a push moves its ref to.
    pub fn tip(&self, name: &str) -> Option<String> {
        Some(self.record(name)["updates"][0]["new"].as_str().unwrap().to_owned())
    }
}

fn random_credential(prefix: &str) -> String {
    prefix.chars().chain(std::iter::repeat_with(|| fastrand::digit(16)).take(40)).collect()
}

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

/// Moves the times in a row's columns, and those in the JSON of a push's `details`.
fn shift_times(row: &mut Value, shift: SignedDuration) {
    let millis = i64::try_from(shift.as_millis()).unwrap();
    let time = Regex::new(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z").unwrap();
    let shifted = |found: &Captures| {
        let time: Timestamp = found[0].parse().unwrap();
        format!("{:.3}", time + SignedDuration::from_millis(millis))
    };
    for (column, value) in row.as_object_mut().unwrap() {
        if column == "details" {
            *value = time.replace_all(value.as_str().unwrap(), shifted).into();
        } else if let Some(at) = value.as_i64().filter(|_| column.ends_with("_at")) {
            *value = (at + millis).into();
        }
    }
}

/// The rows include those of `_sqlx_migrations`, whose checksums the gateway compares with its own migrations.
fn create_database(world: &World, rows: &[(String, Value)]) {
    fs::create_dir(world.gateway.data_dir()).unwrap();
    let mut connection = connect(&world.gateway);
    block_on(async {
        connection.ensure_migrations_table("_sqlx_migrations").await.unwrap();
        connection.close().await.unwrap();
    });
    let on_postgres = world.postgres_url().is_some();
    let literal = |value: &Value| match value {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        // Both databases convert a quoted number to the column's type, which may be BOOLEAN.
        Value::Number(number) => format!("'{number}'"),
        bytes if on_postgres => format!("decode('{}', 'hex')", bytes["hex"].as_str().unwrap()),
        bytes => format!("x'{}'", bytes["hex"].as_str().unwrap()),
    };
    let inserts = String::from_iter(rows.iter().map(|(table, row)| {
        let row = row.as_object().unwrap();
        let columns = Vec::from_iter(row.keys().map(String::as_str)).join(", ");
        let values = Vec::from_iter(row.values().map(literal)).join(", ");
        format!("INSERT INTO {table} ({columns}) VALUES ({values});\n")
    }));
    execute(&world.gateway, &format!("BEGIN;\n{}{inserts}COMMIT", MIGRATIONS.concat()));
}

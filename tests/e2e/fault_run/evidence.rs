//! All that can be found out after a run, as plain data.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use sqlx::{Connection, PgConnection};
use test_backend::RefMove;
use tests::*;

use super::{
    author::{Heard, MAIN, Update},
    bypasses::Watch,
    run::History,
    setup::Setup,
};

#[derive(Clone, Debug, Deserialize)]
pub struct Record {
    pub id: String,
    pub mission: String,
    pub state: String,
    pub code: Option<String>,
    pub reason: Option<String>,
    pub updates: BTreeSet<Update>,
    pub commit_count: usize,
    pub paths: BTreeSet<String>,
    pub compare: String,
    pub votes: Vec<Value>,
}

#[derive(Clone)]
pub struct Evidence {
    pub history: History,
    pub records: Vec<Record>,
    /// Upstream's ref log, with `gateway_token` in place of each token that the gateway used.
    pub moves: Vec<RefMove>,
    pub gateway_token: String,
    /// Upstream's objects, reachable or not.
    pub objects: HashSet<String>,
    pub on_main: HashSet<String>,
    pub undo_refs: BTreeMap<String, String>,
    pub restorable: BTreeSet<String>,
    /// Staging refs and spool files.
    pub left_over: Vec<String>,
    /// The places that hold the GitHub credential or a planted secret.
    pub leaks: Vec<String>,
    /// What `audit verify` said, if it failed.
    pub audit_fault: Option<String>,
    /// Each action in the audit log, with its push.
    pub audit: Vec<(String, String)>,
    pub watch: Watch,
    /// The id in each `bypass.seen` of the audit log.
    pub audited_bypasses: Vec<String>,
}

impl Evidence {
    pub fn gather(setup: &Setup, history: History) -> Self {
        let (world, upstream) = (&setup.world, setup.world.upstream());
        let lines = |args| upstream.git(args).lines().map(Into::into).collect();
        let records = all_records(&world.gateway);
        let export = world.cli(&["audit", "export"]).succeeds().stdout;
        let verified =
            world.cli(&["audit", "verify", &world.sandbox.write("audit.jsonl", &export)]);
        let entry = |line| {
            let entry: Value = serde_json::from_str(line).ok()?;
            Some((entry["action"].as_str()?.into(), entry["push"].as_str()?.into()))
        };

        let bypass = |line| {
            let entry: Value = serde_json::from_str(line).ok()?;
            let detail = entry["detail"].as_str().filter(|_| entry["action"] == "bypass.seen")?;
            Some(serde_json::from_str::<Value>(detail).ok()?["bypass"].as_str()?.into())
        };
        let (mut moves, mut tokens) = (upstream.ref_log(), BTreeSet::from([world.github.token()]));
        for moved in moves.iter_mut().filter(|moved| setup.is_gateways(moved)) {
            tokens.insert(std::mem::replace(&mut moved.token, world.github.token()));
        }
        let minted = world.github.requests().into_iter().filter_map(|request| request.token);
        tokens.extend(minted.filter(|token| token.starts_with("ghs_")));

        let printed = history.attempts.iter().filter(|attempt| attempt.mission.is_some());
        let mut places = vec![
            ("git's output".into(), printed.map(|attempt| attempt.printed.as_str()).collect()),
            ("the API's answers".into(), history.answers.clone() + &json!(records).to_string()),
            ("the audit log".into(), export.clone()),
        ];
        places.extend(world.postgres_url().map(|url| ("the database".into(), dump(&url))));
        let mut left_over: Vec<_> = upstream.staging_refs().into_keys().collect();
        for gateway in setup.gateways() {
            places.push(("the log".into(), gateway.log()));
            places.extend(files(&gateway.data_dir()));
            left_over
                .extend(files(&gateway.data_dir().join("tmp")).into_iter().map(|(name, _)| name));
        }
        Self {
            leaks: leaks(&tokens, &history, places),
            watch: Watch::gather(setup, &history),
            audited_bypasses: export.lines().filter_map(bypass).collect(),
            history,
            records: serde_json::from_value(records.into()).unwrap(),
            moves,
            gateway_token: world.github.token(),
            objects: lines(&["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"][..]),
            on_main: lines(&["rev-list", MAIN][..]),
            undo_refs: upstream.undo_refs(),
            restorable: upstream.restorable_ids(),
            left_over,
            audit_fault: (!verified.is_success()).then(|| verified.to_string()),
            audit: export.lines().filter_map(entry).collect(),
        }
    }

    /// The moves of branches and tags that were made with the gateway's credential, by their place in the log.
    pub fn landings(&self) -> impl Iterator<Item = (usize, &RefMove)> {
        self.moves.iter().enumerate().filter(|(_, moved)| {
            moved.token == self.gateway_token && !moved.name.starts_with("refs/vaubaan/")
        })
    }

    pub fn figures(&self) -> String {
        let History { attempts, kills, faults, took, settled_in, .. } = &self.history;
        let (agents, people): (Vec<_>, Vec<_>) =
            attempts.iter().partition(|attempt| attempt.mission.is_some());
        let heard = agents.iter().map(|attempt| match &attempt.heard {
            Heard::Ok => "ok",
            Heard::Refused(code) => code,
            Heard::NotSent => "not sent",
            Heard::NoReport => "no report",
        });
        let states = self.records.iter().map(|record| record.state.as_str());
        let reports = self.watch.reports.iter().map(|report| match report.leaked_credential {
            true => "by a leaked credential",
            false => "by a person",
        });
        let rows = [
            ("Pushes by agents, and what git heard", tally(heard.map(|word| (word, 1)))),
            ("Records", tally(states.map(|state| (state, 1)))),
            ("Refs moved by the gateway", self.landings().count().to_string()),
            ("Direct pushes by people", people.len().to_string()),
            ("Moves around the gateway", self.watch.bypasses.len().to_string()),
            ("Bypasses reported", tally(reports.map(|word| (word, 1)))),
            ("Merged branches deleted", self.history.merged.len().to_string()),
            ("Approvals acknowledged", self.history.approvals_acknowledged.len().to_string()),
            ("Rejections acknowledged", self.history.rejections_acknowledged.len().to_string()),
            ("Kills", kills.to_string()),
            ("Restarts of the database", self.history.database_restarts.to_string()),
            ("Faults at GitHub", tally(faults.iter().copied())),
            ("Time", format!("{took:.0?}, and {settled_in:.0?} to settle")),
        ];
        rows.map(|(what, figure)| format!("| {what} | {figure} |\n")).concat()
    }
}

fn tally<'a>(counts: impl Iterator<Item = (&'a str, u64)>) -> String {
    let mut sums = BTreeMap::<_, u64>::new();
    counts.for_each(|(word, count)| *sums.entry(word).or_default() += count);
    let parts: Vec<_> = sums.iter().map(|(word, count)| format!("{word} {count}")).collect();
    format!("{}: {}", sums.values().sum::<u64>(), parts.join(", "))
}

fn all_records(gateway: &Gateway) -> Vec<Value> {
    let mut records: Vec<Value> = Vec::new();
    loop {
        let before = records.last().map(|last| format!("&before={}", last["id"].as_str().unwrap()));
        let path = format!("/pushes?limit=1000{}", before.unwrap_or_default());
        match gateway.api(Method::GET, &path).call().has_status(200).json() {
            Value::Array(page) if !page.is_empty() => records.extend(page),
            _ => return records,
        }
    }
}

/// Every file below `path`, with its contents.
fn files(path: &Path) -> Vec<(String, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files(&entry.path())).collect(),
        Err(_) => Vec::from_iter(
            fs::read(path)
                .map(|bytes| (path.display().to_string(), String::from_utf8_lossy(&bytes).into())),
        ),
    }
}

/// Every table of a PostgreSQL database.
fn dump(url: &str) -> String {
    let read = async {
        let query = sqlx::query_scalar("SELECT schema_to_xml('public', true, false, '')::text");
        query.fetch_one(&mut PgConnection::connect(url).await?).await
    };
    let dump: sqlx::Result<String> = block_on(read);
    dump.unwrap()
}

fn leaks(
    tokens: &BTreeSet<String>,
    history: &History,
    places: Vec<(String, String)>,
) -> Vec<String> {
    let basic = |token| BASE64_STANDARD.encode(format!("x-access-token:{token}"));
    let credential = tokens.iter().flat_map(|token| [token.clone(), basic(token)]);
    let planted = history.attempts.iter().filter_map(|attempt| attempt.work.secret.clone());
    // An App's tokens are long and many, and this much of one is unique.
    let start = |secret: String| regex::escape(&secret[..secret.len().min(60)]);
    let secrets: Vec<_> = planted.chain(credential).map(start).collect();
    let secrets = regex::Regex::new(&secrets.join("|")).unwrap();
    places.into_iter().filter(|(_, text)| secrets.is_match(text)).map(|(place, _)| place).collect()
}

//! The rows for a gateway that has served a fleet: how long people wait for its answers.
//!
//! All of the pushes are from the last week, and a fifth of them were held.

use std::{
    cell::Cell,
    env,
    process::Stdio,
    thread,
    time::{Duration, Instant, SystemTime},
};

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tests::{Call, Method, WORKFLOW, World, block_on};

use crate::{
    Scale,
    race::{kibibytes, with_peak_memory},
    table::Row,
};

const PERIOD: Duration = Duration::from_secs(6 * 86_400);
const LIST_MEMORY: u64 = 64 << 20;
/// The first commit that `fleet.sql` makes up for a push that landed, and its repository's number.
const LANDED: (&str, usize) = ("1000000000000020", 20 * 7919);

pub fn answers(scale: Scale) -> Vec<Row> {
    let given = env::var("VAUBAAN_BENCH_PUSHES").ok();
    let given = given.map(|it| it.parse().expect("VAUBAAN_BENCH_PUSHES is a number"));
    let pushes = given.unwrap_or(scale.size(1_000_000)).max(100);
    let (world, missions) = (World::new(), pushes / 10);
    fill(&world, pushes, missions);

    let gateway = &world.gateway;
    let admin = gateway.admin_token();
    let [busy, quiet] =
        [("busy", "fleet/app-1*"), ("quiet", "acme/quiet")].map(|(name, repositories)| {
            world
                .cli(&["user", "add", name, "--role", "reviewer", "--repo", repositories])
                .succeeds();
            let issued = world.cli_json(&["user", "token", "issue", name]);
            issued["token"].as_str().expect("a token is printed").to_owned()
        });
    let row = |work: &str, run: &dyn Fn()| {
        let seconds = [0, 50].map(|delay| {
            world.github.switch(|switches| switches.delay = Duration::from_millis(delay));
            slowest(scale.rounds(3), run)
        });
        Row::of_time(format!("{missions} missions and {pushes} pushes: {work}"), seconds, 1.0)
    };
    let command = |who: &str, token: &str, line: &str| {
        let args = Vec::from_iter(line.split(' '));
        row(&format!("`{line}`{who}"), &|| drop(gateway.cli_as(token, &args).succeeds()))
    };
    let page = |what: &str, token: &str, path: &str| {
        let cookies = gateway.sign_in(token);
        let request = || gateway.request(Method::GET, path).header("cookie", &cookies);
        row(what, &|| drop(request().call().has_status(200)))
    };
    let created = Cell::new(0);
    let create = || {
        let name = format!("new-{}", created.replace(created.get() + 1));
        world.mission_with(&name, &["--repo", "fleet/app-1", "--label", "env=prod"]);
    };
    let (of_some, of_none) =
        (", as a reviewer of 111 repositories", ", as a reviewer of a quiet repository");
    vec![
        row("`mission create`", &create),
        command(
            "",
            &admin,
            &format!("why {} --repo fleet/app-{}", LANDED.0, LANDED.1 % missions % 1000),
        ),
        page("the inbox", &admin, "/"),
        page(&format!("the inbox{of_none}"), &quiet, "/"),
        page(&format!("the page of pushes{of_none}"), &quiet, "/pushes"),
        command("", &admin, "stats"),
        command("", &admin, "stats --repo fleet/app-1"),
        command(", which every mission has", &admin, "stats --label env=prod"),
        command(of_some, &busy, "stats"),
        page("the overview", &admin, "/overview"),
        page(&format!("the overview{of_some}"), &busy, "/overview"),
        page("the first page of missions", &admin, "/missions"),
        page("the first page of active missions", &admin, "/missions?state=active"),
        command("", &admin, "mission list --limit 50"),
        Row::of_memory(
            &format!("{pushes} pushes: `push list --json`, the command's own memory"),
            command_memory(&world, &["push", "list", "--json"]),
            LIST_MEMORY,
        ),
        whole_list(&world, missions, "/missions"),
        whole_list(&world, missions, "/keys"),
    ]
}

/// The highest anonymous memory of a command, in bytes.
fn command_memory(world: &World, args: &[&str]) -> u64 {
    let mut command = world.gateway.cli_command(&world.gateway.admin_token(), args);
    let mut child = command.stdout(Stdio::null()).spawn().expect("the command starts");
    let (status, mut peak) = (format!("/proc/{}/status", child.id()), 0);
    while child.try_wait().expect("the command is a child").is_none() {
        peak = peak.max(kibibytes(&status, "RssAnon:").unwrap_or(0) << 10);
        thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().is_ok_and(|status| status.success()), "{args:?} succeeds");
    peak
}

/// The memory of a gateway that has just started, while it answers with a whole list.
fn whole_list(world: &World, missions: usize, path: &str) -> Row {
    world.gateway.restart();
    let get = || drop(world.api(Method::GET, path).call().has_status(200));
    let work = format!("{missions} missions: `GET /api/v1{path}` with no limit");
    Row::of_memory(&work, with_peak_memory(world, get).1, LIST_MEMORY)
}

fn slowest(rounds: usize, run: &dyn Fn()) -> f64 {
    let lap = |_| {
        let started = Instant::now();
        run();
        started.elapsed().as_secs_f64()
    };
    (0..rounds).map(lap).fold(0.0, f64::max)
}

/// Makes one real push of each kind, and has the database copy them.
fn fill(world: &World, pushes: usize, missions: usize) {
    let agent = world.clone_as(&world.mission("model", "guarded"));
    let [allowed, approved, rejected, held] =
        ["allowed", "approved", "rejected", "held"].map(|kind| {
            agent.git(&["switch", "--create", kind, "origin/main"]);
            let path = if kind == "allowed" { "notes.md" } else { WORKFLOW };
            agent.commit_file(path, format!("on: pull_request # {kind}\n"));
            agent.push(kind);
            world.last_push()["id"].as_str().expect("a push has an id").to_owned()
        });
    world.cli(&["push", "approve", &approved]).succeeds();
    world.cli(&["push", "reject", &rejected, "--reason", "No"]).succeeds();
    world.gateway.terminate();

    let now = SystemTime::UNIX_EPOCH.elapsed().expect("the clock is after 1970");
    let values = [
        ("{pushes}", pushes.to_string()),
        ("{missions}", missions.to_string()),
        ("{now}", now.as_millis().to_string()),
        ("{period}", PERIOD.as_millis().to_string()),
        ("{allowed}", allowed),
        ("{approved}", approved),
        ("{rejected}", rejected),
        ("{held}", held),
    ];
    let script = include_str!("fleet.sql").to_owned();
    let script = values.iter().fold(script, |script, (name, value)| script.replace(name, value));
    let (url, statements) = match world.postgres_url() {
        // PostgreSQL would do this by itself within minutes.
        Some(url) => (url, [script, "VACUUM ANALYZE".to_owned()]),
        None => (
            format!("sqlite://{}/vaubaan.db", world.gateway.data_dir().display()),
            ["PRAGMA cache_size = -2000000".to_owned(), script],
        ),
    };
    sqlx::any::install_default_drivers();
    let filled = block_on(async {
        let mut connection = AnyConnection::connect(&url).await?;
        for sql in statements {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
        }
        connection.close().await
    });
    filled.expect("the database takes the copies");
    world.gateway.start();
    let stats = world.cli_json(&["stats"]);
    let counts =
        stats["pushes"].as_object().into_iter().flatten().filter_map(|(_, it)| it.as_u64());
    assert_eq!(counts.sum::<u64>() as usize, pushes + 4, "every push is counted");
}

//! The rows that compare the gateway with itself, at ten times the size and at once the size.

use std::thread;

use tests::{NO_ID, RawPush, WORKFLOW, World};

use crate::{
    Scale,
    race::Race,
    repository::{Change, MAIN},
    rig::{GUARDED, LARGE_ALLOWED, Rig, WORK},
    table::Row,
};

const SENDERS: usize = 2;

fn tenfold(size: usize) -> [usize; 2] {
    [10 * size, size]
}

fn row(what: &str, [large, small]: [usize; 2], race: &Race, limit: f64) -> Row {
    let met = race.ratios().iter().all(|&ratio| ratio <= limit);
    Row::new(format!("{large} against {small} {what}"), race, format!("at most {limit} ×"), met)
}

pub fn commits(scale: Scale) -> Vec<Row> {
    let (rig, sizes) = (Rig::new(LARGE_ALLOWED), tenfold(scale.size(500)));
    let seed = rig.seed(2, scale.size(500));
    let routes = sizes.map(|_| rig.reviewed(&seed));
    let race = Race::run([&rig.world; 2], scale.rounds(3), |side| {
        vec![routes[side].advance(WORK, sizes[side], Change::Sources(1))]
    });
    vec![row("commits in a push †", sizes, &race, 12.0)]
}

pub fn files(scale: Scale) -> Vec<Row> {
    let (rig, sizes) = (Rig::new(LARGE_ALLOWED), tenfold(scale.size(1_000)));
    let routes = sizes.map(|files| rig.reviewed(&rig.seed(2, files)));
    let race = Race::run([&rig.world; 2], scale.rounds(3), |side| {
        vec![routes[side].advance(WORK, 1, Change::Sources(sizes[side]))]
    });
    vec![row("changed files in a push †", sizes, &race, 12.0)]
}

pub fn pushed_refs(scale: Scale) -> Vec<Row> {
    let (rig, sizes) = (Rig::new(GUARDED), tenfold(scale.size(50)));
    let seed = rig.seed(2, scale.size(500));
    let race = Race::run([&rig.world; 2], scale.rounds(3), |side| {
        let route = rig.reviewed(&seed);
        route.local.add(WORK, MAIN, 1, Change::Sources(1));
        route.local.add_branches("refs/heads/many", WORK, sizes[side]);
        vec![route.push("refs/heads/many/*:refs/heads/many/*")]
    });
    vec![row("refs in a push", sizes, &race, 12.0)]
}

pub fn listed_refs(scale: Scale) -> Vec<Row> {
    let (rig, sizes) = (Rig::new(GUARDED), tenfold(scale.size(1_000)));
    let routes = sizes.map(|branches| {
        let seed = rig.seed(2, scale.size(500));
        seed.add_branches("refs/heads/many", MAIN, branches);
        rig.reviewed(&seed)
    });
    let race =
        Race::run([&rig.world; 2], scale.rounds(5), |side| vec![routes[side].one_commit(WORK)]);
    vec![row("branches upstream, one commit", sizes, &race, 12.0)]
}

pub fn history(scale: Scale) -> Vec<Row> {
    let sizes = tenfold(scale.size(1_000));
    let rigs = sizes.map(|pushes| {
        let rig = Rig::new(GUARDED);
        store_pushes(&rig.world, pushes);
        rig
    });
    let worlds = rigs.each_ref().map(|rig| &rig.world);
    let routes = rigs.each_ref().map(|rig| rig.reviewed(&rig.seed(2, scale.size(500))));
    let push = Race::run(worlds, scale.rounds(9), |side| vec![routes[side].one_commit(WORK)]);
    let inbox = Race::run(worlds, scale.rounds(25), |side| {
        let gateway = &worlds[side].gateway;
        vec![gateway.cli_command(&gateway.admin_token(), &["push", "list", "--state", "held"])]
    });
    vec![
        row("stored pushes, one commit", sizes, &push, 1.25),
        row("stored pushes, `push list --state held`", sizes, &inbox, 1.25),
    ]
}

/// One held push, under `count` refused ones: a refusal is the quickest way to a record and its audit entry.
fn store_pushes(world: &World, count: usize) {
    let policy = format!("{GUARDED}[limits]\npushes_per_minute = 100_000\n");
    let mission = world.mission("earlier", &policy);
    let agent = world.clone_as(&mission);
    let tip = agent.commit_file(WORKFLOW, "on: pull_request\n");
    agent.push("HEAD:refs/heads/waiting").fails().says("held");
    let refuse = |n: usize| {
        mission.raw_push(&RawPush::new(NO_ID, &tip, &format!("refs/other/{n}"))).says("denied");
    };
    thread::scope(|scope| {
        for sender in 0..SENDERS {
            scope.spawn(move || (sender..count).step_by(SENDERS).for_each(refuse));
        }
    });
}

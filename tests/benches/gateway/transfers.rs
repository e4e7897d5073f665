//! The rows that compare the gateway with going to the stand-in directly.

use std::{fs, path::Path, process::Command, thread, time::Duration};

use tests::{Run, World};

use crate::{
    Scale,
    race::{Lap, Race, SUBJECT, with_peak_memory},
    repository::{Change, LARGE_FILE, MAIN, Repository},
    rig::{GUARDED, LARGE_ALLOWED, Rig, Route, WORK},
    table::{MIB, Row, size},
};

/// 200 commits of 500 files.
pub fn ordinary(rig: &Rig, scale: Scale) -> Repository {
    rig.seed(scale.size(200), scale.size(500))
}

fn commit_by_commit(rig: &Rig, scale: Scale) -> Race {
    let routes = rig.both(&ordinary(rig, scale));
    rig.race(scale.rounds(15), |side| vec![routes[side].one_commit(WORK)])
}

fn requests(race: &Race) -> u64 {
    race.most(SUBJECT, |lap| lap.requests)
}

pub fn one_commit(scale: Scale) -> Vec<Row> {
    let race = commit_by_commit(&Rig::new(GUARDED), scale);
    let met = |ratio| ratio <= 1.8 && requests(&race) <= 5;
    vec![Row::against_direct("One commit, warm", &race, "at most 1.8 × and 5 requests", met)]
}

pub fn compare_off(scale: Scale) -> Vec<Row> {
    let world = World::builder().env("VAUBAAN_COMPARE", "off").start();
    let race = commit_by_commit(&Rig::in_world(world, GUARDED), scale);
    let met = |ratio| ratio <= 1.2;
    vec![Row::against_direct("One commit, with `VAUBAAN_COMPARE=off`", &race, "at most 1.2 ×", met)]
}

pub fn many_commits(scale: Scale) -> Vec<Row> {
    let (rig, count) = (Rig::new(LARGE_ALLOWED), scale.size(500));
    let routes = rig.both(&ordinary(&rig, scale));
    let for_one = requests(&rig.race(scale.rounds(3), |side| vec![routes[side].one_commit(WORK)]));
    let race = rig
        .race(scale.rounds(5), |side| vec![routes[side].advance(WORK, count, Change::Sources(1))]);
    let met = |ratio| ratio <= 2.5 && requests(&race) <= for_one;
    let target = format!("at most 2.5 × and one commit's {for_one} requests");
    vec![Row::against_direct(format!("{count} commits †"), &race, target, met)]
}

pub fn first_push(scale: Scale) -> Vec<Row> {
    let (rig, commits, files) = (Rig::new(GUARDED), scale.size(80_000), scale.size(5_000));
    let routes = rig.both(&rig.seed(commits, files));
    let race = rig.race(scale.rounds(3), |side| {
        if side == SUBJECT {
            // The object cache is in memory.
            rig.world.gateway.restart();
        }
        vec![routes[side].one_commit(&format!("{WORK}-{}", rig.fresh_name()))]
    });
    let met = requests(&race) <= 10 && race.most(SUBJECT, |lap| lap.bytes_down) <= MIB;
    let work = format!("First push, empty cache, {commits} commits and {files} files");
    vec![Row::new(work, &race, "at most 10 requests and 1 MiB from upstream", met)]
}

pub fn behind(scale: Scale) -> Vec<Row> {
    let (rig, commits) = (Rig::new(GUARDED), scale.size(2_500));
    let routes = rig.both(&rig.seed(commits, scale.size(1_000)));
    let clones = rig.world.sandbox.fresh_path("clones");
    for route in &routes {
        // The gateway learns where a clone stands by serving it.
        clone_commands(route, &clones, 1)[0].run().succeeds();
    }
    let race = rig.race(scale.rounds(5), |side| {
        let route = &routes[side];
        // Upstream is left with no tip that the clone knows.
        route.move_main();
        route.upstream.git(&["update-ref", "-d", WORK]);
        route.local.add(WORK, MAIN, 1, Change::Sources(1));
        vec![route.push(WORK)]
    });
    let work = format!("One commit from a clone that is behind, on {commits} commits");
    vec![Row::against_direct(work, &race, "under 1 ×", |ratio| ratio < 1.0)]
}

/// Commands that clone into `folder/0`, `folder/1` and so on, in place of what is there.
fn clone_commands(route: &Route, folder: &Path, count: usize) -> Vec<Command> {
    drop(fs::remove_dir_all(folder));
    let clone = |n: usize| {
        let mut command = route.local.command(&["clone", "--bare", "--template=", &route.url]);
        command.arg(folder.join(n.to_string()));
        command
    };
    (0..count).map(clone).collect()
}

pub fn clone(scale: Scale) -> Vec<Row> {
    let (rig, files) = (Rig::new(GUARDED), scale.size(20));
    let seed = ordinary(&rig, scale);
    seed.add(MAIN, MAIN, 1, Change::LargeFiles(files));
    let (routes, clones) = (rig.both(&seed), rig.world.sandbox.fresh_path("clones"));
    let race = rig.race(scale.rounds(5), |side| {
        // A new tip each time, so that the gateway cannot serve a pack that it has kept.
        routes[side].move_main();
        clone_commands(&routes[side], &clones, 1)
    });
    let bytes = (files * LARGE_FILE) as u64;
    let met = |ratio| ratio <= 1.05 && race.memory() <= bytes / 4;
    let target = "at most 1.05 ×, streamed (memory under a quarter of it)";
    vec![Row::against_direct(format!("Clone of {}", size(bytes)), &race, target, met)]
}

pub fn shared_clone(scale: Scale) -> Vec<Row> {
    let (rig, agents) = (Rig::new(GUARDED), scale.size(32));
    let routes = rig.both(&ordinary(&rig, scale));
    let clones = [(); 2].map(|()| rig.world.sandbox.fresh_path("clones"));
    for route in &routes {
        route.upstream.git(&["update-ref", "refs/vaubaan/hidden", MAIN]);
    }
    let race = rig.race(scale.rounds(3), |side| {
        routes[side].move_main();
        clone_commands(&routes[side], &clones[side], agents)
    });

    let route = &routes[SUBJECT];
    let tip = route.upstream.git(&["rev-parse", MAIN]);
    let current = (0..agents).all(|n| {
        let clone = clones[SUBJECT].join(n.to_string()).display().to_string();
        route.local.git(&["--git-dir", &clone, "rev-parse", MAIN]) == tip
    });
    let hides = !route.local.git(&["ls-remote", &route.url]).contains("refs/vaubaan/");
    let outsider = rig.world.mission("outsider", "guarded").remote_for(&route.name);
    let authorises = !rig.world.try_git(&["clone", "--bare", &outsider, "outside"]).is_success();
    let packs = race.most(SUBJECT, |lap| lap.fetches);
    let target =
        format!("one pack from upstream (took {packs}); authorised, no stale or hidden ref");
    let met = packs == 1 && current && hides && authorises;
    vec![Row::new(format!("{agents} clones of one commit at once"), &race, target, met)]
}

pub fn large_push(scale: Scale) -> Vec<Row> {
    let (rig, files) = (Rig::new(GUARDED), scale.size(103));
    let seed = ordinary(&rig, scale);
    let large = seed.copy();
    large.add(WORK, MAIN, 1, Change::LargeFiles(files));
    let routes = rig.both(&seed).map(|route| Route { local: large.copy(), ..route });
    let race = rig.race(1, |side| {
        for route in &routes {
            seed.copy_into(rig.world.upstream_of(&route.name).path());
        }
        vec![routes[side].push(WORK)]
    });
    let met = |ratio| ratio <= 2.0 && race.memory() <= 128 * MIB;
    let work = format!("Push of {} in 10 MiB files", size((files * LARGE_FILE) as u64));
    vec![Row::against_direct(work, &race, "at most 2 × and 128 MiB", met)]
}

pub fn burst(scale: Scale) -> Vec<Row> {
    let (rig, repositories) = (Rig::new(GUARDED), scale.size(16));
    let seed = ordinary(&rig, scale);
    let routes: Vec<_> = (0..repositories).map(|_| rig.both(&seed)).collect();
    let race = rig.race(scale.rounds(3), |side| {
        let four = |routes: &[Route; 2]| {
            [1, 2, 3, 4].map(|n| routes[side].one_commit(&format!("{WORK}-{n}")))
        };
        routes.iter().flat_map(four).collect()
    });
    let work = format!("{} pushes at once over {repositories} repositories", 4 * repositories);
    vec![Row::new(work, &race, "none fails; at most 256 MiB", race.memory() <= 256 * MIB)]
}

pub fn idle(scale: Scale) -> Vec<Row> {
    let rig = Rig::new(GUARDED);
    let push = rig.reviewed(&ordinary(&rig, scale)).one_commit(WORK);
    assert_eq!(Lap::run(&rig.world, vec![push]).failures, 0, "the push lands");
    let rest = || thread::sleep(Duration::from_secs(scale.rounds(2) as u64));
    rest();
    let ((), memory) = with_peak_memory(&rig.world, rest);
    vec![Row::of_memory("Idle, after one push", memory, 30 * MIB)]
}

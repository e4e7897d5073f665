//! What the signs cost: the gateway under `guarded` against itself with the rules about signs off.

use std::process::Command;

use crate::{
    Scale,
    race::{BASELINE, Race, SUBJECT},
    repository::{MAIN, Repository},
    rig::{GUARDED, Rig, Route, WORK},
    table::{MIB, Row, size},
};

const SIGN_RULES: [&str; 7] = [
    "ci-reach",
    "ci-runs-project",
    "install-hooks",
    "package-sources",
    "new-packages",
    "weakened-tests",
    "hidden-text",
];

/// Races the two gateways on a repository that `fill` adds files to. With `cold`, each push is the
/// first after a restart, since the object cache is in memory.
fn race(
    rounds: usize,
    cold: bool,
    fill: impl Fn(&Repository),
    push: impl Fn(&Route, &str) -> Command,
) -> Race {
    let off =
        String::from_iter(SIGN_RULES.map(|rule| format!("[rules.{rule}]\neffect = \"allow\"\n")));
    let rigs = [Rig::new(GUARDED), Rig::new(&format!("{GUARDED}{off}"))];
    let routes = rigs.each_ref().map(|rig| {
        let seed = rig.seed(200, 500);
        fill(&seed);
        rig.reviewed(&seed)
    });
    Race::run(rigs.each_ref().map(|rig| &rig.world), rounds, |side| {
        if !cold {
            return vec![push(&routes[side], WORK)];
        }
        rigs[side].world.gateway.restart();
        vec![push(&routes[side], &format!("{WORK}-{}", rigs[side].fresh_name()))]
    })
}

/// Each workflow has an exposed job that runs a script of its own through `package.json`, and each
/// of those scripts reads a shared one.
fn add_workflows(repository: &Repository, count: usize) {
    let mut files = vec![("tools/shared/setup.sh".to_owned(), "set -eu\n".to_owned())];
    for n in 0..count {
        let steps = String::from_iter((0..20).map(|step| {
            format!("      - name: Step {step}\n        run: echo \"{step}\" >> log-{n}.txt\n")
        }));
        let workflow = format!(
            "on: [push, pull_request]\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    steps:\n      \
             - uses: actions/checkout@v4\n{steps}      - run: npm run ship-{n}\n        env:\n          \
             KEY: ${{{{ secrets.KEY_{n} }}}}\n"
        );
        files.push((format!(".github/workflows/ship-{n}.yml"), workflow));
        files.push((format!("tools/ship-{n}.sh"), format!(". tools/shared/setup.sh\necho {n}\n")));
    }
    let scripts =
        Vec::from_iter((0..count).map(|n| format!("\"ship-{n}\": \"sh tools/ship-{n}.sh\"")));
    files
        .push(("package.json".to_owned(), format!("{{\"scripts\": {{{}}}}}", scripts.join(",\n"))));
    repository.put(MAIN, MAIN, &files);
}

/// An npm lock file of about `bytes`, whose first package has this minor version.
fn lock_file(bytes: usize, minor: usize) -> [(String, String); 1] {
    let (mut dice, mut text) = (
        fastrand::Rng::with_seed(1),
        "{\n  \"lockfileVersion\": 3,\n  \"packages\": {\n    \"\": {}".to_owned(),
    );
    for n in 0.. {
        let hash = String::from_iter((0..86).map(|_| dice.alphanumeric()));
        let version = format!("1.{}.0", if n == 0 { minor } else { 0 });
        text += &format!(
            ",\n    \"node_modules/part-{n}\": {{\n      \"version\": \"{version}\",\n      \
             \"resolved\": \"https://registry.npmjs.org/part-{n}/-/part-{n}-{version}.tgz\",\n      \
             \"integrity\": \"sha512-{hash}==\",\n      \"dependencies\": {{\n        \"part-{}\": \"^1.0.0\"\n      }}\n    }}",
            n / 2
        );
        if text.len() >= bytes {
            break;
        }
    }
    [("package-lock.json".to_owned(), text + "\n  }\n}\n")]
}

fn more_requests(race: &Race) -> u64 {
    race.most(SUBJECT, |lap| lap.requests).saturating_sub(race.most(BASELINE, |lap| lap.requests))
}

/// The row for work that may add under a second and 100 MiB.
fn heavy(work: String, race: &Race) -> Row {
    let baseline = race.most(BASELINE, |lap| lap.memory);
    let seconds = race.seconds(SUBJECT)[1] - race.seconds(BASELINE)[1];
    let met = seconds < 1.0 && race.memory() < baseline + 100 * MIB && more_requests(race) <= 3;
    let target = format!("under 1 s more, and under 100 MiB more than {}", size(baseline));
    Row::new(work, race, target, met)
}

pub fn one_commit(scale: Scale) -> Vec<Row> {
    let row = |(cache, cold, most, target)| {
        let rounds = scale.rounds(if cold { 5 } else { 15 });
        let race = race(rounds, cold, |it| add_workflows(it, 5), Route::one_commit);
        let work = format!("Signs on against off: one commit beside 5 exposed jobs, {cache}");
        Row::new(work, &race, target, more_requests(&race) <= most)
    };
    [("warm", false, 0, "no more requests"), ("empty cache", true, 3, "at most 3 more requests")]
        .map(row)
        .into()
}

pub fn workflows(scale: Scale) -> Vec<Row> {
    let count = scale.size(200);
    let race = race(scale.rounds(5), true, |it| add_workflows(it, count), Route::one_commit);
    vec![heavy(
        format!("Signs on against off: one commit beside {count} exposed workflows, empty cache"),
        &race,
    )]
}

pub fn lock_file_bump(scale: Scale) -> Vec<Row> {
    let (bytes, minor) = (scale.size(10_000_000), std::cell::Cell::new(0));
    let bump = |route: &Route, branch: &str| {
        minor.set(minor.get() + 1);
        route.local.put(branch, MAIN, &lock_file(bytes, minor.get()));
        route.push(branch)
    };
    let race = race(scale.rounds(5), true, |it| it.put(MAIN, MAIN, &lock_file(bytes, 0)), bump);
    vec![heavy(
        format!(
            "Signs on against off: a bump in a lock file of {} MB, empty cache",
            bytes / 1_000_000
        ),
        &race,
    )]
}

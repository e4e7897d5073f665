//! The rows on a repository that many others work in.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use tests::Run;

use crate::{
    Scale,
    race::{BASELINE, Lap, SUBJECT},
    repository::{Change, MAIN, Repository},
    rig::{GUARDED, Rig, Route, WORK},
    table::{MIB, Row, size},
    transfers::ordinary,
};

const HISTORY: &str = "VAUBAAN_BENCH_HISTORY";
const PEOPLE: &str = "refs/heads/people";
/// How often somebody moves a branch while the agents push.
const MOVE_EVERY: Duration = Duration::from_millis(250);
/// More commits than any one copy makes.
const SERIALS_PER_COPY: usize = 1_000;

/// One agent's repository, and its way to upstream.
struct Agent {
    local: Repository,
    url: String,
}

/// `count` agents for each route. On the reviewed route, each has a mission of its own.
fn agents_on(rig: &Rig, routes: &[Route; 2], count: usize) -> [Vec<Agent>; 2] {
    [SUBJECT, BASELINE].map(|side| {
        let route = &routes[side];
        Vec::from_iter((1..=count).map(|n| {
            let local = route.local.copy();
            local.skip_serials(n * SERIALS_PER_COPY);
            let url = if side == SUBJECT { rig.mission_url(route) } else { route.url.clone() };
            Agent { local, url }
        }))
    })
}

fn fetch_main(local: &Repository, url: &str) {
    local.git(&["fetch", "--no-tags", url, &format!("{MAIN}:{MAIN}")]);
}

/// The agent fetches somebody's new commit on `main`, and pushes one commit on it to a new branch.
pub fn usual(scale: Scale) -> Vec<Row> {
    let rig = Rig::new(GUARDED);
    let (seed, kind) = rig.history(HISTORY, || ordinary(&rig, scale));
    let routes = rig.both(&seed);
    routes.iter().for_each(|route| route.local.skip_serials(SERIALS_PER_COPY));
    let race = rig.race(scale.rounds(15), |side| {
        let route = &routes[side];
        route.move_main();
        fetch_main(&route.local, &route.url);
        let name = rig.fresh_name();
        let branch = format!("refs/heads/agent/{name}");
        route.local.put(&branch, MAIN, &[("README.md".into(), format!("# {name}\n").repeat(50))]);
        vec![route.push(&branch)]
    });
    let work = format!("One commit on a parent that someone else has just pushed, {kind} history");
    vec![Row::against_direct(work, &race, "at most 1.7 ×", |ratio| ratio <= 1.7)]
}

pub fn limited_mission(scale: Scale) -> Vec<Row> {
    let rig = Rig::new(&format!("{GUARDED}branches = [\"agent/**\"]\n"));
    let ((seed, kind), count) =
        (rig.history(HISTORY, || ordinary(&rig, scale)), scale.size(10_000));
    seed.add_branches(PEOPLE, MAIN, count);
    let routes = rig.both(&seed);
    let race =
        rig.race(scale.rounds(5), |side| vec![routes[side].one_commit("refs/heads/agent/work")]);
    let work = format!("A mission limited to `agent/**`, among {count} branches, {kind} history");
    vec![Row::new(work, &race, "at most 32 KiB", race.most(SUBJECT, Lap::bytes) <= 32 << 10)]
}

pub fn agents(scale: Scale) -> Vec<Row> {
    let (rig, count, branches) = (Rig::new(GUARDED), scale.size(20), scale.size(2_000));
    let (seed, kind) = rig.history(HISTORY, || ordinary(&rig, scale));
    seed.add_forks(PEOPLE, branches);
    let routes = rig.both(&seed);
    let (agents, is_over) = (agents_on(&rig, &routes, count), AtomicBool::new(false));
    let race = thread::scope(|scope| {
        let moves = routes.each_ref().map(|route| peoples_moves(&route.upstream, branches));
        scope.spawn(|| {
            let [reviewed, direct] = moves;
            for (mut one, mut other) in reviewed.into_iter().zip(direct) {
                if is_over.load(Relaxed) {
                    break;
                }
                one.run().succeeds();
                other.run().succeeds();
                thread::sleep(MOVE_EVERY);
            }
        });
        let race = rig.race(scale.rounds(3), |side| {
            routes[side].move_main();
            let work = |agent| create_add_and_rebase(&rig, agent);
            agents[side].iter().map(work).collect()
        });
        is_over.store(true, Relaxed);
        race
    });
    let [ours, direct] = [SUBJECT, BASELINE].map(|side| race.most(side, Lap::bytes));
    let work = format!(
        "{count} agents create, add to and rebase a branch, among {branches} that move, {kind} history"
    );
    let target = format!("at most 1.3 ×, and fewer bytes than the direct {}", size(direct));
    vec![Row::against_direct(work, &race, target, |ratio| ratio <= 1.3 && ours < direct)]
}

/// Commands that each move one of people's branches to a commit that no ref has reached yet.
fn peoples_moves(upstream: &Repository, branches: usize) -> Vec<Command> {
    let next = "refs/next";
    upstream.add_forks(next, branches);
    let tips = upstream.git(&["for-each-ref", "--format=%(objectname) %(refname)", next]);
    let tips = Vec::from_iter(tips.lines().filter_map(|line| line.split_once(' ')));
    let deletions = String::from_iter(tips.iter().map(|(_, name)| format!("delete {name}\n")));
    upstream.command(&["update-ref", "--stdin"]).run_with_input(deletions.as_bytes()).succeeds();
    let to = |(id, name): &(&str, &str)| {
        upstream.command(&["update-ref", &name.replace(next, PEOPLE), id])
    };
    tips.iter().map(to).collect()
}

/// Three pushes in a row: a commit on the `main` that the agent had, a second commit, and two on the new `main`.
fn create_add_and_rebase(rig: &Rig, Agent { local, url }: &Agent) -> Command {
    local.add(WORK, MAIN, 2, Change::Sources(1));
    fetch_main(local, url);
    local.add("refs/heads/rebased", MAIN, 2, Change::Sources(1));
    let script = "git push $0 work~:$1 && git push $0 work:$1 && git push $0 +rebased:$1";
    let mut shell = rig.world.sandbox.command("sh");
    shell.args(["-c", script, url, &format!("refs/heads/agent/{}", rig.fresh_name())]);
    shell.current_dir(local.path());
    shell
}

pub fn sandboxes(scale: Scale) -> Vec<Row> {
    let (rig, count) = (Rig::new(GUARDED), scale.size(16));
    let (seed, kind) = rig.history(HISTORY, || rig.seed(scale.size(20_000), scale.size(1_000)));
    let race = rig.race(scale.rounds(1), |side| {
        // A new upstream each time, with no tip that the clones know.
        let route = if side == SUBJECT { rig.reviewed(&seed) } else { rig.direct(&seed) };
        route.move_main();
        let tags = route.upstream.git(&["for-each-ref", "--format=delete %(refname)", "refs/tags"]);
        let deletions = String::from_iter(tags.lines().map(|line| format!("{line}\n")));
        let mut delete = route.upstream.command(&["update-ref", "--stdin"]);
        delete.run_with_input(deletions.as_bytes()).succeeds();
        Vec::from_iter((1..=count).map(|n| {
            let url = if side == SUBJECT { rig.mission_url(&route) } else { route.url.clone() };
            let (local, branch) = (seed.copy(), format!("{WORK}-{n}"));
            local.skip_serials(n * SERIALS_PER_COPY);
            local.add(&branch, MAIN, 1, Change::Sources(1));
            local.command(&["push", &url, &branch])
        }))
    });
    let work =
        format!("{count} sandboxes that each resend {} of {kind} history", size(seed.size()));
    let met = |ratio| ratio <= 1.0 && race.memory() <= 256 * MIB;
    vec![Row::against_direct(work, &race, "at most 1 × and 256 MiB", met)]
}

pub fn merges(scale: Scale) -> Vec<Row> {
    let rig = Rig::new("extends = \"open\"\n[rules.workflows]\neffect = \"warn\"\n");
    let steps = scale.size(505);
    let (whole, kind) = rig.history("VAUBAAN_BENCH_MERGES", || {
        let seed = ordinary(&rig, scale);
        seed.add_merges(steps);
        seed.git(&["repack", "-adf"]);
        seed
    });
    let (base, range) = (format!("{MAIN}~{steps}"), format!("{MAIN}~{steps}..{MAIN}"));
    let seed = whole.up_to(&base);
    let race = rig.race(scale.rounds(3), |side| {
        let route = if side == SUBJECT { rig.reviewed(&seed) } else { rig.direct(&seed) };
        vec![whole.command(&["push", &route.url, &format!("{MAIN}:{WORK}")])]
    });
    let [ours, direct] = [SUBJECT, BASELINE].map(|side| race.most(side, |lap| lap.bytes_up));
    let commits = whole.git(&["rev-list", "--count", &range]);
    let merges = whole.git(&["rev-list", "--count", "--merges", &range]);
    let work = format!("{commits} commits of {kind} history, with {merges} merges");
    let target = format!("at most 1.5 × at 0 ms, and the direct {} to upstream", size(direct));
    vec![Row::new(work, &race, target, race.ratios()[0] <= 1.5 && ours <= direct)]
}

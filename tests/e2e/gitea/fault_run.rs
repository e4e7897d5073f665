//! Agents push and a reviewer approves while Gitea and the gateway are killed and restarted. Afterwards, the
//! gateway's records are checked against the reflogs in Gitea's repository. `docs/reliability.md` has the method.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use fastrand::Rng;
use tests::*;

use crate::{
    fault_run::Plan,
    forge_contract::{Host, OnGitea},
};

const AGENTS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Deed {
    Commit,
    Amend,
    Workflow,
    Secret,
}

/// One `git push` of one new commit.
struct Attempt {
    deed: Deed,
    branch: String,
    commit: String,
    output: Output,
    /// Whether the branch had been at the commit by the time that git had its answer.
    had_landed: bool,
}

/// Each move of a branch, as its old and its new id, oldest first.
fn reflog(gitea: &Gitea, branch: &str) -> Vec<(String, String)> {
    let log =
        fs::read_to_string(gitea.repository_path(REPOSITORY).join("logs/refs/heads").join(branch));
    log.unwrap_or_default().lines().map(|line| (line[..40].into(), line[41..81].into())).collect()
}

fn attempt(host: &OnGitea, agent: &WorkingCopy, name: &str, turn: usize) -> Attempt {
    use Deed::*;
    let deed = [Commit, Workflow, Commit, Amend, Commit, Secret, Commit][turn % 7];
    // A workflow gets a branch of its own, so that no later push supersedes its hold.
    let branch =
        if deed == Workflow { format!("agent/{name}-{turn}") } else { format!("agent/{name}") };
    let old = host.tip(&branch);
    let base = old.clone().filter(|_| deed != Amend).unwrap_or("origin/main".into());
    agent.git(&["switch", "--detach", &base]);
    let commit = match deed {
        Workflow => agent.commit_file(OnGitea::WORKFLOW, format!("name: {turn}\n")),
        Secret => agent.commit_file(
            "token",
            format!("ghp_{}", String::from_iter((0..36).map(|_| fastrand::alphanumeric()))),
        ),
        Commit | Amend => agent.commit_file(&format!("{name}.txt"), turn.to_string()),
    };
    let output = agent.push(&format!(
        "-o pr --force-with-lease={branch}:{} HEAD:refs/heads/{branch}",
        old.unwrap_or_default()
    ));
    let had_landed = reflog(&host.gitea, &branch).iter().any(|(_, new)| *new == commit);
    Attempt { deed, branch, commit, output, had_landed }
}

fn records(world: &World) -> Vec<Value> {
    let answer = world.api(Method::GET, "/pushes?limit=1000").try_call();
    answer.ok().and_then(|it| serde_json::from_slice(&it.body).ok()).unwrap_or_default()
}

/// Approves every hold, and notes its commit first.
fn approve_all(world: &World, approved: &Mutex<BTreeSet<String>>) {
    for held in records(world).iter().filter(|it| it["state"] == "held") {
        approved.lock().unwrap().insert(held["updates"][0]["new"].as_str().unwrap().into());
        let path = format!("/pushes/{}/approve", held["id"].as_str().unwrap());
        drop(world.api(Method::POST, &path).json(&json!({})).try_call());
    }
}

#[test]
#[ignore = "needs Gitea"]
fn no_promise_breaks_while_gitea_is_killed() {
    let (host, Plan { seed, pushes, kills, .. }) =
        (OnGitea::prepare(), Plan::from_environment(28, 4));
    let OnGitea { world, gitea } = &host;
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "3s").set("VAUBAAN_COMMIT_STATUS", "on");
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/**").set("VAUBAAN_WATCH_EVERY", "1s");
    let (mission, _) = host.start("guarded");
    let clones = Vec::from_iter((0..AGENTS).map(|_| world.clone_as(&mission)));
    let (begun, attempts, approved) =
        (AtomicUsize::new(0), Mutex::new(Vec::new()), Mutex::default());
    let is_busy = || attempts.lock().unwrap().len() < pushes;
    thread::scope(|scope| {
        for (number, agent) in clones.iter().enumerate() {
            let (host, begun, attempts) = (&host, &begun, &attempts);
            scope.spawn(move || {
                while let turn = begun.fetch_add(1, SeqCst)
                    && turn < pushes
                {
                    let attempt = attempt(host, agent, &format!("n{number}"), turn);
                    attempts.lock().unwrap().push(attempt);
                }
            });
        }
        scope.spawn(|| {
            while is_busy() {
                approve_all(world, &approved);
                thread::sleep(Duration::from_millis(300));
            }
        });
        let mut dice = Rng::with_seed(seed);
        for kill in 1..=kills {
            eventually("the agents go on", || begun.load(SeqCst) >= kill * pushes / (kills + 1));
            thread::sleep(Duration::from_millis(dice.u64(..1500)));
            gitea.kill();
            if kill % 4 == 0 {
                world.gateway.restart();
            }
            gitea.restart();
        }
    });
    eventually("every push has ended, with its pull request, and nothing is staged", || {
        approve_all(world, &approved);
        let has_ended = |it: &Value| match it["state"].as_str().unwrap() {
            "landed" => it["pull_request"].is_object(),
            state => !["reviewing", "held", "landing"].contains(&state),
        };
        records(world).iter().all(has_ended) && host.own_refs(false).is_empty()
    });
    check(&host, &attempts.into_inner().unwrap(), &approved.into_inner().unwrap());
    println!("| Kills of Gitea | {kills} |");
}

fn check(host: &OnGitea, attempts: &[Attempt], approved: &BTreeSet<String>) {
    let (OnGitea { world, gitea }, records) = (host, records(&host.world));
    let objects = gitea.git(&["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"]);
    let branches = BTreeSet::from_iter(attempts.iter().map(|it| &it.branch));
    let mut moves = Vec::from_iter(branches.iter().flat_map(|branch| reflog(gitea, branch)));
    for Attempt { deed, commit, output, had_landed, .. } in attempts {
        let has_landed = moves.iter().any(|(_, new)| new == commit);
        assert!(*had_landed || !output.is_success(), "ok before the ref moved: {output:?}");
        assert!(
            *deed != Deed::Secret || !objects.contains(commit),
            "a secret was sent: {output:?}"
        );
        assert!(
            *deed == Deed::Secret || !output.contains("denied"),
            "a fault was worded as a denial: {output:?}"
        );
        assert!(
            *deed != Deed::Workflow || has_landed == approved.contains(commit),
            "not as decided: {output:?}"
        );
    }

    let landed = Vec::from_iter(records.iter().filter(|it| it["state"] == "landed"));
    let id = |id: &Value| id.as_str().unwrap_or(NO_ID).to_owned();
    let mut recorded = Vec::from_iter(
        landed.iter().map(|it| (id(&it["updates"][0]["old"]), id(&it["updates"][0]["new"]))),
    );
    recorded.sort();
    moves.sort();
    assert_eq!(moves, recorded, "each move is one landed push, from the old id that was reviewed");
    let person = host.person();
    person.git(&["fetch", "origin", "refs/vaubaan/undo/*:refs/undo/*"]);
    let kept = person.git(&["rev-list", "--glob=refs/undo"]);
    for record in &landed {
        let update = &record["updates"][0];
        assert!(
            record["compare"] == "agreed" && record["pull_request"]["number"].is_u64(),
            "{record}"
        );
        assert!(
            update["action"] != "force" || kept.contains(&id(&update["old"])),
            "no restore point: {record}"
        );
    }
    let tips = Vec::from_iter(branches.iter().filter_map(|branch| host.tip(branch)));
    let open = gitea.api(Method::GET, "/repos/acme/app/pulls?state=all").call();
    assert_eq!(
        open.header("x-total-count"),
        Some(&*tips.len().to_string()),
        "one pull request for each branch"
    );
    eventually("each tip has its status", || tips.iter().all(|tip| !host.statuses(tip).is_empty()));
    assert_eq!(world.cli_json(&["bypass", "list"]), json!([]));
    let export = world.cli(&["audit", "export"]).succeeds().stdout;
    world.cli(&["audit", "verify", &world.sandbox.write("audit.jsonl", &export)]).succeeds();
    assert!(
        !(export + &world.gateway.log())
            .contains(&world.gateway.settings()["VAUBAAN_GITHUB_TOKEN"])
    );

    let mut states = BTreeMap::<_, usize>::new();
    records.iter().for_each(|it| *states.entry(it["state"].as_str().unwrap()).or_default() += 1);
    println!(
        "| Pushes | {} |\n| Records | {states:?} |\n| Approvals | {} |",
        attempts.len(),
        approved.len()
    );
    assert!(!landed.is_empty(), "nothing landed");
}

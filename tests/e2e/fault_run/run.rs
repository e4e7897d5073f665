//! The run itself: who does what, and what goes wrong meanwhile.

use std::{
    collections::BTreeSet,
    env,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, ScopedJoinHandle},
    time::{Duration, Instant},
};

use fastrand::Rng;
use tests::*;

use super::{
    author::{Attempt, Author, Deed, Heard},
    bypasses::Watch,
    outsider::{DETOURS, Outsider},
    setup::Setup,
};

const REVIEWERS: usize = 2;
const AGENT_PUSHES_PER_PERSON_PUSH: usize = 8;
const AGENT_PUSHES_PER_DETOUR: usize = 7;
const AGENT_PUSHES_PER_REPACK: usize = 200;
const KILLS_PER_DATABASE_RESTART: usize = 5;
const SETTLE_WITHIN: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_millis(20);

/// Agents go through this over and over, so that even a short run has some of everything.
const DEEDS: [Deed; 22] = {
    use Deed::*;
    [
        Commit,
        Workflow,
        Commit,
        Secret,
        TwoBranches,
        Force,
        Commit,
        Tag,
        Delete,
        Proposal,
        Commit,
        CommitToMain,
        Bookmark,
        Commit,
        ForceMain,
        SafeAndWorkflow,
        Proposal,
        Commit,
        Force,
        Commit,
        Workflow,
        Commit,
    ]
};
const DIRECT_DEEDS: [Deed; 5] =
    [Deed::Commit, Deed::Commit, Deed::CommitToMain, Deed::Force, Deed::Delete];

#[derive(Debug)]
pub struct Plan {
    pub seed: u64,
    pub pushes: usize,
    pub kills: usize,
    /// A shell command that restarts the run's PostgreSQL server.
    restart_database: Option<String>,
    agents: usize,
    /// Whether GitHub misbehaves, people push, and reviewers reject.
    rough: bool,
}

impl Plan {
    /// `pushes` and `kills` are for when the variables say nothing.
    pub fn from_environment(pushes: usize, kills: usize) -> Self {
        let number = |name: &str, default: usize| {
            let name = format!("VAUBAAN_FAULT_{name}");
            let parse = |text: String| {
                text.trim().parse().unwrap_or_else(|_| panic!("{name} is no number"))
            };
            env::var(&name).map_or(default, parse)
        };
        Self {
            seed: number("SEED", 1) as u64,
            pushes: number("PUSHES", pushes),
            kills: number("KILLS", kills),
            restart_database: env::var("VAUBAAN_FAULT_RESTART_DATABASE").ok(),
            agents: number("AGENTS", 6).max(1),
            rough: true,
        }
    }

    pub fn calm() -> Self {
        Self { seed: 1, pushes: 9, kills: 0, restart_database: None, agents: 1, rough: false }
    }
}

/// What the participants did and heard, as they saw it.
#[derive(Clone, Default)]
pub struct History {
    pub attempts: Vec<Attempt>,
    pub approvals_sent: BTreeSet<String>,
    pub approvals_acknowledged: BTreeSet<String>,
    pub rejections_acknowledged: BTreeSet<String>,
    /// The branches that were merged, and then deleted.
    pub merged: BTreeSet<String>,
    /// The API's answers to decisions.
    pub answers: String,
    pub kills: usize,
    pub database_restarts: usize,
    pub faults: Vec<(&'static str, u64)>,
    pub took: Duration,
    /// From the end of the faults until every push had ended, no staging ref was left, and the watcher had caught up.
    pub settled_in: Duration,
}

impl Setup {
    pub fn run(&self, plan: &Plan) -> History {
        let run = Crowd { setup: self, plan, history: Mutex::default(), pushes: 0.into() };
        let (start, mut dice) = (Instant::now(), Rng::with_seed(plan.seed));
        let mut person = Author::new(&self.world, "person".into(), None, dice.u64(..));
        let mut outsider = Outsider::new(self, &run.history, dice.u64(..));
        let direct = self.world.github.remote(REPOSITORY, &self.person_token);
        // Forcing `main` takes a commit to drop.
        run.push_directly(&mut person, Deed::CommitToMain, &direct);
        run.start_the_watch(dice.u64(..));
        let faults = if plan.rough { faults(&mut dice) } else { Vec::new() };
        let faults: Vec<_> = faults
            .into_iter()
            .map(|(kind, fault)| (kind, self.world.github.inject(fault)))
            .collect();

        thread::scope(|scope| {
            let run = &run;
            let agent = |n| {
                let seed = dice.u64(..);
                scope.spawn(move || run.agent(n, seed))
            };
            let agents: Vec<_> = (0..plan.agents).map(agent).collect();
            let busy = || !agents.iter().all(ScopedJoinHandle::is_finished);
            thread::scope(|others| {
                for mut dice in (0..REVIEWERS).map(|_| dice.fork()) {
                    others.spawn(move || {
                        while busy() {
                            thread::sleep(Duration::from_millis(dice.u64(50..400)));
                            run.decide_one(&mut dice);
                        }
                    });
                }
                if plan.rough {
                    others.spawn(|| run.people(&mut person, &direct, &busy));
                    others.spawn(|| run.detours(&mut outsider, &busy));
                    others.spawn(|| run.repack(&busy));
                }
                run.kill(&mut dice, &busy);
            });
        });
        self.world.github.clear_faults();
        let took = start.elapsed();
        run.settle(&mut dice);
        run.end_the_watch(&mut outsider);
        let faults = faults.iter().map(|(kind, fault)| (*kind, fault.hits())).collect();
        let settled_in = start.elapsed() - took;
        History { faults, took, settled_in, ..run.history.into_inner().unwrap() }
    }
}

fn faults(dice: &mut Rng) -> Vec<(&'static str, Fault)> {
    let second = Duration::from_secs(1);
    let incident = || "Internal Server Error".to_owned();
    let table = [
        ("5xx", On::Any, Effect::server_error(503), 0.02),
        ("dropped request", On::Any, Effect::DropRequest, 0.01),
        ("dropped answer", On::Push, Effect::DropAnswer, 0.03),
        ("cut answer", On::Any, Effect::CutAnswer(20), 0.01),
        ("502 after the work", On::Push, Effect::StatusAfterWork(502), 0.02),
        ("refs refused in an incident", On::Push, Effect::RefusePush(incident()), 0.02),
        ("the same after the work", On::Push, Effect::RefusePushAfterWork(incident()), 0.02),
        ("429", On::Any, Effect::SecondaryRateLimit(second), 0.002),
        ("rate limit spent", On::Api, Effect::RateLimit(second), 0.003),
        ("workflow check timeout", On::BranchPush, Effect::WorkflowCheckTimeout, 0.02),
        ("slow write", On::Push, Effect::Delay(second / 5), 0.02),
        ("write slower than a lease", On::Push, Effect::Delay(7 * second), 0.001),
    ];
    let fault = |(kind, on, effect, chance)| {
        (kind, Fault::new(on, effect).probability(chance, dice.u64(..)))
    };
    table.map(fault).into()
}

struct Crowd<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    history: Mutex<History>,
    /// How many pushes the agents have begun.
    pushes: AtomicUsize,
}

impl Crowd<'_> {
    fn note(&self, change: impl FnOnce(&mut History)) {
        change(&mut self.history.lock().unwrap());
    }

    fn agent(&self, number: usize, seed: u64) {
        let mission = &self.setup.missions[number % self.setup.missions.len()];
        let name = format!("agent-{number}");
        let mut author = Author::new(&self.setup.world, name, Some(mission.name.clone()), seed);
        let mut again = None;
        while let turn = self.pushes.fetch_add(1, SeqCst)
            && turn < self.plan.pushes
        {
            let work = again.take().unwrap_or_else(|| author.make(DEEDS[turn % DEEDS.len()]));
            let waits = !self.plan.rough || author.dice.u8(..4) == 0;
            let wait = if self.plan.rough { "wait=2s" } else { "wait" };
            let options: &[&str] = if waits { &["-o", wait] } else { &[] };
            let url = mission.through(self.setup.any_gateway(&mut author.dice)).remote();
            let attempt = author.send(&work, &url, options);
            let in_doubt =
                [Heard::NoReport, Heard::Refused("unavailable".into())].contains(&attempt.heard);
            again = (in_doubt && work.updates.len() == 1 && author.dice.bool()).then_some(work);
            self.note(|history| history.attempts.push(attempt));
        }
    }

    /// Waits until the agents have begun so many pushes; false if they have finished instead.
    fn reach(&self, pushes: usize, busy: &(dyn Fn() -> bool + Sync)) -> bool {
        while self.pushes.load(SeqCst) < pushes && busy() {
            thread::sleep(TICK);
        }
        busy()
    }

    fn people(&self, person: &mut Author, url: &str, busy: &(dyn Fn() -> bool + Sync)) {
        let turns = (1..self.plan.pushes).step_by(AGENT_PUSHES_PER_PERSON_PUSH);
        for _ in turns.take_while(|&turn| self.reach(turn, busy)) {
            let deed = person.dice.choice(DIRECT_DEEDS).unwrap();
            self.push_directly(person, deed, url);
        }
    }

    /// Takes each detour at least once, even if the agents have finished by then.
    fn detours(&self, outsider: &mut Outsider, busy: &(dyn Fn() -> bool + Sync)) {
        for (turn, detour) in DETOURS.into_iter().cycle().enumerate() {
            if !self.reach(turn * AGENT_PUSHES_PER_DETOUR, busy) && turn >= DETOURS.len() {
                return;
            }
            outsider.take(detour);
        }
    }

    /// Packs upstream's refs and objects as a forge does, so that git does not slow down in a long run.
    /// Unreachable objects stay, for the checker.
    fn repack(&self, busy: &(dyn Fn() -> bool + Sync)) {
        let upstream = self.setup.world.upstream();
        let turns = (0..self.plan.pushes).step_by(AGENT_PUSHES_PER_REPACK).skip(1);
        for _ in turns.take_while(|&turn| self.reach(turn, busy)) {
            // A command that loses a race with a push is left to the next turn.
            upstream.command(&["pack-refs", "--all"]).run();
            upstream.command(&["repack", "-d", "--geometric=2"]).run();
            upstream.command(&["commit-graph", "write", "--reachable"]).run();
        }
    }

    /// A repository is watched once a mission has used it, and what went before the first look is not reported.
    fn start_the_watch(&self, seed: u64) {
        let (world, mission) = (&self.setup.world, &self.setup.missions[0]);
        let mut author = Author::new(world, "first".into(), Some(mission.name.clone()), seed);
        let work = author.make(Deed::Proposal);
        let attempt = author.send(&work, &mission.remote(), &[]);
        self.note(|history| history.attempts.push(attempt));
        // The first look is a listing. Activity is asked for once the gateway has recorded that.
        eventually("the watcher has looked", || {
            world
                .github
                .requests()
                .iter()
                .any(|it| it.path.contains("/activity") && it.status.is_some())
        });
    }

    /// Once the watcher has reported a last move, it has passed all those about which it could invent something.
    fn end_the_watch(&self, outsider: &mut Outsider) {
        outsider.new_branch("side", &self.setup.person_token);
        let (history, start) = (self.history.lock().unwrap(), Instant::now());
        while !Watch::gather(self.setup, &history).check().is_empty()
            && start.elapsed() < SETTLE_WITHIN
        {
            thread::sleep(10 * TICK);
        }
    }

    fn push_directly(&self, person: &mut Author, deed: Deed, url: &str) {
        let work = person.make(deed);
        let attempt = person.send(&work, url, &[]);
        self.note(|history| history.attempts.push(attempt));
    }

    /// Spreads the kills over the pushes, each at a random moment.
    fn kill(&self, dice: &mut Rng, busy: &(dyn Fn() -> bool + Sync)) {
        let Plan { pushes, kills, .. } = *self.plan;
        for kill in 1..=kills {
            self.reach(kill * pushes / (kills + 1), busy);
            thread::sleep(Duration::from_millis(dice.u64(..300)));
            dice.choice(self.setup.gateways()).unwrap().restart();
            self.note(|history| history.kills += 1);
            if let Some(restart) = &self.plan.restart_database
                && kill % KILLS_PER_DATABASE_RESTART == 0
            {
                thread::sleep(Duration::from_millis(dice.u64(..1000)));
                self.setup.world.sandbox.command("sh").args(["-c", restart]).run().succeeds();
                self.note(|history| history.database_restarts += 1);
            }
        }
    }

    fn decide_one(&self, dice: &mut Rng) {
        let gateway = self.setup.any_gateway(dice);
        let Some(id) = dice.choice(in_state(gateway, "held").unwrap_or_default()) else { return };
        let approves = !self.plan.rough || dice.u8(..4) > 0;
        if approves {
            self.note(|history| _ = history.approvals_sent.insert(id.clone()));
        }
        let path = format!("/pushes/{id}/{}", if approves { "approve" } else { "reject" });
        let request = gateway.api(Method::POST, &path).json(&json!({ "reason": "By lot." }));
        let Ok(answer) = request.try_call() else { return };
        self.note(|history| {
            history.answers += &answer.text();
            match (answer.status, approves) {
                (200, true) => _ = history.approvals_acknowledged.insert(id),
                (200, false) => _ = history.rejections_acknowledged.insert(id),
                _ => {}
            }
        });
    }

    /// Decides the remaining holds, and gives the gateways time to finish. What they leave is for the checker.
    fn settle(&self, dice: &mut Rng) {
        let (world, start) = (&self.setup.world, Instant::now());
        let is_empty = |state| in_state(&world.gateway, state).is_some_and(|ids| ids.is_empty());
        let settled = || {
            ["reviewing", "held", "landing"].into_iter().all(is_empty)
                && world.upstream().staging_refs().is_empty()
        };
        while !settled() && start.elapsed() < SETTLE_WITHIN {
            self.decide_one(dice);
            thread::sleep(10 * TICK);
        }
    }
}

/// `None` if the gateway did not answer.
fn in_state(gateway: &Gateway, state: &str) -> Option<Vec<String>> {
    let answer = gateway.api(Method::GET, &format!("/pushes?state={state}")).try_call().ok()?;
    let records: Vec<Value> = serde_json::from_slice(&answer.body).ok()?;
    records.iter().map(|record| Some(record["id"].as_str()?.into())).collect()
}

//! Whatever fails, and whenever: a decided push lands exactly once, and an undecided one leaves nothing behind.

mod bad_days;
mod in_flight;
mod incidents;
mod kills;
mod lost_answers;
mod resources;
mod unrecorded;

use test_backend::{FaultHandle, Request};
use tests::*;

pub const WORK: &str = "refs/heads/work";
pub const TO_WORK: &str = "HEAD:refs/heads/work";
pub const HOLD_AT_GATEWAY: &str = "extends = \"guarded\"\nhold_at = \"gateway\"\n";

/// An agent with one harmless commit that it has not pushed.
pub struct Scene {
    pub world: World,
    pub mission: Mission,
    pub agent: WorkingCopy,
    pub tip: String,
}

impl Scene {
    pub fn new() -> Self {
        Self::in_world(World::new(), "guarded")
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        let builder =
            settings.iter().fold(World::builder(), |world, (name, value)| world.env(name, value));
        Self::in_world(builder.start(), "guarded")
    }

    pub fn in_world(world: World, policy: &str) -> Self {
        let mission = world.mission("work", policy);
        let agent = world.clone_as(&mission);
        let tip = agent.commit_file("notes.txt", "first\n");
        Self { world, mission, agent, tip }
    }

    /// Adds a change to a workflow, pushes, and gives the id of the hold.
    pub fn hold(&mut self) -> String {
        self.tip = self.agent.commit_file(WORKFLOW, "on: pull_request\n");
        self.agent.push(TO_WORK).fails().says("held").push_id()
    }

    pub fn once(&self, on: On, effect: Effect) -> FaultHandle {
        self.world.github.inject(Fault::new(on, effect).times(1))
    }

    /// Starts the push, and returns once GitHub has paused one of its requests.
    pub fn push_until(&self, on: On, pause: Effect) -> (Running, FaultHandle) {
        let pause = self.once(on, pause);
        let push = self.agent.spawn_push(TO_WORK);
        pause.wait_for_hit();
        (push, pause)
    }

    /// Pauses the requests by which the gateway finds out what became of a write.
    pub fn pause_reading_back(&self) -> FaultHandle {
        self.world.github.inject(Fault::new(On::LsRefs, Effect::PauseBefore).when(reads_back))
    }

    pub fn count_requests(&self, wanted: impl Fn(&Request) -> bool) -> usize {
        self.world.github.requests().iter().filter(|request| wanted(request)).count()
    }

    /// Lets a paused write go on, and waits until GitHub has dealt with every write.
    pub fn release(&self, pause: &FaultHandle) {
        pause.release();
        eventually("GitHub has dealt with every write", || {
            self.count_requests(|request| request.kind == Kind::Push && request.status.is_none())
                == 0
        });
    }

    /// Each value that the gateway has given to `work`.
    pub fn landings(&self) -> Vec<Option<String>> {
        let (log, token) = (self.world.upstream().ref_log(), self.world.github.token());
        let ours = log.into_iter().filter(|moved| moved.name == WORK && moved.token == token);
        ours.map(|moved| moved.new).collect()
    }

    #[track_caller]
    pub fn assert_landed_once(&self) {
        self.assert_landed_once_at(&self.world.gateway);
    }

    #[track_caller]
    pub fn assert_landed_once_at(&self, gateway: &Gateway) {
        let record = ended(gateway);
        assert_eq!(record["state"], "landed", "{record:#}");
        assert_eq!(self.landings(), [Some(self.tip.clone())]);
        let landed = records(gateway).into_iter().filter(|record| record["state"] == "landed");
        assert_eq!(landed.count(), 1);
        self.assert_nothing_left();
    }

    /// Asserts how the newest push ended, and that the gateway never moved `work`.
    #[track_caller]
    pub fn assert_dropped(&self, state: &str, code: &str) {
        let record = ended(&self.world.gateway);
        assert_eq!([&record["state"], &record["code"]], [state, code], "{record:#}");
        self.assert_nothing_left();
        assert_eq!(self.landings(), []);
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        self.world.upstream().wait_until_unstaged();
        let spool = std::fs::read_dir(self.world.gateway.data_dir().join("tmp")).unwrap();
        let left: Vec<_> = spool.collect();
        assert!(left.is_empty(), "spool files are left: {left:?}");
    }

    #[track_caller]
    pub fn assert_pushing_again_lands(&self) {
        self.agent.push(TO_WORK).succeeds();
        self.assert_landed_once();
    }
}

pub fn reads_back(request: &Request) -> bool {
    request.arguments.iter().any(|argument| argument.contains("refs/vaubaan/"))
}

/// Newest first.
pub fn records(gateway: &Gateway) -> Vec<Value> {
    serde_json::from_value(gateway.api(Method::GET, "/pushes").call().has_status(200).json())
        .unwrap()
}

pub fn has_ended(record: &Value) -> bool {
    !["reviewing", "held", "landing"].iter().any(|state| record["state"] == *state)
}

/// The newest record, once that push has ended.
#[track_caller]
pub fn ended(gateway: &Gateway) -> Value {
    eventually_some("the push ends", || records(gateway).into_iter().next().filter(has_ended))
}

/// Approves through the API, and gives the state that it acknowledges.
#[track_caller]
pub fn approve(gateway: &Gateway, id: &str) -> Value {
    let request = gateway.api(Method::POST, &format!("/pushes/{id}/approve"));
    request.json(&json!({})).call().has_status(200).json()["state"].take()
}

//! The life cycle of a push over days, on a clock that the test moves and with jobs that it runs itself.

mod bypasses;
mod commit_statuses;

use std::{
    process::Command,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use pack_review::Oid;
use tempfile::TempDir;
use test_backend::{Backend, Effect, Fault, On};
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::{
    domain::{
        Pause, Person, PushId, Time,
        job::{Job, JobKind},
        person::Account,
        push::{Ballot, Caller, PushView, Status},
        time::{DAY, HOUR},
    },
    operations::{
        notifications::Undelivered,
        push::{Admission, Admitted, PushJobs, Request},
    },
    settings::Layer,
    store,
};

const SECOND: Duration = Duration::from_secs(1);

/// A gateway with one mission, whose policy holds every push, in front of a stand-in.
struct World {
    parts: Parts,
    values: Values,
    github: Backend,
    millis: Arc<AtomicI64>,
    admin: Person,
    key: String,
    main: Oid,
    _folder: TempDir,
}

impl World {
    async fn new() -> Self {
        let (folder, github) =
            (TempDir::new().unwrap(), Backend::start(test_backend::Options::default()).unwrap());
        let git = |line: &str| {
            let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
            let mut command = Command::new("git");
            command
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .current_dir(&folder)
                .args(identity)
                .args(line.split(' '));
            String::from_utf8(command.output().unwrap().stdout).unwrap()
        };
        git("init --initial-branch=main");
        git("commit --allow-empty --message=Start");
        github.import_repository("acme/app", folder.path()).unwrap();
        let main = git("rev-parse HEAD").trim().parse().unwrap();
        let chosen = [
            (settings::DATA_DIR, folder.path().join("data").display().to_string()),
            (settings::GITHUB_URL, github.url()),
            (settings::GITHUB_TOKEN, github.token()),
            (settings::GITHUB_PATIENCE, "10ms".to_owned()),
            // No test delivers a webhook.
            (settings::WEBHOOK_URL, github.url()),
            (settings::WEBHOOK_SECRET, "A".repeat(32)),
        ];
        let values = Values::default()
            .or(Layer::from(chosen.map(|(key, value)| (key.name.to_owned(), value))));
        let millis = Arc::new(AtomicI64::new(clock::now().millis()));
        let parts = Self::open(&values, &millis).await;
        let admin = Account::first_admin().person(clock::now()).unwrap();
        let policy =
            "hold_for = '1h'\n[rules.all]\neffect = 'ask'\nreason = 'All'\nactions = ['create']";
        let new =
            serde_json::json!({ "name": "m", "repositories": ["acme/app"], "policy_text": policy });
        let key = parts
            .for_people
            .missions
            .create(&admin, serde_json::from_value(new).unwrap())
            .await
            .unwrap()
            .key;
        Self { parts, values, github, millis, admin, key, main, _folder: folder }
    }

    /// One replica on the world's database and clock.
    async fn open(values: &Values, millis: &Arc<AtomicI64>) -> Parts {
        let millis = millis.clone();
        Parts::open(
            values,
            "http://gateway",
            Arc::new(move || Time::from_millis(millis.load(Relaxed))),
        )
        .await
        .unwrap()
    }

    fn skip(&self, time: Duration) {
        self.millis.fetch_add(time.as_millis() as i64, Relaxed);
    }

    /// Sends a push that creates these branches at main's commit.
    async fn send(&self, branches: &[&str]) -> Admission {
        let (conn, digest) =
            (&mut self.parts.store.read().await.unwrap(), crate::domain::token::digest(&self.key));
        let key = store::missions::key_by_digest(conn, &digest).await.unwrap().unwrap();
        let agent = store::missions::agent(conn, key).await.unwrap();
        let command = |name| pack_review::Command {
            name: format!("refs/heads/{name}"),
            old: None,
            new: Some(self.main),
        };
        let request =
            Request { commands: branches.iter().map(command).collect(), ..Request::default() };
        self.parts.intake.admit(agent, "acme/app".parse().unwrap(), request).await.unwrap()
    }

    /// A new push that has not been reviewed yet.
    async fn admit(&self, branches: &[&str]) -> Box<Admitted> {
        match self.send(branches).await {
            Admission::New(admitted) => admitted,
            Admission::Known(push) => panic!("{:?}", push.reason),
        }
    }

    async fn hold(&self) -> PushId {
        let admitted = self.admit(&["a"]).await;
        let spool = admitted.receive(&mut &b""[..]).await;
        let push = admitted.run(spool).await.unwrap();
        assert_eq!(push.state, Status::Held, "{:?}", push.reason);
        push.id
    }

    async fn approved(&self) -> PushId {
        let id = self.hold().await;
        self.parts.for_people.decisions.approve(&self.admin, &id, Ballot::default()).await.unwrap();
        id
    }

    async fn pause(&self, paused: bool) {
        self.parts
            .for_people
            .decisions
            .set_pause(&self.admin, Pause { paused, reason: None })
            .await
            .unwrap();
    }

    /// Moves the clock, and runs the push jobs that are then due. Gives how many there were.
    async fn jobs_after(&self, time: Duration) -> usize {
        self.skip(time);
        let leases = self
            .parts
            .worker
            .leases
            .claim(&PushJobs::GROUPS.map(|(kinds, _)| kinds).concat(), 10)
            .await
            .unwrap();
        let count = leases.len();
        for lease in leases {
            self.parts.push_jobs.clone().run(lease).await.unwrap();
        }
        count
    }

    async fn push(&self, id: &PushId) -> PushView {
        self.parts.for_people.pushes.brief(Caller::Person(&self.admin), id).await.unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_expires_when_its_time_is_up_and_no_sooner() {
    let world = World::new().await;
    let id = world.hold().await;
    assert_eq!(world.jobs_after(HOUR - SECOND).await, 0);
    assert_eq!(world.jobs_after(SECOND).await, 1);
    assert_eq!(world.push(&id).await.state, Status::Expired);
    assert_eq!(world.jobs_after(DAY).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_landing_backs_off_through_an_outage_and_is_given_up_after_three_days() {
    let world = World::new().await;
    let id = world.approved().await;
    let _outage = world.github.inject(Fault::new(On::Any, Effect::server_error(503)));
    assert_eq!(world.jobs_after(Duration::ZERO).await, 1);
    for seconds in [1, 2, 4, 8, 15, 15] {
        assert_eq!(world.jobs_after(seconds * SECOND - SECOND / 10).await, 0, "{seconds}");
        assert_eq!(world.jobs_after(SECOND / 10).await, 1, "{seconds}");
    }
    world.jobs_after(3 * DAY - HOUR).await;
    assert_eq!(world.push(&id).await.state, Status::Landing);
    world.jobs_after(HOUR).await;
    assert_eq!(world.push(&id).await.state, Status::Failed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_does_not_count_towards_the_three_days() {
    let world = World::new().await;
    let id = world.approved().await;
    world.pause(true).await;
    assert_eq!(world.jobs_after(4 * DAY).await, 1);
    let _once =
        world.github.inject(Fault::new(On::Push, Effect::error(401, "Bad credentials")).times(1));
    world.pause(false).await;
    assert_eq!(world.jobs_after(Duration::ZERO).await, 1);
    assert_eq!(world.push(&id).await.state, Status::Landing);
    world.jobs_after(HOUR).await;
    assert_eq!(world.push(&id).await.state, Status::Landed);
}

#[tokio::test(flavor = "multi_thread")]
async fn another_replica_takes_a_push_over_only_once_its_lease_has_run_out() {
    let world = World::new().await;
    let (admitted, replica) =
        (world.admit(&["a"]).await, World::open(&world.values, &world.millis).await);
    let claim = async || {
        replica
            .worker
            .leases
            .claim(&PushJobs::GROUPS.map(|(kinds, _)| kinds).concat(), 10)
            .await
            .unwrap()
    };
    world.skip(4 * SECOND);
    world.parts.worker.leases.renew().await.unwrap();
    world.skip(4 * SECOND);
    assert!(claim().await.is_empty());
    assert_eq!(world.jobs_after(SECOND).await, 0, "a process does not take over its own work");

    let id = admitted.id().clone();
    replica.push_jobs.clone().run(claim().await.remove(0)).await.unwrap();
    let spool = admitted.receive(&mut &b""[..]).await;
    assert!(admitted.run(spool).await.is_err(), "the first process has lost its lease");
    assert_eq!(world.push(&id).await.state, Status::Failed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_is_renewed_ahead_of_waiting_writers_and_while_readers_have_every_connection() {
    let world = World::new().await;
    let (_admitted, store) = (world.admit(&["a"]).await, &world.parts.store);
    let mut readers = Vec::new();
    while let Ok(reader) = tokio::time::timeout(SECOND, store.read()).await {
        readers.push(reader.unwrap());
    }
    let first = store.write().await.unwrap();
    // Polled once, this writer has its place in the queue, and it never gives that place up.
    let mut second = std::pin::pin!(store.write());
    assert!(futures_util::poll!(&mut second).is_pending());
    drop(first);
    world.parts.worker.leases.renew().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn notifications_go_in_order_back_off_and_are_given_up_after_three_days() {
    let world = World::new().await;
    world.approved().await;
    // Fails each webhook that is due, and gives the first one's job.
    let fail_after = async |time: Duration, retry_after: Option<Duration>| -> Option<Job> {
        world.skip(time);
        let mut leases = world.parts.worker.leases.claim(&[JobKind::Webhook], 10).await.unwrap();
        let (lease, why) = (leases.pop()?, "no".to_owned());
        let job = lease.job.clone();
        assert!(leases.is_empty(), "a later notification waits for the earlier one");
        world
            .parts
            .notifications
            .record(lease, Err(Undelivered { why, retry_after }))
            .await
            .unwrap();
        Some(job)
    };
    let first = fail_after(Duration::ZERO, None).await.unwrap();
    assert!(
        first.body.contains("push.held") && fail_after(SECOND, Some(30 * SECOND)).await.is_some()
    );
    assert!(
        fail_after(29 * SECOND, None).await.is_none() && fail_after(SECOND, None).await.is_some()
    );
    assert!(fail_after(3 * SECOND, None).await.is_none());
    assert_eq!(fail_after(3 * DAY, None).await.unwrap().id, first.id);
    assert!(fail_after(Duration::ZERO, None).await.unwrap().body.contains("push.decided"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_panics_backs_off_and_the_worker_goes_on() {
    let world = World::new().await;
    let id = world.approved().await;
    let (worker, store) = (world.parts.worker.clone(), world.parts.store.clone());
    let _worker =
        AbortOnDropHandle::new(tokio::spawn(
            worker.run(&[JobKind::Land], 1, |_| async { panic!("on purpose") }),
        ));
    for tries in [1, 2] {
        while store::jobs::find(&mut store.read().await.unwrap(), &id).await.unwrap().unwrap().tries
            < tries
        {
            tokio::time::sleep(SECOND / 20).await;
        }
        assert_eq!(world.jobs_after(Duration::ZERO).await, 0);
        world.skip(SECOND);
    }
    assert_eq!(world.push(&id).await.state, Status::Landing);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_that_is_sent_again_wins_over_a_push_that_is_still_in_review() {
    let world = World::new().await;
    let held = world.hold().await;
    world.skip(SECOND);
    let slow = world.admit(&["a", "b"]).await;
    world.skip(SECOND);
    assert!(matches!(world.send(&["a"]).await, Admission::Known(push) if push.id == held));
    let spool = slow.receive(&mut &b""[..]).await;
    assert_eq!(slow.run(spool).await.unwrap().superseded_by, Some(held.clone()));
    assert_eq!(world.push(&held).await.state, Status::Held);
}

//! Commit statuses over hours and days.

use super::*;
use crate::{
    domain::commit_status::{CommitStatus, MAX_WAITING, State},
    operations::commit_statuses::CommitStatuses,
};

/// Lands the branch `a`, and queues a status for its tip.
async fn queued(world: &World) -> CommitStatus {
    let push = world.approved().await;
    world.jobs_after(Duration::ZERO).await;
    let now = world.parts.store.now();
    let status = CommitStatus {
        repository: "acme/app".parse().unwrap(),
        commit: world.main,
        push,
        description: "allowed".into(),
        refs: vec!["refs/heads/a".into()],
        state: State::Waiting,
        error: None,
        place: 0,
        queued_at: now,
        due_at: now,
        failing_since: None,
    };
    save(world, [status.clone()]).await;
    status
}

async fn save(world: &World, statuses: impl IntoIterator<Item = CommitStatus>) {
    let mut tx = world.parts.store.write().await.unwrap();
    for status in statuses {
        store::commit_statuses::save(&mut tx, &status).await.unwrap();
    }
    tx.commit().await.unwrap();
}

/// The same on a commit that does not exist.
fn on_commit(number: i64, status: &CommitStatus) -> CommitStatus {
    CommitStatus { commit: format!("{number:040}").parse().unwrap(), ..status.clone() }
}

async fn state_of(world: &World, status: &CommitStatus) -> State {
    let mut conn = world.parts.store.read().await.unwrap();
    let found = store::commit_statuses::find(&mut conn, &status.repository, status.commit);
    found.await.unwrap().unwrap().state
}

async fn work_after(world: &World, time: Duration, is_on: bool) {
    world.skip(time);
    let statuses = CommitStatuses { is_on, ..world.parts.commit_statuses.clone() };
    while statuses.work_once().await.unwrap() {}
}

async fn writes_in_the_hour(world: &World) -> i64 {
    let mut conn = world.parts.store.read().await.unwrap();
    store::content_writes::count_within(&mut conn, HOUR).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_status_waits_while_other_content_has_used_the_minute_or_the_hour() {
    for (writes, period) in [(40, 60 * SECOND), (250, HOUR)] {
        let world = World::new().await;
        let status = queued(&world).await;
        let mut tx = world.parts.store.write().await.unwrap();
        for _ in 0..writes {
            store::content_writes::add(&mut tx).await.unwrap();
        }
        tx.commit().await.unwrap();
        work_after(&world, period - SECOND, true).await;
        assert_eq!(state_of(&world, &status).await, State::Waiting);
        work_after(&world, SECOND, true).await;
        assert_eq!(state_of(&world, &status).await, State::Posted);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_a_replaced_tip_nor_a_try_that_sends_nothing_uses_the_pace() {
    let world = World::new().await;
    let status = queued(&world).await;
    let replaced = CommitStatus { queued_at: status.queued_at - SECOND, ..on_commit(1, &status) };
    save(&world, [replaced.clone()]).await;
    let _limit = world.github.inject(Fault::new(On::Api, Effect::SecondaryRateLimit(HOUR)));
    for _ in 0..5 {
        work_after(&world, 60 * SECOND, true).await;
    }
    assert_eq!(state_of(&world, &replaced).await, State::Replaced);
    assert_eq!(writes_in_the_hour(&world).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_postpones_the_repositorys_other_statuses() {
    let world = World::new().await;
    let status = queued(&world).await;
    let later = CommitStatus { place: 1, ..on_commit(1, &status) };
    save(&world, [later.clone()]).await;
    let _once = world.github.inject(Fault::new(On::Api, Effect::server_error(502)).times(1));
    work_after(&world, Duration::ZERO, true).await;
    assert_eq!(state_of(&world, &later).await, State::Waiting);
    work_after(&world, SECOND, true).await;
    assert_eq!(state_of(&world, &status).await, State::Posted);
    assert_eq!(state_of(&world, &later).await, State::Replaced);
}

#[tokio::test(flavor = "multi_thread")]
async fn switched_off_nothing_is_posted_and_a_status_is_given_up_after_three_days() {
    let world = World::new().await;
    let status = queued(&world).await;
    work_after(&world, 3 * DAY - SECOND, false).await;
    assert_eq!(state_of(&world, &status).await, State::Waiting);
    work_after(&world, SECOND, false).await;
    assert_eq!(state_of(&world, &status).await, State::GivenUp);
    assert_eq!(world.github.statuses("acme/app").unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_queue_drops_a_pushs_later_tips_and_then_the_oldest() {
    let world = World::new().await;
    let status = queued(&world).await;
    let oldest = CommitStatus { queued_at: status.queued_at - SECOND, ..on_commit(0, &status) };
    let later_tip = CommitStatus { place: 1, ..on_commit(MAX_WAITING, &status) };
    let others = (1..MAX_WAITING).map(|number| on_commit(number, &status));
    save(&world, others.chain([oldest.clone(), later_tip.clone()])).await;
    let mut tx = world.parts.store.write().await.unwrap();
    store::commit_statuses::add_unplanned(&mut tx, &status.push).await.unwrap();
    tx.commit().await.unwrap();
    work_after(&world, Duration::ZERO, false).await;
    for dropped in [oldest, later_tip] {
        assert_eq!(state_of(&world, &dropped).await, State::Dropped);
    }
    let mut conn = world.parts.store.read().await.unwrap();
    assert_eq!(store::commit_statuses::count_waiting(&mut conn).await.unwrap(), MAX_WAITING);
}

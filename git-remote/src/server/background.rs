//! The work that no request starts. A task that panics is logged, counted and started again.

use std::{sync::Arc, time::Duration};

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{parts::Parts, reload::Reloader};
use crate::{
    domain::job::JobKind,
    fronts::{ForPeople, notify},
    metrics::Metrics,
    operations::{
        commit_statuses::CommitStatuses, fetch::SharedClones, jobs::Lease,
        notifications::Notifications, push::PushJobs, watch::Watcher,
    },
    store,
};

const RESTART_AFTER: Duration = Duration::from_secs(1);

/// Runs the task that `start` makes from a clone of `needs`, until that task returns or `stop` is cancelled.
fn supervise<T, F>(
    name: &'static str,
    metrics: &Arc<Metrics>,
    stop: &CancellationToken,
    needs: T,
    start: impl Fn(T) -> F + Send + 'static,
) where
    T: Clone + Send + 'static,
    F: Future<Output = ()> + Send + 'static,
{
    metrics.add_task(name);
    let metrics = metrics.clone();
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        while let Err(panic) = AbortOnDropHandle::new(tokio::spawn(start(needs.clone()))).await {
            metrics.task_panicked(name, panic);
            tokio::time::sleep(RESTART_AFTER).await;
        }
    }));
}

/// `drained` is cancelled once the last request of a stopping gateway has been answered.
pub(super) fn start(parts: &Parts, reloader: Reloader, drained: &CancellationToken) {
    let Parts { metrics, stopping, worker, notifications, .. } = parts;
    // Work that a shutdown waits for must keep its leases, and the last reads must be recorded.
    let never = CancellationToken::new();
    supervise("leases", metrics, &never, worker.leases.clone(), |leases| leases.renew_forever());
    supervise("reads", metrics, &never, parts.reads.clone(), |reads| async move {
        reads.write_forever().await
    });
    supervise("audit", metrics, stopping, parts.signer.clone(), |signer| async move {
        signer.sign_forever().await
    });
    supervise("receipts", metrics, stopping, parts.for_people.receipts.clone(), |it| async move {
        it.sign_forever().await
    });
    supervise("archive", metrics, stopping, parts.for_people.audit.clone(), |audit| async move {
        audit.delete_archived_forever().await
    });
    supervise("prune", metrics, stopping, parts.for_people.retention.clone(), |it| async move {
        it.prune_forever().await
    });
    let insights = parts.for_people.insights.clone();
    supervise("index", metrics, stopping, insights, |insights| async move {
        insights.indexer.index_forever().await
    });
    supervise("policies", metrics, stopping, parts.store.clone(), |store| async move {
        // This starts the metrics of their rules. A fault has been logged, and each policy is also loaded when used.
        let _ = store::policies::load_those_in_use(&store).await;
    });
    if let Some(watcher) = parts.watcher.clone() {
        supervise("watcher", metrics, stopping, watcher, Watcher::watch_forever);
    }
    let statuses = (parts.commit_statuses.clone(), worker.running.clone());
    supervise(CommitStatuses::TASK, metrics, stopping, statuses, |(statuses, running)| {
        statuses.run_forever(running)
    });
    supervise("files", metrics, stopping, reloader, Reloader::run);
    let clones = parts.for_people.status.clones.clone();
    supervise("disk", metrics, stopping, clones, SharedClones::give_way_forever);
    supervise("slack_socket", metrics, stopping, parts.clicks.clone(), notify::listen);
    for (kinds, at_once) in PushJobs::GROUPS {
        let needs = (worker.clone(), parts.push_jobs.clone());
        supervise("push_jobs", metrics, drained, needs, move |(worker, jobs)| {
            worker.run(kinds, at_once, move |lease| jobs.clone().run(lease))
        });
    }
    if let Some(first) = parts.webhook.load_full() {
        supervise(
            "webhooks",
            metrics,
            stopping,
            (worker.clone(), notifications.clone(), parts.webhook.clone(), first),
            |(worker, notifications, webhook, first)| async move {
                let deliver = |lease: Lease| {
                    webhook
                        .load_full()
                        .unwrap_or(first.clone())
                        .deliver(notifications.clone(), lease)
                };
                let of_bypasses = worker.clone().run(
                    &[JobKind::BypassWebhook],
                    Notifications::OF_BYPASSES_AT_ONCE,
                    &deliver,
                );
                tokio::join!(
                    worker.run(&[JobKind::Webhook], Notifications::AT_ONCE, &deliver),
                    of_bypasses
                );
            },
        );
    }
    if let Some(first) = parts.clicks.slack.load_full() {
        supervise(
            "slack_bypasses",
            metrics,
            stopping,
            (worker.clone(), parts.for_people.clone(), parts.clicks.slack.clone(), first.clone()),
            |(worker, ForPeople { bypasses, urls, .. }, slack, first)| async move {
                let tell = |lease: Lease| {
                    slack.load_full().unwrap_or(first.clone()).tell_of_bypasses(
                        bypasses.clone(),
                        urls.clone(),
                        lease,
                    )
                };
                worker.run(&[JobKind::BypassSlack], 1, tell).await
            },
        );
        supervise(
            "slack_cards",
            metrics,
            stopping,
            (worker.clone(), notifications.clone(), parts.clicks.slack.clone(), first),
            |(worker, notifications, slack, first)| async move {
                let deliver = |lease: Lease| {
                    slack.load_full().unwrap_or(first.clone()).deliver(notifications.clone(), lease)
                };
                worker.run(&[JobKind::Slack], Notifications::AT_ONCE, deliver).await
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_is_counted_and_started_again() {
        let (metrics, stop) = (Arc::<Metrics>::default(), CancellationToken::new());
        let (started, mut starts) = mpsc::unbounded_channel();
        supervise("test", &metrics, &stop, started, |started| async move {
            started.send(()).unwrap();
            panic!("on purpose");
        });
        assert_eq!((starts.recv().await, starts.recv().await), (Some(()), Some(())));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &metrics.registry()).unwrap();
        assert!(text.contains("vaubaan_task_panics_total{task=\"test\"}"), "{text}");
        assert!(!text.contains("vaubaan_task_panics_total{task=\"test\"} 0"), "{text}");
    }
}

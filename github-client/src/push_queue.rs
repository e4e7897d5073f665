//! Sends one push request at a time to each repository, and combines the pushes that wait, unless their packs are large.
//!
//! GitHub fails pushes that overlap on a repository, even on different refs. So each repository
//! with pushes waiting has a queue, and a task that sends them and ends when the queue is empty.

use std::collections::{HashMap, HashSet, VecDeque};
use std::{sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use crate::app::Access;
use crate::http::Failure;
use crate::push::{combined_payload, outcome, payload};
use crate::wire::{decline::Decline, receive::Report};
use crate::{Error, ForgeKind, PushReport, PushRequest, RepoName, Repository, lock};

/// Well under the 1,000 refs that a push ruleset allows.
const MAX_COMBINED_REFS: usize = 200;
/// GitHub creates no event for any tag of a request that has more tags than this.
const MAX_COMBINED_TAGS: usize = 3;
const LARGE_PACK: u64 = 1 << 20;
/// The packs of a combined request are joined in memory.
const MAX_COMBINED_BYTES: u64 = LARGE_PACK - 1;
/// The longest that one request blocks the queue. After this time the next request is sent,
/// although the earlier request is still unanswered.
const MAX_BLOCKING_TIME: Duration = Duration::from_secs(20);
const MAX_BLOCKING_TIME_OF_LARGE_PACK: Duration = Duration::from_secs(2);
/// The gaps left between requests while GitHub is busy: 0.25 s, doubling up to 4 s. Each request
/// that GitHub declines for a fault of its own moves one step up, and each other answer moves one
/// step down.
const GAPS: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(GAP_STEPS);
const GAP_STEPS: usize = 5;

/// The queue of each repository. A repository is in the map for exactly as long as the task that
/// drains its queue runs.
#[derive(Default)]
pub(crate) struct PushQueues(Mutex<HashMap<RepoName, VecDeque<QueuedPush>>>);

struct QueuedPush {
    push: PushRequest,
    pack_size: u64,
    arrived: Instant,
    /// Whether this push may be sent in one request with other pushes.
    combinable: bool,
    reply: oneshot::Sender<Result<PushReport, Error>>,
}

impl QueuedPush {
    fn alone(self) -> Self {
        Self { combinable: false, ..self }
    }
}

/// The result of one request, as far as it affects the pacing of the next.
enum BatchResult {
    Answered,
    Busy,
    Failed,
}

impl BatchResult {
    fn of(forge: ForgeKind, sent: &Result<Report, Failure>) -> Self {
        match sent.as_ref().map(|report| report.decline(forge)) {
            Ok(Some(Decline::Overload | Decline::ServerError)) => Self::Busy,
            Ok(Some(Decline::Refusal) | None) => Self::Answered,
            Err(_) => Self::Failed,
        }
    }
}

impl Repository {
    pub(crate) async fn enqueue_push(
        &self,
        push: PushRequest,
        pack_size: u64,
        may_combine: bool,
    ) -> Result<PushReport, Error> {
        let (reply, answer) = oneshot::channel();
        let combinable = may_combine && pack_size <= MAX_COMBINED_BYTES && push.options.is_empty();
        let queued = QueuedPush { push, pack_size, arrived: Instant::now(), combinable, reply };
        self.with_queue(|queue| queue.push_back(queued));
        answer.await.unwrap_or_else(|_| Err(Error::lost("The gateway stopped during the push")))
    }

    fn with_queue(&self, change: impl FnOnce(&mut VecDeque<QueuedPush>)) {
        let mut started = false;
        change(lock(&self.state.push_queues.0).entry(self.name.clone()).or_insert_with(|| {
            started = true;
            VecDeque::new()
        }));
        if started {
            tokio::spawn(self.clone().drain());
        }
    }

    async fn drain(self) {
        let mut gap_step: usize = 0;
        // A push's time for retries counts from its arrival or from GitHub's last answer, whichever
        // is later. So waiting in a queue that is making progress uses none of that time.
        let mut last_answered = None;
        while let Some(batch) = self.next_batch() {
            let large = batch[0].pack_size >= LARGE_PACK;
            let since = batch[0].arrived.max(last_answered.unwrap_or(batch[0].arrived));
            let request = tokio::spawn(self.clone().send_batch(batch, since));
            let blocking_time =
                if large { MAX_BLOCKING_TIME_OF_LARGE_PACK } else { MAX_BLOCKING_TIME };
            match timeout(blocking_time, request).await {
                Ok(Ok(BatchResult::Answered)) => {
                    last_answered = Some(Instant::now());
                    gap_step = gap_step.saturating_sub(1);
                }
                Ok(Ok(BatchResult::Busy)) => gap_step = GAP_STEPS.min(gap_step + 1),
                _ => {}
            }
            if let Some(gap) = GAPS.build().take(gap_step).last() {
                sleep(gap).await;
            }
        }
    }

    fn next_batch(&self) -> Option<Vec<QueuedPush>> {
        let mut push_queues = lock(&self.state.push_queues.0);
        let batch = take_batch(push_queues.get_mut(&self.name)?);
        if batch.is_empty() {
            push_queues.remove(&self.name);
            return None;
        }
        Some(batch)
    }

    async fn send_batch(self, batch: Vec<QueuedPush>, since: Instant) -> BatchResult {
        match <[QueuedPush; 1]>::try_from(batch) {
            Ok([alone]) => self.send_alone(alone, since).await,
            Err(batch) => self.send_combined(batch, since).await,
        }
    }

    async fn send_alone(&self, queued: QueuedPush, since: Instant) -> BatchResult {
        let QueuedPush { push, pack_size, mut reply, .. } = queued;
        let sent = tokio::select! {
            biased;
            () = reply.closed() => return BatchResult::Failed,
            sent = self.receive_pack(payload(&push, pack_size), since, &|| true) => sent,
        };
        let batch_result = BatchResult::of(self.forge(), &sent);
        let report = sent.map_err(|failure| self.explain(Access::Write, failure));
        _ = reply.send(report.and_then(|report| outcome(self.forge(), &push, &report)));
        batch_result
    }

    async fn send_combined(&self, batch: Vec<QueuedPush>, since: Instant) -> BatchResult {
        let pushes = Vec::from_iter(batch.iter().map(|queued| (&queued.push, queued.pack_size)));
        let Ok(payload) = combined_payload(&pushes) else {
            self.requeue(batch.into_iter().map(QueuedPush::alone).collect());
            return BatchResult::Failed;
        };
        let all_wanted = || batch.iter().all(|queued| !queued.reply.is_closed());
        let sent = self.receive_pack(payload, since, &all_wanted).await;
        let batch_result = BatchResult::of(self.forge(), &sent);
        let mut requeue = Vec::new();
        for queued in batch {
            match sent.as_ref().map(|report| outcome(self.forge(), &queued.push, report)) {
                Ok(Ok(PushReport::Accepted { .. })) => {
                    _ = queued.reply.send(Ok(PushReport::Accepted { messages: Vec::new() }));
                }
                Ok(Err(error)) => _ = queued.reply.send(Err(error)),
                Err(Failure::Other(error)) => _ = queued.reply.send(Err(error.clone())),
                Err(Failure::Cancelled) => requeue.push(queued),
                // Another push in the request may have caused the refusal, so each push is sent
                // again alone. Git also refuses a pack that has an object twice.
                Ok(Ok(PushReport::Declined { .. })) | Err(_) => requeue.push(queued.alone()),
            }
        }
        self.requeue(requeue);
        batch_result
    }

    fn requeue(&self, pushes: Vec<QueuedPush>) {
        self.with_queue(|queue| pushes.into_iter().rev().for_each(|one| queue.push_front(one)));
    }
}

/// Removes from the queue the first push whose caller is still waiting, and the pushes that can be
/// combined with that push. No push is taken ahead of an earlier push to the same ref.
fn take_batch(queue: &mut VecDeque<QueuedPush>) -> Vec<QueuedPush> {
    queue.retain(|queued| !queued.reply.is_closed());
    if queue.front().is_none_or(|first| !first.combinable) {
        return queue.pop_front().into_iter().collect();
    }
    let (mut batch, mut seen) = (Vec::new(), HashSet::new());
    let (mut refs, mut tags, mut bytes) = (0, 0, 0);
    for queued in std::mem::take(queue) {
        let commands = &queued.push.commands;
        let disjoint = commands.iter().all(|command| !seen.contains(&command.name));
        seen.extend(commands.iter().map(|command| command.name.clone()));
        let own_tags = commands.iter().filter(|it| it.name.starts_with("refs/tags/")).count();
        let fits = queued.combinable
            && disjoint
            && refs + commands.len() <= MAX_COMBINED_REFS
            && bytes + queued.pack_size <= MAX_COMBINED_BYTES
            && (own_tags == 0 || tags + own_tags <= MAX_COMBINED_TAGS);
        if batch.is_empty() || fits {
            refs += commands.len();
            tags += own_tags;
            bytes += queued.pack_size;
            batch.push(queued);
        } else {
            queue.push_back(queued);
        }
    }
    batch
}

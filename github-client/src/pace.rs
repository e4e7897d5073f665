//! One write at a time per repository, with small ones combined.
//!
//! GitHub fails pushes that overlap on a repository, even on different refs. So each repository
//! with writes waiting has a queue, and a task that empties it and then ends.

use std::collections::{HashMap, HashSet, VecDeque};
use std::{sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use crate::app::Access;
use crate::http::Failure;
use crate::push::outcome;
use crate::{Error, Push, PushReport, RepoName, Repository, lock};

/// Well under the 1,000 refs that a push ruleset allows.
const MAX_COMBINED_REFS: usize = 200;
const LARGE_PACK: u64 = 1 << 20;
/// How long a request keeps the others waiting, before they go ahead beside it.
const TURN: Duration = Duration::from_secs(20);
const TURN_OF_LARGE_PACK: Duration = Duration::from_secs(2);
/// The gaps left between requests while GitHub is busy: 0.25 s, doubling up to 4 s. Each request
/// that GitHub declines as busy moves one step up, and each other answer moves one step down.
const GAPS: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(GAP_STEPS);
const GAP_STEPS: usize = 5;

/// A repository is in the map for exactly as long as its task runs.
#[derive(Default)]
pub(crate) struct Lanes(Mutex<HashMap<RepoName, VecDeque<Waiting>>>);

struct Waiting {
    push: Push,
    pack_size: u64,
    arrived: Instant,
    /// Whether it may share a request.
    shares: bool,
    reply: oneshot::Sender<Result<PushReport, Error>>,
}

/// How GitHub took a request.
enum Reception {
    Served,
    PushedBack,
    Unserved,
}

impl Repository {
    pub(crate) async fn in_turn(&self, push: Push, pack_size: u64) -> Result<PushReport, Error> {
        let (reply, answer) = oneshot::channel();
        let shares = push.pack.is_none() && push.options.is_empty();
        let waiting = Waiting { push, pack_size, arrived: Instant::now(), shares, reply };
        self.with_queue(|queue| queue.push_back(waiting));
        answer.await.unwrap_or_else(|_| Err(Error::lost("The gateway stopped during the push")))
    }

    fn with_queue(&self, change: impl FnOnce(&mut VecDeque<Waiting>)) {
        let mut started = false;
        change(lock(&self.shared.lanes.0).entry(self.name.clone()).or_insert_with(|| {
            started = true;
            VecDeque::new()
        }));
        if started {
            tokio::spawn(self.clone().drain());
        }
    }

    async fn drain(self) {
        let mut gap_step: usize = 0;
        // Patience runs from here at the earliest: waiting in a queue that moves spends none.
        let mut last_served = None;
        while let Some(batch) = self.next_batch() {
            let large = batch[0].pack_size >= LARGE_PACK;
            let since = batch[0].arrived.max(last_served.unwrap_or(batch[0].arrived));
            let request = tokio::spawn(self.clone().serve(batch, since));
            match timeout(if large { TURN_OF_LARGE_PACK } else { TURN }, request).await {
                Ok(Ok(Reception::Served)) => {
                    last_served = Some(Instant::now());
                    gap_step = gap_step.saturating_sub(1);
                }
                Ok(Ok(Reception::PushedBack)) => gap_step = GAP_STEPS.min(gap_step + 1),
                _ => {}
            }
            if let Some(gap) = GAPS.build().take(gap_step).last() {
                sleep(gap).await;
            }
        }
    }

    fn next_batch(&self) -> Option<Vec<Waiting>> {
        let mut lanes = lock(&self.shared.lanes.0);
        let batch = take_batch(lanes.get_mut(&self.name)?);
        if batch.is_empty() {
            lanes.remove(&self.name);
            return None;
        }
        Some(batch)
    }

    async fn serve(self, batch: Vec<Waiting>, since: Instant) -> Reception {
        match <[Waiting; 1]>::try_from(batch) {
            Ok([alone]) => self.serve_alone(alone, since).await,
            Err(batch) => self.serve_together(batch, since).await,
        }
    }

    async fn serve_alone(&self, waiting: Waiting, since: Instant) -> Reception {
        let Waiting { push, pack_size, mut reply, .. } = waiting;
        let pushes = [&push];
        let sent = tokio::select! {
            biased;
            () = reply.closed() => return Reception::Unserved,
            sent = self.receive_pack(&pushes, pack_size, since, &|| true) => sent,
        };
        let report = sent.map_err(|failure| self.explain(Access::Write, failure));
        let result = report.and_then(|report| outcome(&push, &report));
        let reception = match result {
            Ok(PushReport::Declined { transient: true, .. }) => Reception::PushedBack,
            Ok(_) => Reception::Served,
            Err(_) => Reception::Unserved,
        };
        _ = reply.send(result);
        reception
    }

    async fn serve_together(&self, batch: Vec<Waiting>, since: Instant) -> Reception {
        let pushes: Vec<_> = batch.iter().map(|waiting| &waiting.push).collect();
        let all_wanted = || batch.iter().all(|waiting| !waiting.reply.is_closed());
        let sent = self.receive_pack(&pushes, 0, since, &all_wanted).await;
        let reception = match &sent {
            Ok(report) if report.is_transient() => Reception::PushedBack,
            Ok(_) => Reception::Served,
            Err(_) => Reception::Unserved,
        };
        let mut again = Vec::new();
        for waiting in batch {
            match sent.as_ref().map(|report| outcome(&waiting.push, report)) {
                Ok(Ok(PushReport::Accepted { .. })) => {
                    _ = waiting.reply.send(Ok(PushReport::Accepted { messages: Vec::new() }));
                }
                Ok(Err(error)) => _ = waiting.reply.send(Err(error)),
                Err(Failure::Other(error)) => _ = waiting.reply.send(Err(error.clone())),
                Err(Failure::Withdrawn) => again.push(waiting),
                // The fault may be another's, so each is tried by itself.
                Ok(Ok(PushReport::Declined { .. })) | Err(_) => {
                    again.push(Waiting { shares: false, ..waiting });
                }
            }
        }
        self.with_queue(|queue| again.into_iter().rev().for_each(|one| queue.push_front(one)));
        reception
    }
}

/// The first push still wanted, and those that can go with it. None overtakes an earlier push to
/// one of its refs.
fn take_batch(queue: &mut VecDeque<Waiting>) -> Vec<Waiting> {
    queue.retain(|waiting| !waiting.reply.is_closed());
    if queue.front().is_none_or(|first| !first.shares) {
        return queue.pop_front().into_iter().collect();
    }
    let (mut batch, mut refs, mut seen) = (Vec::new(), 0, HashSet::new());
    for waiting in std::mem::take(queue) {
        let commands = &waiting.push.commands;
        let disjoint = commands.iter().all(|command| !seen.contains(&command.name));
        seen.extend(commands.iter().map(|command| command.name.clone()));
        let fits = waiting.shares && disjoint && refs + commands.len() <= MAX_COMBINED_REFS;
        if batch.is_empty() || fits {
            refs += commands.len();
            batch.push(waiting);
        } else {
            queue.push_back(waiting);
        }
    }
    batch
}

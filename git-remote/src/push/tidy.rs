//! What is left to do at GitHub once a push has ended: staging refs, the pull request, old restore points.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use github_client::{PushReport, RefCommand};

use super::{Push, lease::Lease, pull_request, stage, transition};
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    ids::PushId,
    store,
    time::{HOUR, Time},
};

/// How long an answer waits for tidying, which then goes on without it.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 16;

/// Whether an ended push has tidying to do now.
pub(super) fn is_needed(push: &Push) -> bool {
    push.state.is_final()
        && (!push.details.staging.is_empty()
            || push.owes_pull_request()
            || restore_points_are_over(push))
}

fn restore_points_are_over(push: &Push) -> bool {
    !push.details.restore_points.is_empty()
        && push.details.restorable_until.is_some_and(Time::has_passed)
}

/// The longer a push has been in its state, the longer between tries.
pub(super) fn pause_for(push: &Push) -> Duration {
    (Time::now().since(push.updated_at) / 4).clamp(Duration::from_secs(1), HOUR)
}

/// When the sweeper should next look at an ended push.
pub(super) fn next_due(push: &Push) -> Option<Time> {
    if is_needed(push) {
        return Some(Time::now() + pause_for(push));
    }
    push.details.restorable_until.filter(|_| !push.details.restore_points.is_empty())
}

/// Announces that these pushes have ended, and tidies up after them. The sweeper does whatever this cannot.
pub(crate) async fn settle(gateway: &Arc<Gateway>, ended: Vec<PushId>) {
    if ended.is_empty() {
        return;
    }
    ended.iter().for_each(|id| transition::announce(gateway, id));
    let shared = gateway.clone();
    let work = gateway.tasks.spawn(stream::iter(ended).for_each_concurrent(AT_ONCE, move |id| {
        let gateway = shared.clone();
        async move {
            if let Err(error) = tidy(&gateway, &id).await {
                tracing::warn!(push = %id, %error, "cannot tidy up yet");
            }
        }
    }));
    let _ = tokio::time::timeout(PATIENCE, work).await;
}

pub(super) async fn tidy(gateway: &Arc<Gateway>, id: &PushId) -> Result<()> {
    let mut tx = gateway.store.write().await?;
    let mut push = super::load(&mut tx, id).await?;
    if !is_needed(&push) || !Lease::is_free(gateway, &push) {
        return Ok(());
    }
    let lease = Lease::take(gateway, &mut push);
    store::pushes::save(&mut tx, &push).await?;
    tx.commit().await?;

    let drops_restore_points = restore_points_are_over(&push);
    let was_sure = push.details.staging_unsure_until.is_none_or(Time::has_passed);
    let opened = if push.owes_pull_request() {
        pull_request::for_landed(gateway, &push).await
    } else {
        None
    };
    let removed = remove_refs(gateway, &push, drops_restore_points).await;

    let (mut tx, mut push) = lease.open().await?;
    if let Some(outcome) = opened {
        pull_request::record(&mut tx, &mut push, outcome).await?;
    }
    if removed.is_ok() && was_sure {
        push.details.staging.clear();
    }
    if removed.is_ok() && drops_restore_points {
        push.details.restore_points.clear();
    }
    (push.worker, push.due_at) = (None, next_due(&push));
    store::pushes::save(&mut tx, &push).await?;
    transition::commit(gateway, tx, &push).await?;
    removed
}

async fn remove_refs(gateway: &Gateway, push: &Push, restore_points_too: bool) -> Result<()> {
    if push.details.staging.is_empty() && !restore_points_too {
        return Ok(());
    }
    let repository = gateway.github.repository(&push.repository);
    let [staging, undo] = push.own_prefixes();
    let prefixes: &[&str] = if restore_points_too { &[&staging, &undo] } else { &[&staging] };
    let found = repository.refs(prefixes).await?.refs;
    if found.is_empty() {
        return Ok(());
    }
    let commands = found
        .into_iter()
        .map(|(name, found)| RefCommand { name, old: Some(found.id), new: None })
        .collect();
    match repository.push(github_client::Push { commands, pack: None, options: Vec::new() }).await?
    {
        PushReport::Accepted { .. } => Ok(()),
        PushReport::Declined { reasons, messages, .. } => {
            Err(Kind::Upstream.error(stage::declined(reasons, messages).reason))
        }
    }
}

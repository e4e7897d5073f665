//! Waiting for a push to change, on this replica or another.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{Push, State, pause, tidy};
use crate::{error::Result, gateway::Gateway, ids::PushId};

const POLL_EVERY: Duration = Duration::from_millis(500);

/// The push once `done` says so, or as it is when time is up or the gateway is stopping.
pub(crate) async fn wait_until(
    gateway: &Gateway,
    id: &PushId,
    at_most: Duration,
    done: impl Fn(&Push) -> bool,
) -> Result<Push> {
    let deadline = Instant::now() + at_most;
    let mut changes = gateway.changes.subscribe();
    loop {
        let push = async { super::load(&mut *gateway.store.read().await?, id).await }.await;
        // A database that is away for a moment does not end the wait.
        if push.as_ref().is_ok_and(&done)
            || Instant::now() >= deadline
            || gateway.stopping.is_cancelled()
        {
            return push;
        }
        tokio::select! {
            () = async { while changes.recv().await.is_ok_and(|changed| changed != *id) {} } => {}
            () = sleep_until(deadline.min(Instant::now() + POLL_EVERY)) => {}
            () = gateway.stopping.cancelled() => {}
        }
    }
}

/// Gives an approved push a while to land and be tidied up after. One that is not landing is returned as it is.
pub(crate) async fn wait_for_landing(gateway: &Gateway, push: Push) -> Push {
    if push.state != State::Landing {
        return push;
    }
    let id = push.id.clone();
    let paused = async { pause::check(&mut *gateway.store.read().await?).await }.await.is_err();
    // During a pause there is nothing to wait for but the reason.
    let ended = |push: &Push| push.state.is_final() || (paused && push.reason.is_some());
    let push = wait_until(gateway, &id, 2 * gateway.settings.patience, ended).await.unwrap_or(push);
    let tidied =
        |push: &Push| !tidy::is_needed(push) || push.details.staging_unsure_until.is_some();
    wait_until(gateway, &id, tidy::PATIENCE, tidied).await.unwrap_or(push)
}

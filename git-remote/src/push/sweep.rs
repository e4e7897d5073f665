//! The sweeper: expires holds, and finishes whatever a process left undone. Every replica runs one.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};

use super::{
    Code, Refusal, State,
    land::{self, Sitting},
    lease::Lease,
    stage::UNSURE_FOR,
    tidy, transition,
};
use crate::{audit::Actor, error::Result, gateway::Gateway, ids::PushId, store, time::Time};

const EVERY: Duration = Duration::from_millis(500);
const AT_ONCE: usize = 128;

pub(crate) async fn sweep(gateway: Arc<Gateway>) {
    let mut busy = HashSet::new();
    let mut running = FuturesUnordered::new();
    let mut clock = tokio::time::interval(EVERY);
    clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = gateway.stopping.cancelled() => return,
            Some(id) = running.next() => {
                busy.remove(&id);
                continue;
            }
            _ = clock.tick() => {}
        }
        let due = async {
            store::pushes::due(&mut *gateway.store.read().await?, 4 * AT_ONCE as u32).await
        };
        for id in due.await.unwrap_or_default() {
            if busy.len() < AT_ONCE && !gateway.leases.holds(&id) && busy.insert(id.clone()) {
                let work = gateway.tasks.spawn(attend(gateway.clone(), id.clone()));
                running.push(async move {
                    if let Ok(Err(error)) = work.await {
                        tracing::warn!(push = %id, %error, "the sweeper will try again");
                    }
                    id
                });
            }
        }
    }
}

async fn attend(gateway: Arc<Gateway>, id: PushId) -> Result<()> {
    let mut tx = gateway.store.write().await?;
    let mut push = super::load(&mut tx, &id).await?;
    if !push.due_at.is_some_and(Time::has_passed) || !Lease::is_free(&gateway, &push) {
        return Ok(());
    }
    match push.state {
        State::Landing => {
            if push.worker.is_some() && push.details.sent {
                push.details.landing_unsure_until = Some(Time::now() + gateway.settings.patience);
            }
            let lease = Lease::take(&gateway, &mut push);
            store::pushes::save(&mut tx, &push).await?;
            tx.commit().await?;
            return land::land(lease, push, Sitting::Later).await.map(drop);
        }
        State::Reviewing => {
            push.details.staging_unsure_until = Some(Time::now() + UNSURE_FOR);
            let why = Code::Unavailable
                .because("The push was interrupted before it was decided. Push again.");
            transition::stop(&gateway, &mut tx, &mut push, why, Actor::Gateway).await?;
        }
        State::Held => {
            transition::stop(&gateway, &mut tx, &mut push, expired(), Actor::Gateway).await?
        }
        _ => {
            (push.worker, push.due_at) = (None, tidy::next_due(&push));
            store::pushes::save(&mut tx, &push).await?;
        }
    }
    transition::commit(&gateway, tx, &push).await?;
    tidy::tidy(&gateway, &id).await
}

fn expired() -> Refusal {
    Code::Expired.because("Nobody decided on the push in time. Push again to ask anew.")
}

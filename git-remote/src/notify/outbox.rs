//! Delivery from the outbox: at least once, and in order for each push and place. Every replica takes part.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::{Response, header::RETRY_AFTER};

use super::{Posted, Slack, Webhook};
use crate::{
    error::{Error, Result},
    gateway::Gateway,
    ids::PushId,
    store::{self, Tx},
    time::{DAY, HOUR, Time},
};

/// How long a receiver has to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
/// After this long, another process takes over a try that has not ended.
const LEASE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(500);
/// For each medium, so that one that hangs does not hold up the other.
const AT_ONCE: usize = 8;
const GIVE_UP_AFTER: Duration = DAY.saturating_mul(3);
const MAX_LETTERS: i64 = 50_000;

#[derive(Clone, Copy)]
pub(crate) enum Medium {
    Webhook,
    Slack,
}

impl Medium {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::Slack => "slack",
        }
    }
}

/// One notification, for one place.
#[derive(sqlx::FromRow)]
pub(crate) struct Letter {
    pub id: String,
    pub push: PushId,
    pub channel: String,
    pub body: String,
    pub created_at: Time,
    pub tries: i64,
}

/// Why a try failed, in words that hold no secret.
pub(super) struct Setback {
    pub why: String,
    pub retry_after: Option<Duration>,
}

impl Setback {
    pub fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry_after: None }
    }

    /// Passes on a successful response.
    pub fn check(response: Response) -> Result<Response, Self> {
        if response.status().is_success() {
            return Ok(response);
        }
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Self {
            why: format!("the answer was {}", response.status()),
            retry_after: seconds.map(Duration::from_secs),
        })
    }
}

impl From<reqwest::Error> for Setback {
    fn from(cause: reqwest::Error) -> Self {
        Self::new(format!("{:#}", anyhow::Error::new(cause.without_url())))
    }
}

impl From<Error> for Setback {
    fn from(cause: Error) -> Self {
        Self::new(cause.message)
    }
}

#[derive(Clone)]
pub(super) enum Courier {
    Webhook(Arc<Webhook>),
    Slack(Arc<Slack>),
}

impl Courier {
    fn medium(&self) -> Medium {
        match self {
            Self::Webhook(_) => Medium::Webhook,
            Self::Slack(_) => Medium::Slack,
        }
    }

    /// Gives the place of a Slack card that has just been posted.
    async fn carry(&self, gateway: &Gateway, letter: &Letter) -> Result<Option<Posted>, Setback> {
        match self {
            Self::Webhook(webhook) => webhook.send(letter).await.map(|()| None),
            Self::Slack(slack) => slack.show(gateway, letter).await,
        }
    }
}

pub(super) async fn add(
    tx: &mut Tx,
    push: &PushId,
    medium: Medium,
    channel: &str,
    body: &str,
) -> Result<()> {
    let dropped = store::outbox::add(tx, push, medium, channel, body, MAX_LETTERS).await?;
    if dropped > 0 {
        tracing::error!(dropped, "the outbox is full, so its oldest notification was dropped");
    }
    Ok(())
}

pub(super) async fn run(gateway: &Arc<Gateway>, courier: Courier) {
    let mut changes = gateway.changes.subscribe();
    let mut running = FuturesUnordered::new();
    loop {
        // A fault of the database has been logged, and the next round tries again.
        for letter in
            claim(gateway, courier.medium(), AT_ONCE - running.len()).await.unwrap_or_default()
        {
            running.push(gateway.tasks.spawn(deliver(gateway.clone(), courier.clone(), letter)));
        }
        tokio::select! {
            () = tokio::time::sleep(POLL) => {}
            _ = changes.recv() => changes = changes.resubscribe(),
            Some(done) = running.next() => {
                // A receiver that asks for a pause means all letters, and not only the one that it refused.
                if let Ok(Ok(Some(pause))) = done {
                    tokio::time::sleep(pause.min(Duration::from_secs(60))).await;
                }
            }
        }
    }
}

/// Takes a lease on letters that are due. It writes only when there are some.
async fn claim(gateway: &Gateway, medium: Medium, room: usize) -> Result<Vec<Letter>> {
    if room == 0
        || store::outbox::due(&mut *gateway.store.read().await?, medium, 1).await?.is_empty()
    {
        return Ok(Vec::new());
    }
    let mut tx = gateway.store.write().await?;
    let mut letters = store::outbox::due(&mut tx, medium, room).await?;
    for letter in &mut letters {
        letter.tries += 1;
        store::outbox::put_off(&mut tx, letter, Time::now() + LEASE).await?;
    }
    tx.commit().await?;
    Ok(letters)
}

/// Makes one try, and records it. Gives the pause that the receiver asked for.
async fn deliver(
    gateway: Arc<Gateway>,
    courier: Courier,
    letter: Letter,
) -> Result<Option<Duration>> {
    let outcome = courier.carry(&gateway, &letter).await;
    let (push, medium, channel) = (&letter.push, courier.medium().as_str(), &letter.channel);
    let mut tx = gateway.store.write().await?;
    match &outcome {
        Ok(posted) => {
            if posted.is_some() {
                store::outbox::save_card(&mut tx, push, channel, posted.as_ref()).await?;
            }
            store::outbox::remove(&mut tx, &letter).await?;
        }
        Err(Setback { why, .. }) if (letter.created_at + GIVE_UP_AFTER).has_passed() => {
            tracing::error!(%push, medium, channel, why, "a notification was given up");
            store::outbox::remove(&mut tx, &letter).await?;
        }
        Err(Setback { why, retry_after }) => {
            tracing::warn!(%push, medium, channel, why, tries = letter.tries, "a notification will be tried again");
            store::outbox::put_off(
                &mut tx,
                &letter,
                Time::now() + back_off(letter.tries, *retry_after),
            )
            .await?;
        }
    }
    if matches!(courier, Courier::Slack(_)) {
        store::outbox::prune_cards(&mut tx).await?;
    }
    tx.commit().await?;
    Ok(outcome.err().and_then(|setback| setback.retry_after))
}

/// What the receiver asked for, or else a second that doubles with each try. Never more than an hour.
pub(super) fn back_off(tries: i64, asked: Option<Duration>) -> Duration {
    let doubled = Duration::from_secs(1 << (tries - 1).clamp(0, 12));
    asked.unwrap_or(doubled).clamp(Duration::from_secs(1), HOUR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_an_hour_unless_the_receiver_names_one() {
        assert_eq!(
            [1, 2, 3, 12, 13, i64::MAX].map(|n| back_off(n, None).as_secs()),
            [1, 2, 4, 2048, 3600, 3600]
        );
        assert_eq!(
            [0, 30, u64::MAX].map(|s| back_off(9, Some(Duration::from_secs(s))).as_secs()),
            [1, 30, 3600]
        );
    }
}

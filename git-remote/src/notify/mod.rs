//! Telling people and other systems about pushes.

mod card;
mod click;
mod outbox;
mod slack;
mod socket;
mod webhook;

use std::sync::Arc;

pub(crate) use click::routes;
pub(crate) use outbox::{Letter, Medium};
pub(crate) use slack::Posted;

use crate::{
    error::Result,
    gateway::Gateway,
    push::{Push, State},
    settings::{Setting, Values},
    store::Tx,
};
use slack::Slack;
use webhook::Webhook;

pub(crate) const SETTINGS: &[Setting] = &[
    webhook::URL,
    webhook::SECRET,
    slack::BOT_TOKEN,
    slack::CHANNEL,
    slack::SIGNING_SECRET,
    slack::APP_TOKEN,
    slack::API_URL,
];

pub(crate) struct Shared {
    webhook: Option<Arc<Webhook>>,
    slack: Option<Arc<Slack>>,
}

impl Shared {
    pub fn read(values: &Values) -> anyhow::Result<Self> {
        Ok(Self {
            webhook: Webhook::read(values)?.map(Arc::new),
            slack: Slack::read(values)?.map(Arc::new),
        })
    }
}

/// Called in the transaction that takes a push from `before` to its present state.
/// A vote that leaves the push held comes with `before` equal to `State::Held`.
pub(crate) async fn enqueue(
    gateway: &Gateway,
    tx: &mut Tx,
    push: &Push,
    before: State,
) -> Result<()> {
    if gateway.notify.webhook.is_some()
        && let Some(payload) = webhook::payload(gateway, push, before)
    {
        outbox::add(tx, &push.id, Medium::Webhook, "", &payload).await?;
    }
    if let Some(slack) = &gateway.notify.slack {
        for channel in slack.cards_of(gateway, tx, push, before).await? {
            outbox::add(tx, &push.id, Medium::Slack, &channel, "").await?;
        }
    }
    Ok(())
}

/// Delivers notifications and listens to Slack, until the gateway stops.
pub(crate) async fn run(gateway: Arc<Gateway>) {
    let Shared { webhook, slack } = &gateway.notify;
    let couriers = webhook
        .clone()
        .map(outbox::Courier::Webhook)
        .into_iter()
        .chain(slack.clone().map(outbox::Courier::Slack));
    let deliveries =
        futures_util::future::join_all(couriers.map(|courier| outbox::run(&gateway, courier)));
    gateway
        .stopping
        .run_until_cancelled(futures_util::future::join(deliveries, socket::listen(&gateway)))
        .await;
}

//! Recording a move that went around the gateway, and telling people of it.

mod acknowledge;
mod slack;

use std::{sync::Arc, time::Duration};

use pack_review::Scanner;
use serde_json::json;

pub(crate) use acknowledge::MAX_LISTED;

use super::push::Lifecycle;
use crate::{
    domain::{
        Error, Result,
        audit::{Actor, Entry},
        bypass::{Bypass, ListedBypass, REPLACE_THE_KEY},
    },
    metrics::Metrics,
    store::{self, Store, Tx},
};

/// Slack is told this long after a report, so that the rest of one look is in the same message.
const TELL_SLACK_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Bypasses {
    pub store: Store,
    pub lifecycle: Arc<Lifecycle>,
    pub scanner: Arc<Scanner>,
    pub metrics: Arc<Metrics>,
}

impl Bypasses {
    /// Records a new bypass with its audit entry and its notifications. Call `reported` after the commit.
    pub async fn report(&self, tx: &mut Tx, bypass: &Bypass) -> Result<()> {
        let report = store::bypasses::add(tx, bypass).await?;
        self.announce(tx, "bypass.seen", ListedBypass { bypass: bypass.clone(), report }).await
    }

    /// Adds what a second source has shown of a recorded bypass. Nothing that is known is taken back.
    /// A bypass that proves to be a leaked credential is reported as such, and is open again.
    pub async fn complete(&self, tx: &mut Tx, shown: &Bypass) -> Result<()> {
        let was = store::bypasses::find(tx, &shown.id).await?;
        let was = was.ok_or_else(|| Error::internal("database", "a bypass is missing"))?;
        let bypass = Bypass {
            actor: shown.actor.clone().or(was.actor.clone()),
            leaked_credential: was.leaked_credential || shown.leaked_credential,
            listed: was.listed || shown.listed,
            logged: was.logged || shown.logged,
            ..was.clone()
        };
        store::bypasses::save_sources(tx, &bypass).await?;
        if bypass.leaked_credential && !was.leaked_credential {
            let report = store::bypasses::report_again(tx, &bypass.id).await?;
            log(&bypass);
            let reopened = ListedBypass { bypass: Bypass { acknowledged: None, ..bypass }, report };
            self.announce(tx, "bypass.credential_leaked", reopened).await?;
        } else if bypass.actor != was.actor {
            store::audit::record(tx, audit(Actor::Gateway, "bypass.attributed", &bypass)).await?;
        }
        Ok(())
    }

    /// Logs and counts the new bypasses of a committed transaction, and wakes the job worker.
    pub fn reported(&self, bypasses: &[Bypass]) {
        if !bypasses.is_empty() {
            bypasses.iter().for_each(log);
            self.metrics.bypasses.inc_by(bypasses.len() as u64);
            self.lifecycle.wake_worker();
        }
    }

    /// Writes the audit entry of an event, and queues its webhook and its Slack message.
    async fn announce(&self, tx: &mut Tx, event: &str, listed: ListedBypass) -> Result<()> {
        let (ListedBypass { bypass, report }, now) = (&listed, tx.now());
        store::audit::record(tx, audit(Actor::Gateway, event, bypass)).await?;
        let receivers = self.lifecycle.receivers();
        if receivers.webhook {
            let body = json!({ "type": event, "timestamp": now, "data": listed });
            store::bypass_jobs::queue_webhook(tx, &bypass.id, *report, &body.to_string()).await?;
        }
        if receivers.slack_channel.is_some() {
            store::bypass_jobs::queue_slack(tx, &bypass.id, *report, now + TELL_SLACK_AFTER)
                .await?;
        }
        Ok(())
    }
}

fn log(Bypass { id, repository, name, actor, leaked_credential, .. }: &Bypass) {
    if *leaked_credential {
        tracing::error!(bypass = %id, %repository, name, fix = REPLACE_THE_KEY, "the GitHub credential has leaked");
    } else {
        tracing::warn!(bypass = %id, %repository, name, actor, "a ref was moved around the gateway");
    }
}

fn audit(by: Actor<'_>, action: &str, bypass: &Bypass) -> Entry {
    let Bypass { id, name, old, new, actor, leaked_credential, .. } = bypass;
    let mut detail = json!({
        "bypass": id, "ref": name, "old": old, "new": new, "actor": actor, "leaked_credential": leaked_credential,
    });
    if let (Actor::Person(_), Some(given)) = (by, &bypass.acknowledged) {
        detail["note"] = json!(given.note);
    }
    Entry::new(by, action).repository(&bypass.repository).detail(detail)
}

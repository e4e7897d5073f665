//! Clicks on a card's buttons, and the signed route by which Slack can send them.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::card::{self, APPROVE, REASON, REJECT};
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    ids::PushId,
    push::decide::{self, Ballot},
    store, text,
    time::Time,
};

/// Slack waits three seconds for its answer.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const MAX_SKEW_SECONDS: u64 = 300;

struct Click {
    member: String,
    channel: String,
    approves: bool,
    push: PushId,
    digest: String,
    reason: Option<String>,
}

impl Click {
    fn read(payload: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let action = &payload["actions"][0];
        let (push, digest) = action["value"].as_str()?.split_once(' ')?;
        let approves = action["action_id"] == APPROVE;
        (payload["type"] == "block_actions" && (approves || action["action_id"] == REJECT))
            .then_some(Self {
                member: text(&payload["user"]["id"])?,
                channel: text(&payload["channel"]["id"])?,
                approves,
                push: push.parse().ok()?,
                digest: digest.to_owned(),
                reason: text(&payload["state"]["values"][REASON][REASON]["value"]),
            })
    }

    async fn vote(&self, gateway: &Arc<Gateway>) -> Result<()> {
        let member = &self.member;
        let account = store::people::by_slack_id(&mut *gateway.store.read().await?, member).await?;
        let person = account.and_then(|account| account.person()).ok_or_else(|| {
            Kind::Forbidden.error(format!(
                "Your Slack account is not linked to an active reviewer. An admin can link it: \
                 vaubaan user update NAME --slack-id {member}"
            ))
        })?;
        let ballot =
            Ballot { reason: self.reason.clone(), updates_digest: Some(self.digest.clone()) };
        match self.approves {
            true => decide::approve(gateway, &person, &self.push, ballot).await.map(drop),
            false => decide::reject(gateway, &person, &self.push, ballot).await.map(drop),
        }
    }

    /// Only the one who clicked sees this.
    async fn explain(&self, gateway: &Gateway, why: &str) {
        let Some(slack) = &gateway.notify.slack else { return };
        let words = card::escape(&text::cut(&format!("Your click did not count. {why}"), 500));
        let plain = json!({ "type": "section", "text": { "type": "plain_text", "text": words } });
        let message = json!({ "channel": self.channel, "user": self.member, "text": words, "blocks": [plain] });
        if let Err(setback) = slack.call(&slack.bot_token, "chat.postEphemeral", &message).await {
            tracing::warn!(push = %self.push, why = setback.why, "a refused click went unexplained");
        }
    }
}

/// Acts on a payload that is known to come from Slack. Returns once the vote is stored or refused, or else
/// when Slack must be answered; the work then goes on.
pub(super) async fn take(gateway: &Arc<Gateway>, payload: &Value) {
    let Some(click) = Click::read(payload) else { return };
    let (settled, is_settled) = oneshot::channel::<()>();
    let shared = gateway.clone();
    gateway.tasks.spawn(async move {
        let outcome = click.vote(&shared).await;
        drop(settled);
        if let Err(error) = outcome {
            tracing::info!(push = %click.push, member = click.member, code = error.kind.as_str(), "a click was refused");
            click.explain(&shared, &error.message).await;
        }
    });
    let _ = tokio::time::timeout(ANSWER_WITHIN, is_settled).await;
}

pub(crate) fn routes() -> Router<Arc<Gateway>> {
    Router::new().route("/slack/actions", post(receive))
}

async fn receive(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, &'static str) {
    let Some(key) = gateway.notify.slack.as_ref().and_then(|slack| slack.signing_key.as_ref())
    else {
        return (StatusCode::NOT_FOUND, "VAUBAAN_SLACK_SIGNING_SECRET is not set.\n");
    };
    if verify(key, &headers, &body).is_none() {
        return (
            StatusCode::UNAUTHORIZED,
            "The signature is wrong or old. Check the signing secret and the clock.\n",
        );
    }
    let payload = url::form_urlencoded::parse(&body).find(|(name, _)| name == "payload");
    let Some(payload) = payload.and_then(|(_, json)| serde_json::from_str(&json).ok()) else {
        return (StatusCode::BAD_REQUEST, "The field `payload` must hold JSON.\n");
    };
    take(&gateway, &payload).await;
    (StatusCode::OK, "")
}

fn verify(key: &hmac::Key, headers: &HeaderMap, body: &[u8]) -> Option<()> {
    let header = |name| headers.get(name)?.to_str().ok();
    let sent_at = header("x-slack-request-timestamp")?;
    let signature = hex::decode(header("x-slack-signature")?.strip_prefix("v0=")?).ok()?;
    hmac::verify(key, &[b"v0:", sent_at.as_bytes(), b":", body].concat(), &signature).ok()?;
    ((Time::now().millis() / 1000).abs_diff(sent_at.parse().ok()?) <= MAX_SKEW_SECONDS)
        .then_some(())
}

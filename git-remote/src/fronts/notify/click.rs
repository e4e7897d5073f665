//! Clicks on a card's buttons, and the signed route by which Slack can send them.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use aws_lc_rs::hmac;
use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::{
    Slack,
    card::{self, APPROVE, REASON, REJECT},
};
use crate::{
    clock,
    domain::{Error, Kind, PushId, Result, push::Ballot, text},
    fronts::http::{Reservation, Sender},
    operations::{people::People, push::Decisions},
};

/// Slack waits three seconds for its answer.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const MAX_SKEW_SECONDS: u64 = 300;
const MAX_REQUEST: usize = 2 << 20;

/// What acting on a click needs.
pub(crate) struct Clicks {
    pub slack: Arc<ArcSwapOption<Slack>>,
    pub people: Arc<People>,
    pub decisions: Arc<Decisions>,
    /// Clicks that outlive their answer to Slack, and that a shutdown waits for.
    pub tasks: TaskTracker,
}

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

    async fn vote(&self, Clicks { people, decisions, .. }: &Clicks) -> Result<()> {
        let person = people.of_slack_member(&self.member).await?;
        let ballot =
            Ballot { reason: self.reason.clone(), updates_digest: Some(self.digest.clone()) };
        match self.approves {
            true => decisions.approve(&person, &self.push, ballot).await.map(drop),
            false => decisions.reject(&person, &self.push, ballot).await.map(drop),
        }
    }

    /// Only the one who clicked sees this.
    async fn explain(&self, clicks: &Clicks, error: &Error) {
        let Some(slack) = clicks.slack.load_full() else { return };
        let outcome =
            if error.kind == Kind::Unavailable { "may not have counted" } else { "did not count" };
        let words = card::escape(&text::cut(&format!("Your click {outcome}. {error}"), 500));
        let plain = json!({ "type": "section", "text": { "type": "plain_text", "text": words } });
        let message = json!({ "channel": self.channel, "user": self.member, "text": words, "blocks": [plain] });
        if let Err(failure) = slack.call(&slack.bot_token, "chat.postEphemeral", &message).await {
            tracing::warn!(push = %self.push, why = failure.why, "a refused click went unexplained");
        }
    }
}

/// Acts on a payload that is known to come from Slack. Returns once the vote is stored or refused, or else
/// when Slack must be answered; the work then goes on.
pub(super) async fn take(clicks: &Arc<Clicks>, payload: &Value) {
    let Some(click) = Click::read(payload) else { return };
    let (settled, is_settled) = oneshot::channel::<()>();
    let shared = clicks.clone();
    clicks.tasks.spawn(async move {
        let outcome = click.vote(&shared).await;
        drop(settled);
        if let Err(error) = outcome {
            tracing::info!(push = %click.push, member = click.member, code = %error.kind, "a click was refused");
            click.explain(&shared, &error).await;
        }
    });
    let _ = tokio::time::timeout(ANSWER_WITHIN, is_settled).await;
}

pub(crate) fn routes(clicks: Arc<Clicks>) -> Router {
    Router::new().route("/slack/actions", post(receive)).with_state(clicks)
}

async fn receive(
    State(clicks): State<Arc<Clicks>>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let slack = clicks.slack.load_full();
    let Some(key) = slack.as_ref().and_then(|slack| slack.signing_key.as_ref()) else {
        return (StatusCode::NOT_FOUND, "VAUBAAN_SLACK_SIGNING_SECRET is not set.\n");
    };
    let body = match Reservation::new(Sender::Unknown)
        .read(body, MAX_REQUEST, |why| Kind::Invalid.error(why))
        .await
    {
        Ok(body) => body,
        Err(error) => return (error.kind.status(), "The request broke off, or is too large.\n"),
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
    take(&clicks, &payload).await;
    (StatusCode::OK, "")
}

fn verify(key: &hmac::Key, headers: &HeaderMap, body: &[u8]) -> Option<()> {
    let header = |name| headers.get(name)?.to_str().ok();
    let sent_at = header("x-slack-request-timestamp")?;
    let signature = hex::decode(header("x-slack-signature")?.strip_prefix("v0=")?).ok()?;
    hmac::verify(key, &[b"v0:", sent_at.as_bytes(), b":", body].concat(), &signature).ok()?;
    ((clock::now().millis() / 1000).abs_diff(sent_at.parse().ok()?) <= MAX_SKEW_SECONDS)
        .then_some(())
}

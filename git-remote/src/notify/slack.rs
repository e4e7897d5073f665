//! The Slack app: its settings, its calls to Slack, and where its cards go.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::hmac;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    Letter, card,
    outbox::{PATIENCE, Setback},
};
use crate::{
    error,
    gateway::Gateway,
    push::{Push, State, Tally},
    settings::{self, Setting, Values},
    store::{self, Tx},
    text,
};

pub(super) const BOT_TOKEN: Setting = Setting::new(
    "slack_bot_token",
    "A Slack bot token (xoxb-…) with chat:write, to post held pushes.",
)
.secret();
pub(super) const CHANNEL: Setting =
    Setting::new("slack_channel", "The Slack channel for rules that name none of their own.");
pub(super) const SIGNING_SECRET: Setting = Setting::new(
    "slack_signing_secret",
    "The Slack app's signing secret, to take clicks at /slack/actions.",
)
.secret();
pub(super) const APP_TOKEN: Setting = Setting::new(
    "slack_app_token",
    "An app-level token (xapp-…) with connections:write, to take clicks by Socket Mode.",
)
.secret();
pub(super) const API_URL: Setting =
    Setting::new("slack_api_url", "Slack's Web API.").default("https://slack.com/api");

pub(super) struct Slack {
    pub http: reqwest::Client,
    pub api_url: Url,
    pub bot_token: SecretString,
    pub app_token: Option<SecretString>,
    pub signing_key: Option<hmac::Key>,
    default_channel: String,
}

/// A message, as Slack names it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Posted {
    channel: String,
    ts: String,
}

impl Slack {
    pub fn read(values: &Values) -> Result<Option<Self>> {
        let (app_token, signing_secret) =
            (values.secret(&APP_TOKEN)?, values.secret(&SIGNING_SECRET)?);
        let Some(bot_token) = values.secret(&BOT_TOKEN)? else {
            ensure!(
                app_token.is_none()
                    && signing_secret.is_none()
                    && values.optional::<String>(&CHANNEL)?.is_none(),
                "Slack is only partly set up. Set VAUBAAN_SLACK_BOT_TOKEN."
            );
            return Ok(None);
        };
        let key = |secret: SecretString| {
            hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes())
        };
        Ok(Some(Self {
            // A WebSocket starts as an HTTP/1.1 request.
            http: settings::http_client(values)?.http1_only().timeout(PATIENCE).build()?,
            api_url: settings::web_url(values, &API_URL)?
                .context("VAUBAAN_SLACK_API_URL is not set")?,
            bot_token,
            app_token,
            signing_key: signing_secret.map(key),
            default_channel: values.required(&CHANNEL)?,
        }))
    }

    /// Slack's answer, which may still say `ok: false`.
    async fn ask(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Value,
    ) -> Result<Value, Setback> {
        let url = format!("{}/{method}", self.api_url.as_str().trim_end_matches('/'));
        let request = self.http.post(url).bearer_auth(token.expose_secret());
        let request =
            request.header("content-type", "application/json; charset=utf-8").json(arguments);
        Ok(Setback::check(request.send().await?)?.json().await?)
    }

    pub async fn call(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Value,
    ) -> Result<Value, Setback> {
        accepted(method, self.ask(token, method, arguments).await?)
    }

    /// The channels whose card this change affects. A new hold gets a card in the channel of each rule that asks.
    pub async fn cards_of(
        &self,
        gateway: &Gateway,
        tx: &mut Tx,
        push: &Push,
        before: State,
    ) -> error::Result<Vec<String>> {
        match (before, push.state) {
            (State::Reviewing, State::Held) => {}
            (State::Reviewing, _) => return Ok(Vec::new()),
            _ => return store::outbox::card_channels(tx, &push.id).await,
        }
        let policy = gateway.policies.get(tx, &push.mission, push.policy_version).await?;
        let named =
            push.details.asking.iter().map(|rule| policy.rule(rule)?.slack_channel.as_deref());
        let named = named.chain(push.details.asking.is_empty().then_some(None));
        let channels = named.map(|channel| channel.unwrap_or(&self.default_channel).trim());
        let by_name: BTreeMap<_, _> = channels
            .map(|channel| (channel.trim_start_matches('#').to_lowercase(), channel.to_owned()))
            .collect();
        for channel in by_name.values() {
            store::outbox::save_card(tx, &push.id, channel, None).await?;
        }
        Ok(by_name.into_values().collect())
    }

    /// Makes the letter's card show the push as it is now. Gives the card's place if it is new.
    pub async fn show(
        &self,
        gateway: &Gateway,
        letter: &Letter,
    ) -> Result<Option<Posted>, Setback> {
        let (mut message, posted) = self.draw(gateway, letter).await?;
        if let Some(Posted { channel, ts }) = posted {
            (message["channel"], message["ts"]) = (json!(channel), json!(ts));
            let answer = self.ask(&self.bot_token, "chat.update", &message).await?;
            // Someone has deleted the card.
            if answer["error"] != "message_not_found" {
                accepted("chat.update", answer)?;
            }
            return Ok(None);
        }
        message["channel"] = json!(letter.channel);
        (message["mrkdwn"], message["unfurl_links"], message["unfurl_media"]) =
            (json!(false), json!(false), json!(false));
        let answer = self.call(&self.bot_token, "chat.postMessage", &message).await?;
        Posted::deserialize(answer)
            .map(Some)
            .map_err(|_| Setback::new("Slack did not say where the card is"))
    }

    async fn draw(
        &self,
        gateway: &Gateway,
        letter: &Letter,
    ) -> error::Result<(Value, Option<Posted>)> {
        let mut conn = gateway.store.read().await?;
        let push = store::pushes::get(&mut conn, &letter.push).await?;
        let push = push.ok_or_else(|| error::Kind::NotFound.error("the push is gone"))?;
        let needs = match push.state {
            State::Held => Tally::of(gateway, &mut conn, &push).await?.requirements,
            _ => Vec::new(),
        };
        let takes_clicks = self.app_token.is_some() || self.signing_key.is_some();
        let message = card::message(&push, &needs, &gateway.push_url(&push.id), takes_clicks);
        Ok((message, store::outbox::posted(&mut conn, &push.id, &letter.channel).await?))
    }
}

fn accepted(method: &str, answer: Value) -> Result<Value, Setback> {
    if answer["ok"] == true {
        return Ok(answer);
    }
    let code = text::cut(answer["error"].as_str().unwrap_or_default(), 80);
    Err(Setback::new(format!("Slack refused {method}: {code}")))
}

//! Slack's Socket Mode: clicks arrive over a connection that the gateway opens, so it needs no public address.

use std::{sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt, stream::FuturesUnordered};
use reqwest::{StatusCode, Upgraded};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        self, Message,
        handshake::{client::generate_key, derive_accept_key},
        protocol::{Role, WebSocketConfig},
    },
};

use super::{ANSWER_WITHIN, Clicks, Slack, click};
use crate::{
    domain::{job::back_off, time::HOUR},
    operations::notifications::Undelivered,
};

/// A connection that is silent for this long is pinged, and after as long again given up.
const QUIET: Duration = Duration::from_secs(20);
const MAX_RECONNECT_WAIT: Duration = Duration::from_secs(60);
const MAX_MESSAGE: usize = 2 << 20;

type Socket = WebSocketStream<Upgraded>;

impl From<tungstenite::Error> for Undelivered {
    fn from(cause: tungstenite::Error) -> Self {
        Self::new(cause.to_string())
    }
}

/// Stays connected, if Socket Mode is set up.
pub(crate) async fn listen(clicks: Arc<Clicks>) {
    let mut short_lived = 0;
    loop {
        let Some(slack) = &clicks.slack.load_full() else { return };
        let Some(token) = &slack.app_token else { return };
        let began = Instant::now();
        let ended = async { take_clicks(&clicks, connect(slack, token).await?).await }.await;
        if let Err(Undelivered { why, .. }) = &ended {
            tracing::warn!(why, "the connection to Slack will be made again");
        }
        short_lived = if began.elapsed() > MAX_RECONNECT_WAIT { 0 } else { short_lived + 1 };
        if short_lived > 0 {
            let asked = ended.err().and_then(|failure| failure.retry_after);
            sleep(asked.map_or(
                back_off(Duration::from_secs(1), MAX_RECONNECT_WAIT, short_lived - 1),
                |asked| asked.min(HOUR),
            ))
            .await;
        }
    }
}

/// The handshake goes through the usual client, so that proxies and extra roots apply.
async fn connect(slack: &Slack, token: &SecretString) -> Result<Socket, Undelivered> {
    let answer = slack.call(token, "apps.connections.open", &json!({})).await?;
    let url = match answer["url"].as_str().and_then(|url| url.split_once("://")) {
        Some(("wss", rest)) => format!("https://{rest}"),
        Some(("ws", rest)) if slack.api_url.scheme() == "http" => format!("http://{rest}"),
        _ => return Err(Undelivered::new("Slack gave no wss:// address")),
    };
    let key = generate_key();
    let request = slack
        .http
        .get(url)
        .header("connection", "Upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", &key);
    let response = request.send().await?;
    let accept = response.headers().get("sec-websocket-accept");
    if response.status() != StatusCode::SWITCHING_PROTOCOLS
        || accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes()))
    {
        return Err(Undelivered::new(format!(
            "the WebSocket handshake ended with {}",
            response.status()
        )));
    }
    let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE));
    Ok(WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, Some(config))
        .await)
}

/// Takes clicks until Slack ends the connection.
async fn take_clicks(clicks: &Arc<Clicks>, mut socket: Socket) -> Result<(), Undelivered> {
    let mut unanswered = FuturesUnordered::new();
    let mut pinged = false;
    loop {
        let message = tokio::select! {
            Some(answer) = unanswered.next() => {
                send(&mut socket, answer).await?;
                continue;
            }
            message = timeout(QUIET, socket.next()) => message,
        };
        let was_pinged = std::mem::replace(&mut pinged, message.is_err());
        match message.map(Option::transpose) {
            Err(_) if was_pinged => return Err(Undelivered::new("Slack has gone silent")),
            Err(_) => send(&mut socket, Message::Ping(Default::default())).await?,
            Ok(Err(cause)) => return Err(cause.into()),
            Ok(Ok(None | Some(Message::Close(_)))) => return Ok(()),
            Ok(Ok(Some(Message::Text(text)))) => {
                let envelope: Value = serde_json::from_str(&text).unwrap_or_default();
                if envelope["type"] == "disconnect" {
                    break;
                } else if envelope["type"] == "hello" {
                    tracing::info!("connected to Slack");
                } else if envelope["envelope_id"].is_string() {
                    unanswered.push(open(clicks, envelope));
                }
            }
            Ok(Ok(Some(_))) => {}
        }
    }
    while let Some(answer) = unanswered.next().await {
        send(&mut socket, answer).await?;
    }
    Ok(())
}

/// Acts on an envelope, and gives its acknowledgement.
async fn open(clicks: &Arc<Clicks>, envelope: Value) -> Message {
    click::take(clicks, &envelope["payload"]).await;
    Message::text(json!({ "envelope_id": envelope["envelope_id"] }).to_string())
}

async fn send(socket: &mut Socket, message: Message) -> Result<(), Undelivered> {
    Ok(timeout(ANSWER_WITHIN, socket.send(message))
        .await
        .map_err(|_| Undelivered::new("Slack has stopped reading"))??)
}

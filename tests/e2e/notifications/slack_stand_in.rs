//! A stand-in for Slack: three chat methods with their limits, signed callbacks and Socket Mode.

use std::sync::{Arc, Mutex, MutexGuard};

use aws_lc_rs::hmac;
use axum::{
    Json, Router,
    extract::{
        Path, State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response as Answer},
    routing,
};
use tests::*;
use tokio::sync::mpsc;

use super::server::{Server, made_up};

type Shared = Arc<Mutex<Workspace>>;

pub(super) struct Slack {
    workspace: Shared,
    server: Server,
}

#[derive(Default)]
pub(super) struct Workspace {
    pub bot_token: String,
    pub app_token: String,
    pub signing_secret: String,
    pub ticket: String,
    /// Answer every call with 429.
    pub is_busy: bool,
    /// Each message as it now stands. Its `ts` is its place here, and its channel's id is `C-NAME`.
    pub messages: Vec<Value>,
    pub ephemeral: Vec<Value>,
    pub sockets: Vec<mpsc::UnboundedSender<Value>>,
    pub acknowledged: Vec<Value>,
}

impl Slack {
    pub fn start() -> Self {
        let [bot_token, app_token, signing_secret, ticket] =
            ["xoxb-", "xapp-", "", ""].map(made_up);
        let workspace =
            Workspace { bot_token, app_token, signing_secret, ticket, ..Workspace::default() };
        let workspace = Arc::new(Mutex::new(workspace));
        let routes = Router::new()
            .route("/api/{method}", routing::post(call))
            .route("/link/{ticket}", routing::get(upgrade));
        Self { server: Server::start(routes.with_state(workspace.clone())), workspace }
    }

    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap()
    }

    /// A world whose gateway posts here, and has no way to take clicks yet.
    pub fn world(&self) -> WorldBuilder {
        World::builder()
            .env("VAUBAAN_SLACK_API_URL", &format!("{}/api", self.server.url))
            .env("VAUBAAN_SLACK_BOT_TOKEN", &self.workspace().bot_token)
            .env("VAUBAAN_SLACK_CHANNEL", "#pushes")
    }

    /// Waits for a card in `channel` that has `text`.
    #[track_caller]
    pub fn card(&self, channel: &str, text: &str) -> Value {
        eventually_some(&format!("a card in #{channel} says {text:?}"), || {
            let is_it = |card: &&Value| {
                card["channel"] == format!("C-{channel}") && card.to_string().contains(text)
            };
            self.workspace().messages.iter().find(is_it).cloned()
        })
    }

    /// Waits for a message that only `member` sees.
    #[track_caller]
    pub fn tells(&self, member: &str, text: &str) {
        eventually(&format!("{member} is told {text:?}"), || {
            self.workspace()
                .ephemeral
                .iter()
                .any(|told| told["user"] == member && told.to_string().contains(text))
        });
    }

    /// Sends a click by HTTP, signed `age` seconds ago.
    pub fn send(gateway: &Gateway, secret: &str, age: i64, click: &Value) -> Response {
        let body = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("payload", &click.to_string())
            .finish();
        let sent_at = jiff::Timestamp::now().as_second() - age;
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let signature = hex::encode(hmac::sign(&key, format!("v0:{sent_at}:{body}").as_bytes()));
        gateway
            .request(Method::POST, "/slack/actions")
            .header("content-type", "application/x-www-form-urlencoded")
            .header("x-slack-request-timestamp", sent_at)
            .header("x-slack-signature", format!("v0={signature}"))
            .body(body)
            .call()
    }

    /// Waits for the gateway's `nth` connection, and sends `message` on it.
    pub fn push_down(&self, nth: usize, message: Value) {
        let socket =
            eventually_some("the gateway connects", || self.workspace().sockets.get(nth).cloned());
        socket.send(message).unwrap();
    }
}

pub(super) fn block<'a>(card: &'a Value, kind: &str) -> Option<&'a Value> {
    card["blocks"].as_array().unwrap().iter().find(|block| block["type"] == kind)
}

/// What Slack sends when `member` types `reason` and presses the button with `label`.
pub(super) fn click(card: &Value, member: &str, label: &str, reason: Option<&str>) -> Value {
    let buttons = block(card, "actions").unwrap()["elements"].as_array().unwrap();
    let button = buttons.iter().find(|button| button["text"]["text"] == label).unwrap();
    let input = block(card, "input").unwrap();
    let (block_id, action_id) =
        (input["block_id"].as_str().unwrap(), input["element"]["action_id"].as_str().unwrap());
    json!({
        "type": "block_actions",
        "user": { "id": member },
        "channel": { "id": card["channel"] },
        "actions": [{ "action_id": button["action_id"], "value": button["value"] }],
        "state": { "values": { block_id: { action_id: { "type": "plain_text_input", "value": reason } } } },
    })
}

fn fits(message: &Value) -> bool {
    let blocks = message["blocks"].as_array().unwrap();
    let length = |text: &Value| text.as_str().map_or(1, |text| text.chars().count());
    blocks.len() <= 50
        && length(&message["text"]) <= 4000
        && blocks.iter().all(|block| (1..=3000).contains(&length(&block["text"]["text"])))
}

async fn call(
    State(workspace): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Json(mut message): Json<Value>,
) -> Answer {
    let mut workspace = workspace.lock().unwrap();
    if workspace.is_busy {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response();
    }
    let refuse = |error| json!({ "ok": false, "error": error });
    let token =
        if method.starts_with("apps.") { &workspace.app_token } else { &workspace.bot_token };
    let answer = match method.as_str() {
        _ if headers["authorization"] != format!("Bearer {token}") => refuse("invalid_auth"),
        "apps.connections.open" => {
            json!({ "ok": true, "url": format!("ws://{}/link/{}", headers["host"].to_str().unwrap(), workspace.ticket) })
        }
        _ if !fits(&message) => refuse("invalid_blocks"),
        "chat.postMessage" => {
            let channel =
                format!("C-{}", message["channel"].as_str().unwrap().trim_start_matches('#'));
            let ts = workspace.messages.len().to_string();
            (message["channel"], message["ts"]) = (json!(channel), json!(ts));
            workspace.messages.push(message);
            json!({ "ok": true, "channel": channel, "ts": ts })
        }
        "chat.update" => {
            let is_it = |old: &&mut Value| {
                old["ts"] == message["ts"] && old["channel"] == message["channel"]
            };
            let replaced =
                workspace.messages.iter_mut().find(is_it).map(|old| *old = message.clone());
            replaced.map_or_else(|| refuse("message_not_found"), |()| json!({ "ok": true }))
        }
        "chat.postEphemeral" => {
            workspace.ephemeral.push(message);
            json!({ "ok": true })
        }
        _ => refuse("unknown_method"),
    };
    Json(answer).into_response()
}

async fn upgrade(
    State(workspace): State<Shared>,
    Path(ticket): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Answer {
    assert_eq!(ticket, workspace.lock().unwrap().ticket);
    upgrade.on_upgrade(|socket| converse(workspace, socket))
}

async fn converse(workspace: Shared, mut socket: WebSocket) {
    let (sender, mut outgoing) = mpsc::unbounded_channel();
    sender.send(json!({ "type": "hello" })).unwrap();
    workspace.lock().unwrap().sockets.push(sender);
    loop {
        tokio::select! {
            Some(message) = outgoing.recv() => socket.send(Message::text(message.to_string())).await.unwrap(),
            incoming = socket.recv() => match incoming {
                Some(Ok(Message::Text(text))) => workspace.lock().unwrap().acknowledged.push(serde_json::from_str(&text).unwrap()),
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

//! Webhooks, against a receiver that checks them as the Standard Webhooks specification says.

use std::sync::{Arc, Mutex, MutexGuard};

use aws_lc_rs::hmac;
use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use tests::*;

use super::server::{Server, made_up};
use crate::people::{MIGRATION, add, hold, migrations};

pub(super) struct Receiver {
    inbox: Arc<Mutex<Inbox>>,
    _server: Server,
}

#[derive(Default)]
pub(super) struct Inbox {
    key: Vec<u8>,
    pub is_down: bool,
    /// The id and payload of each request that was signed well.
    pub refused: Vec<(String, Value)>,
    pub taken: Vec<(String, Value)>,
}

async fn receive(
    State(inbox): State<Arc<Mutex<Inbox>>>,
    headers: HeaderMap,
    body: String,
) -> StatusCode {
    let mut inbox = inbox.lock().unwrap();
    let [id, sent_at, signatures] = ["webhook-id", "webhook-timestamp", "webhook-signature"]
        .map(|name| headers[name].to_str().unwrap());
    let key = hmac::Key::new(hmac::HMAC_SHA256, &inbox.key);
    let expected = format!(
        "v1,{}",
        STANDARD.encode(hmac::sign(&key, format!("{id}.{sent_at}.{body}").as_bytes()))
    );
    assert!(signatures.split(' ').any(|signature| signature == expected));
    assert!(jiff::Timestamp::now().as_second().abs_diff(sent_at.parse().unwrap()) < 60);
    let request = (id.to_owned(), serde_json::from_str(&body).unwrap());
    if inbox.is_down {
        inbox.refused.push(request);
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    inbox.taken.push(request);
    StatusCode::NO_CONTENT
}

impl Receiver {
    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap()
    }

    /// Waits for `count` events in all, and gives the type and state of those about one push.
    fn events(&self, count: usize, push: &str) -> Vec<String> {
        eventually(&format!("{count} webhooks arrive"), || self.inbox().taken.len() >= count);
        let payloads = self.inbox().taken.clone().into_iter().map(|(_, payload)| payload);
        let about = payloads.filter(|payload| payload["data"]["id"] == push);
        about
            .map(|payload| {
                format!("{} {}", payload["type"], payload["data"]["state"]).replace('"', "")
            })
            .collect()
    }
}

/// The gateway is in the middle of a rotation, and the receiver knows only the second secret.
pub(super) fn start() -> (World, Receiver, WorkingCopy) {
    let secret = made_up("");
    let inbox =
        Arc::new(Mutex::new(Inbox { key: STANDARD.decode(&secret).unwrap(), ..Inbox::default() }));
    let server = Server::start(
        Router::new().route("/private-path", routing::post(receive)).with_state(inbox.clone()),
    );
    let world = World::builder()
        .env("VAUBAAN_WEBHOOK_URL", &format!("{}/private-path", server.url))
        .env("VAUBAAN_WEBHOOK_SECRET", &format!("{}, whsec_{secret}", made_up("whsec_")))
        .start();
    let agent = world.clone_as(&world.mission("schema", &migrations("approvals = 2")));
    (world, Receiver { inbox, _server: server }, agent)
}

fn approve_twice(world: &World, id: &str) {
    world.cli(&["push", "approve", id]).succeeds();
    world.gateway.cli_as(&add(world, "reviewer-1"), &["push", "approve", id]).succeeds();
}

const APPROVED: [&str; 3] = ["push.held held", "push.decided landing", "push.landed landed"];

#[test]
fn holds_decisions_and_landings_are_each_announced_once_by_two_replicas() {
    let (world, receiver, agent) = start();
    let _replica = world.replica();
    agent.commit_file("notes", "safe");
    agent.push("HEAD:refs/heads/safe").succeeds();
    let safe = world.last_push()["id"].as_str().unwrap().to_owned();
    let (approved, tip) = hold(&agent, "fix");
    approve_twice(&world, &approved);
    let (rejected, _) = hold(&agent, "other");
    world.cli(&["push", "reject", &rejected, "--reason", "Not now"]).succeeds();

    assert_eq!(receiver.events(6, &safe), ["push.landed landed"]);
    assert_eq!(receiver.events(6, &approved), APPROVED);
    assert_eq!(receiver.events(6, &rejected), ["push.held held", "push.decided rejected"]);
    let taken = receiver.inbox().taken.clone();
    let record = taken
        .iter()
        .map(|(_, payload)| &payload["data"])
        .find(|data| data["id"] == approved)
        .unwrap();
    assert_eq!(
        (&record["updates"][0]["new"], &record["paths"]),
        (&json!(tip), &json!([MIGRATION]))
    );
}

#[test]
fn an_outage_and_a_crash_lose_nothing_and_keep_the_order() {
    let (world, receiver, agent) = start();
    receiver.inbox().is_down = true;
    let (id, tip) = hold(&agent, "fix");
    approve_twice(&world, &id);
    assert_eq!(world.upstream().tip("fix"), Some(tip), "a push does not wait for its webhooks");
    eventually("it is tried again", || {
        world.gateway.log().matches("will be tried again").count() >= 2
    });

    world.gateway.kill();
    receiver.inbox().is_down = false;
    world.gateway.start();
    assert_eq!(receiver.events(3, &id), APPROVED);
    let inbox = receiver.inbox();
    assert!(
        inbox.refused.iter().all(|refused| *refused == inbox.taken[0]),
        "a retry has the same id and body"
    );
    let log = world.gateway.log();
    assert!(!log.contains("private-path") && !log.contains(&STANDARD.encode(&inbox.key)));
}

#[test]
fn a_landing_is_announced_with_its_warnings() {
    let (world, receiver, agent) = start();
    crate::signs::furnish(&world);
    agent.git(&["pull"]);
    crate::signs::skip_test(&agent);
    agent.push("main:fix").succeeds();
    let (_, payload) = eventually_some("a webhook arrives", || receiver.inbox().taken.pop());
    let warning = &payload["data"]["warnings"][0];
    assert_eq!([&warning["effect"], &warning["evidence"][0]["sign"]], ["warn", "weakened-test"]);
}

#[test]
fn an_approved_push_that_does_not_land_is_announced() {
    let (world, receiver, agent) = start();
    let (refused, _) = hold(&agent, "fix");
    let (overtaken, _) = hold(&agent, "other");
    world.person().push("main:other").succeeds();
    world.github.switch(|switches| switches.declining_hook = Some("Frozen.".into()));
    let second = add(&world, "reviewer-1");
    for id in [&refused, &overtaken] {
        world.cli(&["push", "approve", id]).succeeds();
        world.gateway.cli_as(&second, &["push", "approve", id]);
    }
    assert_eq!(receiver.events(6, &refused)[2..], ["push.failed failed"]);
    assert_eq!(receiver.events(6, &overtaken)[2..], ["push.failed stale"]);
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_replaced_secret_signs_the_next_webhook() {
    let (world, receiver, agent) = start();
    let file = world.sandbox.write("secret", made_up("whsec_"));
    let known = world.gateway.settings().remove("VAUBAAN_WEBHOOK_SECRET").unwrap();
    world
        .gateway
        .unset("VAUBAAN_WEBHOOK_SECRET")
        .set("VAUBAAN_WEBHOOK_SECRET_FILE", &file)
        .restart();
    world.sandbox.write("secret", known);
    eventually("the file is read", || world.gateway.log().contains("read a replaced file"));
    let (id, _) = hold(&agent, "fix");
    assert_eq!(receiver.events(1, &id), ["push.held held"]);
}

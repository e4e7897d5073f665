//! An issuer of workloads' OIDC tokens, on loopback. It also answers as a GitHub Actions runner's token service.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use aws_lc_rs::{
    rand::SystemRandom,
    rsa::{KeyPair, KeySize, PublicKeyComponents},
    signature::{KeyPair as _, RSA_PKCS1_SHA256},
};
use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    routing,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use tests::*;

use crate::notifications::server::{Server, made_up};

/// Claims for a trust file that tokens from `Issuer::actions_token` match.
pub(crate) const ACTIONS_CLAIMS: &str = "repository_owner_id = \"123456\"\n\
    job_workflow_ref = \"acme/*/.github/workflows/agent.yml@refs/heads/main\"";

type Shared = State<Arc<Mutex<Ledger>>>;

pub(crate) struct Issuer {
    server: Server,
    ledger: Arc<Mutex<Ledger>>,
}

struct Ledger {
    url: String,
    key: (String, KeyPair),
    /// What a job presents to get a token.
    request_token: String,
    key_fetches: usize,
    /// How long the keys take to come.
    delay: Duration,
}

fn new_key() -> (String, KeyPair) {
    (made_up(""), KeyPair::generate(KeySize::Rsa2048).unwrap())
}

impl Issuer {
    pub fn start() -> Self {
        let ledger = Ledger {
            url: String::new(),
            key: new_key(),
            request_token: made_up(""),
            key_fetches: 0,
            delay: Duration::ZERO,
        };
        let ledger = Arc::new(Mutex::new(ledger));
        let routes = Router::new()
            .route("/.well-known/openid-configuration", routing::get(describe))
            .route("/keys", routing::get(keys))
            .route("/token", routing::get(give_token));
        let server = Server::start(routes.with_state(ledger.clone()));
        ledger.lock().unwrap().url = server.url.clone();
        Self { server, ledger }
    }

    /// Writes a trust file with these lines under `[claims]`, and gives its path.
    pub fn trust_file(&self, world: &World, claims: &str) -> String {
        let text = format!("issuer = \"{}\"\n[claims]\n{claims}\n", self.server.url);
        world.sandbox.write(world.sandbox.fresh_path("trust"), text)
    }

    /// A new token of a job in `acme/app`, for the world's gateway, with `changes` laid over its claims.
    pub fn actions_token(&self, world: &World, changes: Value) -> String {
        self.ledger.lock().unwrap().sign([actions_claims(&world.gateway.url()), changes])
    }

    /// A pod's projected token, which has no `jti`, with `changes` laid over its claims.
    pub fn pod_token(&self, world: &World, changes: Value) -> String {
        let claims = json!({
            "aud": [world.gateway.url()],
            "sub": "system:serviceaccount:agents:agent",
            "kubernetes.io": {
                "namespace": "agents",
                "pod": { "name": "upgrade-x7k2p", "uid": "1" },
                "serviceaccount": { "name": "agent", "uid": "2" },
            },
        });
        self.ledger.lock().unwrap().sign([claims, changes])
    }

    /// The variables with which a job of GitHub Actions asks for a token.
    pub fn actions_variables(&self) -> [(&'static str, String); 2] {
        [
            ("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/token?api-version=2.0", self.server.url)),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", self.ledger.lock().unwrap().request_token.clone()),
        ]
    }

    pub fn key_set(&self) -> Value {
        self.ledger.lock().unwrap().key_set()
    }

    pub fn replace_key(&self) {
        self.ledger.lock().unwrap().key = new_key();
    }

    pub fn delay_keys(&self, delay: Duration) {
        self.ledger.lock().unwrap().delay = delay;
    }

    pub fn key_fetches(&self) -> usize {
        self.ledger.lock().unwrap().key_fetches
    }
}

impl Ledger {
    fn key_set(&self) -> Value {
        let PublicKeyComponents::<Vec<u8>> { n, e } = self.key.1.public_key().into();
        let [n, e] = [n, e].map(|number| URL_SAFE_NO_PAD.encode(number));
        json!({ "keys": [{ "kty": "RSA", "use": "sig", "alg": "RS256", "kid": self.key.0, "n": n, "e": e }] })
    }

    /// Each layer of claims is laid over those before it.
    fn sign(&self, layers: impl IntoIterator<Item = Value>) -> String {
        let now = jiff::Timestamp::now().as_second();
        let mut claims = json!({ "iss": self.url, "iat": now, "nbf": now, "exp": now + 300 });
        for layer in layers {
            claims.as_object_mut().unwrap().extend(layer.as_object().unwrap().clone());
        }
        let (id, key) = &self.key;
        let header = json!({ "alg": "RS256", "typ": "JWT", "kid": id });
        let signed = [header, claims].map(|it| URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .unwrap();
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
    }
}

fn actions_claims(audience: &str) -> Value {
    json!({
        "aud": audience,
        "jti": made_up(""),
        "sub": "repo:acme/app:ref:refs/heads/main",
        "repository": REPOSITORY,
        "repository_owner": "acme",
        "repository_owner_id": "123456",
        "ref": "refs/heads/main",
        "workflow": "Agent",
        "job_workflow_ref": "acme/app/.github/workflows/agent.yml@refs/heads/main",
        "head_ref": "",
        "event_name": "issues",
        "run_id": "412",
        "run_attempt": "1",
        "actor": "dependabot[bot]",
    })
}

async fn describe(State(ledger): Shared) -> Json<Value> {
    let url = &ledger.lock().unwrap().url;
    Json(json!({ "issuer": url, "jwks_uri": format!("{url}/keys") }))
}

async fn keys(State(ledger): Shared) -> Json<Value> {
    let (keys, delay) = {
        let mut ledger = ledger.lock().unwrap();
        ledger.key_fetches += 1;
        (ledger.key_set(), ledger.delay)
    };
    tokio::time::sleep(delay).await;
    Json(keys)
}

async fn give_token(
    State(ledger): Shared,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    let ledger = ledger.lock().unwrap();
    if headers["authorization"] != format!("Bearer {}", ledger.request_token) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    assert_eq!(query["api-version"], "2.0");
    Ok(Json(json!({ "value": ledger.sign([actions_claims(&query["audience"])]) })))
}

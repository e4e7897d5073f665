//! A small OpenID Connect provider, which signs in whoever the test names.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Form, Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::Redirect,
    routing,
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use tests::*;

use crate::notifications::server::{Server, made_up};

type Fields = HashMap<String, String>;
type Shared = State<Arc<Mutex<Ledger>>>;

pub(super) struct Provider {
    pub server: Server,
    pub ledger: Arc<Mutex<Ledger>>,
}

pub(super) struct Ledger {
    pub secret: String,
    /// Laid over the ID token's usual claims.
    pub claims: Value,
    pub userinfo: Value,
    pub published: EncodingKey,
    pub signer: (Algorithm, EncodingKey),
    pub exchanges: usize,
    issuer: String,
    /// The request that each unused code answered.
    codes: HashMap<String, Fields>,
}

pub(super) fn new_key() -> EncodingKey {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    EncodingKey::from_ec_der(&pair.serialize_der())
}

impl Provider {
    pub fn start() -> Self {
        let key = new_key();
        let ledger = Arc::new(Mutex::new(Ledger {
            secret: made_up(""),
            claims: json!({}),
            userinfo: json!({}),
            published: key.clone(),
            signer: (Algorithm::ES256, key),
            exchanges: 0,
            issuer: String::new(),
            codes: HashMap::new(),
        }));
        let routes = Router::new()
            .route("/.well-known/openid-configuration", routing::get(describe))
            .route("/authorize", routing::get(authorize))
            .route("/token", routing::post(exchange))
            .route("/keys", routing::get(keys))
            .route(
                "/userinfo",
                routing::get(async |State(ledger): Shared| {
                    Json(ledger.lock().unwrap().userinfo.clone())
                }),
            );
        let server = Server::start(routes.with_state(ledger.clone()));
        ledger.lock().unwrap().issuer = format!("{}/", server.url);
        Self { server, ledger }
    }

    /// Makes it the gateway's provider, from the next start on.
    pub fn serve<'a>(&self, gateway: &'a Gateway) -> &'a Gateway {
        gateway
            .set("VAUBAAN_OIDC_ISSUER", &self.server.url)
            .set("VAUBAAN_OIDC_CLIENT_ID", "gateway")
            .set("VAUBAAN_OIDC_CLIENT_SECRET", &self.ledger.lock().unwrap().secret)
            .set("VAUBAAN_OIDC_ADMIN_GROUPS", "ops")
            .set("VAUBAAN_OIDC_REVIEWER_GROUPS", "staff, contractors")
            .set("VAUBAAN_OIDC_RULE_GROUPS", "dba")
    }

    pub fn next_is(&self, subject: &str, login: &str, groups: &[&str]) {
        self.ledger.lock().unwrap().claims =
            json!({ "sub": subject, "preferred_username": login, "groups": groups });
    }
}

async fn describe(State(ledger): Shared) -> Json<Value> {
    let issuer = &ledger.lock().unwrap().issuer;
    Json(json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}authorize"),
        "token_endpoint": format!("{issuer}token"),
        "jwks_uri": format!("{issuer}keys"),
        "userinfo_endpoint": format!("{issuer}userinfo"),
    }))
}

async fn keys(State(ledger): Shared) -> Json<Value> {
    let key = Jwk::from_encoding_key(&ledger.lock().unwrap().published, Algorithm::ES256).unwrap();
    Json(json!({ "keys": [{ "kty": "of-the-future" }, key] }))
}

async fn authorize(State(ledger): Shared, Query(asked): Query<Fields>) -> Redirect {
    assert_eq!([&asked["response_type"], &asked["code_challenge_method"]], ["code", "S256"]);
    assert_eq!(asked["scope"], "openid profile email groups");
    let code = made_up("");
    let back = format!("{}?code={code}&state={}", asked["redirect_uri"], asked["state"]);
    ledger.lock().unwrap().codes.insert(code, asked);
    Redirect::to(&back)
}

async fn exchange(
    State(ledger): Shared,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Result<Json<Value>, StatusCode> {
    let mut ledger = ledger.lock().unwrap();
    ledger.exchanges += 1;
    let asked = ledger.codes.remove(&form["code"]).ok_or(StatusCode::BAD_REQUEST)?;
    let client = format!("Basic {}", STANDARD.encode(format!("gateway:{}", ledger.secret)));
    let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, form["code_verifier"].as_bytes()));
    if headers["authorization"] != client
        || asked["code_challenge"] != challenge
        || asked["redirect_uri"] != form["redirect_uri"]
    {
        return Err(StatusCode::BAD_REQUEST);
    }
    let expires = jiff::Timestamp::now().as_second() + 300;
    let mut claims =
        json!({ "iss": ledger.issuer, "aud": "gateway", "exp": expires, "nonce": asked["nonce"] });
    claims.as_object_mut().unwrap().extend(ledger.claims.as_object().unwrap().clone());
    let (algorithm, key) = &ledger.signer;
    let token = jsonwebtoken::encode(&Header::new(*algorithm), &claims, key).unwrap();
    Ok(Json(json!({ "id_token": token, "access_token": made_up("") })))
}

//! Signing in with GitHub: OAuth's web flow, with PKCE. There is no sign-in page: the user is set
//! with [`Backend::sign_in_as`].

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use base64::prelude::*;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use crate::{
    Backend, Permissions,
    access::{Token, random_secret},
    reply::{Outcome, Reply},
    server::{Call, form},
    state::lock,
};

const CODE_LIFETIME: Duration = Duration::from_secs(600);

/// The credentials of an OAuth application.
#[derive(Clone)]
#[non_exhaustive]
pub struct OAuthApp {
    /// Its public id.
    pub client_id: String,
    /// Its secret.
    pub client_secret: String,
}

#[derive(Default)]
pub(crate) struct SignIn {
    /// Secrets by client id.
    clients: HashMap<String, String>,
    browser_user: Option<String>,
    /// By code.
    grants: HashMap<String, Grant>,
}

struct Grant {
    login: String,
    /// The parameters of the request for the code.
    parameters: BTreeMap<String, String>,
    issued_at: Instant,
}

impl Backend {
    /// Registers an OAuth application, which may use any `redirect_uri`.
    pub fn add_oauth_app(&self) -> OAuthApp {
        let app =
            OAuthApp { client_id: random_secret("Ov23", 16), client_secret: random_secret("", 40) };
        lock(&self.state.sign_in).clients.insert(app.client_id.clone(), app.client_secret.clone());
        app
    }

    /// Sets the user who approves sign-ins from now on. With `None`, the default, sign-ins end in
    /// `access_denied`.
    pub fn sign_in_as(&self, login: Option<&str>) {
        lock(&self.state.sign_in).browser_user = login.map(Into::into);
    }
}

pub(crate) fn answer(call: &Call) -> Outcome {
    match (call.method(), &call.segments()[2..]) {
        ("GET", ["authorize"]) => authorize(call),
        ("POST", ["access_token"]) => Ok(exchange(call)),
        _ => Err(Reply::not_found()),
    }
}

fn authorize(call: &Call) -> Outcome {
    let app = call.parameter("client_id").and_then(|id| call.state.registration_of_client(id));
    let mut sign_in = lock(&call.state.sign_in);
    call.parameter("client_id")
        .and_then(|id| sign_in.clients.get(id))
        .ok_or_else(Reply::not_found)?;
    let redirect_uri = call.parameter("redirect_uri").and_then(|uri| Url::parse(uri).ok());
    let mut redirect_uri = redirect_uri
        .ok_or_else(|| Reply::text(400, "The redirect_uri is missing, or is not a URL."))?;
    if app.is_some_and(|app| !app.has_callback(&redirect_uri)) {
        return Err(Reply::text(400, "The redirect_uri is not associated with this application."));
    }
    let weak_challenge = call.parameter("code_challenge").is_some()
        && call.parameter("code_challenge_method") != Some("S256");
    let (name, value) = match sign_in.browser_user.clone() {
        _ if weak_challenge && call.switches.pkce => ("error", "invalid_request".into()),
        None => ("error", "access_denied".into()),
        Some(login) => {
            let code = random_secret("", 20);
            sign_in.grants.retain(|_, grant| grant.issued_at.elapsed() < CODE_LIFETIME);
            sign_in.grants.insert(
                code.clone(),
                Grant { login, parameters: call.query.clone(), issued_at: Instant::now() },
            );
            ("code", code)
        }
    };
    redirect_uri
        .query_pairs_mut()
        .append_pair(name, &value)
        .extend_pairs(call.parameter("state").map(|state| ("state", state)));
    Ok(Reply::empty(302).header("location", redirect_uri))
}

/// Exchanges a code for a token. As at GitHub, a refusal has status 200 and an `error` field.
fn exchange(call: &Call) -> Reply {
    let mut sent = serde_json::from_slice(&call.body).unwrap_or_else(|_| form(&call.body));
    sent.extend(call.query.clone());
    let fields = match redeem(call, &sent) {
        Ok(Grant { login, parameters, .. }) => {
            let scope =
                parameters.get("scope").map(|scope| scope.replace(' ', ",")).unwrap_or_default();
            let mut permissions = Permissions::read_only().only(&[]);
            let app =
                parameters.get("client_id").and_then(|id| call.state.registration_of_client(id));
            if !app.map_or(scope.contains(":org"), |app| app.may_read_members()) {
                permissions = permissions.without("members");
            }
            let token = call.state.add_token(Token::personal(
                random_secret("gho_", 36),
                &login,
                permissions,
            ));
            BTreeMap::from([
                ("access_token", token),
                ("token_type", "bearer".into()),
                ("scope", scope),
            ])
        }
        Err(error) => BTreeMap::from([
            ("error", error.into()),
            ("error_description", error.replace('_', " ")),
        ]),
    };
    if call.header("accept").is_some_and(|accept| accept.contains("application/json")) {
        return Reply::json(200, &json!(fields));
    }
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    Reply::new(200, "application/x-www-form-urlencoded", body)
}

fn redeem(call: &Call, sent: &BTreeMap<String, String>) -> Result<Grant, &'static str> {
    let mut sign_in = lock(&call.state.sign_in);
    let secret = sent.get("client_id").and_then(|id| sign_in.clients.get(id));
    if secret.is_none() || secret != sent.get("client_secret") {
        return Err("incorrect_client_credentials");
    }
    let digest = sent
        .get("code_verifier")
        .map(|verifier| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)));
    let is_good = |grant: &Grant| {
        grant.issued_at.elapsed() < CODE_LIFETIME
            && grant.parameters.get("client_id") == sent.get("client_id")
            && (!call.switches.pkce || grant.parameters.get("code_challenge") == digest.as_ref())
    };
    let grant = sent.get("code").and_then(|code| sign_in.grants.remove(code)).filter(is_good);
    let grant = grant.ok_or("bad_verification_code")?;
    let redirected_elsewhere = sent
        .get("redirect_uri")
        .is_some_and(|uri| Some(uri) != grant.parameters.get("redirect_uri"));
    if redirected_elsewhere { Err("redirect_uri_mismatch") } else { Ok(grant) }
}

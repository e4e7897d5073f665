//! GitHub Apps: their keys, JWTs, installations and access tokens.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use base64::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    common_json::{self, CREATED_AT},
    redirect_if_renamed,
};
use crate::{
    Backend, Permissions,
    access::{Account, Credential, Level, Token, random_secret},
    reply::{Outcome, Reply, seconds_since_epoch},
    repository::Repository,
    server::Call,
    state::{BackendState, lock},
};

/// The length of the header that PKCS#8 puts before the PKCS#1 form of a 2048-bit key.
const PKCS8_HEADER_BYTES: usize = 26;
const MAX_JWT_LIFETIME_SECONDS: u64 = 600;

/// The ids and private key of a GitHub App.
#[derive(Clone)]
#[non_exhaustive]
pub struct App {
    /// The issuer of its JWTs.
    pub id: u64,
    /// The id of its one installation.
    pub installation_id: u64,
    /// Its key, in PKCS#1 PEM as GitHub hands it out.
    pub private_key_pem: String,
}

#[derive(Clone)]
pub(crate) struct Installation {
    id: u64,
    app_id: u64,
    public_key: Vec<u8>,
    permissions: Permissions,
}

impl Backend {
    /// Registers an App with a new key, and installs it with these permissions.
    pub fn install_app(&self, permissions: Permissions) -> App {
        let key = KeyPair::generate(KeySize::Rsa2048).expect("2048 bits is a supported size");
        let pkcs8 = key.as_der().expect("a generated key can be written");
        let lines = pkcs8.as_ref()[PKCS8_HEADER_BYTES..]
            .chunks(48)
            .map(|line| BASE64_STANDARD.encode(line) + "\n");
        let label = "RSA PRIVATE KEY";
        let private_key_pem = format!(
            "-----BEGIN {label}-----\n{}-----END {label}-----\n",
            lines.collect::<String>()
        );
        let mut installations = lock(&self.state.installations);
        let (app_id, id) = (100 + installations.len() as u64, 500 + installations.len() as u64);
        installations.push(Installation {
            id,
            app_id,
            public_key: key.public_key().as_ref().into(),
            permissions,
        });
        App { id: app_id, installation_id: id, private_key_pem }
    }

    /// Makes a token with all that an installation may do, as the holder of the App's key can.
    pub fn add_app_token(&self, installation_id: u64) -> Result<String, crate::Error> {
        let found =
            lock(&self.state.installations).iter().find(|it| it.id == installation_id).cloned();
        let found = found.ok_or(crate::Error::NoInstallation(installation_id))?;
        let token = Token::personal(random_secret("ghs_", 36), "", found.permissions);
        let token = Token { bot: self.state.bot(found.app_id), ..token };
        Ok(self.state.add_token(Token { account: Account::Installation(installation_id), ..token }))
    }

    /// Expires every installation token now, whatever expiry it was given.
    pub fn expire_app_tokens(&self) {
        lock(&self.state.tokens).retain(|_, token| token.login().is_some());
    }
}

/// The installation of the App that signed the request's JWT.
fn authenticate(call: &Call) -> Outcome<Installation> {
    let refuse = |message| Reply::error(401, message);
    let undecodable = || refuse("A JSON web token could not be decoded");
    let Credential::Bearer(jwt) = &call.credential else { return Err(undecodable()) };
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).map_err(|_| undecodable());
    let object = |part| serde_json::from_slice::<Value>(&decode(part)?).map_err(|_| undecodable());
    let (signed, signature) = jwt.rsplit_once('.').ok_or_else(undecodable)?;
    let (header, claims) = signed.split_once('.').ok_or_else(undecodable)?;
    let (header, claims) = (object(header)?, object(claims)?);
    let issuer = claims["iss"].as_u64().or_else(|| claims["iss"].as_str()?.parse().ok());
    let installation =
        lock(&call.state.installations).iter().find(|found| Some(found.app_id) == issuer).cloned();
    let installation = installation.ok_or_else(|| refuse("Integration not found"))?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &installation.public_key);
    if header["alg"] != "RS256" || key.verify(signed.as_bytes(), &decode(signature)?).is_err() {
        return Err(undecodable());
    }
    let now = seconds_since_epoch(Duration::ZERO);
    if claims["iat"].as_u64().is_none_or(|issued| issued > now) {
        return Err(refuse(
            "'Issued at' claim ('iat') must be an Integer representing a time in the past",
        ));
    }
    match claims["exp"].as_u64().unwrap_or(0) {
        end if end <= now => {
            Err(refuse("'Expiration time' claim ('exp') must be a time in the future"))
        }
        end if end > now + MAX_JWT_LIFETIME_SECONDS => {
            Err(refuse("'Expiration time' claim ('exp') is too far in the future"))
        }
        _ => Ok(installation),
    }
}

pub(super) fn describe(call: &Call) -> Outcome {
    let Installation { app_id, permissions, .. } = authenticate(call)?;
    if let Some(registration) = call.state.registration(app_id) {
        return Ok(Reply::json(200, &registration.describe(&call.state.url)));
    }
    Ok(Reply::json(
        200,
        &json!({ "id": app_id, "slug": "stand-in", "name": "stand-in", "permissions": permissions.levels }),
    ))
}

pub(super) fn find_installation(call: &Call, repository: Option<Arc<Repository>>) -> Outcome {
    let installation = authenticate(call)?;
    let repository = repository
        .filter(|found| call.state.is_visible(found, &installation.permissions))
        .filter(|_| call.state.is_installed(installation.app_id))
        .ok_or_else(Reply::not_found)?;
    redirect_if_renamed(call, &repository)?;
    Ok(Reply::json(200, &describe_installation(call, installation, &repository.owner())))
}

pub(super) fn list_installations(call: &Call) -> Outcome {
    let installation = authenticate(call)?;
    let registration = call.state.registration(installation.app_id);
    let owner = registration.as_ref().map_or("operator", |found| found.owner());
    let is_installed = call.state.is_installed(installation.app_id);
    let found = is_installed.then(|| describe_installation(call, installation, owner));
    Ok(Reply::json(200, &found.into_iter().collect()))
}

/// Sets what an App's installation may do.
pub(super) fn grant(state: &BackendState, app_id: u64, permissions: Permissions) {
    if let Some(found) = lock(&state.installations).iter_mut().find(|it| it.app_id == app_id) {
        found.permissions = permissions;
    }
}

fn describe_installation(call: &Call, installation: Installation, owner: &str) -> Value {
    let Installation { id, app_id, permissions, .. } = installation;
    let base_url = &call.state.url;
    let slug = call.state.registration(app_id).map_or("stand-in".into(), |found| found.slug);
    // GitHub's OpenAPI schema requires the fields of both a user and an enterprise here.
    let enterprise =
        json!({ "name": owner, "slug": owner, "created_at": CREATED_AT, "updated_at": CREATED_AT });
    let account = common_json::merged(common_json::user(base_url, owner), enterprise);
    json!({
        "id": id, "app_id": app_id, "app_slug": slug,
        "target_id": account["id"], "target_type": "Organization", "account": account,
        "repository_selection": selection(&permissions), "permissions": permissions.levels, "events": [],
        "access_tokens_url": format!("{base_url}/api/v3/app/installations/{id}/access_tokens"),
        "repositories_url": format!("{base_url}/api/v3/installation/repositories"),
        "html_url": format!("{base_url}/settings/installations/{id}"),
        "created_at": CREATED_AT, "updated_at": CREATED_AT,
        "single_file_name": null, "suspended_by": null, "suspended_at": null,
    })
}

#[derive(Deserialize)]
struct TokenRequest {
    /// Names without their owner.
    #[serde(default)]
    repositories: Vec<String>,
    #[serde(default)]
    permissions: BTreeMap<String, Level>,
}

pub(super) fn mint_token(call: &Call, id: &str) -> Outcome {
    let installation = authenticate(call)?;
    if id.parse() != Ok(installation.id) || !call.state.is_installed(installation.app_id) {
        return Err(Reply::not_found());
    }
    let permissions = narrow(call, installation.permissions, call.json()?)?;
    let value = random_secret(&format!("ghs_{}_", installation.app_id), 36)
        + &random_secret(".", 300)
        + &random_secret(".-", 86);
    let (now, lifetime) = (Instant::now(), call.switches.app_token_lifetime);
    let expiry = jiff::Timestamp::from_second(seconds_since_epoch(lifetime) as i64)
        .unwrap_or(jiff::Timestamp::MAX);
    let answer = json!({
        "token": value, "expires_at": expiry.to_string(),
        "permissions": permissions.levels, "repository_selection": selection(&permissions),
    });
    let (usable_from, usable_until) = (now + call.switches.app_token_lag, Some(now + lifetime));
    let account = Account::Installation(installation.id);
    let bot = call.state.bot(installation.app_id);
    call.state.add_token(Token { value, account, permissions, usable_from, usable_until, bot });
    Ok(Reply::json(201, &answer))
}

fn narrow(call: &Call, mut granted: Permissions, requested: TokenRequest) -> Outcome<Permissions> {
    if !requested.permissions.iter().all(|(name, level)| granted.allows(name, *level)) {
        return Err(Reply::error(
            422,
            "The permissions requested are not granted to this installation.",
        ));
    }
    let mut names = Vec::new();
    for short_name in &requested.repositories {
        let mut found = call.state.repositories_named(short_name);
        found.retain(|repository| call.state.is_visible(repository, &granted));
        if found.is_empty() {
            let message = "There is at least one repository that does not exist or is not accessible to the parent installation.";
            return Err(Reply::error(422, message));
        }
        names.extend(found.iter().map(|repository| repository.name()));
    }
    if !names.is_empty() {
        granted.repositories = Some(names);
    }
    if !requested.permissions.is_empty() {
        granted.levels = requested.permissions;
        granted.levels.insert("metadata".into(), Level::Read);
    }
    Ok(granted)
}

/// The id of each App, with that of its installation.
pub(crate) fn installed(state: &crate::state::BackendState) -> Vec<(u64, u64)> {
    lock(&state.installations).iter().map(|it| (it.app_id, it.id)).collect()
}

fn selection(permissions: &Permissions) -> &'static str {
    if permissions.repositories.is_some() { "selected" } else { "all" }
}

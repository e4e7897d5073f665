//! OpenID Connect's authorization code flow, with PKCE.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{AlgorithmFamily, Validation};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use super::provider::{Attempt, Claims};
use crate::{
    domain::{person::Identity, workload::KeySet},
    fronts::http::oidc::{discover, fetch},
    operations::people::MissingGroups,
};

pub(super) struct Oidc {
    pub http: reqwest::Client,
    pub issuer: Url,
    pub client_id: String,
    pub client_secret: SecretString,
    pub scopes: Vec<String>,
    pub groups_claim: String,
    /// The latest discovery, and until when it is reused. Anyone can start a sign-in, so a
    /// failure is reused briefly too.
    pub discovered: Mutex<Option<(Instant, Result<Discovery, String>)>>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Discovery {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Grant {
    id_token: String,
    access_token: String,
}

impl Oidc {
    async fn discovery(&self) -> Result<Discovery> {
        let mut latest = self.discovered.lock().await;
        let (until, found) = match latest.take().filter(|(until, _)| *until > Instant::now()) {
            Some(cached) => cached,
            None => {
                let found = self.discover().await.map_err(|why| format!("{why:#}"));
                (Instant::now() + Duration::from_secs(if found.is_ok() { 600 } else { 2 }), found)
            }
        };
        *latest = Some((until, found.clone()));
        found.map_err(anyhow::Error::msg)
    }

    async fn discover(&self) -> Result<Discovery> {
        let base = self.issuer.as_str().trim_end_matches('/');
        let found: Discovery = discover(&self.http, base).await?;
        ensure!(
            found.issuer.trim_end_matches('/') == base,
            "the provider calls itself {:?}; set VAUBAAN_OIDC_ISSUER to that",
            found.issuer
        );
        let endpoints = [&found.authorization_endpoint, &found.token_endpoint, &found.jwks_uri];
        for url in endpoints.into_iter().chain(&found.userinfo_endpoint) {
            ensure!(
                ["https", self.issuer.scheme()].contains(&url.scheme()),
                "the endpoint {url} is not https"
            );
        }
        Ok(found)
    }

    pub async fn authorize_url(&self, attempt: &Attempt) -> Result<Url> {
        let Discovery { authorization_endpoint: mut url, scopes_supported, .. } =
            self.discovery().await?;
        // `groups` is no standard scope, and providers that lack it refuse the whole request.
        let lacks_groups =
            scopes_supported.is_some_and(|known| !known.iter().any(|scope| scope == "groups"));
        let wanted = self.scopes.iter().flat_map(|scopes| scopes.split_whitespace());
        let wanted =
            wanted.filter(|&scope| scope != "openid" && !(scope == "groups" && lacks_groups));
        let challenge = digest::digest(&digest::SHA256, attempt.verifier.as_bytes());
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", &attempt.redirect_uri),
            ("scope", &Vec::from_iter(["openid"].into_iter().chain(wanted)).join(" ")),
            ("state", &attempt.state),
            ("nonce", &attempt.nonce),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(challenge)),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    pub async fn finish(&self, attempt: &Attempt, code: &str) -> Result<Claims> {
        let provider = self.discovery().await?;
        let grant =
            self.exchange(&provider, attempt, code).await.context("the code was not accepted")?;
        // The keys are fetched each time, so that a rotation takes effect at once.
        let keys = fetch(self.http.get(provider.jwks_uri))
            .await
            .context("the provider's keys are missing")?;
        let claims = self.verify(&grant.id_token, &keys, &provider.issuer, &attempt.nonce);
        let claims = claims.context("the ID token is not valid")?;
        let subject = claims["sub"].as_str().context("the ID token names no subject")?;

        let mut more = Value::Null;
        if let (Value::Null, Some(url)) = (&claims[&self.groups_claim], provider.userinfo_endpoint)
        {
            more = fetch(self.http.get(url).bearer_auth(&grant.access_token))
                .await
                .context("userinfo failed")?;
            ensure!(more["sub"] == subject, "userinfo is about someone else");
        }
        let claim =
            |name: &str| claims.get(name).filter(|value| !value.is_null()).or(more.get(name));
        // Entra ID puts one of these in place of a list that is too long.
        let has_too_many = claim("_claim_names")
            .is_some_and(|it| it.get(&self.groups_claim).is_some())
            || (self.groups_claim == "groups"
                && claim("hasgroups").is_some_and(|has| *has != false));
        let missing = if has_too_many { MissingGroups::TooMany } else { MissingGroups::NotSent };
        let login = ["preferred_username", "email", "name"]
            .into_iter()
            .find_map(|name| claim(name)?.as_str());
        let groups = match claim(&self.groups_claim).or(claims.get(&self.groups_claim)) {
            // Gitea writes an empty list in this way.
            Some(Value::Null) if !has_too_many => Some(Vec::new()),
            sent => sent.and_then(names),
        };
        Ok(Claims {
            identity: Identity::new(self.issuer.as_str(), subject)?,
            login: login.unwrap_or_default().to_owned(),
            groups: groups.ok_or(missing),
        })
    }

    async fn exchange(&self, provider: &Discovery, attempt: &Attempt, code: &str) -> Result<Grant> {
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &attempt.redirect_uri),
            ("code_verifier", &attempt.verifier),
        ];
        let (id, secret) = (self.client_id.as_str(), self.client_secret.expose_secret());
        let mut request = self.http.post(provider.token_endpoint.clone());
        let offers =
            |method| provider.token_endpoint_auth_methods_supported.iter().any(|m| m == method);
        if offers("client_secret_post") && !offers("client_secret_basic") {
            form.extend([("client_id", id), ("client_secret", secret)]);
        } else {
            let encode = |part: &str| {
                String::from_iter(url::form_urlencoded::byte_serialize(part.as_bytes()))
            };
            request = request.basic_auth(encode(id), Some(encode(secret)));
        }
        fetch(request.form(&form)).await
    }

    fn verify(&self, token: &str, keys: &KeySet, issuer: &str, nonce: &str) -> Result<Value> {
        let header = jsonwebtoken::decode_header(token)?;
        ensure!(
            header.alg.family() != AlgorithmFamily::Hmac,
            "it must be signed with one of the provider's public keys"
        );
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[issuer]);
        rules.set_audience(&[&self.client_id]);
        rules.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        rules.validate_nbf = true;

        let key = keys.candidates(header.alg, header.kid.as_deref()).next();
        let key = key.context("the provider does not list the key that signed it")?;
        let claims = jsonwebtoken::decode::<Value>(token, &key, &rules)?.claims;
        ensure!(claims["nonce"] == nonce, "it answers another sign-in");
        ensure!(
            claims.get("azp").is_none_or(|party| *party == *self.client_id),
            "it is for another client"
        );
        Ok(claims)
    }
}

/// The names in a claim, unless it holds something else instead.
fn names(claim: &Value) -> Option<Vec<String>> {
    let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    let names = Vec::from_iter(items.iter().filter_map(Value::as_str).map(str::to_owned));
    (items.is_empty() || !names.is_empty()).then_some(names)
}

//! Which workloads a template trusts.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::{Map, Value, json};
use url::Url;
use utoipa::ToSchema;

use super::{Claims, Jwt, KeySet, claims, jwt::refusal, public_issuers};
use crate::domain::{Error, Kind, Result, Time, is_loopback, text, token};

const MAX_GLOBS: usize = 1000;
/// Of the issuer, the audience, a claim's name and a glob.
const MAX_TEXT: usize = 1000;
/// Claims that every token of an issuer can have alike, or that say nothing of its workload.
const ABOUT_THE_TOKEN: [&str; 6] = ["iss", "aud", "exp", "nbf", "iat", "jti"];

/// Which OIDC tokens may be exchanged for a mission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Trust {
    /// The tokens' `iss`.
    pub issuer: String,
    /// The `aud` that a token must have. Default: the gateway's public URL.
    #[serde(default)]
    pub audience: Option<String>,
    /// For each claim, a glob on its whole value, or a list of which one must match. A nested
    /// claim's name is its path, joined with dots.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub claims: Expected,
    /// The issuer's public keys. Default: they are found by OpenID Connect discovery.
    #[serde(default)]
    pub jwks: Option<KeySet>,
}

/// For each claim, the globs of which one must match.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Expected(BTreeMap<String, Vec<String>>);

/// A trust as people write it, in TOML.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrustFile {
    issuer: String,
    /// Relative to the trust file.
    pub jwks_file: Option<String>,
    audience: Option<String>,
    #[serde(default)]
    claims: Expected,
}

/// The holder of a token that a trust accepts.
pub(crate) struct Workload {
    pub claims: Claims,
    /// Stands for the token in the record of those that were used.
    pub token_digest: String,
    pub token_expires_at: Time,
}

impl TrustFile {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        toml::from_str(text).map_err(|why| {
            let before = why.span().map_or(0, |span| span.start);
            let line = text.bytes().take(before).filter(|&byte| byte == b'\n').count() + 1;
            Kind::Invalid.error(format!(
                "Line {line} of the trust cannot be read: {}. Write TOML with an `issuer` and a table `[claims]`.",
                why.message().trim_end()
            ))
        })
    }

    pub fn with_keys(self, jwks: Option<KeySet>) -> Trust {
        Trust { issuer: self.issuer, audience: self.audience, claims: self.claims, jwks }
    }
}

impl Trust {
    /// The trust as it is stored, unless it cannot work or would let in anyone.
    pub fn checked(self) -> Result<Self> {
        let audience = self.audience.map(|audience| audience.trim().to_owned());
        let trust = Self { issuer: self.issuer.trim().to_owned(), audience, ..self };
        trust.check().map(|()| trust)
    }

    fn check(&self) -> Result<()> {
        let Self { issuer, audience, claims: Expected(claims), jwks } = self;
        let invalid = |why: String| Err(Kind::Invalid.error(why));
        let globs = || claims.values().flatten();
        let mut texts = [issuer].into_iter().chain(audience).chain(claims.keys()).chain(globs());
        let is_bad =
            |it: &&String| !(1..=MAX_TEXT).contains(&it.len()) || it.contains(text::is_deceptive);
        if let Some(bad) = texts.find(is_bad) {
            return invalid(format!(
                "The trust has the text {:?}. Give each part 1 to {MAX_TEXT} visible characters.",
                text::cut(bad, 80)
            ));
        }
        if globs().count() > MAX_GLOBS {
            return invalid(format!(
                "A trust has at most {MAX_GLOBS} globs. Use `*`, or a second template."
            ));
        }
        match jwks {
            Some(keys) => keys.check()?,
            None if issuer.parse().is_ok_and(|url| self.may_fetch(&url) && is_bare(&url)) => {}
            None => {
                return invalid(format!(
                    "The keys of {issuer:?} cannot be discovered. Give the issuer as a plain https:// address, or its keys as jwks_file."
                ));
            }
        }
        let narrows = |(name, globs): (&String, &Vec<String>)| {
            !ABOUT_THE_TOKEN.contains(&name.as_str())
                && globs.iter().all(|glob| glob.contains(char::is_alphanumeric))
        };
        if !claims.iter().any(narrows) {
            return invalid(format!(
                "The trust would accept every workload of {issuer}. Under [claims], name at least one claim that only yours have, with more than wildcards."
            ));
        }
        public_issuers::check(issuer, claims).map(drop)
    }

    /// Why strangers or agents may match a trust that is accepted, if they may.
    pub fn warning(&self) -> Option<&'static str> {
        public_issuers::check(&self.issuer, &self.claims.0).ok()?
    }

    pub fn key_source(&self) -> String {
        let stored = |set: &KeySet| format!("{}, stored", text::count(set.keys.len(), "key"));
        self.jwks.as_ref().map_or_else(|| "found by discovery".to_owned(), stored)
    }

    pub fn audience_in_words(&self) -> &str {
        self.audience.as_deref().unwrap_or("the gateway's public URL")
    }

    pub fn claims_in_words(&self) -> impl Iterator<Item = (&str, String)> {
        self.claims.0.iter().map(|(name, globs)| (name.as_str(), globs.join(" or ")))
    }

    /// For the audit log, with a digest in the place of the keys.
    pub fn to_record(&self) -> Value {
        let Self { issuer, audience, claims, jwks } = self;
        let digest = jwks.as_ref().map(|keys| token::digest(json!(keys).to_string()));
        json!({ "issuer": issuer, "audience": audience, "claims": claims, "jwks_digest": digest })
    }

    /// As a trust file, without its keys.
    pub fn to_toml(&self) -> String {
        let Self { issuer, audience, claims, .. } = self.clone();
        toml::to_string(&TrustFile { issuer, jwks_file: None, audience, claims })
            .unwrap_or_default()
    }

    /// Whether keys may come from this address: over TLS, or from loopback for an issuer there.
    pub fn may_fetch(&self, url: &Url) -> bool {
        let is_local = |url: &Url| url.scheme() == "http" && is_loopback(url);
        url.scheme() == "https"
            || (is_local(url) && self.issuer.parse().is_ok_and(|issuer| is_local(&issuer)))
    }

    pub fn has_issuer(&self, issuer: &str) -> bool {
        is_same_address(&self.issuer, issuer)
    }

    /// No refusal says what the trust expects, since anyone can get a token from a public issuer.
    pub fn verify(
        &self,
        template: &str,
        jwt: Jwt,
        keys: &KeySet,
        public_url: &str,
    ) -> Result<Workload> {
        if !self.has_issuer(&jwt.issuer()) || !jwt.is_signed_by(keys) {
            return Err(not_trusted(template, &jwt));
        }
        let compare = format!("Ask an admin to compare: vaubaan template show {template}");
        let (audience, given) = (self.audience.as_deref(), jwt.claims.texts("aud"));
        if !given.iter().any(|it| is_same_address(it, audience.unwrap_or(public_url))) {
            return Err(refusal(format!(
                "The token is for another audience, {}. Get one for the audience in the template's trust, which by default is the gateway's public URL; `vaubaan key exchange` takes it as --audience. {compare}",
                quoted(&given)
            )));
        }
        for (name, globs) in &self.claims.0 {
            let given = jwt.claims.texts(name);
            if !globs.iter().any(|glob| given.iter().any(|value| matches(glob, value))) {
                return Err(Kind::Forbidden.error(format!(
                    "Template {template} does not trust this workload, whose claim {name} is {}. {compare}",
                    quoted(&given)
                )));
            }
        }
        Ok(Workload {
            claims: jwt.claims,
            token_digest: jwt.digest,
            token_expires_at: jwt.expires_at,
        })
    }
}

/// The one refusal for all that a stranger could try, so that it tells nothing of templates or their issuers.
pub(crate) fn not_trusted(template: &str, jwt: &Jwt) -> Error {
    refusal(format!(
        "There is no template {template} that trusts the issuer {} and a key that made the token's signature. \
         Check the name, and ask an admin to compare: vaubaan template show {template}",
        quoted(&[jwt.issuer()])
    ))
}

fn quoted(values: &[String]) -> String {
    match values {
        [] => "missing".to_owned(),
        _ => format!("{:?}", text::cut(&values.join(", "), 200)),
    }
}

fn is_same_address(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

fn is_bare(url: &Url) -> bool {
    url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none()
}

/// `*` stands for any characters, `/` too, and `?` for one. All else stands for itself, as in `dependabot[bot]`.
fn matches(glob: &str, value: &str) -> bool {
    if !glob.contains(['*', '?']) {
        return glob == value;
    }
    let pattern = regex::escape(glob).replace(r"\*", ".*").replace(r"\?", ".");
    regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(value))
}

impl Serialize for Expected {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, globs)| match &globs[..] {
            [only] => (name, Value::from(only.as_str())),
            all => (name, Value::from(all)),
        }))
    }
}

impl<'de> Deserialize<'de> for Expected {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (written, mut all) = (Map::deserialize(deserializer)?, BTreeMap::new());
        for (name, value) in claims::flatten(&written) {
            let globs: Option<Vec<_>> = claims::items(value).iter().map(claims::text_of).collect();
            let fault =
                |what| D::Error::custom(format!("the claim {:?} {what}", text::cut(&name, 80)));
            if ["audience", "jwks_file"].iter().any(|key| name.rsplit('.').next() == Some(key)) {
                return Err(fault("is a setting of the trust; move it above [claims]"));
            }
            let globs = globs.filter(|globs| !globs.is_empty());
            let globs = globs.ok_or_else(|| fault("needs a glob, or a list of them"))?;
            if all.insert(name.clone(), globs).is_some() {
                return Err(fault("is given twice"));
            }
        }
        Ok(Self(all))
    }
}

//! GitHub App credentials: a short-lived token for each repository and kind of access.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use lru::LruCache;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use crate::client::{Identity, Shared};
use crate::http::{Call, Credential, Failure, Signer};
use crate::{Error, RepoName, Repository, lock};

/// A token is replaced this long before it ends, so that no slow push outlives it.
const RENEW_EARLY: Duration = Duration::from_secs(10 * 60);
/// Past this many tokens, the least recently used token is forgotten.
const MAX_TOKENS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// The permission that a call needs. It is displayed in the words of GitHub's settings pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub(crate) enum Access {
    #[strum(to_string = "read access to Contents")]
    Read,
    #[strum(to_string = "write access to Contents")]
    Write,
    #[strum(to_string = "read access to Pull requests")]
    ReadPulls,
    #[strum(to_string = "write access to Pull requests")]
    WritePulls,
    #[strum(to_string = "read access to Checks and Commit statuses")]
    Checks,
}

impl Access {
    fn permissions(self) -> BTreeMap<&'static str, &'static str> {
        match self {
            Self::Read => [("contents", "read")].into(),
            Self::Write => [("contents", "write"), ("workflows", "write")].into(),
            Self::ReadPulls => [("pull_requests", "read")].into(),
            Self::WritePulls => [("contents", "read"), ("pull_requests", "write")].into(),
            Self::Checks => [("checks", "read"), ("statuses", "read")].into(),
        }
    }
}

/// Locked while its token is minted, so that a burst of calls mints one.
type Slot = Arc<tokio::sync::Mutex<Option<Credential>>>;

pub(crate) struct App {
    id: String,
    key: EncodingKey,
    tokens: Mutex<LruCache<(RepoName, Access), Slot>>,
}

/// The App's installation on one repository.
#[derive(Deserialize)]
pub(crate) struct Installation {
    id: u64,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    /// Known after a rename, when the name we hold can no longer narrow a token.
    #[serde(skip)]
    repository_id: Option<u64>,
}

#[derive(Deserialize)]
struct Minted {
    token: String,
    expires_at: jiff::Timestamp,
}

impl App {
    pub fn new(id: &str, key_pem: &SecretString) -> Result<Self, Error> {
        let pem = key_pem.expose_secret().trim_start_matches('\u{feff}').trim();
        let key = EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(bad_key)?;
        let tokens = Mutex::new(LruCache::new(MAX_TOKENS));
        let app = Self { id: id.trim().to_owned(), key, tokens };
        app.jwt()?;
        Ok(app)
    }

    fn jwt(&self) -> Result<Credential, Error> {
        // A minute's margin at each end of GitHub's ten allows for clocks that differ.
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({ "iss": self.id, "iat": now - 60, "exp": now + 9 * 60 });
        let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key);
        Credential::new(&jwt.map_err(bad_key)?.into())
    }

    pub async fn token(
        &self,
        shared: &Shared,
        name: &RepoName,
        access: Access,
    ) -> Result<Credential, Error> {
        let asked = tokio::time::Instant::now();
        let slot = self.slot(name, access);
        let mut held = slot.lock().await;
        if let Some(token) = held.as_ref().filter(|token| token.is_current()) {
            return Ok(token.clone());
        }
        // In an outage, each waiter would otherwise add its own patience to the next one's wait.
        if asked.elapsed() > shared.http.patience.max(Duration::from_secs(1)) {
            return Err(Error::unavailable("GitHub is not issuing tokens to the gateway's App"));
        }
        Ok(held.insert(self.mint(shared, name, access).await?).clone())
    }

    fn slot(&self, name: &RepoName, access: Access) -> Slot {
        lock(&self.tokens).get_or_insert((name.clone(), access), Slot::default).clone()
    }

    pub async fn installation(
        &self,
        shared: &Shared,
        name: &RepoName,
    ) -> Result<Installation, Error> {
        let call = Call::rest(shared.site.api(&format!("repos/{name}/installation")));
        let answer = shared.http.read(&call, self).await;
        let answer = answer.map_err(|failure| explain(name, Access::Read, failure))?;
        let moved = answer.url.path().rsplit_once("/repositories/");
        let repository_id = moved.and_then(|(_, rest)| rest.split('/').next()?.parse().ok());
        Ok(Installation { repository_id, ..answer.json()? })
    }

    async fn mint(
        &self,
        shared: &Shared,
        name: &RepoName,
        access: Access,
    ) -> Result<Credential, Error> {
        let installation = self.installation(shared, name).await?;
        let mut permissions = access.permissions();
        permissions
            .retain(|&key, _| key != "workflows" || installation.permissions.contains_key(key));
        let body = match installation.repository_id {
            Some(id) => json!({ "repository_ids": [id], "permissions": permissions }),
            None => json!({ "repositories": [name.repo()], "permissions": permissions }),
        };
        let url = shared.site.api(&format!("app/installations/{}/access_tokens", installation.id));
        let answer = shared.http.read(&Call::rest(url).json(&body), self).await;
        let minted: Minted = answer.map_err(|failure| explain(name, access, failure))?.json()?;
        let life = jiff::Timestamp::now().duration_until(minted.expires_at);
        let life = Duration::try_from(life).unwrap_or_default().min(Duration::from_secs(3600));
        Credential::minted(&minted.token.into(), life.saturating_sub(RENEW_EARLY).max(life / 2))
    }
}

impl Signer for App {
    async fn credential(&self) -> Result<Option<Credential>, Error> {
        self.jwt().map(Some)
    }
}

impl Repository {
    /// Drops the App's token for `access`, so that the next call sees permissions granted since.
    pub(crate) fn forget_token(&self, access: Access) {
        if let Identity::App(app) = &self.shared.identity {
            lock(&app.tokens).pop(&(self.name.clone(), access));
        }
    }
}

fn bad_key(error: jsonwebtoken::errors::Error) -> Error {
    Error::Refused(format!(
        "The GitHub App's key is not an RSA private key in PEM form ({error}). Generate one on \
         the App's settings page, and name the file in VAUBAAN_GITHUB_APP_KEY_FILE."
    ))
}

fn explain(name: &RepoName, access: Access, failure: Failure) -> Error {
    failure.into_error(|rejection| match rejection.status {
        401 => format!(
            "GitHub does not accept the gateway's App credentials ({rejection}). The gateway's \
             operator must check the App's id, its key and the machine's clock."
        ),
        404 => format!(
            "The gateway's GitHub App is not installed on {name}, or there is no such repository \
             ({rejection}). Check the name, or ask the gateway's operator to install the App there."
        ),
        _ => format!(
            "GitHub gives the gateway's App no token for {name} ({rejection}). The gateway's \
             operator must grant the App {access} there."
        ),
    })
}

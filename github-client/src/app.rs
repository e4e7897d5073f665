//! GitHub App credentials: a short-lived token for each repository and kind of access.

mod watching;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arc_swap::ArcSwap;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use lru::LruCache;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use crate::client::{ClientState, Identity};
use crate::http::{Call, Credential, CredentialSource, Failure, Purpose, Service};
use crate::{Error, RepoName, Repository, Traffic, lock};

/// A token is replaced this long before it expires, so that it cannot expire during a slow push.
const RENEW_EARLY: Duration = Duration::from_secs(10 * 60);
/// Past this many tokens, the least recently used token is forgotten.
const MAX_TOKENS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// The permission that a call needs. It is displayed in the words of GitHub's settings pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
pub(crate) enum Access {
    #[strum(to_string = "read access to Contents")]
    Read,
    #[strum(to_string = "write access to Contents")]
    Write,
    #[strum(to_string = "write access to Administration")]
    Administer,
    #[strum(to_string = "read access to Pull requests")]
    ReadPulls,
    #[strum(to_string = "write access to Pull requests")]
    WritePulls,
    #[strum(to_string = "read access to Checks")]
    Checks,
    #[strum(to_string = "read access to Commit statuses")]
    Statuses,
    #[strum(to_string = "write access to Commit statuses")]
    WriteStatuses,
    #[strum(to_string = "read access to Actions")]
    Actions,
    #[strum(to_string = "write access to Actions")]
    WriteActions,
    #[strum(to_string = "read access to Issues")]
    Issues,
    #[strum(to_string = "read access to Contents")]
    Watch,
}

impl Access {
    /// Whether a credential that is set up well may lack it.
    pub fn is_optional(self) -> bool {
        !matches!(self, Self::Read | Self::Write | Self::ReadPulls | Self::WritePulls)
    }

    pub fn permissions(self) -> BTreeMap<&'static str, &'static str> {
        match self {
            Self::Read => [("contents", "read")].into(),
            Self::Write => [("contents", "write"), ("workflows", "write")].into(),
            Self::Administer => [("administration", "write")].into(),
            Self::ReadPulls => [("pull_requests", "read")].into(),
            Self::WritePulls => [("contents", "read"), ("pull_requests", "write")].into(),
            Self::Checks => [("checks", "read")].into(),
            Self::Statuses => [("statuses", "read")].into(),
            Self::WriteStatuses => [("statuses", "write")].into(),
            Self::Actions => [("actions", "read")].into(),
            Self::WriteActions => [("actions", "write")].into(),
            Self::Watch => [("contents", "read"), ("pull_requests", "read")].into(),
            Self::Issues => [("issues", "read")].into(),
        }
    }
}

/// Holds one cached token. It is locked while a token is minted, so that concurrent calls wait for
/// that token and do not each mint their own.
type TokenCell = Arc<tokio::sync::Mutex<Option<Credential>>>;

pub(crate) struct App {
    id: String,
    key: ArcSwap<EncodingKey>,
    tokens: Mutex<LruCache<(RepoName, Access), TokenCell>>,
    watching: watching::WatchTokens,
}

/// The App's installation on one repository.
#[derive(Deserialize)]
pub(crate) struct Installation {
    id: u64,
    app_slug: Option<String>,
    pub app_id: Option<u64>,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    /// Set only if the repository was renamed. A token must then be requested by repository id,
    /// because GitHub does not accept the former name.
    #[serde(skip)]
    repository_id: Option<u64>,
}

impl Installation {
    /// What to ask for. A permission that `access` can do without is left out if it is not granted.
    fn permissions_for(&self, access: Access) -> BTreeMap<&'static str, &'static str> {
        let spare = if access == Access::Watch { "pull_requests" } else { "workflows" };
        let mut permissions = access.permissions();
        permissions.retain(|&key, _| key != spare || self.permissions.contains_key(key));
        permissions
    }
}

#[derive(Deserialize)]
struct AccessToken {
    token: String,
    expires_at: jiff::Timestamp,
}

impl App {
    pub fn new(id: &str, key_pem: &SecretString) -> Result<Self, Error> {
        let pem = key_pem.expose_secret().trim_start_matches('\u{feff}').trim();
        let key = EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(bad_key)?;
        let tokens = Mutex::new(LruCache::new(MAX_TOKENS));
        let (key, watching) = (ArcSwap::from_pointee(key), watching::WatchTokens::new());
        let app = Self { id: id.trim().to_owned(), key, tokens, watching };
        app.jwt()?;
        Ok(app)
    }

    /// Also drops the tokens that the former key obtained.
    pub fn take_key_of(&self, other: &Self) {
        self.key.store(other.key.load_full());
        lock(&self.tokens).clear();
        self.watching.clear();
    }

    fn jwt(&self) -> Result<Credential, Error> {
        // GitHub allows a JWT ten minutes. Both times are set a minute early, in case this
        // machine's clock is ahead of GitHub's.
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({ "iss": self.id, "iat": now - 60, "exp": now + 9 * 60 });
        let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key.load());
        Credential::new(&jwt.map_err(bad_key)?.into())
    }

    pub async fn token(
        &self,
        state: &ClientState,
        name: &RepoName,
        access: Access,
    ) -> Result<Credential, Error> {
        // A wiki takes the tokens of its repository.
        let (name, started) = (&name.without_wiki(), tokio::time::Instant::now());
        let token_cell = self.token_cell(name, access);
        let mut cached = token_cell.lock().await;
        if let Some(token) = cached.as_ref().filter(|token| token.is_current()) {
            return Ok(token.clone());
        }
        // During an outage, each call that waits for the lock would otherwise retry for its full
        // patience in turn, and the last call would wait for the sum of them all.
        if started.elapsed() > state.http.patience.max(Duration::from_secs(1)) {
            return Err(Error::unavailable("GitHub is not issuing tokens to the gateway's App"));
        }
        Ok(cached.insert(self.mint(state, name, access).await?).clone())
    }

    fn token_cell(&self, name: &RepoName, access: Access) -> TokenCell {
        lock(&self.tokens).get_or_insert((name.clone(), access), TokenCell::default).clone()
    }

    pub async fn installation(
        &self,
        state: &ClientState,
        name: &RepoName,
    ) -> Result<Installation, Error> {
        let found = self.find_installation(state, name, Access::Read).await;
        found.map_err(|failure| explain(name, Access::Read, failure))
    }

    async fn find_installation(
        &self,
        state: &ClientState,
        name: &RepoName,
        access: Access,
    ) -> Result<Installation, Failure> {
        // Any call but the watcher's depends on the installation, whatever permission it needs.
        let access = if access == Access::Watch { access } else { Access::Read };
        let call = Call::rest(state.urls.api(&format!("repos/{name}/installation")));
        let answer = state.http.read(&call, &Minting { app: self, name, access }).await?;
        let moved = answer.url.path().rsplit_once("/repositories/");
        let repository_id = moved.and_then(|(_, rest)| rest.split('/').next()?.parse().ok());
        let installation = Installation { repository_id, ..answer.json()? };
        lock(&self.watching.slug).clone_from(&installation.app_slug);
        Ok(installation)
    }

    async fn mint(
        &self,
        state: &ClientState,
        name: &RepoName,
        access: Access,
    ) -> Result<Credential, Error> {
        let found = self.find_installation(state, name, access).await;
        let installation = found.map_err(|failure| explain(name, Access::Read, failure))?;
        let permissions = installation.permissions_for(access);
        let body = match installation.repository_id {
            Some(id) => json!({ "repository_ids": [id], "permissions": permissions }),
            None => json!({ "repositories": [name.repo()], "permissions": permissions }),
        };
        self.request_token(state, name, access, &installation, &body).await
    }

    async fn request_token(
        &self,
        state: &ClientState,
        name: &RepoName,
        access: Access,
        installation: &Installation,
        body: &serde_json::Value,
    ) -> Result<Credential, Error> {
        let url = state.urls.api(&format!("app/installations/{}/access_tokens", installation.id));
        let answer = state
            .http
            .read(&Call::rest(url).json(body), &Minting { app: self, name, access })
            .await;
        let minted: AccessToken =
            answer.map_err(|failure| explain(name, access, failure))?.json()?;
        let lifetime = jiff::Timestamp::now().duration_until(minted.expires_at);
        let lifetime =
            Duration::try_from(lifetime).unwrap_or_default().min(Duration::from_secs(3600));
        Credential::minted(
            &minted.token.into(),
            lifetime.saturating_sub(RENEW_EARLY).max(lifetime / 2),
        )
    }
}

impl CredentialSource for App {
    async fn credential(&self) -> Result<Option<Credential>, Error> {
        self.jwt().map(Some)
    }

    fn purpose(&self, _: Service) -> Purpose {
        Purpose::new(Traffic::AppTokens, None)
    }
}

/// The App, while it asks for a token for one repository.
struct Minting<'a> {
    app: &'a App,
    name: &'a RepoName,
    access: Access,
}

impl CredentialSource for Minting<'_> {
    async fn credential(&self) -> Result<Option<Credential>, Error> {
        self.app.credential().await
    }

    fn purpose(&self, _: Service) -> Purpose {
        let purpose = Purpose::new(Traffic::AppTokens, Some(self.name));
        let is_watching = self.access == Access::Watch;
        Purpose { is_optional: self.access.is_optional(), is_watching, ..purpose }
    }
}

impl Repository {
    /// Drops the App's token for `access`, so that the next call sees permissions granted since.
    pub(crate) fn forget_token(&self, access: Access) {
        if let Identity::App(app) = &self.state.identity {
            lock(&app.tokens).pop(&(self.name.without_wiki(), access));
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

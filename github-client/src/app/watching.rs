//! The App's tokens for watching: one for each owner, so that their cost does not grow with the
//! number of repositories.

use std::sync::Mutex;
use std::time::Duration;

use lru::LruCache;
use serde_json::json;
use tokio::time::Instant;

use super::{Access, App, MAX_TOKENS, TokenCell, explain};
use crate::client::ClientState;
use crate::http::{Credential, Failure};
use crate::{Error, RepoName, lock};

/// How long an exception is believed.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(3600);

/// Why a repository is not watched with its owner's token.
#[derive(Clone)]
enum Exception {
    /// It has moved, or was added to the installation after that token was made.
    OwnToken,
    NotInstalled(Error),
}

pub(super) struct WatchTokens {
    by_owner: Mutex<LruCache<String, TokenCell>>,
    exceptions: Mutex<LruCache<RepoName, (Instant, Exception)>>,
    pub slug: Mutex<Option<String>>,
}

impl WatchTokens {
    pub fn new() -> Self {
        let (by_owner, exceptions) = (LruCache::new(MAX_TOKENS), LruCache::new(MAX_TOKENS));
        Self { by_owner: by_owner.into(), exceptions: exceptions.into(), slug: Mutex::default() }
    }

    pub fn clear(&self) {
        lock(&self.by_owner).clear();
        lock(&self.exceptions).clear();
    }

    fn exception(&self, name: &RepoName) -> Option<Exception> {
        let (since, exception) = lock(&self.exceptions).get(name)?.clone();
        (since.elapsed() < ASK_AGAIN_AFTER).then_some(exception)
    }

    fn except(&self, name: &RepoName, exception: Exception) {
        lock(&self.exceptions).put(name.clone(), (Instant::now(), exception));
    }
}

impl App {
    /// Whether `login` is the App's own. False until a token has been minted.
    pub fn acts_as(&self, login: &str) -> bool {
        let slug = lock(&self.watching.slug);
        slug.as_ref().is_some_and(|slug| login.eq_ignore_ascii_case(&format!("{slug}[bot]")))
    }

    pub async fn watch_token(
        &self,
        state: &ClientState,
        name: &RepoName,
    ) -> Result<Credential, Error> {
        let name = &name.without_wiki();
        if !self.watches_with_own_token(name)
            && let Some(token) = self.owners_token(state, name).await?
        {
            return Ok(token);
        }
        self.token(state, name, Access::Watch).await
    }

    pub fn watches_with_own_token(&self, name: &RepoName) -> bool {
        matches!(self.watching.exception(&name.without_wiki()), Some(Exception::OwnToken))
    }

    /// Called when GitHub has refused the owner's token for `name`. Returns whether there is another
    /// token to try.
    pub async fn watch_with_own_token(
        &self,
        state: &ClientState,
        name: &RepoName,
    ) -> Result<bool, Error> {
        let name = &name.without_wiki();
        if self.watching.exception(name).is_some() {
            return Ok(false);
        }
        self.watched_installation(state, name).await?;
        self.watching.except(name, Exception::OwnToken);
        Ok(true)
    }

    /// `None` if the repository has moved, so that its installation may be another owner's.
    async fn owners_token(
        &self,
        state: &ClientState,
        name: &RepoName,
    ) -> Result<Option<Credential>, Error> {
        let cell = lock(&self.watching.by_owner)
            .get_or_insert_ref(name.owner(), TokenCell::default)
            .clone();
        let mut cached = cell.lock().await;
        if let Some(token) = cached.as_ref().filter(|token| token.is_current()) {
            return Ok(Some(token.clone()));
        }
        if let Some(Exception::NotInstalled(error)) = self.watching.exception(name) {
            return Err(error);
        }
        let installation = self.watched_installation(state, name).await?;
        if installation.repository_id.is_some() {
            self.watching.except(name, Exception::OwnToken);
            return Ok(None);
        }
        let body = json!({ "permissions": installation.permissions_for(Access::Watch) });
        let token = self.request_token(state, name, Access::Watch, &installation, &body).await?;
        Ok(Some(cached.insert(token).clone()))
    }

    /// Remembers a 404, so that a deleted repository does not cost a REST request at every look.
    async fn watched_installation(
        &self,
        state: &ClientState,
        name: &RepoName,
    ) -> Result<super::Installation, Error> {
        self.find_installation(state, name, Access::Watch).await.map_err(|failure| {
            let is_absent = matches!(&failure, Failure::Rejected(it) if it.status == 404);
            let error = explain(name, Access::Read, failure);
            if is_absent {
                self.watching.except(name, Exception::NotInstalled(error.clone()));
            }
            error
        })
    }
}

//! What a long-running program needs of its client: its troubles, and replacing its credential.

use std::time::Duration;

use tokio::time::timeout;

use crate::client::Identity;
use crate::http::Purpose;
use crate::{Client, Config, Error, RepoName, Traffic, Trouble, TroubleKind};

/// How long GitHub has to answer when it is tried.
const TRY_FOR: Duration = Duration::from_secs(8);

impl Client {
    /// How many calls have failed in this way, each after its retries. It never decreases.
    pub fn error_count(&self, kind: TroubleKind) -> u64 {
        self.0.http.health.count(kind)
    }

    /// The classes of calls that are failing. Sends nothing.
    pub fn troubles(&self) -> Vec<Trouble> {
        self.0.http.health.troubles()
    }

    /// Tries the credential, so that [`Self::troubles`] is up to date: on the REST API if `api`
    /// is true, and on `repository` or else on one that was used lately. Returns false if there
    /// was nothing to try it on.
    pub async fn try_credential(&self, api: bool, repository: Option<RepoName>) -> bool {
        let health = &self.0.http.health;
        let repository = repository.or_else(|| health.repository_to_try());
        let asks_api = api || matches!(self.0.identity, Identity::App(_));
        let read = async {
            let repository = self.repository(repository.as_ref()?);
            repository.refs(&["HEAD"]).await.ok()
        };
        let started = jiff::Timestamp::now();
        let tried =
            timeout(TRY_FOR, async { tokio::join!(self.probe_credential(api), read) }).await;
        if tried.is_err() && self.troubles().iter().all(|trouble| trouble.last_at < started) {
            let traffic = if repository.is_some() { Traffic::GitRead } else { Traffic::Api };
            let purpose = Purpose::new(traffic, repository.as_ref());
            let detail =
                format!("{:#} did not answer (silent for {} s)", self.forge(), TRY_FOR.as_secs());
            health.reporter(purpose, &self.0.urls.web("")).failed(TroubleKind::BadAnswer, detail);
        }
        asks_api || repository.is_some()
    }

    /// Takes the credential and the extra roots from `config`, for all later requests of this
    /// client and its clones. The rest of `config` must be as it was.
    ///
    /// The credential is tried first, as by [`Self::try_credential`]. If GitHub refuses it, nothing
    /// changes. If GitHub does not say, it is taken.
    pub async fn replace_credential(&self, config: Config, api: bool) -> Result<(), Error> {
        let new = Client::for_forge(self.forge(), Config { patience: Duration::ZERO, ..config })?;
        new.try_credential(api, self.0.http.health.repository_to_try()).await;
        let mut troubles = new.troubles().into_iter();
        if let Some(Trouble { detail, .. }) = troubles.find(|it| it.kind == TroubleKind::Credential)
        {
            return Err(Error::Refused(format!(
                "{:#} refuses the new credential ({detail}).",
                self.forge()
            )));
        }
        match (&self.0.identity, &new.0.identity) {
            (Identity::Token(own), Identity::Token(new)) => own.store(new.load_full()),
            (Identity::App(own), Identity::App(new)) => own.take_key_of(new),
            _ => {
                return Err(Error::Refused("A token and an App cannot replace each other.".into()));
            }
        }
        self.0.quotas.forget();
        self.0.http.take_roots_of(&new.0.http);
        self.0.http.forget_credential();
        self.0.storage_clients.forget();
        Ok(())
    }
}

//! The client, its settings, and a handle on one repository.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fmt, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use bytes::Bytes;
use secrecy::SecretString;
use url::Url;

use crate::app::{Access, App};
use crate::http::{Answer, Backoff, BaseUrls, Call, Credential, CredentialSource, Failure, Http};
use crate::http::{Purpose, Quotas, RateLimit, RestMeter, Service, Stats};
use crate::{
    Api, Error, ForgeKind, RepoName, Traffic, lfs::StorageClients, push_queue::PushQueues,
};

/// Where the forge is, and how to talk to it.
#[derive(Clone, Debug)]
pub struct Config {
    /// The web and git address, such as `https://github.com`.
    pub url: Url,
    /// The REST API's address. If `None`, it is derived from `url`.
    pub api_url: Option<Url>,
    /// Who the gateway is at GitHub.
    pub credentials: Credentials,
    /// Certificates to trust beside the system's.
    pub extra_roots_pem: Option<Vec<u8>>,
    /// How long one call keeps retrying.
    pub patience: Duration,
}

/// The gateway's identity at GitHub.
#[derive(Clone, Debug)]
pub enum Credentials {
    /// A personal access token, classic or fine-grained.
    Token(SecretString),
    /// A GitHub App, which mints a narrow token for each repository and kind of call.
    App {
        /// The App's id or client id.
        id: String,
        /// Its private key.
        key_pem: SecretString,
    },
}

pub(crate) enum Identity {
    Token(ArcSwap<Credential>),
    App(Box<App>),
}

pub(crate) struct ClientState {
    pub urls: BaseUrls,
    pub http: Http,
    pub identity: Identity,
    pub push_queues: PushQueues,
    pub storage_clients: StorageClients,
    pub quotas: Quotas,
}

/// A connection to one forge. Cheap to clone.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<ClientState>);

impl Client {
    /// A client for GitHub. Checks the settings, and sends nothing.
    pub fn new(config: Config) -> Result<Self, Error> {
        Self::for_forge(ForgeKind::GitHub, config)
    }

    /// Like [`Self::new`], for any kind of forge.
    pub fn for_forge(forge: ForgeKind, config: Config) -> Result<Self, Error> {
        let urls = BaseUrls::new(forge, config.url, config.api_url)?;
        let identity = match &config.credentials {
            Credentials::Token(token) => {
                Identity::Token(ArcSwap::from_pointee(Credential::new(token)?))
            }
            Credentials::App { id, key_pem } => Identity::App(Box::new(App::new(id, key_pem)?)),
        };
        let http = Http::new(&urls, config.extra_roots_pem.as_deref(), config.patience)?;
        let (push_queues, storage_clients, quotas) = Default::default();
        Ok(Self(Arc::new(ClientState {
            urls,
            http,
            identity,
            push_queues,
            storage_clients,
            quotas,
        })))
    }

    /// The kind of forge that the client was made for.
    pub fn forge(&self) -> ForgeKind {
        self.0.urls.forge
    }

    /// A handle on one repository, which may not exist.
    pub fn repository(&self, name: &RepoName) -> Repository {
        Repository::new(&self.0, name, None)
    }

    /// The address of the repository's web page, without a final slash.
    pub fn web_url(&self, name: &RepoName) -> String {
        match name.is_wiki() {
            true => self.0.urls.web(&format!("{}/wiki", name.without_wiki())).into(),
            false => self.0.urls.web(name.as_str()).into(),
        }
    }

    /// Counts of the client's traffic since the client was made.
    pub fn stats(&self) -> Stats {
        self.0.http.stats()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Client({})", self.0.urls.web(""))
    }
}

/// One repository at the forge. Cheap to clone.
///
/// The methods that [`Api`] has too speak GitHub's REST API. [`Self::api`] gives the forge's own.
#[derive(Clone)]
pub struct Repository {
    pub(crate) state: Arc<ClientState>,
    pub(crate) name: RepoName,
    meter: Arc<RestMeter>,
    pub(crate) is_watching: bool,
    was_redirected: Arc<AtomicBool>,
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Repository({})", self.name)
    }
}

impl Repository {
    fn new(state: &Arc<ClientState>, name: &RepoName, reserve_percent: Option<u8>) -> Self {
        // A token has one quota. An App has one for each installation, that is, for each owner.
        let account = match state.identity {
            Identity::Token(_) => "",
            Identity::App(_) => name.owner(),
        };
        let meter = Arc::new(RestMeter::new(&state.quotas, account, reserve_percent));
        Self {
            state: state.clone(),
            name: name.clone(),
            meter,
            is_watching: false,
            was_redirected: Arc::default(),
        }
    }

    /// The name that this handle was made with.
    pub fn name(&self) -> &RepoName {
        &self.name
    }

    /// The kind of forge that keeps the repository.
    pub fn forge(&self) -> ForgeKind {
        self.state.urls.forge
    }

    /// The forge's REST API, through this handle. `None` if the forge has none.
    pub fn api(&self) -> Option<Box<dyn Api>> {
        self.forge().traits().api.map(|api| api(self.clone()))
    }

    /// The REST quota of this repository's account (the token, or the App's installation), as
    /// GitHub's latest answers gave it. `None` until an answer has given it. Once the reset time
    /// has passed, the whole limit remains. Sends nothing.
    pub fn rate_limit(&self) -> Option<RateLimit> {
        self.meter.rate_limit()
    }

    /// A new handle on this repository that leaves `percent` of the REST quota unused.
    ///
    /// Once the remaining requests, less those in flight, are at or below `percent` of the limit,
    /// the handle's REST requests are not sent and fail with [`Error::Unavailable`]. That includes
    /// further pages, retries and redirects. While the quota is unknown, requests are sent. Git
    /// and LFS requests, and other handles, are not affected.
    pub fn leaving_reserve(&self, percent: u8) -> Repository {
        Self::new(&self.state, &self.name, Some(percent))
    }

    /// How many REST requests this handle and its clones have sent, including each page, retry
    /// and redirect. [`Client::repository`] and [`Self::leaving_reserve`] each start a new count.
    ///
    /// A request is counted once it is answered, fails or is dropped. Requests that use none of
    /// the quota are left out: those that made no connection, and those that mint an App's token.
    pub fn rest_requests(&self) -> u64 {
        self.meter.requests()
    }

    /// Whether GitHub has redirected a read by this handle or its clones, as it does after a rename.
    pub fn was_redirected(&self) -> bool {
        self.was_redirected.load(Relaxed)
    }

    pub(crate) fn git_url(&self, path: &str) -> Url {
        self.state.urls.web(&format!("{}.git/{path}", self.name))
    }

    pub(crate) fn api_url(&self, path: &str) -> Url {
        self.state.urls.api(&format!("repos/{}/{path}", self.name))
    }

    /// The call that reads the repository's own record.
    pub(crate) fn record_call(&self) -> Call<'static> {
        Call::rest(self.state.urls.api(&format!("repos/{}", self.name)))
    }

    /// Sends a call, with retries, and returns as soon as the headers of a 2xx answer arrive.
    pub(crate) async fn send(
        &self,
        access: Access,
        call: &Call<'_>,
        backoff: &mut Backoff,
    ) -> Result<Answer, Failure> {
        self.state
            .http
            .send(call, &RepositoryCredentials { repository: self, access }, backoff)
            .await
    }

    /// Sends a call that is safe to repeat, and reads its whole answer.
    pub(crate) async fn read(
        &self,
        access: Access,
        call: &Call<'_>,
    ) -> Result<Answer<Bytes>, Failure> {
        let answer =
            self.state.http.read(call, &RepositoryCredentials { repository: self, access }).await?;
        self.was_redirected.fetch_or(answer.url != call.url, Relaxed);
        Ok(answer)
    }

    /// What to grant the credential for `access`, in the words of the forge's settings.
    pub(crate) fn grant(&self, access: Access) -> String {
        (self.forge().traits().grant)(access)
    }

    /// Turns the failure of a call that needed `access` to this repository into an error message.
    pub(crate) fn explain(&self, access: Access, failure: Failure) -> Error {
        let (name, forge) = (&self.name, self.forge());
        let access = self.grant(access);
        failure.into_error(|rejection| match rejection.status {
            _ if let Some(why) = rejection.read_only() => format!("At {forge}, {name} {why}"),
            401 => format!(
                "{forge:#} does not accept the gateway's own credential ({rejection}). The \
                 gateway's operator must replace it; `vaubaan doctor` tells how."
            ),
            403 => format!(
                "{forge:#} does not let the gateway's own credential do this in {name} \
                 ({rejection}). The gateway's operator must grant it {access}; `vaubaan doctor \
                 --repo {name}` checks that."
            ),
            404 if name.is_wiki() => format!(
                "{forge:#} has no wiki {name} that the gateway's own credential can see \
                 ({rejection}). A wiki exists only once a person has saved its first page at \
                 {forge}. Ask for that, or check the name."
            ),
            404 => format!(
                "{forge:#} has no repository {name} that the gateway's own credential can see \
                 ({rejection}). Check the name, or ask the gateway's operator to run `vaubaan \
                 doctor --repo {name}`."
            ),
            _ => format!(
                "{forge:#} refused the request for {name} ({rejection}). Put that right and try \
                 again, or ask the gateway's operator."
            ),
        })
    }
}

/// Supplies the credential for calls that need one kind of access to one repository.
struct RepositoryCredentials<'a> {
    repository: &'a Repository,
    access: Access,
}

impl CredentialSource for RepositoryCredentials<'_> {
    async fn credential(&self) -> Result<Option<Credential>, Error> {
        let Repository { state, name, is_watching, .. } = self.repository;
        match &state.identity {
            Identity::Token(token) => Ok(Some(Credential::clone(&token.load()))),
            Identity::App(app) if *is_watching => app.watch_token(state, name).await.map(Some),
            Identity::App(app) => app.token(state, name, self.access).await.map(Some),
        }
    }

    fn purpose(&self, service: Service) -> Purpose {
        let traffic = match (service, self.access) {
            (Service::Git, Access::Write) => Traffic::GitWrite,
            (Service::Git, _) => Traffic::GitRead,
            (Service::Rest, _) => Traffic::Api,
            (Service::Lfs, _) => Traffic::LfsBatch,
        };
        let purpose = Purpose::new(traffic, Some(&self.repository.name));
        let is_watching = self.repository.is_watching;
        Purpose { is_optional: self.access.is_optional(), is_watching, ..purpose }
    }

    fn account(&self) -> &str {
        self.repository.meter.account()
    }

    fn rest_meter(&self) -> Option<&RestMeter> {
        Some(&self.repository.meter)
    }
}

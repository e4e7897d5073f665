//! The handle through which a program runs and controls the stand-in.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    sync::Arc,
};

use tempfile::TempDir;

use crate::{
    Error, Fault, FaultHandle, Permissions, RefMove, Request, Switches,
    access::{Token, random_secret},
    import, repository,
    server::Server,
    state::{BackendState, lock},
};

/// How to start the stand-in.
#[derive(Clone, Debug)]
pub struct Options {
    /// The folder of the repositories, each at `OWNER/NAME.git`; those already there are served.
    /// By default a temporary one, removed when the stand-in stops.
    pub root: Option<PathBuf>,
    /// By default a free port on loopback.
    pub listen: SocketAddr,
    /// The token that may do everything. By default a random one.
    pub token: String,
    /// The git program. By default the one on `PATH`.
    pub git: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        let listen = (Ipv4Addr::LOCALHOST, 0).into();
        Self { root: None, listen, token: random_secret("ghp_", 36), git: crate::git::on_path() }
    }
}

/// A running stand-in. It has its own threads, so sync and async code use it alike, and it stops when dropped.
pub struct Backend {
    pub(crate) state: Arc<BackendState>,
    // Fields are dropped in order, so the server stops before its folder is removed.
    _server: Option<Server>,
    _temporary_root: Option<TempDir>,
}

impl Backend {
    /// Starts serving; requests are accepted as soon as this returns.
    pub fn start(options: Options) -> Result<Self, Error> {
        let listener = TcpListener::bind(options.listen)
            .map_err(|error| Error::Listen(options.listen, error))?;
        let (root, temporary_root) = match options.root {
            Some(root) => (root, None),
            None => {
                let folder = TempDir::with_prefix("test-backend-")?;
                (folder.path().into(), Some(folder))
            }
        };
        let url = format!("http://{}", listener.local_addr()?);
        let state = Arc::new(BackendState::open(&root, &options.git, url, options.token)?);
        state.set_reset_point()?;
        Ok(Self {
            _server: Some(Server::start(listener, state.clone())?),
            state,
            _temporary_root: temporary_root,
        })
    }

    /// A second handle on a running stand-in, for the control API. Dropping it stops nothing.
    pub(crate) fn attach(state: Arc<BackendState>) -> Self {
        Self { state, _server: None, _temporary_root: None }
    }

    /// Makes the repositories and switches, as they are now, what `POST /_control/reset` goes back
    /// to. Until this is called, a reset goes back to what [`Backend::start`] found.
    pub fn set_reset_point(&self) -> Result<(), Error> {
        self.state.set_reset_point()
    }

    /// `http://127.0.0.1:PORT`. Git is at `/OWNER/NAME.git`, and the REST API under `/api/v3`.
    pub fn url(&self) -> String {
        self.state.url.clone()
    }

    /// The token that may do everything, workflows included.
    pub fn token(&self) -> String {
        self.state.token.clone()
    }

    /// The git URL of a repository, with `token` in it.
    pub fn remote(&self, repository: &str, token: &str) -> String {
        format!(
            "{}/{repository}.git",
            self.state.url.replacen("://", &format!("://x-access-token:{token}@"), 1)
        )
    }

    /// Makes another token, for the person `login`.
    pub fn add_token(&self, login: &str, permissions: Permissions) -> String {
        self.state.add_token(Token::personal(random_secret("ghp_", 36), login, permissions))
    }

    /// Sets the permissions of a token, which may be the one from [`Backend::token`]. A revoked
    /// token becomes valid again.
    pub fn set_permissions(&self, token: &str, permissions: Permissions) {
        let mut tokens = lock(&self.state.tokens);
        let new = || Token::personal(token.into(), "operator", Permissions::all());
        tokens.entry(token.into()).or_insert_with(new).permissions = permissions;
    }

    /// Revokes a token, so that requests with it are refused.
    pub fn revoke_token(&self, token: &str) {
        lock(&self.state.tokens).remove(token);
    }

    /// Makes an empty bare repository named `OWNER/NAME`, and returns its folder.
    ///
    /// `OWNER/NAME.wiki` is the wiki of that repository. Git serves it, and the REST API does not.
    pub fn create_repository(&self, name: &str, default_branch: &str) -> Result<PathBuf, Error> {
        self.state.add_repository(name, |git| repository::initialize(git, default_branch))
    }

    /// Copies the branches, tags and HEAD of a local repository, and returns the copy's folder.
    ///
    /// A detached HEAD becomes the default branch. A shallow history is rewritten to begin at its oldest commits.
    pub fn import_repository(&self, name: &str, source: &Path) -> Result<PathBuf, Error> {
        self.state.add_repository(name, |git| import::copy(source, git))
    }

    /// Renames a repository. Its former name redirects, and its folder stays where it is.
    pub fn rename_repository(&self, from: &str, to: &str) -> Result<(), Error> {
        self.state.rename_repository(from, to)
    }

    /// The folder of a repository.
    pub fn repository_path(&self, name: &str) -> Result<PathBuf, Error> {
        Ok(self.state.repository(name)?.git.dir().into())
    }

    /// Every ref of a repository, by full name, with its id.
    pub fn refs(&self, repository: &str) -> Result<BTreeMap<String, String>, Error> {
        self.state.repository(repository)?.refs()
    }

    /// Whether a repository stores this object, reachable or not.
    pub fn has_object(&self, repository: &str, id: &str) -> Result<bool, Error> {
        Ok(self
            .state
            .repository(repository)?
            .git
            .bytes(&["cat-file", "-e", "--end-of-options", id])
            .is_ok())
    }

    /// Every move of a ref by a push or the REST API, oldest first, deletions included.
    pub fn ref_log(&self, repository: &str) -> Result<Vec<RefMove>, Error> {
        Ok(self.state.repository(repository)?.moves())
    }

    /// The length of [`ref_log`](Self::ref_log), without copying the log.
    pub fn move_count(&self, repository: &str) -> Result<usize, Error> {
        Ok(self.state.repository(repository)?.move_count())
    }

    /// The id of the ref with the full name `name`, read without starting git.
    pub fn tip(&self, repository: &str, name: &str) -> Result<Option<String>, Error> {
        Ok(self.state.repository(repository)?.tips([name]).remove(name))
    }

    /// The logged requests, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.state.log).requests()
    }

    /// Empties the request log.
    pub fn clear_requests(&self) {
        lock(&self.state.log).clear();
    }

    /// Changes switches, for the requests that arrive from now on.
    pub fn switch(&self, change: impl FnOnce(&mut Switches)) {
        change(&mut lock(&self.state.switches));
    }

    /// Adds a fault. If several faults select a request, only the oldest is applied.
    pub fn inject(&self, fault: Fault) -> FaultHandle {
        lock(&self.state.faults).add(fault)
    }

    /// Ends every fault, and resumes the requests that faults have paused.
    pub fn clear_faults(&self) {
        lock(&self.state.faults).clear();
    }
}

//! The handle through which a program runs and steers the stand-in.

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
    site::{Site, lock},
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
        Self { root: None, listen, token: random_secret("ghp_", 36), git: "git".into() }
    }
}

/// A running stand-in. It has its own threads, so sync and async code use it alike, and it stops when dropped.
pub struct Backend {
    pub(crate) site: Arc<Site>,
    // In this order, so that the server stops before its folder goes.
    _server: Server,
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
        let site = Arc::new(Site::open(&root, &options.git, url, options.token)?);
        Ok(Self {
            _server: Server::start(listener, site.clone())?,
            site,
            _temporary_root: temporary_root,
        })
    }

    /// `http://127.0.0.1:PORT`. Git is at `/OWNER/NAME.git`, and the REST API under `/api/v3`.
    pub fn url(&self) -> String {
        self.site.url.clone()
    }

    /// The token that may do everything, workflows included.
    pub fn token(&self) -> String {
        self.site.token.clone()
    }

    /// The git URL of a repository, with `token` in it.
    pub fn remote(&self, repository: &str, token: &str) -> String {
        format!(
            "{}/{repository}.git",
            self.site.url.replacen("://", &format!("://x-access-token:{token}@"), 1)
        )
    }

    /// Makes another token, for the person `login`.
    pub fn add_token(&self, login: &str, permissions: Permissions) -> String {
        self.site.add_token(Token::personal(random_secret("ghp_", 36), login, permissions))
    }

    /// Changes what a token may do, the first one included; a revoked token works again.
    pub fn set_permissions(&self, token: &str, permissions: Permissions) {
        let mut tokens = lock(&self.site.tokens);
        let new = || Token::personal(token.into(), "operator", Permissions::all());
        tokens.entry(token.into()).or_insert_with(new).permissions = permissions;
    }

    /// Makes a token worthless.
    pub fn revoke_token(&self, token: &str) {
        lock(&self.site.tokens).remove(token);
    }

    /// Makes an empty bare repository named `OWNER/NAME`, and returns its folder.
    pub fn create_repository(&self, name: &str, default_branch: &str) -> Result<PathBuf, Error> {
        self.site.add_repository(name, |git| repository::initialize(git, default_branch))
    }

    /// Copies the branches, tags and HEAD of a local repository, and returns the copy's folder.
    ///
    /// A detached HEAD becomes the default branch. A shallow history is rewritten to begin at its oldest commits.
    pub fn import_repository(&self, name: &str, source: &Path) -> Result<PathBuf, Error> {
        self.site.add_repository(name, |git| import::copy(source, git))
    }

    /// Renames a repository. Its former name redirects, and its folder stays where it is.
    pub fn rename_repository(&self, from: &str, to: &str) -> Result<(), Error> {
        self.site.rename_repository(from, to)
    }

    /// The folder of a repository.
    pub fn repository_path(&self, name: &str) -> Result<PathBuf, Error> {
        Ok(self.site.repository(name)?.git.dir().into())
    }

    /// Every ref of a repository, by full name, with its id.
    pub fn refs(&self, repository: &str) -> Result<BTreeMap<String, String>, Error> {
        self.site.repository(repository)?.refs()
    }

    /// Whether a repository stores this object, reachable or not.
    pub fn has_object(&self, repository: &str, id: &str) -> Result<bool, Error> {
        Ok(self
            .site
            .repository(repository)?
            .git
            .bytes(&["cat-file", "-e", "--end-of-options", id])
            .is_ok())
    }

    /// Every move of a ref by a push or the REST API, oldest first, deletions included.
    pub fn ref_log(&self, repository: &str) -> Result<Vec<RefMove>, Error> {
        Ok(self.site.repository(repository)?.moves())
    }

    /// The logged requests, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.site.log).requests()
    }

    /// Empties the request log.
    pub fn clear_requests(&self) {
        lock(&self.site.log).clear();
    }

    /// Changes switches, for the requests that arrive from now on.
    pub fn switch(&self, change: impl FnOnce(&mut Switches)) {
        change(&mut lock(&self.site.switches));
    }

    /// Adds a fault. Of those that would strike a request, only the oldest does.
    pub fn inject(&self, fault: Fault) -> FaultHandle {
        lock(&self.site.faults).add(fault)
    }

    /// Releases every fault.
    pub fn clear_faults(&self) {
        lock(&self.site.faults).clear();
    }
}

//! What the gateway needs of the host that keeps the repositories: refs, objects, sending, and an API if it has one.

mod api;
mod lock;
mod objects;
mod send;
mod upkeep;
mod watch;

use std::path::PathBuf;

use bytes::Bytes;
pub(crate) use github_client::{
    ByteStream, Check, Checks, Comment, Comments, Issue, Job, JobLog, LfsObject, LfsOperation,
    LfsStatus, PullRequest, PullRequestEdit, PullRequestState, Run,
};
use github_client::{Client, Repository};
use pack_review::Cache;

pub(crate) use api::{Api, Comparison};
pub(crate) use send::Sent;
pub(crate) use watch::Watched;

use crate::domain::{
    Error, ForgeKind, Kind, RepoName, RepoPages, Result,
    refs::{Listing, Refs, Scope},
};

#[derive(Clone)]
pub(crate) struct Forge {
    client: Client,
    has_api: bool,
    /// Commits and trees that reviews have seen.
    cache: Cache,
    /// Where packs are written while they are read.
    scratch: PathBuf,
}

/// One repository at the forge.
#[derive(Clone)]
pub(crate) struct Remote {
    repository: Repository,
    forge: Forge,
}

impl Forge {
    pub fn new(
        kind: ForgeKind,
        config: github_client::Config,
        has_api: bool,
        cache: Cache,
        scratch: PathBuf,
    ) -> anyhow::Result<Self> {
        Ok(Self { client: Client::for_forge(kind, config)?, has_api, cache, scratch })
    }

    pub fn kind(&self) -> ForgeKind {
        self.client.forge()
    }

    /// Whether the gateway uses its API. Otherwise the gateway speaks only git.
    pub fn has_api(&self) -> bool {
        self.has_api
    }

    pub fn remote(&self, name: &RepoName) -> Remote {
        Remote { repository: self.client.repository(name), forge: self.clone() }
    }

    pub fn pages(&self, name: &RepoName) -> RepoPages {
        RepoPages { forge: self.kind(), home: self.client.web_url(name), is_wiki: name.is_wiki() }
    }

    /// Counts of requests, retries and waits, for metrics.
    pub fn stats(&self) -> github_client::Stats {
        self.client.stats()
    }
}

impl Remote {
    pub fn kind(&self) -> ForgeKind {
        self.forge.kind()
    }

    /// `None` if the gateway uses no API here.
    fn api_of(&self, handle: &Repository) -> Option<Box<dyn github_client::Api>> {
        handle.api().filter(|_| self.forge.has_api)
    }

    /// The refs whose names start with one of `prefixes`, and `HEAD`.
    pub async fn refs(&self, prefixes: &[&str]) -> Result<Refs> {
        Ok(self.repository.refs(prefixes).await?.into())
    }

    /// The refs in `scope`, or all that can be pushed if the default branch has no commit.
    pub async fn listing(&self, scope: &Scope) -> Result<Listing> {
        if !scope.is_whole() {
            let refs =
                Refs::from(self.repository.refs_and_default_branch(&scope.prefixes()).await?);
            if refs.head.as_ref().is_some_and(|default| refs.tip(default).is_some()) {
                return Ok(Listing { scope: scope.clone(), refs });
            }
        }
        let scope = Scope::whole();
        Ok(Listing { refs: self.refs(&scope.prefixes()).await?, scope })
    }

    pub async fn advertise_upload_pack(&self, v2: bool) -> Result<ByteStream> {
        Ok(self.repository.advertise_upload_pack(v2).await?)
    }

    pub async fn upload_pack(&self, v2: bool, request: Bytes) -> Result<ByteStream> {
        Ok(self.repository.upload_pack(v2, request).await?)
    }

    pub async fn lfs_batch(
        &self,
        operation: LfsOperation,
        objects: &[LfsObject],
    ) -> Result<Vec<LfsStatus>> {
        self.repository.lfs_batch(operation, objects).await.map_err(or_not_found)
    }

    pub async fn lfs_download(&self, object: &LfsObject) -> Result<ByteStream> {
        self.repository.lfs_download(&object.oid, object.size).await.map_err(or_not_found)
    }

    pub async fn lfs_upload(&self, object: &LfsObject, content: ByteStream) -> Result<()> {
        Ok(self.repository.lfs_upload(&object.oid, object.size, content).await?)
    }
}

/// A client must hear that what it named does not exist as such, and not as a fault of the forge.
fn or_not_found(error: github_client::Error) -> Error {
    match error {
        github_client::Error::Missing(message) => Kind::NotFound.error(message),
        other => other.into(),
    }
}

impl From<github_client::Refs> for Refs {
    fn from(github_client::Refs { head, refs }: github_client::Refs) -> Self {
        Self { head, tips: refs.into_iter().map(|(name, found)| (name, found.id.into())).collect() }
    }
}

impl From<github_client::Error> for Error {
    fn from(cause: github_client::Error) -> Self {
        use github_client::Error::{Lost, Missing, Refused, Unavailable};
        let kind = match cause {
            Refused(_) | Missing(_) => Kind::Upstream,
            Unavailable(_) | Lost(_) => Kind::Unavailable,
        };
        kind.error(cause.to_string())
    }
}

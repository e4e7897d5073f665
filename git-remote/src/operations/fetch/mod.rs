//! Clone, fetch and ls-remote, relayed from the forge as streams.

mod capabilities;
mod listings;
mod log;
mod share;

use std::sync::Arc;

use bytes::Bytes;
use pack_review::Oid;
use serde_json::json;

pub(crate) use capabilities::Capabilities;
pub(crate) use listings::Listings;
pub(crate) use log::ReadLog;
pub(crate) use share::SharedClones;

pub(crate) use crate::forge::ByteStream;
use crate::{
    domain::{Agent, RepoName, Result},
    forge::Forge,
    operations::watch::Watcher,
};

/// What the gateway needs to know of an upload-pack request.
#[derive(Default)]
pub(crate) struct FetchRequest {
    /// The client speaks protocol version 2.
    pub v2: bool,
    pub want_count: usize,
    pub first_wants: Vec<Oid>,
    /// A partial clone's wants may be any objects, where others' are tips.
    pub filters: bool,
    /// For a clone: the digest of the request without the lines that only name the client.
    /// A clone has nothing to negotiate, so its answer depends on that alone.
    pub clone_digest: Option<String>,
    pub body: Bytes,
}

pub(crate) struct Fetches {
    pub forge: Forge,
    pub reads: Arc<ReadLog>,
    pub capabilities: Capabilities,
    pub clones: Arc<SharedClones>,
    pub watcher: Option<Arc<Watcher>>,
}

impl Fetches {
    pub async fn advertise(
        &self,
        agent: &Agent,
        repository: &RepoName,
        v2: bool,
    ) -> Result<ByteStream> {
        self.reads.add(agent, repository, None, Vec::new()).await?;
        let remote = self.forge.remote(repository);
        // While calls fail, the client hears of it at its first request, with a status that says so.
        match v2 && self.forge.troubles().is_empty() {
            true => self.capabilities.of(&remote, repository).await,
            false => remote.advertise_upload_pack(v2).await,
        }
    }

    pub async fn fetch(
        &self,
        agent: &Agent,
        repository: &RepoName,
        request: FetchRequest,
    ) -> Result<ByteStream> {
        let detail = json!({ "want_count": request.want_count, "wants": request.first_wants });
        let entry = (request.want_count > 0).then(|| agent.audit("git.fetch").detail(detail));
        let tips = if request.filters { Vec::new() } else { request.first_wants.clone() };
        self.reads.add(agent, repository, entry, tips).await?;
        let remote = self.forge.remote(repository);
        let answer = match self.clones.join(&remote, repository, &request).await {
            Some(reader) => reader.stream().await?,
            None => remote.upload_pack(request.v2, request.body).await?,
        };
        if let Some(watcher) = &self.watcher {
            watcher.note_fetch(repository);
        }
        Ok(answer)
    }
}

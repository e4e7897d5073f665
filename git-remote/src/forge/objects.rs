//! A repository's objects as `pack-review` asks for them: by blocking calls, from the thread that a review runs on.

use std::{collections::BTreeSet, fs::File, io::Write, sync::Arc};

use futures_util::TryStreamExt;
use github_client::Repository;
use pack_review::{Fetch, Filter, Oid, Source, Upstream, UpstreamError};
use tokio::runtime::Handle;

use super::Remote;
use crate::domain::Result;

impl Remote {
    pub fn objects(&self) -> Source {
        Source {
            upstream: Arc::new(Blocking {
                repository: self.repository.clone(),
                runtime: Handle::current(),
            }),
            cache: self.forge.cache.clone(),
            repository: self.repository.name().to_string(),
            scratch: self.forge.scratch.clone(),
        }
    }

    /// Those of `commits` that the forge has, perhaps without the ancestors of others among them.
    pub async fn has(&self, commits: &[Oid]) -> Result<Vec<Oid>> {
        Ok(convert(&self.repository.has(&convert(commits)).await?))
    }

    /// A commit that reaches all of `tips`, and the pack that brings it.
    pub fn commit_keeping(&self, tips: &BTreeSet<Oid>) -> Result<Option<(Oid, File)>> {
        Ok(pack_review::commit_keeping(tips, &self.forge.scratch)?)
    }

    pub async fn is_ancestor(&self, ancestor: Oid, of: Oid) -> Result<bool> {
        let objects = self.objects();
        Ok(tokio::task::spawn_blocking(move || pack_review::is_ancestor(ancestor, of, objects))
            .await??)
    }
}

struct Blocking {
    repository: Repository,
    runtime: Handle,
}

impl Upstream for Blocking {
    fn fetch(&self, ask: &Fetch, pack: &mut dyn Write) -> Result<(), UpstreamError> {
        let ask = github_client::Fetch {
            wants: convert(&ask.wants),
            haves: convert(&ask.haves),
            depth: ask.depth,
            filter: match ask.filter {
                Filter::NoBlobs => github_client::Filter::NoBlobs,
                Filter::NoTrees => github_client::Filter::NoTrees,
            },
        };
        let broke = |cause: std::io::Error| {
            UpstreamError::Unavailable(format!(
                "Fetching from {} broke off ({cause}). Try again in a minute.",
                self.repository.forge()
            ))
        };
        self.runtime.block_on(async {
            let mut stream = self.repository.fetch(&ask).await.map_err(failed)?;
            while let Some(bytes) = stream.try_next().await.map_err(broke)? {
                pack.write_all(&bytes).map_err(broke)?;
            }
            Ok(())
        })
    }

    fn has(&self, commits: &[Oid]) -> Result<Vec<Oid>, UpstreamError> {
        Ok(convert(&self.runtime.block_on(self.repository.has(&convert(commits))).map_err(failed)?))
    }
}

/// Between the two crates' id types.
pub(super) fn convert<A: Copy, B: From<A>>(ids: &[A]) -> Vec<B> {
    ids.iter().map(|&id| id.into()).collect()
}

fn failed(error: github_client::Error) -> UpstreamError {
    match error {
        github_client::Error::Missing(message) => UpstreamError::Missing(message),
        other => UpstreamError::Unavailable(other.to_string()),
    }
}

//! Git LFS, streamed through the gateway. A client may transfer without a batch, so each transfer makes every check.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use aws_lc_rs::digest;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

pub(crate) use crate::forge::{LfsObject, LfsOperation, LfsStatus};

use super::fetch::ReadLog;
use crate::{
    domain::{Agent, Error, Kind, RepoName, Result, meter::Meter, text},
    forge::{ByteStream, Forge},
    store::{self, Conn, Store, Tx},
};

pub(crate) struct Lfs {
    pub store: Store,
    pub forge: Forge,
    pub reads: Arc<ReadLog>,
}

impl Lfs {
    /// Counts a batch or an upload, which also bounds what it can add to the audit log.
    pub async fn count(&self, agent: &Agent, repository: &RepoName) -> Result<()> {
        self.reads.add(agent, repository, None, Vec::new()).await
    }

    /// What the forge says of each object. An upload's limits are checked here too, so that
    /// git-lfs shows the reason before it sends.
    pub async fn batch(
        &self,
        agent: &Agent,
        repository: &RepoName,
        operation: LfsOperation,
        objects: &[LfsObject],
    ) -> Result<Vec<LfsStatus>> {
        let remote = self.forge.remote(repository);
        if operation == LfsOperation::Download {
            return remote.lfs_batch(operation, objects).await;
        }
        let allowed = check_uploads(&mut self.store.read().await?, agent, 0).await;
        self.record_refusal(agent, repository, None, allowed).await?;
        let statuses = remote.lfs_batch(operation, objects).await?;
        let wanted =
            objects.iter().zip(&statuses).filter(|(_, status)| **status == LfsStatus::NeedsUpload);
        let sizes = Vec::from_iter(wanted.map(|(object, _)| object.size));
        let fits = async {
            let Some(&largest) = sizes.iter().max() else { return Ok(()) };
            let (mut conn, meter) =
                (self.store.read().await?, Meter::lfs_bytes(&agent.policy.limits));
            check_uploads(&mut conn, agent, largest).await?;
            let usage = store::meters::usage(&mut conn, &agent.mission.name, meter).await?;
            meter
                .spend(usage, sizes.iter().copied().fold(0, u64::saturating_add), conn.now())
                .map(drop)
        };
        self.record_refusal(agent, repository, None, fits.await).await.map(|()| statuses)
    }

    pub async fn download(
        &self,
        agent: &Agent,
        repository: &RepoName,
        object: &LfsObject,
    ) -> Result<ByteStream> {
        self.reads
            .add(
                agent,
                repository,
                Some(agent.audit("lfs.download").detail(json!(object))),
                Vec::new(),
            )
            .await?;
        self.forge.remote(repository).lfs_download(object).await
    }

    /// The forge gets the last bytes only once the stream has ended well, so a failed check leaves it nothing to keep.
    pub async fn upload(
        &self,
        agent: &Agent,
        repository: &RepoName,
        object: &LfsObject,
        content: ByteStream,
    ) -> Result<()> {
        let upload = async {
            let mut tx = self.store.write().await?;
            check_uploads(&mut tx, agent, object.size).await?;
            store::meters::spend(
                &mut tx,
                &agent.mission.name,
                Meter::lfs_bytes(&agent.policy.limits),
                object.size,
            )
            .await?;
            // Recorded before the first byte leaves, so that no crash can hide an upload.
            record(tx, agent, repository, "lfs.upload", json!(object)).await?;
            let upload = Upload {
                store: self.store.clone(),
                agent: agent.clone(),
                repository: repository.clone(),
                object: object.clone(),
                content,
                hash: digest::Context::new(&digest::SHA256),
                length: 0,
            };
            let fault = Arc::new(OnceLock::new());
            let noted = fault.clone();
            let checked = stream::try_unfold(upload, Upload::next)
                .map_err(move |why: Error| io::Error::other(noted.get_or_init(|| why).clone()));
            let sent = self.forge.remote(repository).lfs_upload(object, checked.boxed()).await;
            sent.map_err(|cause| fault.get().cloned().unwrap_or(cause))
        };
        self.record_refusal(agent, repository, Some(&object.oid), upload.await).await
    }

    /// If `outcome` is an error, records that an upload was not stored, and why.
    async fn record_refusal(
        &self,
        agent: &Agent,
        repository: &RepoName,
        oid: Option<&str>,
        outcome: Result<()>,
    ) -> Result<()> {
        if let Err(why) = &outcome {
            let detail = json!({ "oid": oid, "reason": why.message });
            record(self.store.write().await?, agent, repository, "lfs.refused", detail).await?;
        }
        outcome
    }
}

async fn record(
    mut tx: Tx,
    agent: &Agent,
    repository: &RepoName,
    action: &str,
    detail: serde_json::Value,
) -> Result<()> {
    store::audit::record(&mut tx, agent.audit(action).repository(repository).detail(detail))
        .await?;
    tx.commit().await
}

/// Whether the mission may upload an object of this size just now.
async fn check_uploads(conn: &mut Conn, agent: &Agent, size: u64) -> Result<()> {
    if !agent.policy.may_write() || !agent.policy.lfs {
        return Err(Kind::Forbidden.error(format!(
            "The policy of mission {} does not allow LFS uploads. Leave the file out, or ask an admin.",
            agent.mission.name
        )));
    }
    store::shared::pause(conn).await?.check()?;
    let limit = agent.policy.limits.lfs_file_size;
    if size <= limit {
        return Ok(());
    }
    Err(Kind::Limit.error(format!(
        "The LFS object has {} where the mission's lfs_file_size is {}. Leave it out, or ask an admin to raise the limit.",
        text::size(size),
        text::size(limit)
    )))
}

/// An upload on its way to the forge.
struct Upload {
    store: Store,
    agent: Agent,
    repository: RepoName,
    object: LfsObject,
    content: ByteStream,
    hash: digest::Context,
    length: u64,
}

impl Upload {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        let LfsObject { oid, size } = &self.object;
        let corrupt = |how: &str| {
            Kind::Invalid.error(format!(
                "LFS object {oid} {how}, and was not stored. Run git lfs fsck, then push again."
            ))
        };
        let piece = self.content.try_next().await.map_err(|_| corrupt("was cut short"))?;
        self.length += piece.as_ref().map_or(0, |piece| piece.len() as u64);
        if self.length > *size || (piece.is_none() && self.length < *size) {
            return Err(corrupt(&format!("is not {size} bytes long")));
        }
        if let Some(piece) = piece {
            self.hash.update(&piece);
            return Ok(Some((piece, self)));
        }
        if hex::encode(self.hash.finish()) != *oid {
            return Err(corrupt("does not match its id"));
        }
        // An upload can take hours, and must not outlast a stop or a pause.
        let mut conn = self.store.read().await?;
        let key = store::missions::key(&mut conn, &self.agent.key.id).await?;
        let agent = store::missions::agent(&mut conn, key).await?;
        agent.may_reach(&self.repository)?;
        check_uploads(&mut conn, &agent, 0).await.map(|()| None)
    }
}

//! Whether LFS objects can travel between the gateway and GitHub's storage.

use futures_util::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};

use super::{Finding, Probe, ensure};
use crate::{LfsObject, Repository};

const FIX: &str = "Only missions that use Git LFS need this. Turn LFS on for the repository, and let \
    the gateway reach its storage host. If that is a private address, the forge's own links must name the \
    host of VAUBAAN_GITHUB_URL. Check HTTPS_PROXY and VAUBAAN_EXTRA_ROOTS.";

impl Repository {
    /// Writes nothing.
    pub(super) async fn probe_lfs(&self) -> Probe {
        let origin = self.reach_lfs_storage(&new_object().0).await;
        let finding =
            origin.map(|origin| format!("LFS objects are stored at {origin}, which answers."));
        Probe::optional("lfs", finding.map_err(String::from)).or_fix(FIX)
    }

    /// Leaves one tiny object at GitHub, which has no way to delete it.
    pub(super) async fn probe_lfs_transfer(&self) -> Probe {
        Probe::optional("lfs-transfer", self.upload_and_download().await).or_fix(FIX)
    }

    async fn upload_and_download(&self) -> Finding {
        let (LfsObject { oid, size }, content) = new_object();
        self.lfs_upload(&oid, size, stream::iter([Ok(content.clone().into())]).boxed()).await?;
        let pieces = self.lfs_download(&oid, size).await?.map_ok(Vec::from);
        let downloaded = pieces.try_concat().await.map_err(|error| error.to_string())?;
        ensure(downloaded == content, "An LFS object came back with other content.")?;
        Ok("An LFS object was uploaded and downloaded.".into())
    }
}

/// An object that no repository has yet, and its content.
fn new_object() -> (LfsObject, Vec<u8>) {
    let content = format!("vaubaan doctor {:032x}\n", fastrand::u128(..)).into_bytes();
    let oid = Sha256::digest(&content).iter().map(|byte| format!("{byte:02x}")).collect();
    (LfsObject { oid, size: content.len() as u64 }, content)
}

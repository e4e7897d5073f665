//! Git LFS. Each transfer asks the batch API for its own signed link, so the caller keeps no state
//! between calls and never sees a link.

mod address;
mod transfer;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::app::Access;
use crate::http::{Call, printable};
use crate::{ByteStream, Error, Repository};
use transfer::Link;
pub(crate) use transfer::{StorageClients, client_for_link};

/// The most objects that GitHub takes in one batch request.
const BATCH_SIZE: usize = 100;

/// The direction of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LfsOperation {
    /// From GitHub.
    Download,
    /// To GitHub.
    Upload,
}

/// An LFS object, as its pointer file names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LfsObject {
    /// The SHA-256 of its content, in hex.
    pub oid: String,
    /// Its length in bytes.
    pub size: u64,
}

/// What GitHub says of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LfsStatus {
    /// GitHub has the object.
    Present,
    /// GitHub lacks the object, and would accept an upload.
    NeedsUpload,
    /// The object cannot be transferred.
    Failed {
        /// An HTTP status, such as 404.
        code: u16,
        /// GitHub's message.
        message: String,
    },
}

#[derive(Deserialize)]
struct Batch {
    objects: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    oid: String,
    actions: Option<Actions>,
    error: Option<ObjectError>,
}

#[derive(Default, Deserialize)]
struct Actions {
    download: Option<Link>,
    upload: Option<Link>,
    verify: Option<Link>,
}

#[derive(Deserialize)]
struct ObjectError {
    code: u16,
    message: String,
}

impl Repository {
    /// The status of each of `objects`, in their order.
    pub async fn lfs_batch(
        &self,
        operation: LfsOperation,
        objects: &[LfsObject],
    ) -> Result<Vec<LfsStatus>, Error> {
        let mut statuses = Vec::with_capacity(objects.len());
        for chunk in objects.chunks(BATCH_SIZE) {
            let entries = self.batch(operation, chunk).await?;
            statuses.extend(chunk.iter().map(|object| status(operation, entries.get(&object.oid))));
        }
        Ok(statuses)
    }

    /// An object's content. The stream fails unless it is `size` bytes long.
    pub async fn lfs_download(&self, oid: &str, size: u64) -> Result<ByteStream, Error> {
        let link = self.actions(LfsOperation::Download, oid, size).await?.download;
        let link =
            link.ok_or_else(|| Error::unreadable(self.forge(), "no address for the LFS object"))?;
        transfer::download(&self.state, &link, size).await
    }

    /// Uploads an object and has GitHub verify it. If GitHub has the object already, `body` is not
    /// read.
    ///
    /// The last bytes are sent only after `body` has ended without an error. So a caller that
    /// checks the content while streaming it can stop the upload by ending `body` with an error.
    pub async fn lfs_upload(&self, oid: &str, size: u64, body: ByteStream) -> Result<(), Error> {
        let actions = self.actions(LfsOperation::Upload, oid, size).await?;
        let Some(upload) = actions.upload else { return Ok(()) };
        transfer::upload(&self.state, &upload, size, body).await?;
        let Some(verify) = actions.verify else { return Ok(()) };
        transfer::verify(&self.state, &verify, &LfsObject { oid: oid.into(), size }).await
    }

    /// Asks where `object` would be uploaded, and checks that this host answers. Stores nothing.
    /// Returns the host's origin.
    pub(crate) async fn reach_lfs_storage(&self, object: &LfsObject) -> Result<String, Error> {
        let link = self.actions(LfsOperation::Upload, &object.oid, object.size).await?.upload;
        let link =
            link.ok_or_else(|| Error::unreadable(self.forge(), "no address for the LFS object"))?;
        transfer::reach(&self.state, &link).await
    }

    async fn actions(
        &self,
        operation: LfsOperation,
        oid: &str,
        size: u64,
    ) -> Result<Actions, Error> {
        let mut entries = self.batch(operation, &[LfsObject { oid: oid.into(), size }]).await?;
        let entry = entries.remove(oid);
        let LfsStatus::Failed { code, message } = status(operation, entry.as_ref()) else {
            return Ok(entry.and_then(|entry| entry.actions).unwrap_or_default());
        };
        let what = format!(
            "{:#} cannot transfer LFS object {} ({code}: {message})",
            self.forge(),
            printable(oid)
        );
        Err(match code {
            404 | 410 => Error::Missing(format!("{what}. Whoever has it must run `git lfs push`.")),
            429 | 500.. => Error::unavailable(what),
            _ => Error::Refused(format!("{what}. Put that right and try again.")),
        })
    }

    async fn batch(
        &self,
        operation: LfsOperation,
        objects: &[LfsObject],
    ) -> Result<HashMap<String, Entry>, Error> {
        let access = if operation == LfsOperation::Upload { Access::Write } else { Access::Read };
        let body = json!({ "operation": operation, "transfers": ["basic"], "objects": objects });
        let call = Call::lfs(self.git_url("info/lfs/objects/batch"), &body);
        let answer = self.read(access, &call).await.map_err(|why| self.explain(access, why))?;
        // The body is not redacted before parsing: some hosts return the gateway's own credential
        // as a header that must be sent with the link.
        let batch: Batch = serde_json::from_slice(&answer.body)
            .map_err(|_| answer.unreadable("not an LFS batch answer"))?;
        let entries = batch.objects.into_iter().map(|mut entry| {
            if let Some(error) = &mut entry.error {
                error.message = answer.sanitize(&error.message);
            }
            (entry.oid.clone(), entry)
        });
        Ok(entries.collect())
    }
}

fn status(operation: LfsOperation, entry: Option<&Entry>) -> LfsStatus {
    let failed = |code, message: &str| LfsStatus::Failed { code, message: message.to_owned() };
    let Some(entry) = entry else { return failed(502, "the answer leaves this object out") };
    match (&entry.error, operation, &entry.actions) {
        (Some(error), ..) => failed(error.code, &error.message),
        (_, LfsOperation::Upload, Some(Actions { upload: Some(_), .. })) => LfsStatus::NeedsUpload,
        (_, LfsOperation::Upload, _) | (_, _, Some(Actions { download: Some(_), .. })) => {
            LfsStatus::Present
        }
        _ => failed(404, "the answer gives no address for this object"),
    }
}

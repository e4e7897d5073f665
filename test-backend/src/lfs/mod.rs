//! Git LFS: the batch API. Signed transfer links and locks are in the submodules.

mod locks;
mod transfer;

use std::{fs, path::PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) use locks::Locks;
pub(crate) use transfer::transfer;

use crate::{
    Backend, Error,
    access::Level,
    reply::{Outcome, Reply},
    repository::Repository,
    server::Call,
    smart_http::authorize,
};
use transfer::Link;

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
const MAX_BATCH: usize = 100;
const MAX_OBJECT_BYTES: u64 = 2 << 30;

impl Backend {
    /// Stores an LFS object as if it had been uploaded, and returns its id.
    pub fn add_lfs_object(&self, repository: &str, content: &[u8]) -> Result<String, Error> {
        let (folder, oid) = (
            objects_dir(&*self.state.repository(repository)?),
            hex::encode(Sha256::digest(content)),
        );
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(&oid), content)?;
        Ok(oid)
    }

    /// The content of an LFS object, if the repository has it.
    pub fn lfs_object(&self, repository: &str, oid: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(fs::read(objects_dir(&*self.state.repository(repository)?).join(oid)).ok())
    }
}

/// The folder that holds a repository's objects, each under its id.
fn objects_dir(repository: &Repository) -> PathBuf {
    repository.git.dir().join("lfs")
}

fn reply(status: u16, body: Value) -> Reply {
    Reply::new(status, MEDIA_TYPE, body.to_string())
}

fn refusal(status: u16, message: &str) -> Reply {
    reply(status, json!({ "message": message }))
}

#[derive(Deserialize)]
struct Pointer {
    oid: String,
    size: u64,
}

impl Pointer {
    fn stored_size(&self, repository: &Repository) -> Option<u64> {
        fs::metadata(objects_dir(repository).join(&self.oid)).ok().map(|file| file.len())
    }
}

#[derive(Deserialize)]
struct Batch {
    operation: Operation,
    objects: Vec<Pointer>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Upload,
    Download,
}

fn check_user_agent(call: &Call) -> Outcome<()> {
    let is_git = call.header("user-agent").is_some_and(|agent| agent.starts_with("git/"));
    if is_git && call.switches.lfs_refuses_git_user_agent {
        return Err(refusal(403, "LFS is not served to this User-Agent."));
    }
    Ok(())
}

pub(crate) fn answer(call: &Call) -> Outcome {
    check_user_agent(call)?;
    let path = &call.segments()[4..];
    let batch = (path == ["objects", "batch"]).then(|| call.json::<Batch>()).transpose()?;
    let reads = call.method() == "GET"
        || batch.as_ref().is_some_and(|batch| batch.operation == Operation::Download);
    let (repository, token) = authorize(call, if reads { Level::Read } else { Level::Write })
        .map_err(|plain| {
            let body = json!({ "message": String::from_utf8_lossy(&plain.body).trim_end() })
                .to_string()
                .into();
            Reply { body, ..plain }.header("content-type", MEDIA_TYPE)
        })?;
    if !call.header("accept").is_some_and(|accept| accept.contains(MEDIA_TYPE)) {
        return Err(refusal(406, &format!("The Accept header must be {MEDIA_TYPE}.")));
    }
    match (batch, path) {
        (Some(batch), _) if batch.objects.len() > MAX_BATCH => {
            Err(refusal(413, "More than 100 objects specified."))
        }
        (Some(Batch { operation, objects }), _) => {
            let objects: Value = objects
                .iter()
                .map(|pointer| describe(call, &repository, operation, pointer))
                .collect();
            Ok(reply(200, json!({ "transfer": "basic", "objects": objects })))
        }
        (None, ["locks", rest @ ..]) => locks::answer(call, &repository, token.actor(), rest),
        _ => Err(refusal(404, "Not Found")),
    }
}

fn describe(
    call: &Call,
    repository: &Repository,
    operation: Operation,
    pointer: &Pointer,
) -> Value {
    let Pointer { oid, size } = pointer;
    let error = |code: u16, message: &str| json!({ "oid": oid, "size": size, "error": { "code": code, "message": message } });
    if oid.len() != 64 || !oid.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
        return error(422, "Oid is invalid");
    }
    let action = |link: Link, size| link.action(call, repository, oid, size);
    match (operation, pointer.stored_size(repository)) {
        (Operation::Download, None) => error(404, "Object does not exist on the server"),
        (Operation::Download, Some(size)) => {
            json!({ "oid": oid, "size": size, "actions": { "download": action(Link::Download, size) } })
        }
        (Operation::Upload, Some(_)) => json!({ "oid": oid, "size": size }),
        (Operation::Upload, None) if *size > MAX_OBJECT_BYTES => {
            error(422, "Size must be less than or equal to 2147483648")
        }
        (Operation::Upload, None) => {
            let actions = json!({ "upload": action(Link::Upload, *size), "verify": action(Link::Verify, *size) });
            json!({ "oid": oid, "size": size, "actions": actions })
        }
    }
}

//! Uploads, downloads and verification through signed links. As at GitHub, a request must carry
//! exactly the `Authorization` header that the batch answer gave with the link, or none if it gave
//! none.

use std::time::Duration;

use aws_lc_rs::hmac;
use axum::{body::Body, response::Response};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{fs::File, io::AsyncWriteExt};
use tokio_util::io::ReaderStream;

use super::{Pointer, check_user_agent, objects_dir, refusal, reply};
use crate::{
    reply::{Outcome, Reply, seconds_since_epoch},
    repository::Repository,
    request_body::RequestBody,
    server::Call,
};

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Link {
    Upload,
    Verify,
    Download,
}

impl Link {
    /// An entry of a batch answer's `actions`.
    pub fn action(self, call: &Call, repository: &Repository, oid: &str, size: u64) -> Value {
        let seconds = match self {
            Self::Upload | Self::Verify => 900,
            Self::Download => 3600,
        };
        let expiry = seconds_since_epoch(Duration::from_secs(seconds));
        let path = format!("_lfs/{self}/{}/{oid}/{size}/{expiry}", repository.id);
        let signature = sign(call, &path);
        let base_url = call.switches.lfs_transfer_url.as_ref().unwrap_or(&call.state.url);
        let mut action = json!({ "href": format!("{base_url}/{path}?signature={signature}"), "expires_in": seconds });
        if let Some(authorization) = self.authorization(&signature) {
            action["header"] = json!({ "Authorization": authorization });
        }
        action
    }

    fn authorization(self, signature: &str) -> Option<String> {
        match self {
            Self::Upload => Some(format!("AWS4-HMAC-SHA256 Signature={signature}")),
            Self::Verify => Some(format!("RemoteAuth {signature}")),
            Self::Download => None,
        }
    }
}

fn sign(call: &Call, path: &str) -> String {
    hex::encode(hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, call.state.token.as_bytes()),
        path.as_bytes(),
    ))
}

pub(crate) async fn transfer(call: &Call, body: &mut RequestBody) -> Outcome<Response> {
    check_user_agent(call)?;
    let segments = call.segments();
    let [_, name, repository, oid, size, expiry] = segments[..] else {
        return Err(Reply::not_found());
    };
    let link = match (call.method(), name) {
        ("PUT", "upload") => Link::Upload,
        ("POST", "verify") => Link::Verify,
        ("GET", "download") => Link::Download,
        _ => return Err(Reply::text(405, "This link is for another method.")),
    };
    let signature = sign(call, &segments.join("/"));
    if call.parameter("signature") != Some(&signature)
        || expiry.parse().unwrap_or(0) < seconds_since_epoch(Duration::ZERO)
    {
        return Err(Reply::text(403, "The link is not validly signed, or has expired."));
    }
    if call.header("authorization") != link.authorization(&signature).as_deref() {
        return Err(Reply::text(
            400,
            "Send this link the Authorization header that came with it, and no other.",
        ));
    }
    let repository = call.state.repository_by_id(repository).ok_or_else(Reply::not_found)?;
    let pointer = Pointer { oid: oid.into(), size: size.parse().unwrap_or(0) };
    match link {
        Link::Upload => upload(call, &repository, &pointer, body).await.map(Into::into),
        Link::Verify => verify(&repository, &pointer, body).await.map(Into::into),
        Link::Download => {
            let file = File::open(objects_dir(&repository).join(oid)).await?;
            let head = Reply::new(200, "application/octet-stream", "")
                .header("content-length", file.metadata().await?.len());
            Ok(head.streaming(Body::from_stream(ReaderStream::with_capacity(file, 1 << 16))))
        }
    }
}

async fn upload(
    call: &Call,
    repository: &Repository,
    pointer: &Pointer,
    body: &mut RequestBody,
) -> Outcome {
    let Some(length) = call.header("content-length") else {
        return Err(Reply::text(
            501,
            "An upload needs a Content-Length header; it cannot be chunked.",
        ));
    };
    if length.parse() != Ok(pointer.size) {
        return Err(Reply::text(400, "The upload is not of the size that was announced."));
    }
    let folder = objects_dir(repository);
    std::fs::create_dir_all(&folder)?;
    let (file, path) = tempfile::NamedTempFile::new_in(&folder)?.into_parts();
    let (mut file, mut digest) = (File::from_std(file), Sha256::new());
    while let Some(chunk) = body.next().await? {
        digest.update(&chunk);
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    if hex::encode(digest.finalize()) != pointer.oid {
        return Err(Reply::text(400, "The upload does not have the SHA-256 that was announced."));
    }
    path.persist(folder.join(&pointer.oid)).map_err(|failure| failure.error)?;
    Ok(Reply::empty(200))
}

async fn verify(repository: &Repository, pointer: &Pointer, body: &mut RequestBody) -> Outcome {
    body.read_all().await?;
    let claimed = serde_json::from_slice::<Pointer>(&body.buffer)
        .ok()
        .filter(|claimed| claimed.oid == pointer.oid);
    let claimed =
        claimed.ok_or_else(|| refusal(422, "The body must be this object's oid and size."))?;
    match pointer.stored_size(repository) {
        Some(size) if size == claimed.size => {
            Ok(reply(200, json!({ "oid": claimed.oid, "size": size })))
        }
        Some(_) => Err(refusal(422, "The object has another size.")),
        None => Err(refusal(404, "Object does not exist on the server")),
    }
}

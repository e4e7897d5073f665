//! The batch request: which objects need moving, and where at the gateway to move them.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::{StatusCode, header, request::Parts},
    response::Response,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    LfsFront,
    request::{self, LfsClient, LfsError},
};
use crate::{
    domain::{Kind, Result, text},
    fronts::git::GitClient,
    operations::lfs::{LfsObject, LfsOperation, LfsStatus},
};

/// git-lfs sends 100.
const MAX_OBJECTS: usize = 1000;
const MAX_REQUEST: usize = 1 << 20;

#[derive(Deserialize)]
struct Batch {
    operation: LfsOperation,
    objects: Vec<LfsObject>,
    transfers: Option<Vec<String>>,
    hash_algo: Option<String>,
}

impl Batch {
    async fn read(client: &GitClient, body: Body) -> Result<Self, LfsError> {
        let too_large = || {
            let advice = "Run git config lfs.transfer.batchSize 100";
            Kind::Limit
                .error(format!("An LFS batch may have {MAX_OBJECTS} objects and 1 MiB. {advice}"))
        };
        let invalid = |why: &str| {
            let words = format!("The LFS batch cannot be served: {why}. Use a standard git-lfs.");
            LfsError::new(StatusCode::UNPROCESSABLE_ENTITY, words)
        };
        let bytes = client
            .reservation()
            .read(body, MAX_REQUEST, |_| too_large())
            .await
            .map_err(LfsError::of_transfer)?;
        let batch: Self = serde_json::from_slice(&bytes)
            .map_err(|why| invalid(&text::cut(&why.to_string(), 200)))?;
        if batch.objects.len() > MAX_OBJECTS {
            return Err(LfsError::of_transfer(too_large()));
        }
        if batch.hash_algo.as_deref().is_some_and(|name| !["", "sha256"].contains(&name)) {
            let words = "LFS objects must be named by SHA-256. Use a standard git-lfs.";
            return Err(LfsError::new(StatusCode::CONFLICT, words));
        }
        let offered = batch.transfers.as_deref().unwrap_or_default();
        if !offered.is_empty() && !offered.iter().any(|name| name == "basic") {
            return Err(invalid("it does not offer the basic transfer"));
        }
        Ok(batch)
    }
}

pub(super) async fn answer(
    State(front): State<Arc<LfsFront>>,
    LfsClient(client): LfsClient,
    request: Parts,
    body: Body,
) -> Result<Response, LfsError> {
    front.lfs.count(&client.agent, &client.repository).await?;
    let Batch { operation, objects, .. } = Batch::read(&client, body).await?;
    objects.iter().try_for_each(super::check_id)?;
    let statuses = front
        .lfs
        .batch(&client.agent, &client.repository, operation, &objects)
        .await
        .map_err(LfsError::of_transfer)?;
    let links = Links::new(&front, &client, &request);
    let entries =
        objects.iter().zip(statuses).map(|(object, is)| links.entry(operation, object, is));
    let answer =
        json!({ "transfer": "basic", "hash_algo": "sha256", "objects": Vec::from_iter(entries) });
    Ok(request::reply(StatusCode::OK, &answer))
}

/// Where this client finds objects, and the header that lets it in.
struct Links {
    forge: crate::domain::ForgeKind,
    objects: String,
    /// The client's own. Without it, git-lfs would send each first upload twice, the first time to get a 401.
    authorization: Option<String>,
}

impl Links {
    fn new(front: &LfsFront, client: &GitClient, request: &Parts) -> Self {
        let address = request::address(front, request);
        let authorization = request.headers.get(header::AUTHORIZATION);
        Self {
            forge: front.urls.forge,
            objects: format!("{address}/git/{}.git/info/lfs/objects", client.repository),
            authorization: authorization.and_then(|value| value.to_str().ok()).map(str::to_owned),
        }
    }

    fn entry(&self, operation: LfsOperation, object: &LfsObject, status: LfsStatus) -> Value {
        let mut entry = json!(object);
        let action = match (operation, status) {
            (_, LfsStatus::Failed { code, message }) => {
                let status = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
                entry["error"] =
                    LfsError::new(status, format!("{:#} says: {message}", self.forge)).of_object();
                return entry;
            }
            (LfsOperation::Upload, LfsStatus::Present) => return entry,
            (LfsOperation::Upload, LfsStatus::NeedsUpload) => "upload",
            (LfsOperation::Download, _) => "download",
        };
        entry["authenticated"] = true.into();
        entry["actions"][action] = json!({
            "href": format!("{}/{}?size={}", self.objects, object.oid, object.size),
            "header": { "Authorization": self.authorization },
        });
        entry
    }
}

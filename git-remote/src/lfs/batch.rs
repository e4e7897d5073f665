//! The batch request: which objects need moving, and where at the gateway to move them.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::{StatusCode, header, request::Parts},
    response::Response,
};
use github_client::{LfsObject, LfsOperation, LfsStatus};
use serde::Deserialize;
use serde_json::{Value, json};

use super::door::{self, Admitted, Problem};
use crate::{
    error::{Error, Result},
    gateway::Gateway,
    git::Visit,
    missions::Meter,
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
    async fn read(body: Body) -> Result<Self, Problem> {
        let too_large = || {
            let advice = "Run git config lfs.transfer.batchSize 100";
            let words = format!("An LFS batch may have {MAX_OBJECTS} objects and 1 MiB. {advice}");
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, words)
        };
        let invalid = |why: &str| {
            let words = format!("The LFS batch cannot be served: {why}. Use a standard git-lfs.");
            Problem::new(StatusCode::UNPROCESSABLE_ENTITY, words)
        };
        let bytes = axum::body::to_bytes(body, MAX_REQUEST).await.map_err(|_| too_large())?;
        let batch: Self = serde_json::from_slice(&bytes)
            .map_err(|why| invalid(&crate::text::cut(&why.to_string(), 200)))?;
        if batch.objects.len() > MAX_OBJECTS {
            return Err(too_large());
        }
        if batch.hash_algo.as_deref().is_some_and(|name| !["", "sha256"].contains(&name)) {
            let words = "LFS objects must be named by SHA-256. Use a standard git-lfs.";
            return Err(Problem::new(StatusCode::CONFLICT, words));
        }
        let offered = batch.transfers.as_deref().unwrap_or_default();
        if !offered.is_empty() && !offered.iter().any(|name| name == "basic") {
            return Err(invalid("it does not offer the basic transfer"));
        }
        Ok(batch)
    }
}

pub(super) async fn answer(
    State(gateway): State<Arc<Gateway>>,
    Admitted(visit): Admitted,
    request: Parts,
    body: Body,
) -> Result<Response, Problem> {
    super::count(&gateway, &visit).await?.commit().await?;
    let Batch { operation, objects, .. } = Batch::read(body).await?;
    objects.iter().try_for_each(super::check_id)?;
    let uploading = operation == LfsOperation::Upload;
    if uploading {
        let allowed = super::check_uploads(&mut *gateway.store.read().await?, &visit.agent).await;
        unless_refused(&gateway, &visit, allowed).await?;
    }
    let statuses =
        gateway.github.repository(&visit.repository).lfs_batch(operation, &objects).await?;
    if uploading {
        let wanted = objects.iter().zip(&statuses).filter(|(_, is)| **is == LfsStatus::NeedsUpload);
        let sizes: Vec<_> = wanted.map(|(object, _)| object.size).collect();
        unless_refused(&gateway, &visit, would_fit(&gateway, &visit, &sizes).await).await?;
    }

    let links = Links::new(&gateway, &visit, &request);
    let entries =
        objects.iter().zip(statuses).map(|(object, is)| links.entry(operation, object, is));
    let answer =
        json!({ "transfer": "basic", "hash_algo": "sha256", "objects": Vec::from_iter(entries) });
    Ok(door::reply(StatusCode::OK, &answer))
}

/// Each upload is checked and counted as it starts. Checking here too lets git-lfs show the reason before it sends.
async fn would_fit(gateway: &Gateway, visit: &Visit, sizes: &[u64]) -> Result<()> {
    let Some(&largest) = sizes.iter().max() else { return Ok(()) };
    super::check_size(&visit.agent, largest)?;
    let total = sizes.iter().copied().fold(0, u64::saturating_add);
    let mut never_committed = gateway.store.write().await?;
    Meter::LfsBytesPerDay.spend(&mut never_committed, &visit.agent, total).await
}

async fn unless_refused(
    gateway: &Gateway,
    visit: &Visit,
    outcome: Result<(), Error>,
) -> Result<(), Problem> {
    let Err(why) = outcome else { return Ok(()) };
    super::audit_refusal(gateway, visit, None, &why).await?;
    Err(Problem::too_much(why))
}

/// Where this client finds objects, and the header that lets it in.
struct Links {
    objects: String,
    /// The client's own. Without it, git-lfs would send each first upload twice, the first time to get a 401.
    authorization: Option<String>,
}

impl Links {
    fn new(gateway: &Gateway, visit: &Visit, request: &Parts) -> Self {
        let address = door::address(gateway, request);
        let authorization = request.headers.get(header::AUTHORIZATION);
        Self {
            objects: format!("{address}/git/{}.git/info/lfs/objects", visit.repository),
            authorization: authorization.and_then(|value| value.to_str().ok()).map(str::to_owned),
        }
    }

    fn entry(&self, operation: LfsOperation, object: &LfsObject, status: LfsStatus) -> Value {
        let mut entry = json!(object);
        let action = match (operation, status) {
            (_, LfsStatus::Failed { code, message }) => {
                let status = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
                entry["error"] =
                    Problem::new(status, format!("GitHub says: {message}")).of_object();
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

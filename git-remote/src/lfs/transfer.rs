//! One object's bytes, down or up. A client may come here without a batch, so every check is made here.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use aws_lc_rs::digest;
use axum::{
    body::{Body, BodyDataStream},
    extract::{FromRequestParts, Path, Query, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use github_client::LfsObject;
use serde::Deserialize;
use serde_json::json;

use super::door::{Admitted, Problem};
use crate::{
    error::{Error, Kind, Result},
    gateway::Gateway,
    git::Visit,
    missions::{self, Meter},
    store::Tx,
};

/// The object that a transfer's address names.
pub(super) struct Named(LfsObject);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Id {
            oid: String,
        }
        #[derive(Deserialize)]
        struct Size {
            size: u64,
        }
        let (Ok(Path(Id { oid })), Ok(Query(Size { size }))) =
            (Path::from_request_parts(parts, state).await, Query::try_from_uri(&parts.uri))
        else {
            let words = "This names no LFS object. Use the address that a batch request gives.";
            return Err(Kind::Invalid.error(words).into());
        };
        let object = LfsObject { oid, size };
        super::check_id(&object)?;
        Ok(Self(object))
    }
}

pub(super) async fn download(
    State(gateway): State<Arc<Gateway>>,
    Admitted(visit): Admitted,
    Named(object): Named,
) -> Result<Response, Problem> {
    super::audit(super::count(&gateway, &visit).await?, &visit, "lfs.download", json!(object))
        .await?;
    let repository = gateway.github.repository(&visit.repository);
    let content = repository.lfs_download(&object.oid, object.size).await?;
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, object.size.to_string()),
        (header::CACHE_CONTROL, "no-store".to_owned()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    Ok((headers, Body::from_stream(content)).into_response())
}

/// Never a 422: git-lfs takes that for a complaint about the content type, and goes on to push.
pub(super) async fn upload(
    State(gateway): State<Arc<Gateway>>,
    Admitted(visit): Admitted,
    Named(object): Named,
    body: Body,
) -> Result<StatusCode, Problem> {
    let mut tx = super::count(&gateway, &visit).await?;
    let stored = match admit(&mut tx, &visit, object.size).await {
        // Recorded before the first byte leaves, so that no crash can hide an upload.
        Ok(()) => {
            super::audit(tx, &visit, "lfs.upload", json!(object)).await?;
            send(&gateway, &visit, &object, body).await
        }
        Err(why) => tx.commit().await.and(Err(why)),
    };
    let Err(why) = stored else { return Ok(StatusCode::OK) };
    super::audit_refusal(&gateway, &visit, Some(&object.oid), &why).await?;
    Err(Problem::too_much(why))
}

async fn admit(tx: &mut Tx, visit: &Visit, size: u64) -> Result<()> {
    super::check_uploads(tx, &visit.agent).await?;
    super::check_size(&visit.agent, size)?;
    Meter::LfsBytesPerDay.spend(tx, &visit.agent, size).await
}

/// Upstream gets the last bytes only once the stream has ended well, so a failed check leaves it nothing to keep.
async fn send(gateway: &Arc<Gateway>, visit: &Visit, object: &LfsObject, body: Body) -> Result<()> {
    let passing = Passing {
        gateway: gateway.clone(),
        visit: Visit {
            agent: visit.agent.clone(),
            repository: visit.repository.clone(),
            v2: visit.v2,
        },
        object: object.clone(),
        body: body.into_data_stream(),
        hash: digest::Context::new(&digest::SHA256),
        length: 0,
    };
    let fault = Arc::new(OnceLock::new());
    let noted = fault.clone();
    let checked = stream::try_unfold(passing, Passing::next)
        .map_err(move |why: Error| io::Error::other(noted.get_or_init(|| why).clone()));
    let repository = gateway.github.repository(&visit.repository);
    let sent = repository.lfs_upload(&object.oid, object.size, checked.boxed()).await;
    sent.map_err(|cause| fault.get().cloned().unwrap_or_else(|| cause.into()))
}

/// An upload on its way through.
struct Passing {
    gateway: Arc<Gateway>,
    visit: Visit,
    object: LfsObject,
    body: BodyDataStream,
    hash: digest::Context,
    length: u64,
}

impl Passing {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        let LfsObject { oid, size } = &self.object;
        let corrupt = |how: &str| {
            Kind::Invalid.error(format!(
                "LFS object {oid} {how}, and was not stored. Run git lfs fsck, then push again."
            ))
        };
        let piece = self.body.try_next().await.map_err(|_| corrupt("was cut short"))?;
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
        let Visit { agent, repository, .. } = &self.visit;
        let mut conn = self.gateway.store.read().await?;
        let agent =
            missions::authority(&self.gateway, &mut conn, &agent.key.id, repository).await?;
        super::check_uploads(&mut conn, &agent).await.map(|()| None)
    }
}

//! One object's bytes, down or up.

use std::{io, sync::Arc};

use axum::{
    body::Body,
    extract::{FromRequestParts, Path, Query, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, TryStreamExt};
use serde::Deserialize;

use super::{
    LfsFront,
    request::{LfsClient, LfsError},
};
use crate::{domain::Kind, operations::lfs::LfsObject};

/// The object that a transfer's address names.
pub(super) struct ObjectAddress(LfsObject);

impl<S: Send + Sync> FromRequestParts<S> for ObjectAddress {
    type Rejection = LfsError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, LfsError> {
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
    State(front): State<Arc<LfsFront>>,
    LfsClient(client): LfsClient,
    ObjectAddress(object): ObjectAddress,
) -> Result<Response, LfsError> {
    let content = front.lfs.download(&client.agent, &client.repository, &object).await?;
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
    State(front): State<Arc<LfsFront>>,
    LfsClient(client): LfsClient,
    ObjectAddress(object): ObjectAddress,
    body: Body,
) -> Result<StatusCode, LfsError> {
    front.lfs.count(&client.agent, &client.repository).await?;
    let content = body.into_data_stream().map_err(io::Error::other).boxed();
    let stored = front.lfs.upload(&client.agent, &client.repository, &object, content).await;
    stored.map(|()| StatusCode::OK).map_err(LfsError::of_transfer)
}

//! A landed push's receipt, and what is needed to check it, as files to save.

use axum::{
    Router,
    extract::{Path, State},
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};

use crate::{
    domain::{PushId, receipt},
    fronts::{
        Use,
        console::{
            Routes,
            frame::{Answer, Viewer},
        },
    },
    operations::{audit::AuditLog, receipts::Receipts},
};

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/pushes/{id}/receipt", get(envelope))
        .route("/pushes/{id}/receipt/policy", get(policy))
        .route("/audit/key", get(key))
}

/// `name` must need no escaping.
fn download(name: &str, content_type: &str, text: String) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    let headers =
        [(header::CONTENT_TYPE, content_type), (header::CONTENT_DISPOSITION, &disposition)];
    (headers, text).into_response()
}

async fn envelope(
    State(receipts): Use<Receipts>,
    viewer: Viewer,
    Path(id): Path<PushId>,
) -> Answer<Response> {
    let text = receipts.get(&viewer.person, &id).await?;
    Ok(download(&format!("receipt-{id}.json"), "application/json", text))
}

async fn policy(
    State(receipts): Use<Receipts>,
    viewer: Viewer,
    Path(id): Path<PushId>,
) -> Answer<Response> {
    let policy = receipts.policy(&viewer.person, &id).await?;
    Ok(download(&format!("policy-{id}.toml"), "application/toml", policy.text))
}

async fn key(State(audit): Use<AuditLog>, _: Viewer) -> Response {
    download("audit.pem", "application/x-pem-file", receipt::to_pem(&audit.public_key()))
}

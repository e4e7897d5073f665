//! The receipts of landed pushes.

use axum::{Json, extract::State, http::header, response::IntoResponse};
use utoipa_axum::routes;

use super::{Answer, Routes, Use, extract::Path};
use crate::{
    domain::{
        Person, PushId, Result,
        receipt::{Envelope, PolicyText},
    },
    operations::receipts::Receipts,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(show_receipt)).routes(routes!(show_receipt_policy))
}

/// Get a landed push's receipt: an in-toto statement in a DSSE envelope, signed with the audit key.
///
/// The answer is the same bytes every time. A push that has not landed is a conflict.
#[utoipa::path(get, path = "/pushes/{id}/receipt", tag = "pushes", params(("id" = String, Path)),
    responses((status = OK, body = Envelope)))]
async fn show_receipt(
    State(receipts): Use<Receipts>,
    by: Person,
    Path(id): Path<PushId>,
) -> Result<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "application/json")], receipts.get(&by, &id).await?))
}

/// Get the policy whose digest is in a push's receipt.
#[utoipa::path(get, path = "/pushes/{id}/receipt/policy", tag = "pushes", params(("id" = String, Path)),
    responses((status = OK, body = PolicyText)))]
async fn show_receipt_policy(
    State(receipts): Use<Receipts>,
    by: Person,
    Path(id): Path<PushId>,
) -> Answer<PolicyText> {
    receipts.policy(&by, &id).await.map(Json)
}

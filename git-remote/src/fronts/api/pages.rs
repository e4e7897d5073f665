//! Answering with a whole list while only one page of it is in memory.

use axum::{
    body::Body,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde::Serialize;

use crate::domain::{Error, Result};

const PAGE: u32 = 1000;

/// One page of `limit` items that starts below `before`, or with no limit every item below it, as one JSON array.
///
/// `page` reads up to a number of items below a cursor, and `cursor` gives the cursor that continues after an
/// item. A failure after the first page breaks the connection, so that a part is never taken for the whole.
pub(super) async fn answer<T, C, F>(
    (before, limit): (Option<C>, Option<u32>),
    cursor: fn(&T) -> C,
    page: impl Fn(Option<C>, u32) -> F + Send + 'static,
) -> Result<Response>
where
    T: Serialize + Send + 'static,
    C: Send + 'static,
    F: Future<Output = Result<Vec<T>>> + Send + 'static,
{
    let next = move |items: &[T]| items.get(PAGE as usize - 1).map(cursor);
    let first = page(before, limit.unwrap_or(PAGE)).await?;
    let Some(before) = next(&first).filter(|_| limit.is_none()) else {
        return Ok(axum::Json(first).into_response());
    };
    let later = stream::try_unfold(Some(before), move |before| {
        let items = before.map(|before| page(Some(before), PAGE));
        async move {
            let Some(items) = items else { return Ok(None) };
            let items = items.await?;
            Ok::<_, Error>(Some((encode(b',', &items)?, next(&items))))
        }
    });
    let all =
        stream::iter([encode(b'[', &first)]).chain(later).chain(stream::iter([Ok(vec![b']'])]));
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(all)).into_response())
}

/// The items with commas between them, and `lead` before the first.
fn encode(lead: u8, items: &[impl Serialize]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for item in items {
        bytes.push(if bytes.is_empty() { lead } else { b',' });
        serde_json::to_writer(&mut bytes, item).map_err(|why| Error::internal("list", why))?;
    }
    Ok(bytes)
}

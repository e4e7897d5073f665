//! The whole log as JSON Lines.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};

use super::{Checkpoint, Entry, format::Line};
use crate::{
    error::{Error, Result},
    gateway::Gateway,
    people::Person,
    store,
};

/// Each page is a query of its own, so a slow reader holds no connection.
const PAGE: u32 = 100;

/// Records the export, then streams every entry and checkpoint up to it. For admins.
pub(crate) async fn export(
    gateway: Arc<Gateway>,
    by: &Person,
) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
    by.require_admin()?;
    let mut tx = gateway.store.write().await?;
    Entry::new(by.actor(), "audit.exported").record(&mut tx).await?;
    tx.commit().await?;
    let head = super::checkpoint(&gateway).await?;
    let head = head.ok_or_else(|| Error::internal("audit log", "it was emptied"))?;
    let end = Checkpoint::sign(&gateway.audit.key, head.seq, head.hash, true);
    let pages = stream::try_unfold((gateway, 0), move |(gateway, after)| async move {
        let page = page(&gateway, after, head.seq).await?;
        Ok::<_, Error>(page.map(|(lines, last)| (lines, (gateway, last))))
    });
    Ok(pages.chain(stream::iter([Ok(vec![Line::Checkpoint(end)])])).map(|lines| encode(&lines?)))
}

/// The lines that follow entry `after`, and the number of their last entry.
async fn page(gateway: &Gateway, after: i64, until: i64) -> Result<Option<(Vec<Line>, i64)>> {
    let mut conn = gateway.store.read().await?;
    let entries = store::audit::entries(&mut conn, after, until, PAGE).await?;
    let Some(last) = entries.last().map(|entry| entry.seq) else { return Ok(None) };
    let checkpoints = store::audit::checkpoints(&mut conn, after, last).await?;
    let mut lines: Vec<_> = entries.into_iter().map(Line::Entry).collect();
    lines.extend(checkpoints.into_iter().map(Line::Checkpoint));
    lines.sort_by_key(|line| match line {
        Line::Entry(entry) => (entry.seq, 0),
        Line::Checkpoint(checkpoint) => (checkpoint.seq, 1),
    });
    Ok(Some((lines, last)))
}

fn encode(lines: &[Line]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut out, line).map_err(|why| Error::internal("audit log", why))?;
        out.push(b'\n');
    }
    Ok(out)
}

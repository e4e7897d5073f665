//! Reading and exporting the audit log. For admins and auditors.

mod archive;
mod signer;

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use utoipa::ToSchema;

pub(crate) use signer::{KEY_FILE, Signer, existing_key, forget_last_checkpoint};

use super::fetch::ReadLog;
use crate::{
    domain::{
        Error, Kind, Person, PersonName, Result, Time,
        audit::{Boundary, Entry, Filter, Line, PublicKey},
        text,
    },
    store::{self, Store, names::Names},
};

const MAX_LISTED: u32 = 1000;
/// Each page of an export is a query of its own, so a slow reader holds no connection.
const PAGE: u32 = 100;

/// An entry of the audit log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AuditEntry)]
pub(crate) struct EntryView {
    /// Counts from 1, with no gaps.
    pub seq: i64,
    pub at: Time,
    /// `person:NAME`, `workload:TEMPLATE`, `key:ID` or `gateway`.
    pub actor: String,
    pub action: String,
    /// The person whose account, token, link or session the entry is about. It is read from the other fields, and
    /// is not in an export.
    pub concerns: Option<PersonName>,
    pub mission: Option<String>,
    pub repository: Option<String>,
    pub push: Option<String>,
    #[schema(value_type = Object)]
    pub detail: Value,
    pub hash: String,
}

impl From<Entry> for EntryView {
    fn from(entry: Entry) -> Self {
        let concerns = entry.concerns();
        let Entry { seq, at, actor, action, mission, repository, push, detail, hash } = entry;
        // An entry that was tampered with must still show.
        let detail = serde_json::from_str(&detail).unwrap_or(Value::String(detail));
        Self { seq, at, actor, action, concerns, mission, repository, push, detail, hash }
    }
}

/// A bounded choice of the names that the log can be filtered by.
pub(crate) struct AuditedNames {
    pub repositories: Vec<String>,
    pub missions: Vec<String>,
    pub people: Vec<String>,
    pub actions: Vec<String>,
}

pub(crate) struct AuditLog {
    pub store: Store,
    pub signer: Arc<Signer>,
    pub reads: Arc<ReadLog>,
    /// Held while archived entries are deleted, so that the pauses between transactions stay free.
    pub deleting: Mutex<()>,
}

impl AuditLog {
    pub fn public_key(&self) -> PublicKey {
        self.signer.public_key()
    }

    /// Newest first, starting below entry `before`.
    pub async fn list(
        &self,
        by: &Person,
        mut filter: Filter,
        before: Option<i64>,
        limit: u32,
    ) -> Result<Vec<EntryView>> {
        by.require_auditor()?;
        self.reads.catch_up().await;
        let mut conn = self.store.read().await?;
        filter.mission = store::missions::spelling(&mut conn, filter.mission).await?;
        filter.action = filter.action.map(|action| text::plain(action.trim().to_lowercase()));
        let (before, limit) = (before.unwrap_or(i64::MAX), limit.clamp(1, MAX_LISTED));
        let entries = store::audit::list(&mut conn, &filter, before, limit).await?;
        Ok(entries.into_iter().map(EntryView::from).collect())
    }

    pub async fn names(&self, by: &Person) -> Result<AuditedNames> {
        by.require_auditor()?;
        let conn = &mut self.store.read().await?;
        Ok(AuditedNames {
            repositories: Names::AuditedRepositories.offered(conn).await?,
            missions: Names::Missions.offered(conn).await?,
            people: Names::People.offered(conn).await?,
            actions: Names::AuditedActions.offered(conn).await?,
        })
    }

    /// Records the export, then streams every entry and checkpoint up to it as JSON Lines.
    pub async fn export(&self, by: &Person) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        by.require_auditor()?;
        self.reads.catch_up().await;
        self.record_export(by, json!({})).await?;
        // The start is read first, so that it lies below the end.
        let start = store::audit_archive::start(&mut self.store.read().await?).await?;
        let end = self.signer.final_checkpoint().await?;
        Ok(self.lines(start, end.seq, Line::Checkpoint(end)))
    }

    async fn record_export(&self, by: &Person, detail: Value) -> Result<()> {
        let mut tx = self.store.write().await?;
        let entry = Entry::new(by.actor(), "audit.exported").detail(detail);
        store::audit::record(&mut tx, entry).await?;
        tx.commit().await
    }

    /// `start`, then every entry and checkpoint from there up to entry `last`, and then `end`.
    fn lines(
        &self,
        start: Option<Boundary>,
        last: i64,
        end: Line,
    ) -> impl Stream<Item = Result<Vec<u8>>> + use<> {
        let after = start.as_ref().map_or(0, |start| start.seq);
        let pages =
            stream::try_unfold((self.store.clone(), after), move |(store, after)| async move {
                let page = page(&store, after, last).await?;
                Ok::<_, Error>(page.map(|(lines, last)| (lines, (store, last))))
            });
        let start = stream::iter(start.map(|start| Ok(vec![Line::Boundary(start)])));
        start.chain(pages).chain(stream::iter([Ok(vec![end])])).map(|lines| encode(&lines?))
    }
}

/// The lines that follow entry `after`, and the number of their last entry.
async fn page(store: &Store, after: i64, until: i64) -> Result<Option<(Vec<Line>, i64)>> {
    let mut conn = store.read().await?;
    let entries = store::audit::entries(&mut conn, after, until, PAGE).await?;
    let last = entries.last().map_or(after, |entry| entry.seq);
    let checkpoints = store::audit::checkpoints(&mut conn, after, last).await?;
    if after < until && store::audit_archive::last_archived(&mut conn).await? > after {
        return Err(Kind::Conflict.error("The entries were archived while they were being read."));
    }
    if entries.is_empty() {
        return Ok(None);
    }
    let entries = entries.into_iter().map(|it| (it.seq, Line::Entry(it)));
    let checkpoints = checkpoints.into_iter().map(|it| (it.seq, Line::Checkpoint(it)));
    let mut numbered = Vec::from_iter(entries.chain(checkpoints));
    // The sort is stable, so an entry stays before its checkpoints.
    numbered.sort_by_key(|(seq, _)| *seq);
    let lines = numbered.into_iter().map(|(_, line)| line).collect();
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

//! Clone, fetch and ls-remote, relayed as streams.

use std::sync::Arc;

use axum::{body::Body, extract::State, response::Response};
use bytes::Bytes;
use pack_review::Oid;
use serde_json::json;

use super::{
    Turned, Visit, answer, listing,
    pkt::{self, Packet},
};
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    missions::Meter,
    push::OWN_REFS,
    store, text,
};

/// After inflating: enough for a partial clone to ask for 600,000 files at once.
const MAX_REQUEST: usize = 32 << 20;
/// Tips remembered from one fetch, and for one mission and repository.
const TIPS_PER_FETCH: usize = 16;
const TIPS_KEPT: usize = 256;

/// What the gateway needs to know of an upload-pack request.
#[derive(Default)]
pub(super) struct Ask {
    lists_refs: bool,
    want_count: usize,
    first_wants: Vec<Oid>,
    /// A partial clone's wants may be any objects, where others' are tips.
    filters: bool,
    /// The client has nothing to negotiate with and has said `done`, so the answer depends on `essence` alone.
    pub is_clone: bool,
    /// The request without the lines that only name the client.
    pub essence: String,
}

impl Ask {
    async fn parse(mut request: &[u8]) -> Result<Self> {
        let malformed = |why: String| {
            Kind::Invalid
                .error(format!("The fetch request is malformed: {why}. Use a standard git."))
        };
        let (mut ask, mut has_haves, mut done) = (Self::default(), false, false);
        let mut essence = Vec::new();
        while let Some(packet) =
            pkt::read(&mut request).await.map_err(|why| malformed(why.to_string()))?
        {
            let Packet::Data(data) = &packet else {
                packet.write(&mut essence);
                continue;
            };
            let line = String::from_utf8_lossy(data);
            let line = line.trim_end_matches('\n');
            match line.split_once([' ', '=']).unwrap_or((line, "")) {
                ("agent" | "session-id", _) => continue,
                ("command", "ls-refs") => ask.lists_refs = true,
                ("command", "fetch") => {}
                ("command" | "want-ref" | "packfile-uris", _) => {
                    return Err(malformed("it uses a feature that was not advertised".into()));
                }
                ("deepen-not", name)
                    if name.trim_start_matches("refs/").starts_with(&OWN_REFS["refs/".len()..]) =>
                {
                    return Err(malformed("it names a hidden ref".into()));
                }
                ("want", rest) => {
                    ask.want_count += 1;
                    let id = rest.split(' ').next().and_then(|id| id.parse::<Oid>().ok());
                    ask.first_wants.extend(id.filter(|_| ask.want_count <= TIPS_PER_FETCH));
                }
                ("have" | "deepen-not", _) => has_haves = true,
                ("filter", _) => ask.filters = true,
                ("done", _) => done = true,
                _ => {}
            }
            packet.write(&mut essence);
        }
        ask.is_clone = done && !has_haves && !ask.lists_refs;
        ask.essence = crate::token::digest(essence);
        Ok(ask)
    }
}

pub(super) async fn advertise(gateway: &Gateway, visit: &Visit) -> Result<Body> {
    record(gateway, visit, &Ask::default()).await?;
    Ok(listing::filtered(
        gateway.github.repository(&visit.repository).advertise_upload_pack(visit.v2).await?,
    ))
}

pub(super) async fn upload_pack(
    State(gateway): State<Arc<Gateway>>,
    visit: Visit,
    body: Body,
) -> Result<Response, Turned> {
    visit.agent.may_reach(&visit.repository)?;
    // git shows the body of no failed POST, but does show an ERR packet.
    let body = relay(&gateway, &visit, body).await.unwrap_or_else(|error| {
        let mut out = Vec::new();
        pkt::write(&mut out, format!("ERR vaubaan: {}\n", text::plain(error)));
        out.into()
    });
    Ok(answer("upload-pack-result", body))
}

async fn relay(gateway: &Arc<Gateway>, visit: &Visit, body: Body) -> Result<Body> {
    let request: Bytes = axum::body::to_bytes(body, MAX_REQUEST).await.map_err(|why| {
        let limit = text::size(MAX_REQUEST as u64);
        Kind::Limit.error(format!(
            "The fetch request is damaged or over {limit} ({why}). Fetch fewer refs at a time."
        ))
    })?;
    // git sends a lone flush to try its credentials before a large request.
    if request == pkt::FLUSH {
        return Ok(Body::empty());
    }
    let ask = Ask::parse(&request).await?;
    record(gateway, visit, &ask).await?;
    if ask.lists_refs {
        return Ok(listing::filtered(
            gateway.github.repository(&visit.repository).upload_pack(visit.v2, request).await?,
        ));
    }
    gateway.git.packs.fetch(gateway, visit, &ask, request).await
}

/// Counts the request. For a fetch, also writes its audit entry and notes the tips that the client will have.
async fn record(
    gateway: &Gateway,
    Visit { agent, repository, .. }: &Visit,
    ask: &Ask,
) -> Result<()> {
    let mut tx = gateway.store.write().await?;
    Meter::RequestsPerMinute.spend(&mut tx, agent, 1).await?;
    if ask.want_count > 0 {
        let detail = json!({ "want_count": ask.want_count, "wants": ask.first_wants });
        agent.audit("git.fetch").repository(repository).detail(detail).record(&mut tx).await?;
    }
    if ask.want_count > 0 && !ask.filters {
        let earlier = store::history::served(&mut tx, &agent.mission.name, repository).await?;
        let mut seen = std::collections::HashSet::new();
        let tips = ask
            .first_wants
            .iter()
            .copied()
            .chain(earlier)
            .filter(|id| seen.insert(*id))
            .take(TIPS_KEPT);
        store::history::set_served(
            &mut tx,
            &agent.mission.name,
            repository,
            &tips.collect::<Vec<_>>(),
        )
        .await?;
    }
    tx.commit().await
}

//! The upload-pack request, by which git lists refs, clones and fetches.

use std::sync::Arc;

use aws_lc_rs::digest;
use axum::{body::Body, extract::State, response::Response};
use bytes::Bytes;
use pack_review::Oid;

use super::{
    GitClient, GitFront, answer, listing,
    pkt::{self, Packet},
};
use crate::{
    domain::{Kind, Result, refs::OWN_REFS, text},
    operations::fetch::FetchRequest,
};

/// After inflating: enough for a partial clone to ask for 600,000 files at once.
const MAX_REQUEST: usize = 32 << 20;
/// Tips remembered from one fetch.
const TIPS_PER_FETCH: usize = 16;

/// The request, and whether it asks for a list of refs.
pub(super) async fn parse(body: Bytes, v2: bool) -> Result<(FetchRequest, bool)> {
    let malformed = |why: &str| {
        Kind::Invalid.error(format!("The fetch request is malformed: {why}. Use a standard git."))
    };
    let mut request = FetchRequest { v2, body: body.clone(), ..FetchRequest::default() };
    let (mut lists_refs, mut has_haves, mut done) = (false, false, false);
    let (mut rest, mut hash) = (&body[..], digest::Context::new(&digest::SHA256));
    while let Some(packet) =
        pkt::read(&mut rest).await.map_err(|why| malformed(&why.to_string()))?
    {
        let line = match &packet {
            Packet::Data(data) => String::from_utf8_lossy(data),
            Packet::Mark(_) => "".into(),
        };
        let line = line.trim_end_matches('\n');
        match line.split_once([' ', '=']).unwrap_or((line, "")) {
            ("agent" | "session-id", _) => continue,
            ("command", "ls-refs") => lists_refs = true,
            ("command", "fetch") => {}
            ("command" | "want-ref" | "packfile-uris", _) => {
                return Err(malformed("it uses a feature that was not advertised"));
            }
            ("deepen-not", name)
                if name.trim_start_matches("refs/").starts_with(&OWN_REFS["refs/".len()..]) =>
            {
                return Err(malformed("it names a hidden ref"));
            }
            ("want", rest) => {
                request.want_count += 1;
                let id = rest.split(' ').next().and_then(|id| id.parse::<Oid>().ok());
                request.first_wants.extend(id.filter(|_| request.want_count <= TIPS_PER_FETCH));
            }
            ("have" | "deepen-not", _) => has_haves = true,
            ("filter", _) => request.filters = true,
            ("done", _) => done = true,
            _ => {}
        }
        let mut bytes = Vec::new();
        packet.write(&mut bytes);
        hash.update(&bytes);
    }
    request.clone_digest = (done && !has_haves && !lists_refs).then(|| hex::encode(hash.finish()));
    Ok((request, lists_refs))
}

pub(super) async fn upload_pack(
    State(front): State<Arc<GitFront>>,
    client: GitClient,
    body: Body,
) -> Response {
    // git shows the body of no failed POST, but does show an ERR packet.
    let body = relay(&front, &client, body).await.unwrap_or_else(|error| {
        let mut out = Vec::new();
        pkt::write(&mut out, format!("ERR vaubaan: {}\n", text::plain(error)));
        out.into()
    });
    answer("upload-pack-result", body)
}

async fn relay(front: &GitFront, client: &GitClient, body: Body) -> Result<Body> {
    let unreadable = |why| {
        let limit = text::size(MAX_REQUEST as u64);
        Kind::Limit.error(format!(
            "The fetch request is damaged or over {limit} ({why}). Fetch fewer refs at a time."
        ))
    };
    let body = client.reservation().read(body, MAX_REQUEST, unreadable).await?;
    // git sends a lone flush to try its credentials before a large request.
    if body == pkt::FLUSH {
        return Ok(Body::empty());
    }
    let (request, lists_refs) = parse(body, client.v2).await?;
    let answer = front.fetches.fetch(&client.agent, &client.repository, request).await?;
    Ok(if lists_refs { listing::filtered(answer) } else { Body::from_stream(answer) })
}

//! What a pushing client is told first: the refs in its mission's scope, and what the gateway can do.

use std::collections::HashSet;

use pack_review::Oid;

use super::{GitClient, GitFront, commands::CAPABILITIES, pkt};
use crate::domain::{Result, refs::Refs};

pub(super) async fn refs(front: &GitFront, client: &GitClient) -> Result<Vec<u8>> {
    let GitClient { agent, repository, .. } = client;
    let (listing, served) = front.listings.advertise(agent, repository).await?;
    let mut capabilities = format!("{CAPABILITIES} agent=vaubaan/{}", env!("CARGO_PKG_VERSION"));
    // Without a registered key no certificate could pass, and `push.gpgSign=if-asked` would only fail.
    if !agent.mission.signing_keys.is_empty() || agent.policy.require_signed_push {
        capabilities += &format!(" push-cert={}", front.nonces.issue(client));
    }
    Ok(advertisement(&listing.refs, &served, &capabilities))
}

/// A clone that has fallen behind knows none of today's tips, and would resend its whole history.
/// The `.have` lines name tips that it was served earlier.
fn advertisement(refs: &Refs, served: &[Oid], capabilities: &str) -> Vec<u8> {
    let tips: HashSet<Oid> = refs.tips.values().copied().collect();
    let mut lines: Vec<_> = refs.tips.iter().map(|(name, id)| format!("{id} {name}")).collect();
    match lines.first_mut() {
        Some(first) => {
            *first += &format!("\0{capabilities}");
            lines.extend(
                served.iter().filter(|id| !tips.contains(id)).map(|id| format!("{id} .have")),
            );
        }
        None => lines.push(format!("{} capabilities^{{}}\0{capabilities}", "0".repeat(40))),
    }
    let mut out = Vec::new();
    pkt::write(&mut out, "# service=git-receive-pack\n");
    out.extend_from_slice(pkt::FLUSH);
    lines.into_iter().for_each(|line| pkt::write(&mut out, line + "\n"));
    out.extend_from_slice(pkt::FLUSH);
    out
}

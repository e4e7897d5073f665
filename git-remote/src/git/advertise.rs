//! What a pushing client is told first: GitHub's branches and tags, and what the gateway can do.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use github_client::{Refs, RepoName};
use pack_review::Oid;

use super::{Visit, commands::CAPABILITIES, pkt};
use crate::{
    error::Result,
    gateway::Gateway,
    missions::Meter,
    push::{BRANCHES, TAGS},
    store,
    time::Time,
};

/// How long the push that follows an advertisement may rely on it, and save a request to GitHub.
const FRESH_FOR: Duration = Duration::from_secs(10);
const STAMPS: &str = "listed:";
const MAX_REPOSITORIES: usize = 256;

/// Each repository's latest listing, and when it was asked for.
#[derive(Default)]
pub(super) struct Listed(Mutex<HashMap<RepoName, (Time, Arc<Refs>)>>);

impl Listed {
    fn lock(&self) -> MutexGuard<'_, HashMap<RepoName, (Time, Arc<Refs>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&self, repository: &RepoName, asked_at: Time, refs: Arc<Refs>) {
        let mut listed = self.lock();
        listed.retain(|_, (at, _)| !(*at + FRESH_FOR).has_passed());
        if listed.len() < MAX_REPOSITORIES
            && listed.get(repository).is_none_or(|(at, _)| *at <= asked_at)
        {
            listed.insert(repository.clone(), (asked_at, refs));
        }
    }
}

fn stamp_name(repository: &RepoName) -> String {
    format!("{STAMPS}{repository}")
}

/// This process's listing, if it is fresh and no replica has advertised a later one. It serves one push.
pub(super) async fn recent(gateway: &Gateway, repository: &RepoName) -> Option<Arc<Refs>> {
    let (asked_at, refs) = gateway.git.listed.lock().remove(repository)?;
    let latest =
        store::shared::get(&mut *gateway.store.read().await.ok()?, &stamp_name(repository))
            .await
            .ok()??;
    (latest == String::from(asked_at) && !(asked_at + FRESH_FOR).has_passed()).then_some(refs)
}

pub(super) async fn refs(gateway: &Gateway, visit: &Visit) -> Result<Vec<u8>> {
    let Visit { agent, repository, .. } = visit;
    let asked_at = Time::now();
    let note = async {
        let mut tx = gateway.store.write().await?;
        Meter::RequestsPerMinute.spend(&mut tx, agent, 1).await?;
        let stamp = Some(String::from(asked_at))
            .max(store::shared::get(&mut tx, &stamp_name(repository)).await?);
        store::shared::set(&mut tx, &stamp_name(repository), stamp.as_deref()).await?;
        store::shared::remove_below(&mut tx, STAMPS, &String::from(asked_at - FRESH_FOR)).await?;
        let served = store::history::served(&mut tx, &agent.mission.name, repository).await?;
        tx.commit().await.map(|()| served)
    };
    let upstream = gateway.github.repository(repository);
    let (served, refs) =
        tokio::try_join!(note, async { Ok(upstream.refs(&[BRANCHES, TAGS]).await?) })?;
    let refs = Arc::new(refs);
    gateway.git.listed.keep(repository, asked_at, refs.clone());

    let mut capabilities = format!("{CAPABILITIES} agent=vaubaan/{}", env!("CARGO_PKG_VERSION"));
    // Without a registered key no certificate could pass, and `push.gpgSign=if-asked` would only fail.
    if !agent.mission.signing_keys.is_empty() || agent.policy.require_signed_push {
        capabilities += &format!(" push-cert={}", gateway.git.nonces.issue(visit));
    }
    Ok(advertisement(&refs, &served, &capabilities))
}

/// A clone that has fallen behind knows none of today's tips, and would resend its whole history.
/// The `.have` lines name tips that it was served earlier.
fn advertisement(refs: &Refs, served: &[Oid], capabilities: &str) -> Vec<u8> {
    let tips: HashSet<Oid> = refs.refs.values().map(|found| found.id.into()).collect();
    let mut lines: Vec<_> =
        refs.refs.iter().map(|(name, found)| format!("{} {name}", found.id)).collect();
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

//! Declaring secret findings harmless, and finding the declarations that count for a push.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::Report;
use serde_json::json;

use crate::{
    domain::{
        Kind, Person, PushId, RepoName, Result, WaiverId,
        audit::Entry,
        push::{ApprovalRules, Caller, Push},
        waiver::{ListedWaiver, Waiver, WaiverState},
    },
    store::{self, Conn, Store},
};

/// The fingerprint of each secret, and the rules that found it.
type RulesBySecret = BTreeMap<String, BTreeSet<String>>;

pub(super) fn rules_by_secret(report: &Report) -> RulesBySecret {
    let mut all = RulesBySecret::new();
    for finding in &report.findings {
        for secret in &finding.secrets {
            all.entry(secret.fingerprint.clone()).or_default().insert(finding.rule.clone());
        }
    }
    all
}

/// The fingerprints of those secrets that someone has waived who could waive them now, under these rules.
pub(super) async fn counting(
    conn: &mut Conn,
    rules: &ApprovalRules,
    repository: &RepoName,
    secrets: &RulesBySecret,
) -> Result<BTreeSet<String>> {
    let mut waived = BTreeSet::new();
    if secrets.is_empty() {
        return Ok(waived);
    }
    for waiver in store::waivers::list(conn, Some(repository)).await? {
        let Some(found_by) = secrets.get(&waiver.fingerprint) else { continue };
        let author = store::people::find(conn, &waiver.waived_by).await?;
        let author =
            author.and_then(|account| account.voter(waiver.created_at, repository, conn.now()));
        if author.is_some_and(|author| rules.may_waive(&author, found_by).is_ok()) {
            waived.insert(waiver.fingerprint);
        }
    }
    Ok(waived)
}

/// The fingerprints of the secrets in a push's report whose waivers count for that push.
pub(super) async fn of_push(
    conn: &mut Conn,
    push: &Push,
    report: &Report,
) -> Result<BTreeSet<String>> {
    let secrets = rules_by_secret(report);
    if secrets.is_empty() {
        return Ok(BTreeSet::new());
    }
    let rules = rules_of(conn, push).await?;
    counting(conn, &rules, &push.repository, &secrets).await
}

pub(crate) struct Waivers {
    pub store: Store,
}

impl Waivers {
    /// Declares one secret finding of a push harmless, for the reviews that follow.
    pub async fn waive(&self, by: &Person, id: &PushId, fingerprint: &str) -> Result<()> {
        let fingerprint = fingerprint.trim().to_lowercase();
        let mut conn = self.store.read().await?;
        let (push, rules) = load(&mut conn, by, id).await?;
        let report = store::reports::get(&mut conn, id).await?;
        let mut secrets = report.findings.iter().flat_map(|finding| &finding.secrets);
        let Some(secret) = secrets.find(|secret| secret.fingerprint == fingerprint) else {
            let pruned = match push.pruned {
                Some(_) => " The push was pruned, and lists only its first secrets.",
                None => "",
            };
            return Err(Kind::NotFound.error(format!(
                "Push {id} has no secret with that fingerprint.{pruned} See vaubaan push show {id}"
            )));
        };
        rules.may_waive(by, &rules_by_secret(&report)[&fingerprint])?;
        let waiver = Waiver {
            id: WaiverId::random(),
            repository: push.repository,
            fingerprint,
            kind: secret.kind.clone(),
            path: secret.path.clone(),
            mission: push.mission,
            push: push.id,
            waived_by: by.name.clone(),
            // From before the write, so that the waiver is void if its author is being disabled just now.
            created_at: conn.now(),
        };
        drop(conn);
        let mut tx = self.store.write().await?;
        store::waivers::add(&mut tx, &waiver).await?;
        store::audit::record(&mut tx, audit(by, "secret.waived", &waiver)).await?;
        tx.commit().await
    }

    /// For the fingerprint of each secret in a push's report that the person may not waive, the reason.
    pub async fn barred(
        &self,
        by: &Person,
        id: &PushId,
        report: &Report,
    ) -> Result<BTreeMap<String, String>> {
        let secrets = rules_by_secret(report);
        if secrets.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (_, rules) = load(&mut self.store.read().await?, by, id).await?;
        let why =
            |(secret, found_by)| Some((secret, rules.may_waive(by, &found_by).err()?.message));
        Ok(secrets.into_iter().filter_map(why).collect())
    }

    /// Those in repositories that the person may see, newest first.
    pub async fn list(
        &self,
        by: &Person,
        repository: Option<&RepoName>,
    ) -> Result<Vec<ListedWaiver>> {
        let (mut conn, mut listed) = (self.store.read().await?, Vec::new());
        for waiver in store::waivers::list(&mut conn, repository).await? {
            if by.may_see(&waiver.repository) {
                let author = store::people::find(&mut conn, &waiver.waived_by).await?;
                let state =
                    author.map_or(WaiverState::Void, |author| waiver.state(&author, conn.now()));
                listed.push(ListedWaiver { waiver, state });
            }
        }
        Ok(listed)
    }

    pub async fn revoke(&self, by: &Person, id: &WaiverId) -> Result<Waiver> {
        by.require_reviewer()?;
        let mut tx = self.store.write().await?;
        let waiver =
            store::waivers::find(&mut tx, id).await?.filter(|it| by.may_see(&it.repository));
        let waiver = waiver.ok_or_else(|| {
            Kind::NotFound
                .error(format!("There is no waiver {id}. `vaubaan waiver list` shows them."))
        })?;
        if !waiver.may_be_revoked_by(by) {
            let author = &waiver.waived_by;
            return Err(Kind::Forbidden
                .error(format!("Only {author} or an admin may revoke this waiver. Ask them.")));
        }
        store::waivers::delete(&mut tx, id).await?;
        store::audit::record(&mut tx, audit(by, "waiver.revoked", &waiver)).await?;
        tx.commit().await.map(|()| waiver)
    }
}

async fn load(conn: &mut Conn, by: &Person, id: &PushId) -> Result<(Push, ApprovalRules)> {
    let push = store::pushes::get_for(conn, Caller::Person(by), id).await?;
    let rules = rules_of(conn, &push).await?;
    Ok((push, rules))
}

async fn rules_of(conn: &mut Conn, push: &Push) -> Result<ApprovalRules> {
    let mission = store::missions::get(conn, &push.mission).await?;
    let current = store::policies::current(conn, &mission).await?;
    let stamp = current.stamp(&mission);
    store::missions::approval_rules(conn, push, &mission, (current.policy, stamp)).await
}

fn audit(by: &Person, action: &str, waiver: &Waiver) -> Entry {
    let Waiver { id, fingerprint, kind, path, .. } = waiver;
    let entry =
        Entry::new(by.actor(), action).mission(&waiver.mission).repository(&waiver.repository);
    entry
        .push(&waiver.push)
        .detail(json!({ "waiver": id, "fingerprint": fingerprint, "kind": kind, "path": path }))
}

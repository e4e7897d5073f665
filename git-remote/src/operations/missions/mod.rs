//! What admins and launchers do with missions.

mod exchange;
mod keys;
mod launch;
mod list;
mod policy;
mod repeat;
mod templates;
mod types;

use std::{sync::Arc, time::Duration};

use pack_review::Signers;
use serde_json::json;

pub(crate) use exchange::{Exchange, Exchanged};
pub(crate) use keys::MAX_KEYS_LISTED;
pub(crate) use list::MAX_MISSIONS_LISTED;
pub(crate) use templates::{NewTemplate, TemplateChange, TemplateInFull, TemplateView};
pub(crate) use types::*;

use self::policy::ChosenPolicy;
use super::{
    idempotency,
    push::{self, Lifecycle},
};
use crate::{
    domain::{
        Hosts, Kind, MissionName, Person, RepoPatterns, Result, Time, Urls,
        audit::{Actor, Entry},
        mission::{Mission, PolicyVersion, PresetAdditions},
        shared_policy::check_base_version,
        time,
    },
    store::{self, Tx},
};

const DEFAULT_LIFE: Duration = Duration::from_secs(30 * 86_400);
const MAX_SIGNING_KEYS: usize = 100;
const FINISHED: &str = "mission.finished";
const STOPPED: &str = "mission.stopped";

pub(crate) struct Missions {
    pub lifecycle: Arc<Lifecycle>,
    pub hosts: Hosts,
    pub urls: Urls,
}

impl Missions {
    pub async fn create(&self, by: &Person, new: NewMission) -> Result<CreatedMission> {
        if let Some(template) = new.template.clone() {
            return self.create_from(by, &template, new).await;
        }
        if by.is_launcher() {
            return Err(Kind::Forbidden.error(
                "A launcher creates missions only from a template. Add --template NAME; `vaubaan template list` shows yours.",
            ));
        }
        by.require_admin()?;
        let now = self.lifecycle.now();
        let mission = Mission {
            name: new.name,
            repositories: RepoPatterns::parse(&self.hosts.patterns(&new.repositories)?)?,
            policy_version: 1,
            signing_keys: checked_signing_keys(new.signing_keys)?,
            labels: new.labels,
            template: None,
            created_by: by.name.clone(),
            created_at: now,
            expires_at: now + new.expires.as_deref().map_or(Ok(DEFAULT_LIFE), time::duration)?,
            finished_at: None,
            stopped_at: None,
        };
        let mut conn = self.lifecycle.read().await?;
        let (policy, text) = (new.policy.as_deref(), new.policy_text.as_deref());
        let chosen = ChosenPolicy::of_new(&mut conn, policy, text).await?;
        let warnings = chosen.warnings(&mut conn, &by.name, &mission.repositories).await?;
        drop(conn);
        let mut tx = self.lifecycle.begin().await?;
        if let Some(Mission { name, .. }) = store::missions::find(&mut tx, &mission.name).await? {
            return Err(Kind::Conflict.error(format!(
            "There is a mission {name} already. Choose another name, or get a key to it: vaubaan key issue {name}"
        )));
        }
        let policy = chosen.confirmed(&mut tx).await?.version(1, &by.name, now);
        let created = self.add(&mut tx, by.actor(), mission, policy).await?;
        idempotency::record_issued(&mut tx, by, &created.key_id).await?;
        tx.commit().await?;
        Ok(CreatedMission { warnings, ..created })
    }

    /// Stores a mission whose name is free, with its policy and its first key.
    async fn add(
        &self,
        tx: &mut Tx,
        by: Actor<'_>,
        mission: Mission,
        policy: PolicyVersion,
    ) -> Result<CreatedMission> {
        store::missions::add(tx, &mission).await?;
        store::missions::add_policy(tx, &mission.name, &policy).await?;
        store::audit::record(tx, audit(by, "mission.created", &mission)).await?;
        let issued = keys::add(tx, by, &mission, None).await?;
        Ok(CreatedMission {
            mission: self.view(mission, policy.name, tx.now()),
            key: issued.key,
            key_id: issued.view.id,
            warnings: Vec::new(),
        })
    }

    pub async fn show(&self, by: &Person, name: &MissionName) -> Result<MissionInFull> {
        by.require_mission_reader()?;
        self.in_full(by, name).await
    }

    pub async fn update(
        &self,
        by: &Person,
        name: &MissionName,
        change: MissionChange,
    ) -> Result<MissionInFull> {
        by.require_admin()?;
        let (policy, text) = (change.policy.as_deref(), change.policy_text.as_deref());
        let mut chosen =
            ChosenPolicy::read(&mut self.lifecycle.read().await?, policy, text).await?;
        if change.adopt_rules && chosen.is_some() {
            return Err(Kind::Invalid.error(
                "adopt_rules adds to the stored policy. Leave it out, or give no other policy.",
            ));
        }
        let mut tx = self.lifecycle.begin().await?;
        let mut mission = store::missions::get(&mut tx, name).await?;
        // The other terms of a finished mission still apply to its holds.
        if mission.stopped_at.is_some() || change.expires.is_some() {
            mission.check_not_ended()?;
        }
        let what = format!("The policy of mission {}", mission.name);
        check_base_version(change.base_version, mission.policy_version, &what)?;
        let current = ChosenPolicy::current(&mut tx, &mission).await?;
        if chosen.is_none() && change.expires.is_some() {
            ChosenPolicy::check_it_resolves(&mut tx, &mission).await?;
        }
        if let Some(repositories) = change.repositories {
            mission.repositories = RepoPatterns::parse(&self.hosts.patterns(&repositories)?)?;
        }
        if let Some(expires) = change.expires {
            mission.expires_at = tx.now() + time::duration(&expires)?;
        }
        if let Some(keys) = change.signing_keys {
            mission.signing_keys = checked_signing_keys(keys)?;
        }
        let mut before =
            store::missions::policy_version(&mut tx, &mission.name, mission.policy_version).await?;
        before.text = current.policy.to_toml();
        if change.adopt_rules {
            chosen = current.with_preset_additions()?;
        }
        let (mut lint, mut holds) = (Vec::new(), Vec::new());
        if let Some(chosen) = chosen {
            let chosen = chosen.confirmed(&mut tx).await?;
            let next = chosen.version(mission.policy_version + 1, &by.name, tx.now());
            lint = chosen.lint;
            if next.differs_from(&before) {
                mission.policy_version = next.version;
                store::missions::add_policy(&mut tx, &mission.name, &next).await?;
                holds = push::judge_holds_again(&mut tx, &mission.name).await?;
            } else if let Some(written) = &next.written {
                store::missions::reword_policy(&mut tx, &mission, written).await?;
            }
        }
        store::missions::save(&mut tx, &mission).await?;
        store::audit::record(&mut tx, audit(by.actor(), "mission.updated", &mission)).await?;
        let waiting = store::pushes::waiting(&mut tx, &mission.name).await?;
        push::recount(&mut tx, waiting).await?;
        tx.commit().await?;
        self.lifecycle.wait_until_judged(&holds).await;
        let mut updated = self.in_full(by, name).await?;
        updated.warnings.splice(..0, lint);
        Ok(updated)
    }

    /// Ends a mission and its keys for good. Its holds stay, and land on approval.
    pub async fn finish(&self, by: &Person, name: &MissionName) -> Result<MissionInFull> {
        by.require_launcher()?;
        let mut tx = self.lifecycle.begin().await?;
        let mut mission = store::missions::get_for(&mut tx, by, name).await?;
        if mission.finish(tx.now()) {
            store::missions::save(&mut tx, &mission).await?;
            let entry = Entry::new(by.actor(), FINISHED).mission(&mission.name);
            store::audit::record(&mut tx, entry).await?;
        }
        tx.commit().await?;
        let finished = self.in_full(by, name).await?;
        Ok(match by.name.is_workload() {
            // Its key can ask this for ever, so it learns nothing of later keys and policies.
            true => MissionInFull { keys: Vec::new(), policies: Vec::new(), ..finished },
            false => finished,
        })
    }

    /// Ends a mission for good, with its keys and every push that has not been sent to land.
    pub async fn stop(&self, by: &Person, name: &MissionName) -> Result<MissionInFull> {
        by.require_launcher()?;
        let mut tx = self.lifecycle.begin().await?;
        let mut mission = store::missions::get_for(&mut tx, by, name).await?;
        if mission.stopped_at.is_none() {
            mission.stopped_at = Some(tx.now());
            store::missions::save(&mut tx, &mission).await?;
            store::audit::record(&mut tx, Entry::new(by.actor(), STOPPED).mission(&mission.name))
                .await?;
        }
        let reason = format!(
            "Mission {} was stopped. Ask an admin for a key to a new mission.",
            mission.name
        );
        let cancelled = push::cancel_waiting(&mut tx, by, &mission.name, None, &reason).await?;
        tx.commit().await?;
        self.lifecycle.all_cleaned_up(cancelled).await;
        self.in_full(by, name).await
    }

    fn view(&self, mission: Mission, policy: String, now: Time) -> MissionView {
        let repositories = mission.repositories.as_slice().to_vec();
        MissionView {
            state: mission.validity(now),
            remotes: repositories.iter().map(|repository| self.urls.remote(repository)).collect(),
            repositories,
            name: mission.name,
            policy,
            policy_version: mission.policy_version,
            signing_keys: mission.signing_keys,
            labels: mission.labels,
            template: mission.template,
            created_by: mission.created_by,
            created_at: mission.created_at,
            expires_at: mission.expires_at,
            finished_at: mission.finished_at,
            stopped_at: mission.stopped_at,
        }
    }

    async fn in_full(&self, by: &Person, name: &MissionName) -> Result<MissionInFull> {
        let conn = &mut self.lifecycle.read().await?;
        let mission = store::missions::get_for(conn, by, name).await?;
        let mut policies = store::missions::policies(conn, &mission.name).await?;
        let of_mission = store::missions::KeyFilter { mission: Some(&mission.name), creator: None };
        let keys = store::missions::keys(conn, of_mission, None, u32::MAX).await?;
        let graced = store::missions::graced_keys(conn, &[&mission.name]).await?;
        let view =
            |key| KeyView::new(key, &mission, conn.now()).with_grace(graced.contains(&key.id));
        let keys = keys.iter().map(view).collect();
        let policy = policies.first().map(|policy| policy.name.clone()).unwrap_or_default();
        let push_counts = store::missions::push_counts(conn, &mission.name).await?;
        let undo_count = store::ref_moves::undo_count(conn, &mission.name).await?;
        let (mut stopped_by, mut warnings, mut preset_additions) = (None, Vec::new(), None);
        let mut shared_policy = None;
        if let Some(latest) = policies.first_mut().filter(|it| it.follows.is_some()) {
            let now = store::policies::current(conn, &mission).await?;
            (latest.text, shared_policy) = (now.as_written.to_toml(), now.shared);
        }
        if mission.stopped_at.is_some() {
            stopped_by = store::missions::done_by(conn, &mission.name, STOPPED).await?;
        } else if !by.is_launcher() {
            // The warnings name people, whom a launcher may not list.
            let current = ChosenPolicy::current(conn, &mission).await?;
            if shared_policy.is_none() {
                preset_additions = PresetAdditions::of(&mission.name, &current.policy);
            }
            warnings = current.warnings(conn, &mission.created_by, &mission.repositories).await?;
        }
        let finished_by = match mission.finished_at {
            Some(_) => store::missions::done_by(conn, &mission.name, FINISHED).await?,
            None => None,
        };
        let mission = self.view(mission, policy, conn.now());
        Ok(MissionInFull {
            mission,
            keys,
            policies,
            shared_policy,
            finished_by,
            stopped_by,
            push_counts,
            undo_count,
            warnings,
            preset_additions,
        })
    }
}

fn checked_signing_keys(keys: Vec<String>) -> Result<Vec<String>> {
    if keys.len() > MAX_SIGNING_KEYS {
        return Err(Kind::Invalid
            .error(format!("A mission may have {MAX_SIGNING_KEYS} signing keys. Give fewer.")));
    }
    Signers::parse(&keys).map_err(|error| Kind::Invalid.error(error.to_string()))?;
    Ok(keys)
}

fn audit(by: Actor<'_>, action: &str, mission: &Mission) -> Entry {
    Entry::new(by, action).mission(&mission.name).detail(json!({
        "repositories": mission.repositories,
        "policy_version": mission.policy_version,
        "signing_keys": mission.signing_keys,
        "expires_at": mission.expires_at,
        "labels": mission.labels,
        "template": mission.template,
    }))
}

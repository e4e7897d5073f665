//! What admins do with shared policies.

mod put;
mod types;

use std::sync::Arc;

use serde_json::json;

pub(crate) use types::*;

use super::push::Lifecycle;
use crate::{
    domain::{
        Kind, Person, PolicyName, Result,
        audit::Entry,
        person::Account,
        shared_policy::{Cause, Difference, Latest, SharedPolicy, extending},
        text,
    },
    store::{self, Conn},
};

pub(crate) const MAX_VERSIONS_LISTED: u32 = 50;
const LISTED_MISSIONS: u32 = 20;

pub(crate) struct SharedPolicies {
    pub lifecycle: Arc<Lifecycle>,
}

impl SharedPolicies {
    /// By name.
    pub async fn list(&self, by: &Person) -> Result<Vec<ListedPolicy>> {
        let versions = self.current_versions(by).await?;
        let names = Vec::from_iter(versions.iter().map(|it| it.name.clone()));
        let conn = &mut self.lifecycle.read().await?;
        let counts = store::shared_policies::follower_counts(conn, &names).await?;
        let listed = |about: VersionView| {
            let mission_count = counts.get(&about.name).copied().unwrap_or(0);
            ListedPolicy { about, mission_count }
        };
        Ok(versions.into_iter().map(listed).collect())
    }

    /// Like `list`, without counting missions.
    pub async fn current_versions(&self, by: &Person) -> Result<Vec<VersionView>> {
        by.require_auditor()?;
        let latest = store::shared_policies::latest(&mut self.lifecycle.read().await?).await?;
        Ok(latest.values().filter(|it| it.exists()).map(VersionView::from).collect())
    }

    /// The current version, or an earlier one, which can be read even after a removal.
    pub async fn show(
        &self,
        by: &Person,
        name: &PolicyName,
        version: Option<i64>,
    ) -> Result<PolicyInFull> {
        by.require_auditor()?;
        let conn = &mut self.lifecycle.read().await?;
        let latest = store::shared_policies::latest(conn).await?;
        let current = latest.get(name).filter(|it| it.exists());
        let version = version.or(current.map(|it| it.version));
        let version = version.ok_or_else(|| name.unknown(Kind::NotFound))?;
        let found =
            store::shared_policies::versions(conn, name, version.saturating_add(1), 2).await?;
        let shown = found.first().filter(|it| it.version == version).ok_or_else(|| {
            Kind::NotFound.error(format!(
                "@{name} has no version {version}. `vaubaan policy history {name}` lists its versions."
            ))
        })?;
        let difference = Difference::between(found.get(1), &shown.written, &shown.expanded);
        let shown = current.filter(|it| it.version == version).unwrap_or(shown).clone();
        Ok(PolicyInFull {
            expanded: shown.expanded.clone(),
            written: shown.into(),
            current_version: current.map(|it| it.version),
            difference,
            followers: followers(conn, &latest, name).await?,
        })
    }

    /// Newest first, starting below the version `before`. A removed policy keeps its history.
    pub async fn history(
        &self,
        by: &Person,
        name: &PolicyName,
        before: Option<i64>,
        limit: Option<u32>,
    ) -> Result<Vec<WrittenVersion>> {
        by.require_auditor()?;
        let conn = &mut self.lifecycle.read().await?;
        let limit = limit.unwrap_or(MAX_VERSIONS_LISTED).clamp(1, MAX_VERSIONS_LISTED);
        let found =
            store::shared_policies::versions(conn, name, before.unwrap_or(i64::MAX), limit).await?;
        if found.is_empty()
            && store::shared_policies::versions(conn, name, i64::MAX, 1).await?.is_empty()
        {
            return Err(name.unknown(Kind::NotFound));
        }
        Ok(found.into_iter().map(Into::into).collect())
    }

    /// Refused while anything follows the policy. Its versions stay, for the pushes that they judged.
    pub async fn remove(&self, by: &Person, name: &PolicyName) -> Result<VersionView> {
        by.require_admin()?;
        let mut tx = self.lifecycle.begin().await?;
        let policy = store::shared_policies::get(&mut tx, name, Kind::NotFound).await?;
        check_unused(&mut tx, name).await?;
        let revision = 1 + store::shared_policies::revision(&mut tx).await?;
        let removed = SharedPolicy { revision, cause: Cause::Removed, ..policy };
        store::shared_policies::add(&mut tx, &removed).await?;
        let detail = json!({ "policy": name, "version": removed.version, "revision": revision });
        store::audit::record(&mut tx, Entry::new(by.actor(), "policy.removed").detail(detail))
            .await?;
        tx.commit().await.map(|()| VersionView::from(&removed))
    }
}

async fn check_unused(conn: &mut Conn, name: &PolicyName) -> Result<()> {
    let latest = store::shared_policies::latest(conn).await?;
    let Followers { extended_by, templates, mission_count, missions } =
        followers(conn, &latest, name).await?;
    let (users, next_step) = if !extended_by.is_empty() {
        let names = extended_by.iter().map(|name| format!("@{name}"));
        (format!("it is extended by {}", listed(names)), "Change or remove those policies first.")
    } else if !templates.is_empty() {
        let count = text::count(templates.len(), "template");
        let names = listed(templates);
        let next_step = "Give them another policy with `vaubaan template update NAME --policy …`.";
        (format!("it is named by {count} ({names})"), next_step)
    } else if mission_count > 0 {
        let count = text::count(mission_count as usize, "mission");
        let next_step = "Give them another policy with `vaubaan mission update NAME --policy …`, \
            or finish them and decide their held pushes.";
        (format!("it is followed by {count} ({})", listed(missions)), next_step)
    } else {
        return Ok(());
    };
    Err(Kind::Conflict
        .error(format!("@{name} is in use, and was not removed: {users}. {next_step}")))
}

fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    text::cut(&Vec::from_iter(names.into_iter().map(|it| it.to_string())).join(", "), 200)
}

async fn followers(conn: &mut Conn, latest: &Latest, name: &PolicyName) -> Result<Followers> {
    let extended_by = extending(latest, name);
    let all = [&extended_by[..], std::slice::from_ref(name)].concat();
    let templates = store::templates::list(conn).await?.into_iter();
    let templates = templates.filter(|it| it.follows().is_some_and(|name| all.contains(&name)));
    Ok(Followers {
        templates: templates.map(|it| it.name).collect(),
        mission_count: store::shared_policies::follower_counts(conn, &all).await?.values().sum(),
        missions: store::shared_policies::followers(conn, &all, LISTED_MISSIONS).await?,
        extended_by,
    })
}

/// The people whom a policy's warnings count.
pub(super) async fn everyone(conn: &mut Conn) -> Result<Vec<Person>> {
    let accounts = store::people::list(conn).await?.into_iter().chain([Account::first_admin()]);
    // A role from a sign-in provider counts even if it has lapsed, since the next sign-in renews it.
    Ok(accounts.filter_map(|account| account.person(account.created_at)).collect())
}

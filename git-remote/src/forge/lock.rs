//! Reading and writing the lock, which at GitHub is a ruleset.

pub(crate) use github_client::InstalledApp;
use github_client::Repository;
use serde_json::Value;

use super::Remote;
use crate::domain::{Kind, Result, lock::Lock};

/// The lock of one repository.
pub(crate) struct Locking(Repository);

impl Remote {
    pub fn locking(&self) -> Result<Locking> {
        if !self.forge.has_api {
            return Err(Kind::Upstream.error(
                "This gateway makes no REST calls, since VAUBAAN_COMPARE is off, so it knows of no lock. Use the \
                 host's own branch protection.",
            ));
        }
        if self.repository.name().is_wiki() {
            return Err(Kind::Invalid.error("A wiki has no rulesets, so it cannot be locked."));
        }
        Ok(Locking(self.repository.clone()))
    }
}

impl Locking {
    /// The gateway's App. `None` with a personal token.
    pub async fn app(&self) -> Result<Option<InstalledApp>> {
        Ok(self.0.installed_app().await?)
    }

    /// The lock, as the gateway's own credential sees it.
    pub async fn as_gateway(&self, app: Option<InstalledApp>) -> Result<Option<Lock>> {
        let found = self.0.lock(app.is_some_and(|it| it.may_administer)).await?;
        Ok(found.map(|found| {
            let (bypasses, lock) = (found.reader_bypasses, convert(found, app.map(|it| it.id)));
            match app {
                Some(_) => Lock { gateway_bypasses: lock.gateway_bypasses.or(bypasses), ..lock },
                // The list of those who may bypass it does not tell which of them the token's owner is.
                None => Lock { gateway_bypasses: bypasses, ..lock },
            }
        }))
    }

    /// The lock, as a credential that administers the repository sees it.
    pub async fn as_admin(&self, app: u64) -> Result<Option<Lock>> {
        Ok(self.0.lock(true).await?.map(|found| convert(found, Some(app))))
    }

    /// The forge's own form of the lock of `branches` for `app`.
    pub fn ruleset(&self, app: u64, branches: &[String]) -> Value {
        github_client::Lock::ruleset(app, branches)
    }

    /// Creates that lock, or puts it in the place of `existing`.
    pub async fn put(
        &self,
        existing: Option<&Lock>,
        app: u64,
        branches: &[String],
    ) -> Result<Lock> {
        Ok(convert(self.0.put_lock(existing.map(|it| it.id), app, branches).await?, Some(app)))
    }
}

fn convert(lock: github_client::Lock, app: Option<u64>) -> Lock {
    let is_gateway = |it: &github_client::Bypasser| app.is_some() && it.app == app;
    let bypassers = lock.bypassers.as_ref();
    Lock {
        gateway_bypasses: bypassers.map(|all| all.iter().any(|it| is_gateway(it) && it.may_push)),
        others_who_bypass: bypassers
            .map(|all| all.iter().filter(|it| !is_gateway(it)).map(|it| it.name.clone()).collect()),
        id: lock.id,
        url: lock.url,
        enforced: lock.is_enforced,
        branches: lock.branches,
        excluded: lock.excluded,
        open_to: lock.open_to.into_iter().map(Into::into).collect(),
        other_rules: lock.other_rules,
    }
}

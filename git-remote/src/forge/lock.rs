//! Reading and writing the lock.

use github_client::LockSight;
use serde_json::Value;

use super::Remote;
use crate::domain::{
    Kind, LockHolder, Result,
    lock::{Lock, Sight},
};

/// The lock of one repository.
pub(crate) struct Locking(Box<dyn github_client::Api>);

impl Remote {
    pub fn locking(&self) -> Result<Locking> {
        let api = self.api_of(&self.repository).ok_or_else(|| {
            let why = if self.kind().has_api() { "VAUBAAN_COMPARE is off" } else { "VAUBAAN_FORGE is git" };
            Kind::Upstream.error(format!(
                "This gateway makes no REST calls, since {why}, so it knows of no lock. Use the host's own branch \
                 protection."
            ))
        })?;
        if self.repository.name().is_wiki() {
            let noun = self.kind().traits().lock.noun;
            return Err(
                Kind::Invalid.error(format!("A wiki has no {noun}, so it cannot be locked."))
            );
        }
        Ok(Locking(api))
    }
}

impl Locking {
    /// Who the gateway is to a lock, and whether it may write the lock. `None` if no lock can name it.
    pub async fn holder(&self) -> Result<Option<(LockHolder, bool)>> {
        Ok(self.0.lock_holder().await?)
    }

    /// The lock, as the gateway's own credential sees it.
    pub async fn as_gateway(
        &self,
        holder: Option<&LockHolder>,
        may_administer: bool,
    ) -> Result<Sight> {
        let LockSight::Seen(found) = self.0.lock(holder, may_administer).await? else {
            return Ok(Sight::Hidden);
        };
        Ok(Sight::Seen(found.map(|found| {
            let (bypasses, lock) = (found.reader_bypasses, convert(found, holder));
            match holder {
                Some(_) => Lock { gateway_bypasses: lock.gateway_bypasses.or(bypasses), ..lock },
                // The list of those who may bypass it does not tell which of them the token's owner is.
                None => Lock { gateway_bypasses: bypasses, ..lock },
            }
        })))
    }

    /// The lock, as a credential that administers the repository sees it.
    pub async fn as_admin(&self, holder: &LockHolder) -> Result<Sight> {
        Ok(match self.0.lock(Some(holder), true).await? {
            LockSight::Seen(found) => Sight::Seen(found.map(|found| convert(found, Some(holder)))),
            LockSight::Hidden => Sight::Hidden,
        })
    }

    /// The forge's own form of the lock of `branches` for `holder`.
    pub fn definition(&self, holder: &LockHolder, branches: &[String]) -> Result<Value> {
        Ok(self.0.lock_definition(holder, branches)?)
    }

    /// Creates that lock, or puts it in the place of `existing`.
    pub async fn put(
        &self,
        existing: Option<&Lock>,
        holder: &LockHolder,
        branches: &[String],
    ) -> Result<Lock> {
        Ok(convert(
            self.0.put_lock(existing.map(|it| it.id), holder, branches).await?,
            Some(holder),
        ))
    }
}

fn convert(lock: github_client::Lock, gateway: Option<&LockHolder>) -> Lock {
    let is_gateway =
        |it: &github_client::Bypasser| gateway.is_some() && it.holder.as_ref() == gateway;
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
        overrides: lock.overrides,
        open_to: lock.open_to.into_iter().map(Into::into).collect(),
        other_rules: lock.other_rules,
    }
}

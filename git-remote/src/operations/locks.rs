//! Looking at a repository's lock, and making it. None of it needs the database.

use crate::{
    domain::{
        ForgeKind, Kind, LockHolder, Person, RepoName, Result,
        lock::{self, LockReport, LockState, Sight, globs},
        refs::short_name,
    },
    forge::Forge,
};

pub(crate) struct Locks {
    pub forge: Forge,
}

impl Locks {
    pub fn kind(&self) -> ForgeKind {
        self.forge.kind()
    }

    /// Like `look`, for a person.
    pub async fn show(
        &self,
        by: &Person,
        name: &RepoName,
        written: &[String],
    ) -> Result<LockReport> {
        by.require_auditor()?;
        self.look(name, written).await
    }

    /// The lock that the repository has, and what locking the globs `written` would do, if there are any.
    pub async fn look(&self, name: &RepoName, written: &[String]) -> Result<LockReport> {
        let branches = if written.is_empty() { Vec::new() } else { globs::parse(written)? };
        let remote = self.forge.remote(name);
        let locking = remote.locking()?;
        let (refs, found) = tokio::try_join!(remote.refs(&["HEAD"]), locking.holder())?;
        let (holder, may_administer) =
            found.map_or((None, false), |(holder, may)| (Some(holder), may));
        let (app_id, account) = match holder.clone() {
            Some(LockHolder::App(id)) => (Some(id), None),
            Some(LockHolder::Account(login)) => (None, Some(login)),
            None => (None, None),
        };
        let mut report = LockReport {
            repository: name.clone(),
            repository_url: self.forge.pages(name).home,
            forge: self.forge.kind(),
            default_branch: refs.head.as_deref().map(|head| short_name(head).to_owned()),
            app_id,
            account,
            app_may_administer: may_administer,
            state: LockState::Unknown,
            summary: String::new(),
            lock: None,
            branches,
            ruleset: None,
            changes: Vec::new(),
            costs: Vec::new(),
            applied: false,
        };
        if !report.branches.is_empty() {
            report.ruleset =
                Some(locking.definition(&report.lockable(&report.branches)?, &report.branches)?);
            report.costs = lock::costs(report.forge);
        }
        Ok(report.seeing(locking.as_gateway(holder.as_ref(), may_administer).await?))
    }

    /// Looks again at the lock of `planned`. The forge's credential must administer the repository.
    pub async fn look_as_admin(&self, planned: LockReport) -> Result<LockReport> {
        let locking = self.forge.remote(&planned.repository).locking()?;
        let sight = locking.as_admin(&planned.lockable(&planned.branches)?).await?;
        Ok(planned.seeing(sight))
    }

    /// Makes the lock that `planned` describes. The forge's credential must administer the repository.
    pub async fn apply(&self, planned: LockReport) -> Result<LockReport> {
        let planned = self.look_as_admin(planned).await?;
        let LockReport { branches, changes, forge, .. } = &planned;
        let locking = self.forge.remote(&planned.repository).locking()?;
        let lock = match &planned.lock {
            // A credential that is not shown who may bypass the lock cannot tell that it is in order.
            Some(lock) if changes.is_empty() && lock.others_who_bypass.is_some() => lock.clone(),
            existing => {
                locking.put(existing.as_ref(), &planned.lockable(branches)?, branches).await?
            }
        };
        if let Some(undone) = lock::changes(Some(&lock), branches).first() {
            return Err(Kind::Upstream.error(format!(
                "{forge} took the {}, but did not keep this part of it: {undone} See {}",
                forge.traits().lock.noun,
                lock.url
            )));
        }
        let changes = changes.clone();
        Ok(LockReport { changes, applied: true, ..planned.seeing(Sight::Seen(Some(lock))) })
    }
}

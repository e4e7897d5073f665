//! Looking at a repository's lock, and making it. None of it needs the database.

use crate::{
    domain::{
        Kind, Person, RepoName, Result,
        lock::{self, COSTS, LockReport, LockState, globs},
        refs::short_name,
    },
    forge::Forge,
};

pub(crate) struct Locks {
    pub forge: Forge,
}

impl Locks {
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
        let (refs, app) = tokio::try_join!(remote.refs(&["HEAD"]), locking.app())?;
        let mut report = LockReport {
            repository: name.clone(),
            repository_url: self.forge.web_url(name),
            default_branch: refs.head.as_deref().map(|head| short_name(head).to_owned()),
            app_id: app.map(|it| it.id),
            app_may_administer: app.is_some_and(|it| it.may_administer),
            state: LockState::Unlocked,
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
                Some(locking.ruleset(report.lockable(&report.branches)?, &report.branches));
            report.costs = COSTS.map(Into::into).into();
        }
        let lock = locking.as_gateway(app).await?;
        if report.ruleset.is_some() {
            report.changes = lock::changes(lock.as_ref(), &report.branches);
        }
        let (state, summary) = lock::judge(lock.as_ref(), report.default_branch.as_deref());
        Ok(LockReport { state, summary, lock, ..report })
    }

    /// Makes the lock that `planned` describes. The forge's credential must administer the repository.
    pub async fn apply(&self, planned: LockReport) -> Result<LockReport> {
        let (branches, app) = (&planned.branches, planned.lockable(&planned.branches)?);
        let locking = self.forge.remote(&planned.repository).locking()?;
        let existing = locking.as_admin(app).await?;
        let changes = lock::changes(existing.as_ref(), branches);
        let lock = match existing {
            // A credential that is not shown who may bypass the lock cannot tell that it is in order.
            Some(lock) if changes.is_empty() && lock.others_who_bypass.is_some() => lock,
            existing => locking.put(existing.as_ref(), app, branches).await?,
        };
        if let Some(undone) = lock::changes(Some(&lock), branches).first() {
            return Err(Kind::Upstream.error(format!(
                "GitHub took the ruleset, but did not keep this part of it: {undone} See {}",
                lock.url
            )));
        }
        let (state, summary) = lock::judge(Some(&lock), planned.default_branch.as_deref());
        Ok(LockReport { state, summary, lock: Some(lock), changes, applied: true, ..planned })
    }
}

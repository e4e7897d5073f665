//! Comparing a push's own listing with what the watcher knows, so that no push waits for the next look.

use std::{sync::Arc, time::Duration};

use pack_review::VouchesUpTo;
use tokio::time::timeout;

use super::{Occasion, Watcher};
use crate::{
    domain::{
        Kind, RepoName, Result,
        refs::Refs,
        watch::{
            self,
            tips::{OwnMoves, Tips},
        },
    },
    store::{self, watch::own_moves},
};

/// How long a push waits for a look. The look then goes on without it.
const WAIT_FOR_LOOK: Duration = Duration::from_secs(5);

impl Watcher {
    /// Reports the bypasses of the refs `pushed`. Returns the watched branches whose tips in `refs` nothing
    /// explains yet, each with the last tip that is explained. It asks the forge nothing unless a pushed
    /// branch is where the gateway did not put it, or this is the repository's first look.
    pub async fn check_push(
        self: &Arc<Self>,
        repository: &RepoName,
        refs: &Refs,
        pushed: &[&str],
    ) -> Result<VouchesUpTo> {
        if repository.is_wiki() {
            return Ok(VouchesUpTo::new());
        }
        let patterns = &self.settings.branches;
        self.add(repository).await?;
        let known = self.known(repository).await?;
        let has_gap = |(tips, own): &(Tips, OwnMoves)| {
            let mut watched = pushed.iter().filter(|name| watch::is_watched(patterns, name));
            watched.any(|name| tips.has_gap(name, refs.tip(name), own))
        };
        let known = match known.as_ref().is_none_or(has_gap) {
            true => self.look_now(repository).await?,
            false => known,
        };
        let Some((tips, own)) = known else {
            return self.check_before_first_look(repository, refs, pushed).await;
        };
        let unexplained = tips.unexplained(refs, patterns, &own);
        if !unexplained.is_empty() {
            self.make_due(repository).await?;
        }
        Ok(unexplained)
    }

    /// The first look knows only where the gateway last left a branch. So a branch that is somewhere else
    /// takes no push until then: the landing would hide the bypass.
    async fn check_before_first_look(
        &self,
        repository: &RepoName,
        refs: &Refs,
        pushed: &[&str],
    ) -> Result<VouchesUpTo> {
        let left_at = self.left_at(repository, &Tips::default(), refs).await?;
        match pushed.iter().find(|name| left_at.contains_key(**name)) {
            None => Ok(left_at),
            Some(name) => Err(Kind::Unavailable.error(format!(
                "{name} is not where the gateway left it, and the gateway has not been able to record \
                 that yet. Push again in a minute."
            ))),
        }
    }

    /// `None` until the repository has been looked at under the present patterns.
    async fn known(&self, repository: &RepoName) -> Result<Option<(Tips, OwnMoves)>> {
        let (mut conn, now) = (self.store.read().await?, self.store.now());
        let tips = store::watch::get(&mut conn, repository).await?.and_then(|it| it.tips);
        let Some(tips) = tips.filter(|it| it.is_for(&self.settings.branches)) else {
            return Ok(None);
        };
        let own = own_moves::since(&mut conn, repository, tips.through, now).await?;
        Ok(Some((tips, own)))
    }

    async fn look_now(self: &Arc<Self>, repository: &RepoName) -> Result<Option<(Tips, OwnMoves)>> {
        let (watcher, name) = (self.clone(), repository.clone());
        let look = tokio::spawn(async move { watcher.look_and_count(&name, Occasion::Push).await });
        let _ = timeout(WAIT_FOR_LOOK, look).await;
        self.known(repository).await
    }
}

//! Questions about past pushes: who let a commit in, and what each rule costs reviewers.

use std::sync::Arc;

use crate::{
    domain::{
        Kind, Person, RepoName, Result,
        push::Filter,
        stats::{self, Stats},
        why::{self, CommitPrefix, Sighting, Why},
    },
    operations::{index::Indexer, push::Lifecycle},
    store::{self, Conn, commits::Found, push_index::Part, stats::Selection},
};

const OTHER_PUSHES: u32 = 20;

pub(crate) struct Insights {
    pub lifecycle: Arc<Lifecycle>,
    pub indexer: Arc<Indexer>,
}

/// An empty answer would read as "nothing happened there". A launcher has no repositories to compare with.
fn check_may_see(by: &Person, repository: Option<&RepoName>) -> Result<()> {
    match repository.filter(|repository| !by.is_launcher() && !by.may_see(repository)) {
        Some(repository) => Err(Kind::Forbidden.error(format!(
            "{repository} is not one of your repositories. Ask an admin or an auditor."
        ))),
        None => Ok(()),
    }
}

impl Insights {
    /// With no `repository`, it looks in all that the person may see.
    pub async fn why(
        &self,
        by: &Person,
        prefix: &CommitPrefix,
        repository: Option<&RepoName>,
    ) -> Result<Why> {
        check_may_see(by, repository)?;
        self.indexer.catch_up(Part::Pushes { repository, since: None }).await?;
        let mut conn = self.lifecycle.read().await?;
        let matches =
            store::commits::starting_with(&mut conn, prefix, repository, by.sight()).await?;
        let Some(commit) = prefix.select(matches)? else {
            let bypass =
                store::bypasses::latest_to(&mut conn, by.sight(), repository, prefix.bounds())
                    .await?;
            let repository = repository.map(ToString::to_string);
            return Ok(Why { commit: prefix.to_string(), repository, bypass, ..Why::default() });
        };
        let (first, others) =
            store::commits::pushes_with(&mut conn, &commit, by.sight(), OTHER_PUSHES).await?;
        let repository = Some(commit.1.to_string());
        let mut why = Why { commit: commit.0.to_string(), repository, ..Why::default() };
        for found in others {
            why.other_pushes.push(self.sighting(&mut conn, found).await?.into());
        }
        Ok(match first {
            Some(found) => why.landed_by(self.sighting(&mut conn, found).await?),
            None => {
                let only = (why.commit.clone(), why.commit.clone());
                let bypass =
                    store::bypasses::latest_to(&mut conn, by.sight(), Some(&commit.1), only);
                Why { bypass: bypass.await?, ..why }
            }
        })
    }

    async fn sighting(&self, conn: &mut Conn, Found { push, commit }: Found) -> Result<Sighting> {
        let (push, mut covering) = (store::pushes::get(conn, &push).await?, Vec::new());
        for id in &push.summary.covered_by {
            covering.push(store::pushes::get(conn, id).await?);
        }
        let undone = store::ref_moves::undone(conn, &[&push.id]).await?;
        let undo = undone.refs_of(&push.id).find(|(name, _)| Some(*name) == commit.name.as_ref());
        Ok(Sighting {
            undone_by: undo.map(|(_, undo)| undo.clone()),
            approvers: why::approvers(&push, &covering),
            rules: push.summary.asking.iter().cloned().collect(),
            push: self.lifecycle.view(&push),
            commit,
        })
    }

    /// Of the pushes that the person may see. `since` is as it was typed. The filter's state is ignored.
    pub async fn stats(
        &self,
        by: &Person,
        since: Option<&str>,
        mut filter: Filter,
    ) -> Result<Stats> {
        let since = stats::since(since, self.lifecycle.now())?;
        check_may_see(by, filter.repository.as_ref())?;
        let part = Part::Pushes { repository: filter.repository.as_ref(), since: Some(since) };
        self.indexer.catch_up(part).await?;
        let read = || self.lifecycle.read();
        filter.mission = store::missions::spelling(&mut read().await?, filter.mission).await?;
        let selection = Selection { within: by.sight(), filter: &filter, since };
        let (hours, holds) =
            tokio::try_join!(async { selection.pushes(&mut read().await?).await }, async {
                selection.holds(&mut read().await?).await
            },)?;
        Ok(Stats::new(since, self.lifecycle.now(), hours, holds))
    }
}

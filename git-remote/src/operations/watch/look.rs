//! One look at one repository: asking the forge, with no transaction open.

use std::{collections::BTreeMap, time::Duration};

use pack_review::Oid;
use tokio::time::timeout;

use super::{Watcher, activity::Reading, record::Seen};
use crate::{
    domain::{
        Kind, RepoName, Result,
        refs::{BRANCHES, Refs},
        token,
        watch::{
            self, Move, Verdict,
            budget::Need,
            deletions::Deletions,
            tips::{Listing, Tips},
        },
    },
    forge,
    store::{
        self,
        watch::{Watched, own_moves},
    },
};

/// How many deleted branches one look asks about, and for how long. The others wait for the next look.
const DELETIONS_AT_ONCE: usize = 32;
const DELETIONS_WITHIN: Duration = Duration::from_secs(30);
/// The question for a repository's new name, its redirect, and the redirect of the read that led to it.
const REQUESTS_FOR_NEW_NAME: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    Due,
    /// A push waits for the listing to be judged.
    Push,
}

/// What the steps of one look share.
pub(super) struct Look<'a> {
    pub watcher: &'a Watcher,
    pub repository: &'a RepoName,
    pub remote: forge::Watched,
    /// As it was stored before the forge was asked anything.
    pub before: Watched,
}

impl Watcher {
    pub(super) async fn look(&self, repository: &RepoName, occasion: Occasion) -> Result<()> {
        let before = store::watch::get(&mut self.store.read().await?, repository).await?;
        let Some(before) = before else { return Ok(()) };
        let remote = self.forge.watched(repository);
        Look { watcher: self, repository, remote, before }.run(occasion).await
    }

    /// See [`Listing::left_at`].
    pub(super) async fn left_at(
        &self,
        repository: &RepoName,
        tips: &Tips,
        refs: &Refs,
    ) -> Result<BTreeMap<String, Option<Oid>>> {
        let patterns = &self.settings.branches;
        let (is_new, mut left_at) = (tips.newcomers(patterns), BTreeMap::new());
        let mut conn = self.store.read().await?;
        for (name, tip) in &refs.tips {
            if watch::is_watched(patterns, name)
                && is_new(name)
                && let Some(latest) =
                    own_moves::latest_elsewhere(&mut conn, repository, name, *tip).await?
                && store::watch::restored_at(&mut conn).await? < Some(latest.landed_at)
            {
                left_at.insert(name.clone(), latest.update.new);
            }
        }
        Ok(left_at)
    }
}

impl Look<'_> {
    async fn run(&self, occasion: Occasion) -> Result<()> {
        let (store, patterns) = (&self.watcher.store, &self.watcher.settings.branches);
        // Now and then the activity log is the look's one request, since only it shows a move that came and went.
        let mut reading = Reading::NotRead;
        if occasion == Occasion::Due
            && let Some(need) = self.need_by_age().await?
        {
            reading = self.read_activity(need).await?;
        }
        if reading == Reading::NewEntries(0) {
            return Ok(());
        }

        let mut deleted = self.logged_deletions().await?;
        let after = own_moves::last_number(&mut store.read().await?, self.repository).await?;
        let (asked_at, refs) = (store.now(), self.list().await?);
        let tips = self.before.tips.clone().unwrap_or_else(|| Tips::starting_after(after));
        let left_at = self.watcher.left_at(self.repository, &tips, &refs).await?;
        let listing = Listing { refs: &refs, patterns, after, left_at: &left_at };
        let outside = self.outside_moves(&tips, &listing).await?;

        let digest = self.digest(&refs);
        let is_first = self.before.tips.is_none();
        let has_changed = !is_first && self.before.activity_digest.as_ref() != Some(&digest);
        // Most deletions are of merged branches, and are not reported.
        let need = match outside.iter().any(|moved| moved.step.new.is_some()) {
            true => Some(Need::Bypass),
            false => has_changed.then_some(Need::Changed),
        };
        if reading == Reading::NotRead
            && let Some(need) = need
        {
            reading = self.read_activity(need).await?;
        }
        let has_news = reading != Reading::NotRead || !outside.is_empty();
        if has_news && self.remote.may_be_renamed() && self.drop_if_former_name().await? {
            return Ok(());
        }
        // A deletion that is newer than the listing waits for one whose default branch has the merge.
        let is_listed = |logged: &Move| {
            outside.iter().any(|it| it.name == logged.name && it.step.new.is_none())
        };
        deleted.extend(self.logged_deletions().await?.into_iter().filter(is_listed));
        let deletions = self.deletions(&[outside, deleted].concat(), &refs).await;
        let activity_digest = (is_first || reading != Reading::NotRead).then_some(digest);
        self.record(Seen { tips, listing, asked_at, deletions, activity_digest }).await
    }

    /// Stops watching under this name if the repository is watched under a newer one, and says whether it did.
    /// The gateway records its moves by name, so those under the newer name would all be reported here.
    async fn drop_if_former_name(&self) -> Result<bool> {
        let name = self.remote.current_name().await?;
        let mut tx = self.watcher.store.write().await?;
        self.charge(&mut tx, REQUESTS_FOR_NEW_NAME).await?;
        let is_former =
            name != *self.repository && store::watch::get(&mut tx, &name).await?.is_some();
        if is_former {
            store::watch::drop_former_name(&mut tx, self.repository).await?;
            tracing::info!(repository = %self.repository, %name, "the watcher now looks at a renamed repository under its new name only");
        }
        tx.commit().await.map(|()| is_former)
    }

    /// The watched branches, and all others too where a move of theirs may show a leaked credential.
    async fn list(&self) -> Result<Refs> {
        let prefixes = match self.watcher.sees_leaks() {
            true => vec![BRANCHES.to_owned()],
            false => watch::prefixes(&self.watcher.settings.branches),
        };
        self.remote.refs(&Vec::from_iter(prefixes.iter().map(String::as_str))).await
    }

    fn digest(&self, refs: &Refs) -> String {
        let matters = |name: &str| {
            self.watcher.sees_leaks() || watch::is_watched(&self.watcher.settings.branches, name)
        };
        let tips = refs.tips.iter().filter(|(name, _)| matters(name));
        token::digest(String::from_iter(tips.map(|(name, tip)| format!("{tip} {name}\n"))))
    }

    /// The moves that the listing shows, and that the gateway did not make as far as is recorded now.
    async fn outside_moves(&self, tips: &Tips, listing: &Listing<'_>) -> Result<Vec<Move>> {
        let mut conn = self.watcher.store.read().await?;
        let listed_at = self.before.listed_at.unwrap_or(conn.now());
        let own = own_moves::since(&mut conn, self.repository, tips.through, listed_at).await?;
        Ok(tips.compare(listing, &own, |_| Verdict::Bypass).1)
    }

    /// Asks whether the deleted branches were merged. What cannot be found out now stays unknown.
    async fn deletions(&self, moves: &[Move], refs: &Refs) -> Deletions {
        let mut deletions = Deletions::default();
        moves.iter().for_each(|moved| deletions.add(moved));
        let questions = Vec::from_iter(deletions.questions().take(DELETIONS_AT_ONCE));
        let ask = async {
            for (name, tip, is_merged) in questions {
                match self.is_merged(name, tip, refs).await {
                    Ok(answer) => *is_merged = answer,
                    Err(why) => {
                        tracing::warn!(repository = %self.repository, why = why.message, "the watcher could not tell whether a deleted branch was merged");
                        if why.kind == Kind::Unavailable {
                            break;
                        }
                    }
                }
            }
        };
        let _ = timeout(DELETIONS_WITHIN, ask).await;
        deletions
    }

    /// `None` if only the API could tell, and the budget is used up.
    async fn is_merged(&self, name: &str, tip: Oid, refs: &Refs) -> Result<Option<bool>> {
        let is_in_default_branch = self.remote.is_in_default_branch(tip, refs).await?;
        if is_in_default_branch || !self.watcher.forge.has_api() {
            return Ok(Some(is_in_default_branch));
        }
        if !self.spend(Need::Overdue).await? {
            return Ok(None);
        }
        self.remote.has_merged_pull_request(name, tip).await.map(Some)
    }
}

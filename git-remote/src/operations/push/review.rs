//! Reviewing a push: gathers what `pack-review` needs, and runs it off the async threads.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Seek,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use pack_review::{
    AllBranches, Command, Effect, ListedDiff, Oid, Report, Review, ReviewInput, Scanner, Signers,
    Tip, UpstreamError, VouchesUpTo,
};
use tokio::{
    runtime::Handle,
    time::{Instant, timeout_at},
};

use super::Capacity;
use crate::{
    domain::{
        Agent, Error, Kind, RepoName, Result,
        push::{Push, Refusal, checks, effective},
        refs::{Listing, Refs, Scope},
        workflow_rules,
    },
    forge::Forge,
    operations::{fetch::Listings, waivers, watch::Watcher},
    store::{self, Store},
};

const MAX_REVIEW_TIME: Duration = Duration::from_secs(15 * 60);

pub(crate) struct Reviewer {
    pub store: Store,
    pub forge: Forge,
    pub listings: Arc<Listings>,
    pub scanner: Arc<Scanner>,
    pub capacity: Arc<Capacity>,
    pub scratch: PathBuf,
    pub watcher: Option<Arc<Watcher>>,
}

impl Reviewer {
    /// The branches in `refs` that vouch for their commits only up to an earlier one, or not at all.
    pub(super) async fn vouching_limits(
        &self,
        repository: &RepoName,
        commands: &[Command],
        refs: &Refs,
    ) -> Result<VouchesUpTo> {
        let mut limits = VouchesUpTo::new();
        if let Some(watcher) = &self.watcher {
            let pushed = Vec::from_iter(commands.iter().map(|command| command.name.as_str()));
            limits = watcher.check_push(repository, refs, &pushed).await?;
        }
        // These are read last: a look that accounts for a tip records its bypass in the same transaction.
        let mut conn = self.store.read().await?;
        limits.extend(store::bypasses::vouching_limits(&mut conn, repository).await?);
        Ok(limits)
    }

    /// For a review that began with only the branches in the mission's scope.
    async fn all_branches(&self, repository: &RepoName) -> Result<AllBranches> {
        let all = self.listings.current(repository, &Scope::whole()).await?;
        Ok((all.refs.branches_after(&[]), self.vouching_limits(repository, &[], &all.refs).await?))
    }

    /// Whether a waiver counts depends on the rules that find its secret. So a push that has a waived secret
    /// is reviewed once to learn those rules, and again without the secrets whose waivers count.
    pub(super) async fn review(
        self: &Arc<Self>,
        agent: &Agent,
        push: &Push,
        commands: Vec<Command>,
        pack: Option<File>,
        Listing { refs, scope }: &Listing,
        limits: VouchesUpTo,
    ) -> Result<Reviewed> {
        let mut conn = self.store.read().await?;
        let mut own = BTreeSet::new();
        // Someone else has moved a branch with a limit, even if it is back where the mission left it.
        for Command { name, old, .. } in commands.iter().filter(|it| !limits.contains_key(&it.name))
        {
            let latest = store::ref_moves::leading_to(&mut conn, push, name, *old).await?;
            own.extend(latest.filter(|latest| latest.own).map(|_| name.clone()));
        }
        let distrusted = store::distrusted::list(&mut conn, &push.repository).await?;
        drop(conn);
        let (deadline, mut waived) = (Instant::now() + MAX_REVIEW_TIME, BTreeSet::new());
        loop {
            let mut pack = pack.as_ref().map(File::try_clone).transpose()?;
            pack.as_mut().map(Seek::rewind).transpose()?;
            let input = ReviewInput {
                commands: commands.clone(),
                pack,
                branches: refs.branches_after(&[]),
                default_branch: refs.default_branch().map(str::to_owned),
                policy: agent.policy.clone(),
                scanner: self.scanner.clone(),
                signers: Signers::parse(&agent.mission.signing_keys)
                    .map_err(|cause| Error::internal("signing keys", cause))?,
                own: own.clone(),
                distrusted: distrusted.clone(),
                waivers: waived.clone(),
                cancel: Arc::new(AtomicBool::new(false)),
            };
            let review = self.run(push, input, scope, limits.clone(), deadline).await?;
            let secrets = waivers::rules_by_secret(review.report());
            let more = waivers::counting(
                &mut self.store.read().await?,
                &agent.approval_rules(),
                &push.repository,
                &secrets,
            )
            .await?;
            if more.is_subset(&waived) {
                let (review, has_waived_secrets) =
                    (Arc::new(Mutex::new(review)), !waived.is_empty());
                return Ok(Reviewed { review, has_waived_secrets });
            }
            waived.extend(more);
        }
    }

    async fn run(
        self: &Arc<Self>,
        push: &Push,
        input: ReviewInput,
        scope: &Scope,
        limits: VouchesUpTo,
        deadline: Instant,
    ) -> Result<Review> {
        let (cancel, objects) =
            (input.cancel.clone(), self.forge.remote(&push.repository).objects());
        let (has_limits, rules) = (!limits.is_empty(), workflow_rules(self.forge.kind()));
        let (reviewer, repository, is_whole) =
            (self.clone(), push.repository.clone(), scope.is_whole());
        let list_all = move || {
            let all = Handle::current().block_on(reviewer.all_branches(&repository));
            all.map_err(|error| UpstreamError::Unavailable(error.message))
        };
        let work = tokio::task::spawn_blocking(move || match is_whole {
            true => pack_review::review_on(rules, input, &limits, objects),
            false => {
                pack_review::review_with_some_branches(rules, input, &limits, objects, list_all)
            }
        });
        let Ok(outcome) = timeout_at(deadline, work).await else {
            cancel.store(true, Ordering::Relaxed);
            return Err(Kind::Unavailable
                .error("The review did not end within 15 minutes. Push fewer commits at a time."));
        };
        let outcome = outcome?;
        if let Err(pack_review::Error::Missing(_)) = outcome {
            // A `.have` line may have named a commit that GitHub has since dropped.
            let mut tx = self.store.write().await?;
            store::served::set(&mut tx, &push.mission, &push.repository, &[]).await?;
            tx.commit().await?;
        }
        outcome.map_err(|cause| match Error::from(cause) {
            error if has_limits && error.kind == Kind::Limit => error.kind.error(format!(
                "{error} Commits that came around the gateway count too, until an admin acknowledges \
                 them in `vaubaan bypass list`."
            )),
            error => error,
        })
    }

    /// Reviews a push that is held or landing under the agent's policy. Gives the review, if it
    /// got that far, and the refusal, if the push must end.
    pub(super) async fn review_again(
        self: &Arc<Self>,
        agent: &Agent,
        push: &Push,
    ) -> Result<(Option<Reviewed>, Option<Refusal>)> {
        let listing = self.listings.current(&push.repository, &Scope::whole()).await?;
        let refs = &listing.refs;
        let mut commands = Vec::from_iter(effective(&push.updates).map(|it| Command {
            name: it.name.clone(),
            old: it.old,
            new: it.new,
        }));
        checks::skip_gone_refs(&mut commands, refs);
        if let Err(why) = checks::check_old_ids(&commands, refs)
            .and_then(|()| checks::check_scope(agent, &commands, refs))
        {
            return Ok((None, Some(why)));
        }
        let limits = self.vouching_limits(&push.repository, &commands, refs).await?;
        // A mission that is at its limit of pushes is no reason to refuse this one.
        let share = self
            .capacity
            .share(&push.mission)
            .map_err(|busy| Kind::Unavailable.error(busy.message))?;
        let _permits = share.wait_to_review().await?;
        let pack = store::packs::load(&self.store, &push.id, &self.scratch).await?;
        match self.review(agent, push, commands, pack, &listing, limits).await {
            Ok(reviewed) => {
                let report = reviewed.report();
                let denial = (report.verdict == Effect::Deny).then(|| checks::denial(&report));
                Ok((Some(reviewed), denial))
            }
            Err(error) if error.kind == Kind::Limit => Ok((None, Some(error.into()))),
            Err(error) => Err(error),
        }
    }
}

/// A finished review, which can still be asked about the objects it saw.
pub(super) struct Reviewed {
    review: Arc<Mutex<Review>>,
    pub has_waived_secrets: bool,
}

fn lock(review: &Mutex<Review>) -> MutexGuard<'_, Review> {
    review.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reviewed {
    pub fn report(&self) -> Report {
        lock(&self.review).report().clone()
    }

    pub fn tips(&self) -> Vec<Tip> {
        lock(&self.review).tips()
    }

    pub async fn write_pack(&self, may_be_thin: bool) -> Result<File> {
        let write = if may_be_thin { Review::write_thin_pack } else { Review::write_pack };
        Ok(self.blocking(write).await??)
    }

    pub async fn remember(&self) -> Result<()> {
        self.blocking(Review::remember).await
    }

    pub async fn cross_check(
        &self,
        tip: Tip,
        diffs: Vec<ListedDiff>,
        commits: Vec<Oid>,
    ) -> Result<Vec<String>> {
        Ok(self.blocking(move |review| review.cross_check_diffs(&tip, &diffs, &commits)).await??)
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Review) -> T + Send + 'static,
    ) -> Result<T> {
        let review = self.review.clone();
        Ok(tokio::task::spawn_blocking(move || work(&mut lock(&review))).await?)
    }
}

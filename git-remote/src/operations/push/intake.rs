//! Takes an admitted push through its review, to a refusal, a hold or a landing.

use std::{fs::File, sync::Arc};

use pack_review::{Command, Effect, HoldAt, Report};
use tokio::io::AsyncRead;

use super::{Intake, Spool, admit, capacity::Share, facts, holds, land, review::Reviewed, stage};
use crate::{
    domain::{
        Agent, Error, PushId, Result,
        meter::Meter,
        push::{
            Cause, Event, Objects, Obstacle, OwnRef, Push, PushView, Refusal, ReviewResult, State,
            checks,
        },
        refs::{Listing, Scope},
        text,
    },
    operations::jobs::Lease,
    settings::{CompareMode, Switch},
    store,
};

/// A mission may fill this many times `VAUBAAN_MAX_HELD_PACK_SIZE` of the database.
const LARGEST_HOLDS_PER_MISSION: u64 = 10;

/// A push that is recorded as `reviewing`.
pub(crate) struct Admitted {
    pub(super) intake: Arc<Intake>,
    pub(super) lease: Lease,
    pub(super) share: Share,
    pub(super) agent: Agent,
    /// As it was admitted.
    pub(super) push: Push,
    pub(super) review: ReviewResult,
    pub(super) commands: Vec<Command>,
}

/// How a review ends that does not refuse the push.
enum Judged {
    /// The verdict for `-o check`, and the lines that explain it.
    Checked(Effect, Vec<String>),
    /// The objects are stored, unless this is the pack that goes up in the landing request.
    Passed(Option<Arc<File>>),
}

/// If a reviewer has rejected the same changes and messages, the refusal that repeats the reason.
async fn earlier_rejection(
    conn: &mut store::Conn,
    intake: &Intake,
    push: &Push,
) -> Result<Option<Refusal>> {
    let earlier = store::pushes::rejected_like(conn, push).await?;
    Ok(earlier.map(|it| intake.lifecycle.view(&it)).map(|PushView { reason, url, .. }| {
        let source = format!("That was the answer to an earlier push of these changes: {url}");
        Cause::Rejected.because(reason.unwrap_or_default()).with(vec![source])
    }))
}

impl Admitted {
    pub fn id(&self) -> &PushId {
        &self.push.id
    }

    /// Writes the pack to disk.
    pub async fn receive(&self, body: &mut (impl AsyncRead + Unpin)) -> Result<Spool> {
        let settings = &self.intake.settings;
        let limit =
            self.agent.policy.limits.pack_size.unwrap_or(u64::MAX).min(settings.max_pack_size);
        self.share.spool(settings, body, limit).await
    }

    /// Reviews the push, and then refuses, holds or lands it.
    pub async fn run(mut self, mut spool: Result<Spool>) -> Result<PushView> {
        let (intake, terms, mut report) = (self.intake.clone(), self.agent.terms(), None);
        let judged = match &mut spool {
            Ok(spool) => self.judge(spool.file.take(), &mut report).await,
            Err(error) => Err(error.clone().into()),
        };
        let in_passing =
            report.as_ref().map(|it: &Report| it.in_passing.clone()).unwrap_or_default();
        let report = match report {
            Some(report) => Some(store::reports::pack(report).await?),
            None => None,
        };

        let (mut tx, mut push) = intake.lifecycle.resume(&self.lease).await?;
        let by = self.agent.actor();
        tx.apply(&mut push, Event::Review(Box::new(self.review)), by).await?;
        let (mut pack, mut first_copy, mut ended) = (None, None, Vec::new());
        match judged {
            Err(why) => tx.apply(&mut push, Event::Refuse(why), by).await?,
            Ok(Judged::Checked(verdict, lines)) => {
                tx.apply(&mut push, Event::Check(verdict, lines), by).await?
            }
            Ok(Judged::Passed(unsent)) => match facts::obstacle(&mut tx, &push, Some(&terms))
                .await?
            {
                None => {
                    tx.apply(&mut push, Event::StartLanding, by).await?;
                    let staged = push.staging.refs.clone();
                    land::before_sending(&mut tx, &mut push, staged, &in_passing).await?;
                    (self.lease, pack) = (intake.leases.take(&mut tx, &push.id).await?, unsent);
                }
                Some(Obstacle::Refused(why)) => tx.apply(&mut push, Event::Refuse(why), by).await?,
                Some(_) => {
                    // The same push may have been sent twice at once, and the other copy held or even rejected by now.
                    first_copy = admit::repeat(&mut tx, &self.agent, &push).await?;
                    match &first_copy {
                        Some(first) => {
                            tx.apply(&mut push, Event::Duplicate(first.id.clone()), by).await?
                        }
                        None => match earlier_rejection(&mut tx, &intake, &push).await? {
                            Some(why) => tx.apply(&mut push, Event::Refuse(why), by).await?,
                            None => ended = holds::hold(&mut tx, &mut push, by).await?,
                        },
                    }
                }
            },
        }
        if let Some(report) = report {
            store::reports::save(&mut tx, &push.id, report, push.status().is_final()).await?;
        }
        tx.commit().await?;
        if let State::Landing(_) = push.state {
            (push, ended) = intake.lander.land_after_review(self.lease, push, terms, pack).await?;
        }
        let (push, ()) =
            tokio::join!(intake.lifecycle.cleaned_up(push), intake.lifecycle.all_cleaned_up(ended));
        Ok(intake.lifecycle.view(&first_copy.unwrap_or(push)))
    }

    async fn judge(
        &mut self,
        pack: Option<File>,
        report: &mut Option<Report>,
    ) -> Result<Judged, Refusal> {
        let intake = self.intake.clone();
        let mut commands = std::mem::take(&mut self.commands);
        let listing = self.listing(&commands).await?;
        let refs = &listing.refs;
        checks::skip_gone_refs(&mut commands, refs);
        let check_only = self.push.request().is_some_and(|request| request.check_only);
        let deny = |why: Refusal| match check_only {
            true => Ok(Judged::Checked(Effect::Deny, [vec![why.reason], why.messages].concat())),
            false => Err(why),
        };
        let (in_scope, shown) =
            (checks::check_scope(&self.agent, &commands, refs), Scope::of(&self.agent.policy));
        // git cannot know the old id of a branch that it was not told of.
        if in_scope.is_ok() || commands.iter().all(|command| shown.covers(&command.name)) {
            checks::check_old_ids(&commands, refs)?;
            checks::check_name_conflicts(&commands, refs)?;
        }
        self.review.summary.default_branch = refs.default_branch().map(str::to_owned);
        if let Err(why) = in_scope {
            return deny(why);
        }

        let limits =
            intake.reviewer.vouching_limits(&self.push.repository, &commands, refs).await?;
        let permits = self.share.wait_to_review().await?;
        let reviewed = intake
            .reviewer
            .review(&self.agent, &self.push, commands, pack, &listing, limits)
            .await?;
        let whole = reviewed.report();
        if let Err(why) = checks::check_file_names(&intake.scanner, &whole) {
            return deny(why);
        }
        let report = report.insert(whole);
        self.review.updates.clone_from(&report.updates);
        self.review.summary.take_from(report);
        self.review.summary.has_waived_secrets = reviewed.has_waived_secrets;
        let stem = format!("work-{}", &self.push.id[..6]);
        self.review.summary.other_branch =
            checks::propose_other_branch(&self.agent, refs, report, &stem)
                .filter(|_| !self.push.repository.is_wiki());
        let mut verdict = report.verdict;
        if verdict == Effect::Ask && self.is_covered(report).await? {
            verdict = Effect::Allow;
        }
        if verdict == Effect::Ask {
            let mut conn = intake.lifecycle.read().await?;
            if let Some(why) = earlier_rejection(&mut conn, &intake, &self.reviewed_push()).await? {
                return deny(why);
            }
        }
        if check_only {
            return Ok(Judged::Checked(verdict, Vec::new()));
        }
        if verdict == Effect::Deny {
            return Err(checks::denial(report));
        }
        // The forge may drop the bases of a pack that waits here, and a plain git host may take no thin pack.
        let may_be_thin =
            intake.forge.has_api() && !(verdict == Effect::Ask && self.holds_at_gateway());
        let pack = reviewed.write_pack(may_be_thin).await?;
        drop(permits);
        self.store_objects(&reviewed, report, verdict == Effect::Ask, pack)
            .await
            .map(Judged::Passed)
    }

    /// The listing that the client was shown, if that will do. Otherwise a new one, which knows every pushed ref.
    async fn listing(&self, commands: &[Command]) -> Result<Arc<Listing>> {
        let (listings, repository) = (&self.intake.reviewer.listings, &self.push.repository);
        // A ref that has gone since the listing must not be held or denied for being deleted.
        let deletes = commands.iter().any(|command| command.new.is_none());
        let will_do = |listing: &Arc<Listing>| {
            !deletes
                && commands.iter().all(|command| listing.knows(&command.name))
                && checks::check_old_ids(commands, &listing.refs).is_ok()
        };
        if let Some(recent) = listings.take_recent(&self.agent, repository).await.filter(will_do) {
            return Ok(recent);
        }
        let scope = Scope::of(&self.agent.policy);
        let is_enough = !deletes && commands.iter().all(|command| scope.covers(&command.name));
        listings.current(repository, &if is_enough { scope } else { Scope::whole() }).await
    }

    fn holds_at_gateway(&self) -> bool {
        self.intake.settings.staging == Switch::Off || self.agent.policy.hold_at == HoldAt::Gateway
    }

    /// The push with what the review has found so far.
    fn reviewed_push(&self) -> Push {
        Push { summary: self.review.summary.clone(), ..self.push.clone() }
    }

    /// Whether earlier approvals that still count cover every finding. If so, notes them in the summary.
    async fn is_covered(&mut self, report: &Report) -> Result<bool> {
        let mut conn = self.intake.lifecycle.read().await?;
        let mut candidate = self.reviewed_push();
        candidate.summary.covered_by =
            super::covering::approvals(&mut conn, &self.push, report).await?;
        let is_covered = facts::load(&mut conn, &candidate)
            .await?
            .is_some_and(|facts| facts.is_approved(&candidate));
        if is_covered {
            self.review.summary = candidate.summary;
        }
        Ok(is_covered)
    }

    /// Puts the objects where the verdict and the settings want them. Returns the pack if it is to go up on landing.
    async fn store_objects(
        &mut self,
        reviewed: &Reviewed,
        report: &mut Report,
        asks: bool,
        pack: File,
    ) -> Result<Option<Arc<File>>, Refusal> {
        let (intake, tips) = (self.intake.clone(), reviewed.tips());
        // A wiki has no REST API.
        let mode =
            if self.push.repository.is_wiki() { CompareMode::Off } else { intake.settings.compare };
        let never_staged = intake.settings.staging == Switch::Off;
        self.review.summary.never_staged = never_staged;
        if tips.is_empty() {
            self.review.objects = Objects::Github;
        } else if asks && self.holds_at_gateway() {
            self.keep_in_database(pack).await?;
        } else if !asks && (never_staged || mode == CompareMode::Off) {
            reviewed.remember().await?;
            return Ok(Some(Arc::new(pack)));
        } else {
            // The record names the refs first, so that a crash leaves no ref that nobody knows of.
            let (mut tx, mut push) = intake.lifecycle.resume(&self.lease).await?;
            if let Some(Obstacle::Refused(why)) =
                facts::obstacle(&mut tx, &push, Some(&self.agent.terms())).await?
            {
                return Err(why);
            }
            let remote = intake.forge.remote(&push.repository);
            if mode != CompareMode::Off {
                let compares = tips.iter().filter(|tip| tip.base.is_some()).count() as u64;
                let mut meter = Meter::compares(remote.quota());
                if !remote.knows_quota() {
                    meter = meter.unless_outgrown(
                        store::meters::usage(&mut tx, &push.mission, meter).await?,
                    );
                }
                store::meters::spend(&mut tx, &push.mission, meter, compares).await?;
            }
            self.review.staging.refs =
                OwnRef::numbered(&push.staging_prefix(), tips.iter().map(|tip| tip.id));
            tx.apply(&mut push, Event::Stage(self.review.staging.refs.clone()), self.agent.actor())
                .await?;
            tx.commit().await?;
            stage::stage(&remote, &intake.store, &push, &mut self.review, pack).await?;
            self.review.objects = Objects::Github;
            reviewed.remember().await?;
            if mode != CompareMode::Off {
                stage::compare(
                    &remote,
                    mode,
                    &intake.scanner,
                    reviewed,
                    report,
                    &mut self.review.summary,
                )
                .await?;
            }
        }
        Ok(None)
    }

    async fn keep_in_database(&mut self, pack: File) -> Result<(), Refusal> {
        let store = &self.intake.store;
        let (size, limit) =
            (pack.metadata().map_err(Error::from)?.len(), self.intake.settings.max_held_pack_size);
        if size > limit {
            return Err(Cause::Limit.because(format!(
                "The push needs approval, and its pack is {} where the gateway can hold {}. \
                 Push the flagged change apart from the large files.",
                text::size(size),
                text::size(limit)
            )));
        }
        let held = store::packs::size_for(&mut store.read().await?, &self.push.mission).await?;
        let allowance = limit.saturating_mul(LARGEST_HOLDS_PER_MISSION);
        if held + size > allowance {
            return Err(Cause::Limit.because(format!(
                "The mission's held pushes would take {} at the gateway, where the limit is {}. \
                 Retry when a reviewer has decided on some.",
                text::size(held + size),
                text::size(allowance)
            )));
        }
        store::packs::save(store, &self.push.id, pack).await?;
        self.review.objects = Objects::Database;
        Ok(())
    }
}

//! Takes an admitted push through its review, to a refusal, a hold or a landing.

use std::{fs::File, sync::Arc};

use github_client::Refs;
use pack_review::{Command, Effect, HoldAt, Report};
use tokio::io::AsyncRead;

use super::{
    BRANCHES, Code, Compare, Push, Refusal, Spool, TAGS, admit, approvals,
    capacity::Share,
    land::{self, Sitting},
    lease::Lease,
    pause,
    record::Objects,
    review::{self, Reviewed},
    stage, tidy, transition,
};
use crate::{
    audit::Actor,
    error::{Error, Result},
    ids::PushId,
    missions::{self, Agent},
    settings::CompareMode,
    store::{self, Tx, pushes::PackedReport},
    text,
    time::Time,
};

/// A mission may fill this many times `VAUBAAN_MAX_HELD_PACK_SIZE` of the database.
const LARGEST_HOLDS_PER_MISSION: u64 = 10;

pub(crate) struct Intake {
    pub(super) lease: Lease,
    pub(super) share: Share,
    pub(super) agent: Agent,
    /// The working copy. While a push is in review, only the holder of its lease changes it.
    pub(super) push: Push,
    pub(super) commands: Vec<Command>,
}

enum Next {
    /// With the pack, if it goes up in the landing request.
    Land(Option<Arc<File>>),
    Hold,
}

impl Intake {
    pub fn id(&self) -> &PushId {
        &self.push.id
    }

    /// Step 2, receive.
    pub async fn receive(&self, body: &mut (impl AsyncRead + Unpin)) -> Result<Spool> {
        let settings = &self.lease.gateway.settings;
        let limit =
            self.agent.policy.limits.pack_size.unwrap_or(u64::MAX).min(settings.max_pack_size);
        self.share.spool(settings, body, limit).await
    }

    /// Steps 3 to 7. `listed` is what GitHub listed a moment ago, if that is known.
    pub async fn run(mut self, spool: Result<Spool>, listed: Option<Arc<Refs>>) -> Result<Push> {
        let gateway = self.lease.gateway.clone();
        let (mut report, mut spool) = (None, spool);
        let next = match &mut spool {
            Ok(spool) => self.judge(spool.file.take(), listed, &mut report).await,
            Err(error) => Err(error.clone().into()),
        };
        let packed = report.as_ref().map(PackedReport::new).transpose()?;

        let (mut tx, _) = self.lease.open().await?;
        if let Some(packed) = &packed {
            store::pushes::save_report(&mut tx, &self.push.id, packed).await?;
        }
        let mut next = match next {
            Ok(next) => self.still_allowed(&mut tx).await.map(|()| next),
            refused => refused,
        };
        // The same push may have been sent twice at once, and the other one held or even rejected by now.
        let mut twin = None;
        if matches!(next, Ok(Next::Hold)) {
            twin = admit::repeat(&mut tx, &self.agent, &self.push).await?;
        }
        if let Some(twin) = &twin {
            let url = gateway.push_url(&twin.id);
            next =
                Err(Code::Superseded.because(format!("The same push was reviewed first: {url}")));
        }
        let (push, by) = (&mut self.push, Actor::Key(&self.agent.key.id));
        let mut ended = Vec::new();
        match &next {
            Ok(Next::Land(_)) => {
                if let Some(report) =
                    report.as_ref().filter(|_| !push.details.covered_by.is_empty())
                {
                    approvals::vouch(&mut tx, &push.repository, report).await?;
                }
                push.details.sent = true;
                Lease::extend(push);
                transition::start_landing(&gateway, &mut tx, push, by).await?;
            }
            Ok(Next::Hold) => {
                push.details.expires_at = Some(Time::now() + self.agent.policy.hold_for);
                ended = transition::supersede(&gateway, &mut tx, push).await?;
                let why = Code::Held
                    .because(format!("Waiting for a reviewer: {}", gateway.push_url(&push.id)));
                transition::stop(&gateway, &mut tx, push, why, by).await?;
            }
            Err(refusal) => {
                transition::stop(&gateway, &mut tx, push, refusal.clone(), by).await?;
                ended.extend(tidy::is_needed(push).then(|| push.id.clone()));
            }
        }
        transition::commit(&gateway, tx, push).await?;
        drop(report);
        if let Ok(Next::Land(pack)) = next {
            return land::land(self.lease, self.push, Sitting::First { pack }).await;
        }
        tidy::settle(&gateway, ended).await;
        Ok(twin.unwrap_or(self.push))
    }

    async fn judge(
        &mut self,
        pack: Option<File>,
        listed: Option<Arc<Refs>>,
        report: &mut Option<Report>,
    ) -> Result<Next, Refusal> {
        let gateway = self.lease.gateway.clone();
        let refs = match listed.filter(|refs| review::check_old_ids(&self.commands, refs).is_ok()) {
            Some(refs) => refs,
            None => Arc::new(
                gateway.github.repository(&self.push.repository).refs(&[BRANCHES, TAGS]).await?,
            ),
        };
        review::check_old_ids(&self.commands, &refs)?;
        review::check_room_for_names(&self.commands, &refs)?;
        self.push.details.default_branch = review::default_branch(&refs).map(str::to_owned);
        if let Err(denied) = review::check_scope(&self.agent, &self.commands, &refs) {
            return Err(self.as_asked(denied));
        }

        let turn = self.share.turn_to_review().await?;
        let commands = std::mem::take(&mut self.commands);
        let reviewed =
            review::review(&gateway, &self.agent, &self.push.repository, commands, pack, &refs)
                .await?;
        let whole = reviewed.report();
        review::check_file_names(&gateway.scanner, &whole)
            .map_err(|denied| self.as_asked(denied))?;
        let report = report.insert(whole);
        self.push.details.summarise(report);
        let mut verdict = report.verdict;
        if verdict == Effect::Ask
            && let Some(earlier) = approvals::covering(&gateway, &self.push, report).await?
        {
            self.push.details.covered_by = earlier;
            verdict = Effect::Allow;
        }
        if self.push.details.check_only {
            return Err(Code::Check.because(verdict.as_str()));
        }
        if verdict == Effect::Deny {
            let stem = format!("work-{}", &self.push.id[..6]);
            let detour = review::detour(&self.agent, &refs, report, &stem);
            return Err(review::denial(report).with(Vec::from_iter(detour)));
        }
        let pack = reviewed.write_pack().await?;
        drop(turn);
        self.place(&reviewed, report, verdict, pack).await
    }

    /// A denial, or for `-o check` the news of one.
    fn as_asked(&self, denied: Refusal) -> Refusal {
        if !self.push.details.check_only {
            return denied;
        }
        Code::Check.because("deny").with([vec![denied.reason], denied.messages].concat())
    }

    /// Puts the objects where the verdict and the settings want them.
    async fn place(
        &mut self,
        reviewed: &Reviewed,
        report: &mut Report,
        verdict: Effect,
        pack: File,
    ) -> Result<Next, Refusal> {
        let gateway = self.lease.gateway.clone();
        let tips = reviewed.tips();
        let asks = verdict == Effect::Ask;
        let compares = gateway.settings.compare != CompareMode::Off;
        if tips.is_empty() {
            self.push.details.objects = Objects::Github;
        } else if asks && self.agent.policy.hold_at == HoldAt::Gateway {
            self.keep_in_database(pack).await?;
        } else if !asks && !compares {
            reviewed.remember().await?;
            return Ok(Next::Land(Some(Arc::new(pack))));
        } else {
            // The row comes first, so that a crash leaves no ref that nobody knows of.
            let (mut tx, _) = self.lease.open().await?;
            self.still_allowed(&mut tx).await?;
            self.push.details.staging = self.push.name_staging_refs(tips.iter().map(|tip| tip.id));
            Lease::extend(&mut self.push);
            store::pushes::save(&mut tx, &self.push).await?;
            tx.commit().await?;
            stage::stage(&gateway, &mut self.push, Arc::new(pack)).await?;
            reviewed.remember().await?;
            if compares {
                stage::compare(&gateway, &mut self.push, reviewed, tips, report).await?;
            }
        }
        Ok(if asks || self.push.details.compare == Compare::Disagreed {
            Next::Hold
        } else {
            Next::Land(None)
        })
    }

    async fn keep_in_database(&mut self, pack: File) -> Result<(), Refusal> {
        let gateway = &self.lease.gateway;
        let (size, limit) =
            (pack.metadata().map_err(Error::from)?.len(), gateway.settings.max_held_pack_size);
        if size > limit {
            return Err(Code::Limit.because(format!(
                "The push needs approval, and its pack is {} where the gateway can hold {}. \
                 Push the flagged change apart from the large files.",
                text::size(size),
                text::size(limit)
            )));
        }
        let held =
            store::packs::size_for(&mut *gateway.store.read().await?, &self.push.mission).await?;
        let allowance = limit.saturating_mul(LARGEST_HOLDS_PER_MISSION);
        if held + size > allowance {
            return Err(Code::Limit.because(format!(
                "The mission's held pushes would take {} at the gateway, where the limit is {}. \
                 Retry when a reviewer has decided on some.",
                text::size(held + size),
                text::size(allowance)
            )));
        }
        store::packs::save(&gateway.store, &self.push.id, pack).await?;
        self.push.details.objects = Objects::Database;
        Ok(())
    }

    /// A review takes time, in which the key may be revoked, the policy changed or all pushes paused.
    async fn still_allowed(&self, tx: &mut Tx) -> Result<(), Refusal> {
        let now =
            missions::authority(&self.lease.gateway, tx, &self.agent.key.id, &self.push.repository)
                .await?;
        if now.mission.policy_version != self.push.policy_version {
            return Err(Code::Unavailable
                .because("The mission's policy changed during the review. Push again."));
        }
        Ok(pause::check(tx).await?)
    }
}

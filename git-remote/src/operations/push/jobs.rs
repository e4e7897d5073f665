//! The jobs that take a push further when no request does.

use std::sync::Arc;

use super::{Lander, Lifecycle, clean_up::clean_up, judge_again, stage};
use crate::{
    domain::{Result, audit::Actor, job::JobKind, push::Event},
    forge::Forge,
    operations::jobs::{Lease, RetryAfter},
};

#[derive(Clone)]
pub(crate) struct PushJobs {
    pub forge: Forge,
    pub lifecycle: Arc<Lifecycle>,
    pub lander: Arc<Lander>,
    /// Random, and the same for all replicas.
    pub database_id: String,
}

impl PushJobs {
    /// Each group with how many of its jobs run at once, so that clean-ups at a slow repository hold
    /// up no landing, and a new policy for many holds leaves room for the reviews of new pushes.
    pub const GROUPS: [(&[JobKind], usize); 3] = [
        (&[JobKind::FailReview, JobKind::Expire, JobKind::Land], 128),
        (&[JobKind::CleanUp], 128),
        (&[JobKind::JudgeAgain], 2),
    ];

    pub async fn run(self, lease: Lease) -> Result<RetryAfter> {
        let done = match lease.job.kind {
            JobKind::Land => self.lander.land(lease).await,
            JobKind::CleanUp => {
                clean_up(&self.lifecycle, &self.forge, &self.database_id, lease).await
            }
            JobKind::JudgeAgain => {
                judge_again::run(&self.lifecycle, &self.lander.reviewer, lease).await
            }
            kind => {
                let (mut tx, mut push) = self.lifecycle.resume(&lease).await?;
                let interrupted = Event::Interrupt(tx.now() + stage::APPLIED_WITHIN);
                let event = if kind == JobKind::FailReview { interrupted } else { Event::Expire };
                tx.apply(&mut push, event, Actor::Gateway).await?;
                tx.commit().await
            }
        };
        done.map(|()| None)
    }
}

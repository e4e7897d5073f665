//! What is left to do at GitHub once a push has ended: staging refs, the pull request, old restore points.

use super::{Lifecycle, restore_bundles};
use crate::{
    domain::{
        Kind, Result,
        audit::Actor,
        pull_request::{self, BranchWork},
        push::{Event, NewPullRequest, PullRequestOutcome, Push},
        time::DAY,
    },
    forge::{Forge, PullRequest, Remote},
    operations::{jobs::Lease, pull_requests},
    store,
};

pub(super) async fn clean_up(
    lifecycle: &Lifecycle,
    forge: &Forge,
    database_id: &str,
    lease: Lease,
) -> Result<()> {
    let mut conn = lifecycle.read().await?;
    let (push, now) = (store::pushes::get(&mut conn, &lease.job.push).await?, conn.now());
    drop(conn);
    let remote = forge.remote(&push.repository);
    let mut pull_request = None;
    if let Some(wanted) = push.owed_pull_request() {
        pull_request = match open_pull_request(lifecycle, &remote, &push, wanted.clone()).await {
            Ok((opened, is_new)) => Some(PullRequestOutcome {
                note: pull_requests::not_applied(wanted, &opened, is_new),
                number: Some(opened.number),
                url: Some(opened.url),
                error: None,
            }),
            Err(error) if error.kind == Kind::Unavailable && now < push.updated_at + DAY => None,
            Err(error) => Some(PullRequestOutcome {
                number: None,
                url: None,
                error: Some(error.message),
                note: None,
            }),
        };
    }
    let has_expired = push.has_expired_restore_points(now);
    let prefixes = [
        (!push.staging.refs.is_empty()).then(|| push.staging_prefix()),
        has_expired.then(|| push.restore_point_prefix()),
    ];
    let mut removed =
        remove_refs(&remote, &Vec::from_iter(prefixes.iter().flatten().map(String::as_str))).await;
    // The push's own refs go first. A process that is about to bundle them then fails, or has finished.
    if removed.is_ok() && push.state.restore_points_expiry().is_some() {
        match restore_bundles::update(lifecycle, database_id, &remote, &push, has_expired).await {
            // The branch's next rewrite tries again.
            Err(error) if !has_expired => {
                tracing::warn!(push = %push.id, %error, "cannot bundle restore points");
            }
            updated => removed = updated,
        }
    }
    if let Err(error) = &removed {
        tracing::warn!(push = %push.id, %error, "cannot clean up yet");
    }
    let event = Event::CleanUp {
        // Until GitHub can no longer apply an unanswered staging request, the refs may come back.
        staging_removed: removed.is_ok()
            && push.staging.unanswered_until.is_none_or(|until| until <= now),
        restore_points_removed: removed.is_ok() && has_expired,
        pull_request,
    };
    let (mut tx, mut push) = lifecycle.resume(&lease).await?;
    tx.apply(&mut push, event, Actor::Gateway).await?;
    tx.commit().await
}

async fn open_pull_request(
    lifecycle: &Lifecycle,
    remote: &Remote,
    push: &Push,
    mut new: NewPullRequest,
) -> Result<(PullRequest, bool)> {
    let branch = push.pull_request_branch();
    let (name, tip) = branch.ok_or_else(|| Kind::Invalid.error("The push has no branch."))?;
    let mut conn = lifecycle.read().await?;
    if new.title.is_none() {
        let report = store::reports::get(&mut conn, &push.id).await?;
        let tip = report.commits.iter().find(|commit| commit.id == tip);
        new.title = tip
            .and_then(|tip| tip.message.lines().find(|line| !line.trim().is_empty()))
            .map(str::to_owned);
    }
    let default_branch = push.summary.default_branch.as_deref();
    let work = BranchWork::new(name, tip, new.base.as_deref(), default_branch);
    let warnings =
        pull_requests::warnings(&mut conn, &push.mission, &push.repository, work).await?;
    drop(conn);
    new.body = pull_request::body(&warnings, new.body);
    let (opened, is_new) = remote.api()?.open_pull_request(name, new).await?;
    if is_new {
        let mut tx = lifecycle.begin().await?;
        pull_requests::record(&mut tx, &push.mission, &push.repository, &opened, warnings).await?;
        tx.commit().await?;
    }
    Ok((opened, is_new))
}

pub(super) async fn remove_refs(remote: &Remote, prefixes: &[&str]) -> Result<()> {
    if prefixes.is_empty() {
        return Ok(());
    }
    let found = remote.refs(prefixes).await?.tips;
    let deletions = found.iter().map(|(name, id)| (name, Some(*id), None)).collect();
    let refusal = remote.send(deletions, None, &[]).await?.refusal();
    refusal.map_or(Ok(()), |why| Err(Kind::Upstream.error(why.reason)))
}

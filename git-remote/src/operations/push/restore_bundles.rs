//! Bundles the restore points of branches that are rewritten again and again, and takes ended ones out of the bundles.
//!
//! The bundle is read from the forge before the database says what it is to keep, and is then moved by
//! compare-and-swap. So of two processes that work on one bundle, neither can drop a tip that the other has added.

use std::sync::Arc;

use super::Lifecycle;
use crate::{
    domain::{
        Kind, Result,
        push::{
            OwnRef, Push, drops_old_tip,
            restore_bundle::{self, MAX_REFS, Rebundling},
        },
        refs::BRANCHES,
    },
    forge::{Remote, Sent},
    store::{self, Conn},
};

/// So many of a branch's restore points are looked for at the forge. An older one that could not be bundled keeps
/// its own ref until it expires.
const NEWEST: usize = 16;

fn rewritten_branches(push: &Push) -> impl Iterator<Item = &String> {
    let rewrites = push.updates.iter().filter(|it| drops_old_tip(it));
    rewrites.map(|it| &it.name).filter(|name| name.starts_with(BRANCHES))
}

/// The branches that the push rewrote, and that have been rewritten often enough to need a bundle.
pub(super) async fn branches_of(conn: &mut Conn, push: &Push) -> Result<Vec<String>> {
    let mut branches = Vec::new();
    for branch in rewritten_branches(push) {
        if store::ref_moves::has_rewrites(conn, &push.repository, branch, MAX_REFS).await? {
            branches.push(branch.clone());
        }
    }
    Ok(branches)
}

/// The branches that the push rewrote, and that have a bundle. Only the forge can tell, since a database that
/// was restored does not know of later rewrites.
async fn bundled_branches(database_id: &str, remote: &Remote, push: &Push) -> Result<Vec<String>> {
    let bundle = |branch: &String| restore_bundle::name(database_id, &push.repository, branch);
    let bundles = Vec::from_iter(rewritten_branches(push).map(bundle));
    if bundles.is_empty() {
        return Ok(Vec::new());
    }
    let refs = remote.refs(&Vec::from_iter(bundles.iter().map(String::as_str))).await?;
    Ok(rewritten_branches(push).filter(|it| refs.tip(&bundle(it)).is_some()).cloned().collect())
}

/// `has_ended` says that the restore points of `push` are no longer to be kept.
pub(super) async fn update(
    lifecycle: &Lifecycle,
    database_id: &str,
    remote: &Remote,
    push: &Push,
    has_ended: bool,
) -> Result<()> {
    let branches = match has_ended {
        true => bundled_branches(database_id, remote, push).await?,
        false => branches_of(&mut lifecycle.read().await?, push).await?,
    };
    for branch in branches {
        let bundle = restore_bundle::name(database_id, &push.repository, &branch);
        let newest = kept(lifecycle, push, &branch, Some(NEWEST)).await?;
        let names = newest.iter().map(|point| point.name.as_str()).chain([bundle.as_str()]);
        let refs = remote.refs(&Vec::from_iter(names)).await?;
        let plan = |kept: &[OwnRef]| restore_bundle::plan(&bundle, kept, has_ended, &refs);
        if plan(&newest).is_none() {
            continue;
        }
        let Some(mut planned) = plan(&kept(lifecycle, push, &branch, None).await?) else {
            continue;
        };
        leave_out_lost_tips(remote, &mut planned).await?;
        if let Some(why) = send(remote, &bundle, &planned).await?.refusal() {
            return Err(Kind::Upstream.error(why.reason));
        }
    }
    Ok(())
}

/// The branch's restore points that are still to be kept, whether they are in its bundle or not. Newest first.
async fn kept(
    lifecycle: &Lifecycle,
    push: &Push,
    branch: &str,
    limit: Option<usize>,
) -> Result<Vec<OwnRef>> {
    let (mut conn, mut kept) = (lifecycle.read().await?, Vec::new());
    let rewrites =
        store::ref_moves::rewrites_with_a_job(&mut conn, &push.repository, branch).await?;
    for (id, tip) in rewrites.into_iter().take(limit.unwrap_or(usize::MAX)) {
        let rewrite = store::pushes::get(&mut conn, &id).await?;
        kept.extend(rewrite.state.restore_point_at(tip, conn.now()).cloned());
    }
    Ok(kept)
}

/// Somebody may have deleted a restore point, and the forge its commit. git would then refuse the bundle, and
/// still delete the refs that the bundle replaces.
///
/// The forge may also leave out of its answer an ancestor of a tip that it has. The bundle keeps that ancestor
/// through the later tip, and gets it as a parent when the later tip ends.
async fn leave_out_lost_tips(remote: &Remote, planned: &mut Rebundling) -> Result<()> {
    let present = remote.has(&Vec::from_iter(planned.tips.iter().copied())).await?;
    if present.is_empty() && !planned.tips.is_empty() {
        return Err(Kind::Upstream.error("The forge has none of the branch's restore points."));
    }
    planned.tips = present.into_iter().collect();
    Ok(())
}

async fn send(remote: &Remote, bundle: &String, planned: &Rebundling) -> Result<Sent> {
    let (new, pack) = remote.commit_keeping(&planned.tips)?.unzip();
    if new == planned.old && planned.replaced.is_empty() {
        return Ok(Sent::Accepted(Vec::new()));
    }
    let deletions = planned.replaced.iter().map(|point| (&point.name, Some(point.id), None));
    let changes = [(bundle, planned.old, new)].into_iter().chain(deletions);
    remote.send(changes.collect(), pack.map(Arc::new), &[]).await
}

//! What an approval goes on to cover: the same change, pushed again to the same ref.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::{Report, Version};

use crate::{
    domain::{PushId, Result, push::Push},
    store::{self, Conn, Tx},
};

/// Every review reads a repository's distrusted versions, so past this many only a person can add to them.
const MAX_DISTRUSTED_UNASKED: usize = 10_000;

/// The earlier approved pushes that had every finding of this one. Empty if any finding is new.
pub(super) async fn approvals(
    conn: &mut Conn,
    push: &Push,
    report: &Report,
) -> Result<BTreeSet<PushId>> {
    let none = Ok(BTreeSet::new());
    if !report.in_passing.is_empty() {
        let known = store::distrusted::list(conn, &push.repository).await?.len();
        if known + report.in_passing.len() > MAX_DISTRUSTED_UNASKED {
            return none;
        }
    }
    let mut approved = BTreeMap::new();
    for update in &report.updates {
        let Some(wanted) = report.vouched.get(&update.name) else { continue };
        let latest = store::ref_moves::leading_to(conn, push, &update.name, update.old).await?;
        let (Some(wanted), Some(id)) = (wanted, latest.and_then(|latest| latest.approval)) else {
            return none;
        };
        if !approved.contains_key(&id) {
            if store::pushes::get(conn, &id).await?.last_judged_under() != push.arrived_under() {
                return none;
            }
            approved.insert(id.clone(), store::reports::get(conn, &id).await?.vouched);
        }
        let given = approved.get(&id).and_then(|vouched| vouched.get(&update.name)?.as_ref());
        if !given.is_some_and(|given| wanted.is_subset(given)) {
            return none;
        }
    }
    Ok(approved.into_keys().collect())
}

/// Once an approved push has landed, the versions at its tips are no longer distrusted.
pub(super) async fn trust_tips(tx: &mut Tx, push: &Push, report: &Report) -> Result<()> {
    let is_at_tip = |version: &Version| {
        let found = report.files.binary_search_by(|change| change.path.cmp(&version.path));
        let entry = version.deleted_in.is_none().then_some(version.entry);
        found.is_ok_and(|index| report.files[index].new == entry)
            && !report.in_passing.contains(version)
    };
    for version in store::distrusted::list(tx, &push.repository).await? {
        if is_at_tip(&version) {
            store::distrusted::remove(tx, &push.repository, &version).await?;
        }
    }
    Ok(())
}

//! The moves of one branch that are missing from the gateway's own.

use pack_review::Oid;

use super::Step;

/// The moves that somebody else must have made, if a branch went `from` one id `to` another while the
/// gateway made the moves `own`. The `new` of each is an id at which somebody else really put the branch.
///
/// `own` may be out of order, since a crash can have a move recorded late. So ids are counted: each id
/// that the branch left, or is at now, needs a move that brought the branch there.
pub(super) fn gaps(from: Option<Oid>, own: &[Step], to: Option<Oid>) -> Vec<Step> {
    let (Some(first), Some(last)) = (own.first(), own.last()) else {
        return Vec::from_iter((from != to).then_some(Step { old: from, new: to }));
    };
    let mut left = Vec::from_iter(own.iter().map(|step| step.old));
    let mut reached = Vec::from_iter(own.iter().map(|step| step.new));
    let starts_well = remove_first(&mut left, from);
    reached.reverse();
    let ends_well = remove_first(&mut reached, to);
    reached.reverse();
    reached.retain(|id| !remove_first(&mut left, *id));
    if !starts_well && !ends_well && reached.is_empty() {
        // The gateway's moves ended where they began, which is neither `from` nor `to`.
        return vec![Step { old: from, new: first.old }, Step { old: last.new, new: to }];
    }
    let olds = (!starts_well).then_some(from).into_iter().chain(reached);
    let news = left.into_iter().chain((!ends_well).then_some(to));
    olds.zip(news).map(|(old, new)| Step { old, new }).collect()
}

fn remove_first(ids: &mut Vec<Option<Oid>>, id: Option<Oid>) -> bool {
    ids.iter().position(|it| *it == id).map(|place| ids.remove(place)).is_some()
}

//! What GitHub's refs say about a landing whose outcome is not known.

use pack_review::{Oid, Update};

use super::{OwnRef, effective};
use crate::domain::refs::Refs;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Reading<'a> {
    Landed,
    /// Every ref is still at its old id.
    Ready,
    /// Somebody else moved this ref.
    Stale(&'a Update),
    /// The ref has moved on, and no ref of the gateway's tells why: it landed if `new` is an ancestor of `tip`.
    Depends {
        update: &'a Update,
        new: Oid,
        tip: Oid,
    },
}

/// The one atomic request that lands a push.
pub(crate) struct LandingRequest<'a> {
    pub updates: &'a [Update],
    /// The refs that it deletes.
    pub staging: &'a [OwnRef],
    /// The refs that it creates.
    pub restore_points: &'a [OwnRef],
}

impl<'a> LandingRequest<'a> {
    /// `maybe_applied` says that the request was sent, and that GitHub's answer is not known.
    ///
    /// Somebody may have moved a branch since, so the gateway's own refs are the better evidence.
    pub fn read(&self, refs: &Refs, maybe_applied: bool) -> Reading<'a> {
        let moved = effective(self.updates).find(|update| refs.tip(&update.name) != update.old);
        let landed = match (self.restore_points.first(), self.staging.first()) {
            _ if !maybe_applied => false,
            (Some(point), _) => refs.tip(&point.name).is_some(),
            (None, Some(staged)) => refs.tip(&staged.name).is_none(),
            (None, None) => {
                return moved.map_or(Reading::Ready, |moved| self.by_value(refs, moved));
            }
        };
        if landed { Reading::Landed } else { moved.map_or(Reading::Ready, Reading::Stale) }
    }

    /// The updates whose refs are still at their old ids. If the request took effect, either somebody has put
    /// such a ref back, or the forge left it out because it lacks an object.
    pub fn left_behind(&self, refs: &Refs) -> Vec<&'a Update> {
        let is_behind = |it: &&Update| it.old != it.new && refs.tip(&it.name) == it.old;
        effective(self.updates).filter(is_behind).collect()
    }

    /// In a request that moves several refs, the updates whose objects no staging ref keeps. The forge would
    /// move the other refs even if it has lost the objects of one of these.
    pub fn unstaged_of_several(&self, refs: &Refs) -> Vec<&'a Update> {
        let staged = Vec::from_iter(self.staging.iter().filter_map(|own| refs.tip(&own.name)));
        let is_one_of_several = effective(self.updates).count() > 1;
        let is_unstaged = |it: &&Update| it.new.is_some_and(|new| !staged.contains(&new));
        effective(self.updates).filter(|it| is_one_of_several && is_unstaged(it)).collect()
    }

    fn by_value(&self, refs: &Refs, moved: &'a Update) -> Reading<'a> {
        if !self.left_behind(refs).is_empty() {
            // A landing moves every ref, so with one left behind the push has not landed.
            return Reading::Stale(moved);
        }
        let mut changing = self.updates.iter().filter(|update| update.old != update.new);
        if changing.any(|update| refs.tip(&update.name) == update.new) {
            return Reading::Landed;
        }
        match moved.new.zip(refs.tip(&moved.name)) {
            Some((new, tip)) => Reading::Depends { update: moved, new, tip },
            None => Reading::Stale(moved),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::push::tests::{id, moving, refs};

    #[test]
    fn the_gateways_own_refs_decide_and_else_the_value_and_then_ancestry() {
        let updates = [moving("b", '1', '2'), moving("c", '4', '5')];
        let own = |name: &str| vec![OwnRef { name: name.to_owned(), id: id('2').unwrap() }];
        let (staged, kept, none) = (own("s"), own("u"), Vec::new());
        let stale = || Reading::Stale(&updates[0]);
        let depends =
            Reading::Depends { update: &updates[0], new: id('2').unwrap(), tip: id('3').unwrap() };
        for (staging, restore_points, listed, maybe_applied, expected) in [
            (&staged, &none, "b=3 c=4", true, Reading::Landed),
            (&staged, &none, "b=1 c=4", false, Reading::Ready),
            (&staged, &none, "b=1 c=4 s=2", true, Reading::Ready),
            (&staged, &none, "b=2 c=5 s=2", true, stale()),
            (&none, &kept, "b=1 c=4 u=2", true, Reading::Landed),
            (&none, &kept, "b=1 c=4", true, Reading::Ready),
            (&none, &none, "b=1 c=4", true, Reading::Ready),
            (&none, &none, "b=2 c=5", true, Reading::Landed),
            (&none, &none, "b=2 c=4", true, stale()),
            (&none, &none, "b=3 c=6", true, depends),
            (&none, &none, "c=6", true, stale()),
        ] {
            let request = LandingRequest { updates: &updates, staging, restore_points };
            assert_eq!(request.read(&refs(listed), maybe_applied), expected, "{listed}");
        }
    }
}

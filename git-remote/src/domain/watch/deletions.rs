//! Deleting a branch that has been merged is no bypass.

use std::collections::BTreeMap;

use pack_review::Oid;

use super::{Move, Verdict};

/// For each deleted branch, the tips that it may have had then, and whether each has been merged, if that is known.
#[derive(Default)]
pub(crate) struct Deletions(BTreeMap<String, BTreeMap<Oid, Option<bool>>>);

impl Deletions {
    /// Notes the move, if it is a deletion.
    pub fn add(&mut self, moved: &Move) {
        if let Some(tip) = moved.deleted_tip() {
            self.0.entry(moved.name.clone()).or_default().insert(tip, None);
        }
    }

    /// Each branch and tip, with the place for the answer to whether it has been merged.
    pub fn questions(&mut self) -> impl Iterator<Item = (&str, Oid, &mut Option<bool>)> {
        self.0.iter_mut().flat_map(|(name, tips)| {
            tips.iter_mut().map(|(tip, is_merged)| (name.as_str(), *tip, is_merged))
        })
    }

    /// Whether the move is a deletion that has been noted, and of which nobody has said whether it was merged.
    pub fn is_unanswered(&self, moved: &Move) -> bool {
        let answer = || self.0.get(&moved.name)?.get(&moved.deleted_tip()?);
        answer() == Some(&None)
    }

    /// The verdict on a move from the activity log.
    pub fn judge_logged(&self, moved: &Move) -> Verdict {
        let Some(tip) = moved.deleted_tip() else { return Verdict::Bypass };
        match self.0.get(&moved.name).and_then(|tips| *tips.get(&tip)?) {
            Some(true) => Verdict::Harmless,
            Some(false) => Verdict::Bypass,
            None => Verdict::Undecided,
        }
    }

    /// The verdict on a move from a listing. The branch may have moved again before it was merged and
    /// deleted, so a tip that only the activity log knows counts too.
    pub fn judge_listed(&self, moved: &Move) -> Verdict {
        let tips = self.0.get(&moved.name).filter(|_| moved.deleted_tip().is_some());
        let any_is = |answer| tips.is_some_and(|tips| tips.values().any(|it| *it == answer));
        match (any_is(Some(true)), any_is(None)) {
            (true, _) => Verdict::Harmless,
            (false, true) => Verdict::Undecided,
            (false, false) => self.judge_logged(moved),
        }
    }
}

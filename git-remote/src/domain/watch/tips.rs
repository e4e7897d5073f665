//! Comparing a ref listing with where the gateway left a repository's watched branches.
//!
//! | A watched branch | Is |
//! |---|---|
//! | Had a landing in flight, or recorded, while it was listed | Left for the next look |
//! | Is watched for the first time | Accepted where it is, unless the gateway has moved it and never to there |
//! | Is where the gateway's moves since the last look lead | Accepted |
//! | Is anywhere else, or one of those moves started from anywhere else | Given to the caller for a verdict |

use std::collections::{BTreeMap, BTreeSet};

use pack_review::{BranchPatterns, Oid};
use serde::{Deserialize, Serialize};

use super::{Move, Step, Verdict, gaps::gaps, is_watched};
use crate::domain::{Time, refs::Refs};

/// Replicas with different settings would otherwise add a change of the patterns at each look.
const MAX_FORMER_PATTERNS: usize = 8;

/// What the watcher keeps of a repository from one look to the next. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tips {
    /// The patterns under which the repository was last looked at.
    patterns: Vec<String>,
    /// The latest patterns before those, oldest first, each with the time of the first look under the next.
    former_patterns: Vec<(Vec<String>, Time)>,
    /// The gateway's moves up to this number are accounted for.
    pub through: i64,
    /// Each watched branch's tip when the branch was last judged.
    judged: BTreeMap<String, Oid>,
    /// The gateway's moves since then, up to `through`, of the branches that were left for the next look.
    carried: BTreeMap<String, Vec<Step>>,
    /// Branches that were left for the next look before they had ever been judged.
    unjudged: BTreeSet<String>,
}

/// What the gateway has done in a repository since a look.
#[derive(Default)]
pub(crate) struct OwnMoves {
    /// Numbered, in the order of their recording.
    pub landed: Vec<(i64, Move)>,
    /// Those of landing requests that have been sent, and whose outcome is not recorded yet.
    pub in_flight: Vec<Move>,
    /// Those of requests that GitHub never answered, and whose pushes ended without landing.
    pub unconfirmed: Vec<Move>,
}

/// One look's listing.
pub(crate) struct Listing<'a> {
    pub refs: &'a Refs,
    pub patterns: &'a BranchPatterns,
    /// The number of the gateway's last move that was recorded before the listing was asked for.
    pub after: i64,
    /// For each branch that is watched for the first time and is not where the gateway ever put it:
    /// where the gateway left it.
    pub left_at: &'a BTreeMap<String, Option<Oid>>,
}

impl Tips {
    /// For a repository that has never been looked at, and whose last recorded move has this number.
    pub fn starting_after(through: i64) -> Self {
        Self { through, ..Self::default() }
    }

    pub fn is_for(&self, patterns: &BranchPatterns) -> bool {
        self.patterns == patterns.texts()
    }

    /// Keeps the patterns of `previous`, if the look at `at` was the first under others.
    pub fn note_change_of_patterns(&mut self, previous: &Self, at: Time) {
        if self.patterns != previous.patterns {
            let former = &mut self.former_patterns;
            former.push((previous.patterns.clone(), at));
            former.drain(..former.len().saturating_sub(MAX_FORMER_PATTERNS));
        }
    }

    /// Whether a branch that is watched now was also watched at `at`.
    pub fn was_watched(&self, name: &str, at: Time) -> bool {
        let then = self.former_patterns.iter().find(|(_, until)| at < *until);
        then.is_none_or(|(texts, _)| {
            BranchPatterns::new(texts).is_ok_and(|it| is_watched(&it, name))
        })
    }

    /// A test of whether a watched branch has never been judged.
    pub fn newcomers(&self, patterns: &BranchPatterns) -> impl Fn(&str) -> bool {
        let former = match self.is_for(patterns) {
            true => Some(patterns.clone()),
            false => BranchPatterns::new(&self.patterns).ok(),
        };
        move |name| {
            self.unjudged.contains(name) || !former.as_ref().is_some_and(|it| is_watched(it, name))
        }
    }

    /// The gateway's moves of each branch since that branch was last judged.
    fn own_steps(&self, own: &OwnMoves) -> BTreeMap<String, Vec<Step>> {
        let mut steps = self.carried.clone();
        for (_, moved) in own.landed.iter().filter(|(_, it)| it.step.old != it.step.new) {
            steps.entry(moved.name.clone()).or_default().push(moved.step);
        }
        steps
    }

    /// The watched branches that exist, have existed or have moved.
    fn names<'a>(
        &'a self,
        refs: &'a Refs,
        steps: &'a BTreeMap<String, Vec<Step>>,
        patterns: &BranchPatterns,
    ) -> BTreeSet<&'a String> {
        let all = refs.tips.keys().chain(self.judged.keys()).chain(steps.keys());
        all.chain(&self.unjudged).filter(|name| is_watched(patterns, name)).collect()
    }

    /// Returns what to keep for the next look, and the bypasses. `judge` is asked about each move that
    /// the gateway did not make.
    pub fn compare(
        &self,
        listing: &Listing,
        own: &OwnMoves,
        mut judge: impl FnMut(&Move) -> Verdict,
    ) -> (Self, Vec<Move>) {
        let Listing { refs, patterns, after, left_at } = *listing;
        let recorded_since = own.landed.iter().filter(|(number, _)| *number > after);
        let busy = recorded_since.map(|(_, moved)| moved).chain(&own.in_flight);
        let busy = BTreeSet::from_iter(busy.map(|moved| &moved.name));
        let (steps, is_new) = (self.own_steps(own), self.newcomers(patterns));
        let through = own.landed.last().map_or(self.through, |(number, _)| *number);
        let mut next = Self {
            patterns: patterns.texts().to_vec(),
            former_patterns: self.former_patterns.clone(),
            ..Self::starting_after(through)
        };
        let mut bypasses = Vec::new();
        let mut names = self.names(refs, &steps, patterns);
        names.extend(busy.iter().filter(|name| is_watched(patterns, name)));
        for name in names {
            let (tip, is_new) = (refs.tip(name), is_new(name));
            let (from, steps) = match is_new {
                true => (left_at.get(name).copied().unwrap_or(tip), &[][..]),
                false => (self.judged.get(name).copied(), steps.get(name).map_or(&[][..], |it| it)),
            };
            let outside = || outside_moves(name, gaps(from, steps, tip), &own.unconfirmed);
            let found = (!busy.contains(name)).then(|| bypasses_among(outside(), &mut judge));
            match found.flatten() {
                Some(found) => {
                    bypasses.extend(found);
                    next.judged.extend(tip.map(|tip| (name.clone(), tip)));
                }
                None if is_new => drop(next.unjudged.insert(name.clone())),
                None => {
                    next.judged.extend(from.map(|from| (name.clone(), from)));
                    next.carried
                        .extend((!steps.is_empty()).then(|| (name.clone(), steps.to_vec())));
                }
            }
        }
        (next, bypasses)
    }

    /// The watched branches that are at an id of which the watcher knows nothing, each with the latest
    /// id that is known. `refs` may be some seconds old, so this is a suspicion and no proof.
    pub fn unexplained(
        &self,
        refs: &Refs,
        patterns: &BranchPatterns,
        own: &OwnMoves,
    ) -> BTreeMap<String, Option<Oid>> {
        let steps = self.own_steps(own);
        let landing = BTreeSet::from_iter(own.in_flight.iter().map(|it| (&it.name, it.step.new)));
        let suspect = |(name, tip): (&String, &Oid)| {
            let steps = steps.get(name).map_or(&[][..], |it| it);
            let judged = self.judged.get(name).copied();
            let is_known = judged == Some(*tip)
                || steps.iter().any(|step| step.new == Some(*tip))
                || landing.contains(&(name, Some(*tip)))
                || self.unjudged.contains(name);
            (!is_known).then(|| (name.clone(), steps.last().map_or(judged, |step| step.new)))
        };
        refs.tips
            .iter()
            .filter(|(name, _)| is_watched(patterns, name))
            .filter_map(suspect)
            .collect()
    }

    /// Whether the gateway's moves do not lead to `tip`, where a push has found this watched branch.
    pub fn has_gap(&self, name: &str, tip: Option<Oid>, own: &OwnMoves) -> bool {
        let carried = self.carried.get(name).into_iter().flatten().copied();
        let landed = own.landed.iter().map(|(_, moved)| moved).filter(|it| it.name == name);
        let steps = Vec::from_iter(carried.chain(landed.map(|it| it.step)));
        !gaps(self.judged.get(name).copied(), &steps, tip).is_empty()
    }
}

/// Leaves out the gaps that an unanswered request of the gateway's may have made.
fn outside_moves(name: &str, gaps: Vec<Step>, unconfirmed: &[Move]) -> Vec<Move> {
    let moves = gaps.into_iter().map(|step| Move { name: name.to_owned(), step });
    moves.filter(|moved| !unconfirmed.contains(moved)).collect()
}

/// `None` if any of the moves is undecided.
fn bypasses_among(moves: Vec<Move>, judge: &mut impl FnMut(&Move) -> Verdict) -> Option<Vec<Move>> {
    let judged = Vec::from_iter(moves.into_iter().map(|moved| (judge(&moved), moved)));
    let is_decided = judged.iter().all(|(verdict, _)| *verdict != Verdict::Undecided);
    let bypasses = judged.into_iter().filter(|(verdict, _)| *verdict == Verdict::Bypass);
    is_decided.then(|| bypasses.map(|(_, moved)| moved).collect())
}

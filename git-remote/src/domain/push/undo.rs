//! Which refs an undo restores, and to what.

mod undone;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use pack_review::Oid;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use undone::{Undoes, Undone};

use super::{RefMove, drops_old_tip};
use crate::domain::{
    PushId, Time,
    refs::{Refs, short_name},
    text,
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MissionUndo {
    /// Default: all that the mission ever moved.
    pub since: Option<Time>,
    /// Leave out what landed after this, such as the time of a preview.
    pub until: Option<Time>,
    /// Only say what would be restored.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Undo {
    /// The latest landing that was taken into account.
    pub until: Option<Time>,
    pub refs: Vec<RefUndo>,
    /// The mission's work from before `since`, which stays. Null if there is none.
    pub left_out: Option<LeftOut>,
    /// How many of the mission's pushes landed after the request's `until`, and stay.
    #[serde(default)]
    pub later_push_count: usize,
}

impl Undo {
    /// Says that work which landed after the preview stays, if there is any.
    pub fn about_later_work(&self) -> Option<String> {
        match self.later_push_count {
            0 => None,
            1 => Some("1 push landed after the preview, and was not undone.".to_owned()),
            n => Some(format!("{n} pushes landed after the preview, and were not undone.")),
        }
    }
}

/// Landed pushes that an undo does not reach back to, and that no earlier undo has taken back.
#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct LeftOut {
    pub push_count: usize,
    pub ref_count: usize,
    /// When the oldest of them landed.
    pub oldest_at: Time,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { push_count, ref_count, oldest_at } = *self;
        let pushes = if push_count == 1 { "push" } else { "pushes" };
        let refs = text::count(ref_count, "ref");
        write!(f, "This leaves out {push_count} older {pushes} to {refs}, back to {oldest_at}.")
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct RefUndo {
    pub repository: String,
    #[serde(rename = "ref")]
    pub name: String,
    /// Where the mission left the ref, and where it was before.
    #[schema(value_type = Option<String>)]
    pub from: Option<Oid>,
    #[schema(value_type = Option<String>)]
    pub to: Option<Oid>,
    pub result: UndoResult,
    pub reason: Option<String>,
    /// The record of the undo itself.
    pub push: Option<PushId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum UndoResult {
    /// In a dry run: it would be restored.
    Planned,
    Restored,
    /// It is already as it was before.
    Unchanged,
    Skipped,
    /// GitHub cannot be reached, and the gateway keeps trying.
    Pending,
    Failed,
}

/// The moves of each ref, in the order that they have in `moves`.
fn by_ref(moves: &[RefMove]) -> impl Iterator<Item = Vec<&RefMove>> {
    let mut by_ref = BTreeMap::<_, Vec<_>>::new();
    moves
        .iter()
        .for_each(|it| by_ref.entry((&it.repository, &it.update.name)).or_default().push(it));
    by_ref.into_values()
}

impl MissionUndo {
    /// Those of a mission's moves that are to be taken back. `all` are oldest first.
    pub fn select(&self, all: &[RefMove], undoes: &Undoes) -> Vec<RefMove> {
        let (mut moves, mut selected) = (Vec::new(), BTreeSet::new());
        for of_push in all.chunk_by(|a, b| a.push == b.push) {
            let RefMove { push, landed_at, .. } = &of_push[0];
            // Taking back an undo of something earlier would bring the mission's work back.
            if undoes.get(push).is_none_or(|pushes| pushes.is_subset(&selected))
                && self.since.is_none_or(|since| since <= *landed_at)
                && self.until.is_none_or(|until| *landed_at <= until)
            {
                selected.insert(push.clone());
                moves.extend_from_slice(of_push);
            }
        }
        moves
    }

    pub fn later_push_count(&self, all: &[RefMove], undone: &Undone) -> usize {
        let is_later = |it: &&RefMove| self.until.is_some_and(|until| until < it.landed_at);
        let later = all.iter().filter(is_later).filter(|it| !it.is_undo && undone.by(it).is_none());
        BTreeSet::from_iter(later.map(|it| &it.push)).len()
    }

    pub fn left_out(&self, all: &[RefMove], undone: &Undone) -> Option<LeftOut> {
        let since = self.since?;
        let older =
            all.iter().filter(|it| it.landed_at < since && !it.is_undo && undone.by(it).is_none());
        let refs = older.clone().map(|it| (&it.repository, &it.update.name));
        Some(LeftOut {
            push_count: BTreeSet::from_iter(older.clone().map(|it| &it.push)).len(),
            ref_count: BTreeSet::from_iter(refs).len(),
            oldest_at: older.map(|it| it.landed_at).min()?,
        })
    }
}

/// What is to be done about one unbroken series of moves of one ref, and the pushes that made those moves.
pub(crate) struct Step {
    pub line: RefUndo,
    pub undoes: BTreeSet<PushId>,
    /// Refs that the undo must delete in an earlier push, since git cannot put `a` in the place of `a/b` in one.
    pub waits_for: Vec<String>,
}

impl Step {
    pub fn is_planned(&self) -> bool {
        self.line.result == UndoResult::Planned
    }

    /// Leaves the ref alone, because the ref `other` is in its way.
    pub fn skip_for(&mut self, other: &str) {
        let other = short_name(other);
        self.line.result = UndoResult::Skipped;
        self.line.reason =
            Some(format!("It cannot exist beside {other}. Undo again once {other} is gone."));
    }
}

/// One step for each series in `moves`, which are one repository's, oldest first. A ref's newest series comes first.
///
/// `restorable` names the pushes whose restore points still exist.
pub(crate) fn plan(
    moves: &[RefMove],
    restorable: &BTreeSet<PushId>,
    undone: &Undone,
    refs: &Refs,
) -> Vec<Step> {
    let mut steps = Vec::new();
    for moves in by_ref(moves) {
        let all_series = moves.chunk_by(|earlier, later| earlier.update.new == later.update.old);
        for (age, series) in all_series.rev().enumerate() {
            let (first, last) = (series[0], series[series.len() - 1]);
            let (name, from, to) = (first.update.name.clone(), last.update.new, first.update.old);
            let is_lost =
                series.iter().any(|it| drops_old_tip(&it.update) && !restorable.contains(&it.push));
            let already = undone.by(last).map(|undo| format!("Push {undo} has already undone it."));
            let skipped = |why: &str| (UndoResult::Skipped, Some(why.to_owned()));
            let (result, reason) = match (refs.tip(&name), already) {
                (tip, already) if from == to || (age == 0 && tip == to) => {
                    (UndoResult::Unchanged, already)
                }
                (_, Some(already)) => skipped(&format!("{already} The ref has been moved since.")),
                (tip, None) if age > 0 || tip != from => {
                    skipped("The ref has been moved since, and undoing would overwrite that work.")
                }
                _ if is_lost && to.is_some() => {
                    skipped("Its restore point has expired or was dropped.")
                }
                _ if to.is_none() && refs.head.as_ref() == Some(&name) => {
                    skipped("It is the default branch, which cannot be deleted.")
                }
                _ => (UndoResult::Planned, None),
            };
            let repository = first.repository.to_string();
            steps.push(Step {
                line: RefUndo { repository, name, from, to, result, reason, push: None },
                undoes: series.iter().map(|it| it.push.clone()).collect(),
                waits_for: Vec::new(),
            });
        }
    }
    resolve_name_conflicts(&mut steps, refs);
    steps
}

/// A deleted ref comes back after the refs in its way are deleted, and is skipped if one of them stays.
fn resolve_name_conflicts(steps: &mut [Step], refs: &Refs) {
    let mut after = Refs { head: None, tips: refs.tips.clone() };
    for step in steps.iter().filter(|step| step.is_planned() && step.line.to.is_none()) {
        after.tips.remove(&step.line.name);
    }
    for step in steps.iter_mut().filter(|step| step.is_planned()) {
        let (name, None, Some(to)) = (step.line.name.clone(), step.line.from, step.line.to) else {
            continue;
        };
        if let Some(other) = after.in_the_way_of(&name).next() {
            step.skip_for(other);
            continue;
        }
        step.waits_for = refs.in_the_way_of(&name).map(str::to_owned).collect();
        after.tips.insert(name, to);
    }
}

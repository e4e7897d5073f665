//! Which refs an undo restores, and to what.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::Oid;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{RefMove, drops_old_tip};
use crate::domain::{PushId, Time, refs::Refs};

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

/// What is to be done about one unbroken series of moves of one ref, and the pushes that made those moves.
pub(crate) struct Step {
    pub line: RefUndo,
    pub undoes: BTreeSet<PushId>,
}

/// One step for each series in `moves`, which are one repository's, oldest first. A ref's newest series comes first.
///
/// `restorable` names the pushes whose restore points still exist.
pub(crate) fn plan(moves: &[RefMove], restorable: &BTreeSet<PushId>, refs: &Refs) -> Vec<Step> {
    let mut by_ref = BTreeMap::<_, Vec<_>>::new();
    moves.iter().for_each(|it| by_ref.entry(&it.update.name).or_default().push(it));
    let mut steps = Vec::new();
    for (name, moves) in by_ref {
        let all_series = moves.chunk_by(|earlier, later| earlier.update.new == later.update.old);
        for (age, series) in all_series.rev().enumerate() {
            let (from, to) = (series[series.len() - 1].update.new, series[0].update.old);
            let is_lost =
                series.iter().any(|it| drops_old_tip(&it.update) && !restorable.contains(&it.push));
            let (result, reason) = match refs.tip(name) {
                tip if age == 0 && tip == to => (UndoResult::Unchanged, None),
                tip if age > 0 || tip != from => (
                    UndoResult::Skipped,
                    Some("The ref has been moved since, and undoing would overwrite that work."),
                ),
                _ if is_lost && to.is_some() => {
                    (UndoResult::Skipped, Some("Its restore point has expired or was dropped."))
                }
                _ => (UndoResult::Planned, None),
            };
            let (repository, name) = (series[0].repository.to_string(), name.clone());
            let line = RefUndo {
                repository,
                name,
                from,
                to,
                result,
                reason: reason.map(str::to_owned),
                push: None,
            };
            steps.push(Step { line, undoes: series.iter().map(|it| it.push.clone()).collect() });
        }
    }
    steps
}

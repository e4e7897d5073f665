//! One move of one ref that the gateway made.

use pack_review::{Action, Oid, Update};

use super::{Origin, Push};
use crate::domain::{MissionName, PushId, RepoName, Time, refs::BRANCHES};

#[derive(Clone, Debug)]
pub(crate) struct RefMove {
    pub repository: RepoName,
    pub update: Update,
    pub mission: MissionName,
    pub push: PushId,
    pub is_undo: bool,
    /// The ref is a branch that the mission created, and nobody else is known to have moved since.
    pub own: bool,
    /// The latest approved push in the mission's unbroken series of moves of this ref.
    pub approval: Option<PushId>,
    /// When the push arrived. A push is admitted only once its old ids are in place, so this orders
    /// the moves of a ref even where a crash had one recorded late.
    pub pushed_at: Time,
    pub landed_at: Time,
}

impl RefMove {
    /// The move that a landed push made by `update`, given the latest move that is recorded for that ref.
    pub fn new(push: &Push, update: &Update, latest: Option<Self>) -> Self {
        let is_undo = matches!(push.origin, Origin::Undo { .. });
        let before = latest.filter(|latest| latest.leads_to(&push.mission, update.old));
        let is_own = update.action == Action::Create || before.as_ref().is_some_and(|it| it.own);
        let approval = push.state.hold().map(|_| push.id.clone());
        Self {
            repository: push.repository.clone(),
            update: update.clone(),
            mission: push.mission.clone(),
            push: push.id.clone(),
            is_undo,
            own: is_own && !is_undo && update.name.starts_with(BRANCHES),
            approval: approval.or(before.and_then(|before| before.approval)).filter(|_| !is_undo),
            pushed_at: push.created_at,
            landed_at: push.updated_at,
        }
    }

    /// Whether this move was the mission's own work, and left the ref at `tip`.
    pub fn leads_to(&self, mission: &MissionName, tip: Option<Oid>) -> bool {
        !self.is_undo && self.mission == *mission && tip.is_some() && self.update.new == tip
    }
}

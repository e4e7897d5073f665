//! Which moves earlier undos have taken back.

use std::collections::{BTreeMap, BTreeSet};

use super::by_ref;
use crate::domain::{PushId, push::RefMove};

/// For each undo, the pushes that it takes back on at least one ref.
pub(crate) type Undoes = BTreeMap<PushId, BTreeSet<PushId>>;

/// The moves that are taken back now: for each push and ref, the undo that did it.
#[derive(Default)]
pub(crate) struct Undone(BTreeMap<PushId, BTreeMap<String, PushId>>);

impl Undone {
    /// `moves` are oldest first. An undo counts on a ref unless a later undo that counts has taken it back there.
    pub fn new(moves: &[RefMove], undoes: &Undoes) -> Self {
        let mut undone = Self::default();
        for moves in by_ref(moves) {
            for (place, undo) in moves.iter().enumerate().rev() {
                let Some(pushes) = undoes.get(&undo.push).filter(|_| undone.by(undo).is_none())
                else {
                    continue;
                };
                // An undo restores only the newest series, though it may name older pushes for other refs.
                let mut tip = undo.update.old;
                for moved in moves[..place].iter().rev().filter(|it| pushes.contains(&it.push)) {
                    if moved.update.new != tip {
                        break;
                    }
                    tip = moved.update.old;
                    let refs = undone.0.entry(moved.push.clone()).or_default();
                    refs.entry(moved.update.name.clone()).or_insert_with(|| undo.push.clone());
                }
            }
        }
        undone
    }

    /// The refs on which a push is taken back, each with the undo that did it.
    pub fn refs_of(&self, push: &PushId) -> impl Iterator<Item = (&String, &PushId)> {
        self.0.get(push).into_iter().flatten()
    }

    /// The undo that has taken a move back.
    pub fn by(&self, moved: &RefMove) -> Option<&PushId> {
        self.0.get(&moved.push)?.get(&moved.update.name)
    }
}

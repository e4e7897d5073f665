//! Making one report of a move that both a listing and the activity log show, in either order.
//!
//! A listing that spans several moves shows only the last one's new id, so a move is known by its ref and its new id.

use super::{Activity, CLOCK_SKEW, Move};
use crate::domain::{BypassId, RepoName, Time, bypass::Bypass, time::DAY};

/// What a source adds to the reports of one ref.
pub(crate) enum Sighting {
    New(Bypass),
    /// The other source has shown the move already.
    Again(Bypass),
}

fn first_seen(repository: &RepoName, moved: &Move, now: Time) -> Bypass {
    Bypass {
        id: BypassId::random(),
        repository: repository.clone(),
        name: moved.name.clone(),
        old: moved.step.old,
        new: moved.step.new,
        actor: None,
        leaked_credential: false,
        listed: false,
        logged: false,
        seen_at: now,
        acknowledged: None,
    }
}

/// How a listing showed a move.
pub(crate) struct Listed {
    /// When the listing before it was asked for.
    pub previous_at: Time,
    pub asked_at: Time,
    /// The move led to the listed tip. If not, one of the gateway's moves followed it.
    pub is_last: bool,
}

/// `earlier` are the reports of the same ref, newest first.
///
/// A report from the log is of another move to the same id if listings have gone on for a day without
/// showing it, or if the branch is at that id now and was known to have left it before.
pub(crate) fn in_listing(
    repository: &RepoName,
    moved: &Move,
    listed: Listed,
    earlier: &[Bypass],
    now: Time,
) -> Sighting {
    let new = moved.step.new;
    let has_left = |it: &Bypass| listed.is_last && it.old == new && it.seen_at < listed.asked_at;
    let is_same =
        |it: &&Bypass| !it.listed && it.new == new && listed.previous_at < it.seen_at + DAY;
    match earlier.iter().take_while(|it| !has_left(it)).filter(is_same).last() {
        Some(same) => Sighting::Again(Bypass { listed: true, ..same.clone() }),
        None => Sighting::New(Bypass { listed: true, ..first_seen(repository, moved, now) }),
    }
}

/// The report that a listing has made of this entry's move, among the reports of its ref.
pub(crate) fn listed_as<'a>(entry: &Activity, earlier: &'a [Bypass]) -> Option<&'a Bypass> {
    earlier
        .iter()
        .rfind(|it| !it.logged && it.new == entry.new && entry.at < it.seen_at + CLOCK_SKEW)
}

/// `earlier` are the reports of the same ref, newest first.
pub(crate) fn in_activity(
    repository: &RepoName,
    entry: &Activity,
    earlier: &[Bypass],
    now: Time,
) -> Sighting {
    let logged = |bypass| Bypass {
        actor: entry.actor.clone(),
        leaked_credential: entry.by_app,
        logged: true,
        ..bypass
    };
    match listed_as(entry, earlier) {
        Some(same) => Sighting::Again(logged(same.clone())),
        None => Sighting::New(logged(first_seen(repository, &entry.moved(), now))),
    }
}

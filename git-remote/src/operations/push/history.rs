//! Finding the rejected and superseded holds that a push follows.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::Report;

use crate::{
    domain::{
        Kind, Person, PushId, Result, Time, Urls,
        push::{
            Caller, Push, Status,
            history::{self, Digests, Earlier},
        },
    },
    store::{self, Conn, ended_holds},
};

/// The most holds of each state that are shown.
const MAX_REJECTED: usize = 5;
const MAX_SUPERSEDED: usize = 2;
/// The most holds that one lookup gives, and that are read in order to find those to show.
const MAX_FOUND: u32 = 50;
/// The most digests of the holds on a push's refs that are looked up with the push's own.
const MAX_INHERITED: u32 = 1000;

/// Holds by when they were sent, each with the ref by which it was found, unless it was found by a digest.
type Found<'a> = BTreeMap<(Time, PushId), Option<&'a str>>;

/// The mission's holds in `state` on the refs of `push`, since the last approved push to each.
async fn on_refs<'a>(conn: &mut Conn, push: &'a Push, state: Status) -> Result<Found<'a>> {
    let mut found = Found::new();
    for name in history::refs(push) {
        let holds = ended_holds::on_ref_before(conn, push, name, state, MAX_FOUND).await?;
        if !holds.is_empty() {
            let approved = ended_holds::on_ref_before(conn, push, name, Status::Landed, 1).await?;
            let open = holds.into_iter().filter(|hold| approved.iter().all(|it| it.0 < hold.0));
            found.extend(open.map(|hold| (hold, Some(name))));
        }
    }
    Ok(found)
}

/// The newest `count` of `found` that `push` follows and the viewer may see.
async fn load(
    conn: &mut Conn,
    viewer: Option<&Person>,
    push: &Push,
    found: &Found<'_>,
    count: usize,
) -> Result<Vec<Push>> {
    let mut holds = Vec::new();
    for ((_, id), name) in found.iter().rev().take(MAX_FOUND as usize) {
        let hold = match viewer {
            Some(person) => store::pushes::get_for(conn, Caller::Person(person), id).await,
            None => store::pushes::get(conn, id).await,
        };
        match hold {
            Ok(hold) if name.is_none_or(|name| history::follows_on_ref(push, &hold, name)) => {
                holds.push(hold)
            }
            Err(error) if error.kind != Kind::NotFound => return Err(error),
            _ => {}
        }
        if holds.len() == count {
            break;
        }
    }
    Ok(holds)
}

/// The holds that `push` follows, newest first. They can be another mission's, so no agent may be
/// shown them. Without a viewer they are for the reviewers' Slack channel.
///
/// It finds only what is indexed, so `Indexer::catch_up_on_ended_holds` comes first.
pub(in crate::operations) async fn earlier(
    conn: &mut Conn,
    viewer: Option<&Person>,
    push: &Push,
    report: &Report,
    urls: &Urls,
) -> Result<Vec<Earlier>> {
    if push.request().is_none() {
        return Ok(Vec::new());
    }
    let superseded = on_refs(conn, push, Status::Superseded).await?;
    let mut rejected = on_refs(conn, push, Status::Rejected).await?;
    let mut digests = Digests::of(push, report).to_look_up();
    // A hold that repeated a rejected push passes that rejection on to the holds that follow it.
    let chain = BTreeSet::from_iter(superseded.keys().chain(rejected.keys()));
    if push.state.hold().is_some() && !chain.is_empty() {
        let newest = chain.into_iter().rev().take(MAX_FOUND as usize).map(|(_, id)| id);
        digests.extend(ended_holds::digests_of(conn, Vec::from_iter(newest), MAX_INHERITED).await?);
    }
    let alike = ended_holds::rejected_with(conn, digests, push.created_at, MAX_FOUND).await?;
    rejected.extend(alike.into_iter().map(|hold| (hold, None)));

    let mut holds = load(conn, viewer, push, &rejected, MAX_REJECTED).await?;
    holds.extend(load(conn, viewer, push, &superseded, MAX_SUPERSEDED).await?);
    holds.sort_by_key(|hold| std::cmp::Reverse(hold.created_at));
    let mut all = Vec::new();
    for hold in &holds {
        let its_report = store::reports::get_readable(conn, &hold.id).await?;
        all.push(Earlier::new((hold, &its_report), (push, report), urls));
    }
    Ok(all)
}

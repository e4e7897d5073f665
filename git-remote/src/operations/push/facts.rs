//! Loading what the domain needs in order to say whether a push may land.

use std::{collections::BTreeSet, time::Duration};

use crate::{
    domain::{
        Agent, Result,
        push::{Facts, Obstacle, Push, Status, Terms},
    },
    store::{self, Conn},
};

/// `None` for an undo, which no mission's rules and no pause apply to.
pub(super) async fn load(conn: &mut Conn, push: &Push) -> Result<Option<Facts>> {
    let Some(facts) = for_counting_votes(conn, push).await? else { return Ok(None) };
    let has_open_bypass = push.status() != Status::Reviewing
        && store::bypasses::any_open(conn, &push.repository).await?;
    Ok(Some(Facts { has_open_bypass, ..facts }))
}

/// Like `load`, without looking for bypasses.
pub(super) async fn for_counting_votes(conn: &mut Conn, push: &Push) -> Result<Option<Facts>> {
    let Some(request) = push.request() else { return Ok(None) };
    let key = store::missions::key(conn, &request.key).await?;
    let agent = store::missions::agent(conn, key).await?;
    let current = (agent.policy.clone(), agent.policy_stamp());
    let rules = store::missions::approval_rules(conn, push, &agent.mission, current).await?;
    let new_hold_for = new_hold_for(conn, push, &agent).await?;
    let (mut covering, mut voters) = (Vec::new(), Vec::new());
    for id in &push.summary.covered_by {
        covering.push(store::pushes::get(conn, id).await?);
    }
    let votes = covering.iter().chain([push]).flat_map(|push| push.state.votes());
    for name in BTreeSet::from_iter(votes.map(|vote| &vote.person)) {
        voters.extend(store::people::find(conn, name).await?);
    }
    let pause = store::shared::pause(conn).await?;
    Ok(Some(Facts { agent, rules, pause, covering, voters, new_hold_for, has_open_bypass: false }))
}

/// The `hold_for` of the agent's policy, if the push was last judged under another.
pub(super) async fn new_hold_for(
    conn: &mut Conn,
    push: &Push,
    agent: &Agent,
) -> Result<Option<Duration>> {
    if push.last_judged_under() == agent.policy_stamp() {
        return Ok(None);
    }
    let before = store::policies::at(conn, &push.mission, push.last_judged_under()).await?;
    Ok(Some(agent.policy.hold_for).filter(|it| *it != before.hold_for))
}

/// What keeps the push from landing now, if anything does.
pub(super) async fn obstacle(
    conn: &mut Conn,
    push: &Push,
    reviewed_under: Option<&Terms>,
) -> Result<Option<Obstacle>> {
    Ok(load(conn, push).await?.and_then(|facts| facts.may_land(push, reviewed_under).err()))
}

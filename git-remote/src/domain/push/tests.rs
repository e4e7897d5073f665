//! Values for the tests of this module, and the tests that need whole pushes.

mod checks;
mod findings;
mod may_land;
mod ref_moves;
mod transition;

use std::sync::{Arc, LazyLock};

use pack_review::{Action, Oid, Policy, Scanner, Update};

use super::*;
use crate::domain::{
    Pause, RepoPatterns, Result, Urls,
    mission::{Key, Mission},
    person::{Account, Role},
    refs::Refs,
    time::{DAY, HOUR},
};

/// `None` for `-`.
pub(super) fn id(digit: char) -> Option<Oid> {
    digit.to_string().repeat(40).parse().ok()
}

pub(super) fn moving(name: &str, old: char, new: char) -> Update {
    update(name.to_owned(), id(old), id(new), Action::Update)
}

/// Reads a listing such as `a=1 b=2`.
pub(super) fn refs(listed: &str) -> Refs {
    let tip = |pair: &str| {
        let (name, digit) = pair.split_once('=')?;
        Some((name.to_owned(), id(digit.parse().ok()?)?))
    };
    Refs {
        head: Some("refs/heads/main".to_owned()),
        tips: listed.split(' ').filter_map(tip).collect(),
    }
}

fn start() -> Time {
    Time::from_millis(1_000_000)
}

fn request() -> Box<AgentRequest> {
    Box::new(AgentRequest {
        key: "k".repeat(16).parse().unwrap(),
        sent_at: start(),
        note: None,
        check_only: false,
        options: Vec::new(),
        certificate: None,
        pull_request: None,
        pull_request_changes: 0,
        inherited_for: None,
        declines_pull_request: false,
    })
}

fn step(push: &Push, event: Event, now: Time) -> Result<(Push, Vec<Effect>)> {
    static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::builtin);
    transition(
        push,
        event,
        &Context { by: Actor::Gateway, now, urls: &Urls::new("http://gateway"), scanner: &SCANNER },
    )
}

fn after(push: Push, events: impl IntoIterator<Item = Event>) -> Push {
    events.into_iter().fold(push, |push, event| step(&push, event, start()).unwrap().0)
}

/// A push of mission `m` in review, whose review has found that these rules ask.
fn reviewed(updates: &[Update], asking: &[&str]) -> Push {
    let (mission, repository) = ("m".parse().unwrap(), "acme/app".parse().unwrap());
    let push = Push::new(
        mission,
        Default::default(),
        repository,
        1,
        Origin::Agent(request()),
        updates,
        start(),
    );
    let summary =
        Summary { asking: asking.iter().map(ToString::to_string).collect(), ..Summary::default() };
    let review = ReviewResult {
        updates: updates.to_vec(),
        summary,
        objects: Objects::Github,
        ..ReviewResult::default()
    };
    after(push, [Event::Review(Box::new(review))])
}

fn hold() -> Event {
    Event::Hold { hold_for: HOUR, supersedes: Vec::new() }
}

fn land() -> Event {
    Event::Land { messages: Vec::new(), restore_points_for: DAY, supersedes: Vec::new() }
}

fn vote(name: &str) -> Vote {
    Vote { person: name.parse().unwrap(), approves: true, reason: None, at: start() }
}

/// A push that the rule `sql` holds, with these people's approvals.
fn held(voters: &[&str]) -> Push {
    let votes = voters.iter().map(|name| Event::Approve(vote(name)));
    after(
        reviewed(&[moving("refs/heads/a", '1', '2')], &["sql"]),
        [hold()].into_iter().chain(votes),
    )
}

/// The facts for mission `m`, with `terms` in its rule `sql`. `r1` and `r2` are in the group `dba`, and `r3` is not.
fn facts(settings: &str, terms: &str) -> Facts {
    let policy = format!(
        "{settings}\n[rules.sql]\neffect = 'ask'\nreason = 'SQL'\npaths = ['*.sql']\n{terms}"
    );
    let mission = Mission {
        name: "m".parse().unwrap(),
        repositories: RepoPatterns::parse(&["acme/app".to_owned()]).unwrap(),
        policy_version: 1,
        signing_keys: Vec::new(),
        created_by: "r1".parse().unwrap(),
        created_at: start(),
        expires_at: start() + DAY,
        labels: Default::default(),
        template: None,
        finished_at: None,
        stopped_at: None,
    };
    let (id, digest) = (request().key, String::new());
    let key = Key {
        id,
        mission: mission.name.clone(),
        digest,
        created_at: start(),
        expires_at: None,
        revoked_at: None,
    };
    let agent = Agent {
        key,
        mission,
        policy: Arc::new(Policy::parse(&policy).unwrap()),
        shared_policy: None,
        as_of: start(),
    };
    let account = |(name, group): (&str, &str)| Account {
        groups: vec![group.to_owned()],
        ..Account::new(name.parse().unwrap(), Some(Role::Reviewer), start())
    };
    let voters = [("r1", "dba"), ("r2", "DBA"), ("r3", "web")].map(account).to_vec();
    let pause = Pause { paused: false, reason: None };
    Facts {
        has_open_bypass: false,
        rules: agent.approval_rules(),
        agent,
        pause,
        covering: Vec::new(),
        voters,
        new_hold_for: None,
    }
}

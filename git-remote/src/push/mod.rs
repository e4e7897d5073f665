//! The life of a push, from admission to landing. git, the API, the console, Slack and MCP all come here.

mod admit;
mod approvals;
mod capacity;
pub(crate) mod decide;
pub(crate) mod diff;
mod intake;
mod land;
mod lease;
mod options;
pub(crate) mod pause;
pub(crate) mod pull_request;
mod reading;
mod record;
mod review;
mod rewrite;
mod source;
mod stage;
mod state;
mod sweep;
mod tidy;
mod transition;
pub(crate) mod undo;
pub(crate) mod view;
mod wait;

use github_client::RepoName;

pub(crate) use admit::{Admission, Request, admit};
pub(crate) use approvals::{Requirement, Tally};
pub(crate) use capacity::{Capacity, Spool};
pub(crate) use decide::cancel_unfinished;
pub(crate) use intake::Intake;
pub(crate) use lease::{Leases, renew_leases};
pub(crate) use options::Options;
pub(crate) use record::{Brief, Certificate, Compare, Push, Vote};
pub(crate) use state::{Code, Refusal, State};
pub(crate) use sweep::sweep;
pub(crate) use tidy::settle;
pub(crate) use wait::{wait_for_landing, wait_until};

use crate::{
    audit::Actor,
    error::{Kind, Result},
    ids::{MissionName, PushId},
    missions::Agent,
    people::Person,
    store::{self, Conn},
};

/// Where the gateway keeps its own refs at GitHub. Agents never see them.
pub(crate) const OWN_REFS: &str = "refs/vaubaan/";
pub(crate) const BRANCHES: &str = "refs/heads/";
pub(crate) const TAGS: &str = "refs/tags/";

/// A branch or tag as people name it.
pub(crate) fn short_name(name: &str) -> &str {
    name.strip_prefix(BRANCHES).or_else(|| name.strip_prefix(TAGS)).unwrap_or(name)
}

/// Which pushes to list.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub state: Option<State>,
    pub mission: Option<MissionName>,
    pub repository: Option<RepoName>,
}

/// Whoever asks about a push.
#[derive(Clone, Copy)]
pub(crate) enum Caller<'a> {
    Person(&'a Person),
    Agent(&'a Agent),
}

impl<'a> Caller<'a> {
    fn may_see(self, push: &Push) -> bool {
        match self {
            Self::Person(person) => person.may_see(&push.repository),
            Self::Agent(agent) => agent.mission.name == push.mission,
        }
    }

    fn actor(self) -> Actor<'a> {
        match self {
            Self::Person(person) => person.actor(),
            Self::Agent(agent) => Actor::Key(&agent.key.id),
        }
    }
}

/// A push that the caller may see. One that they may not is as good as missing.
pub(crate) async fn get(conn: &mut Conn, caller: Caller<'_>, id: &PushId) -> Result<Push> {
    store::pushes::get(conn, id)
        .await?
        .filter(|push| caller.may_see(push))
        .ok_or_else(|| missing(id))
}

async fn load(conn: &mut Conn, id: &PushId) -> Result<Push> {
    store::pushes::get(conn, id).await?.ok_or_else(|| missing(id))
}

fn missing(id: &PushId) -> crate::error::Error {
    Kind::NotFound.error(format!("There is no push {id} that you may see. Check the id."))
}

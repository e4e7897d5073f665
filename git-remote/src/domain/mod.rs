//! What the gateway is about, as plain types and pure functions. Nothing here does I/O or reads a clock.

pub(crate) mod address;
pub(crate) mod app_code;
pub(crate) mod audit;
pub(crate) mod bypass;
pub(crate) mod commit_status;
pub(crate) mod diff;
mod error;
mod forge;
pub(crate) mod form;
pub(crate) mod groups;
pub(crate) mod idempotency;
mod ids;
pub(crate) mod job;
pub(crate) mod job_log;
pub(crate) mod labels;
pub(crate) mod lock;
pub(crate) mod meter;
pub(crate) mod mission;
pub(crate) mod name_part;
mod patterns;
mod pause;
pub(crate) mod person;
pub(crate) mod policy_warnings;
pub(crate) mod pull_request;
pub(crate) mod push;
pub(crate) mod receipt;
pub(crate) mod refs;
pub(crate) mod retention;
pub(crate) mod shared_policy;
pub(crate) mod stats;
pub(crate) mod status;
pub(crate) mod template;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod token;
mod urls;
pub(crate) mod waiver;
pub(crate) mod watch;
pub(crate) mod why;
pub(crate) mod workload;

pub(crate) use address::{Hosts, RepoAddress, RepoPart};
pub(crate) use error::{Error, Kind, Result};
pub(crate) use forge::{RepoPages, workflow_rules};
pub(crate) use github_client::{ForgeKind, LockHolder, MAX_STATUS_DESCRIPTION, RepoName};
pub(crate) use ids::{
    BypassId, BypassIdPrefix, KeyId, MissionName, PersonName, PushId, PushIdPrefix, TemplateName,
    WaiverId,
};
pub(crate) use labels::Labels;
pub(crate) use mission::Agent;
pub(crate) use name_part::NamePart;
pub(crate) use patterns::RepoPatterns;
pub(crate) use pause::Pause;
pub(crate) use person::Person;
pub(crate) use shared_policy::PolicyName;
pub(crate) use time::Time;
pub(crate) use urls::{Urls, is_loopback};

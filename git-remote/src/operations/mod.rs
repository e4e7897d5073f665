//! Each thing that a person, an agent or a job can do: load, ask the domain, store, and run the effects.
//!
//! Related operations are the methods of one type, which holds only what those operations need.

pub(crate) mod agents;
pub(crate) mod audit;
pub(crate) mod bypasses;
pub(crate) mod commit_statuses;
pub(crate) mod disk;
pub(crate) mod fetch;
pub(crate) mod forms;
pub(crate) mod idempotency;
pub(crate) mod index;
pub(crate) mod insights;
pub(crate) mod jobs;
pub(crate) mod lfs;
pub(crate) mod locks;
pub(crate) mod missions;
pub(crate) mod notifications;
pub(crate) mod people;
mod per_mission;
pub(crate) mod pull_requests;
pub(crate) mod push;
pub(crate) mod receipts;
pub(crate) mod retention;
pub(crate) mod shared_policies;
pub(crate) mod status;
pub(crate) mod waivers;
pub(crate) mod watch;

//! The ways into and out of the gateway. A front parses a request, calls an operation, and renders the result.

pub(crate) mod api;
pub(crate) mod connect;
pub(crate) mod console;
pub(crate) mod git;
pub(crate) mod http;
pub(crate) mod issuer_keys;
pub(crate) mod lfs;
pub(crate) mod mcp;
pub(crate) mod notify;
pub(crate) mod sign_in;

use std::sync::Arc;

use crate::{
    domain::{Hosts, Urls},
    operations::{
        audit::AuditLog,
        bypasses::Bypasses,
        forms::Forms,
        idempotency::Idempotency,
        insights::Insights,
        locks::Locks,
        missions::Missions,
        people::People,
        push::{Decisions, Diffs, Pushes, Undoer},
        receipts::Receipts,
        retention::Retention,
        shared_policies::SharedPolicies,
        status::Status,
        waivers::Waivers,
        watch::WatchProgress,
    },
};

/// The operations behind the API and the console. Each handler extracts only those that it calls.
#[derive(Clone, axum::extract::FromRef)]
pub(crate) struct ForPeople {
    pub audit: Arc<AuditLog>,
    pub bypasses: Arc<Bypasses>,
    pub decisions: Arc<Decisions>,
    pub diffs: Arc<Diffs>,
    pub forms: Arc<Forms>,
    pub hosts: Hosts,
    pub idempotency: Arc<Idempotency>,
    pub insights: Arc<Insights>,
    pub issuer_keys: Arc<issuer_keys::IssuerKeys>,
    pub locks: Arc<Locks>,
    pub missions: Arc<Missions>,
    pub people: Arc<People>,
    pub policies: Arc<SharedPolicies>,
    pub pushes: Arc<Pushes>,
    pub receipts: Arc<Receipts>,
    pub retention: Arc<Retention>,
    pub sign_in: Arc<sign_in::SignIn>,
    pub status: Arc<Status>,
    /// Work that goes on if its client hangs up, and that a stopping gateway waits for.
    pub tasks: tokio_util::task::TaskTracker,
    pub undoer: Arc<Undoer>,
    pub urls: Urls,
    pub waivers: Arc<Waivers>,
    pub watch_progress: Arc<WatchProgress>,
}

/// Extracts one of the operations.
type Use<T> = axum::extract::State<Arc<T>>;

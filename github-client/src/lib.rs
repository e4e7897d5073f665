//! All of vaubaan's traffic to a forge: smart HTTP, REST and LFS, with credentials, retries and
//! pacing.
//!
//! Make one [`Client`] per process and ask it for a [`Repository`]. Clones share connections,
//! tokens, rate-limit pauses and each repository's queue of writes. No error or report holds a
//! credential or a signed link.
//!
//! Git and LFS are the same at every forge. What differs is in a [`ForgeKind`]'s [`Traits`] and
//! behind [`Api`], which `github.rs` and `gitea/` implement. Where a comment on shared code says
//! GitHub, it holds for any forge.

mod api;
mod app;
mod client;
mod error;
mod forge;
#[cfg(fuzzing)]
pub mod fuzzing;
mod gitea;
mod github;
mod http;
mod lfs;
mod lock;
mod name;
mod probe;
mod push;
mod push_queue;
mod read;
mod registration;
mod rest;
mod sign_in;
mod trouble;
mod trust;
mod upkeep;
mod watch;
mod wire;

pub use api::{Api, Compared, Diff};
pub use client::{Client, Config, Credentials, Repository};
pub use error::Error;
pub use forge::{ForgeKind, LockTraits, Traits};
pub use gix::ObjectId;
pub use http::{RateLimit, Stats};
pub use lfs::{LfsObject, LfsOperation, LfsStatus};
pub use lock::{Bypasser, Lock, LockHolder, LockSight};
pub use name::RepoName;
pub use probe::{Probe, ProbeResult, Uses};
pub use push::{Push, PushReport, PushRequest, RefCommand};
pub use read::{Fetch, Filter, Ref, Refs};
pub use registration::{AppForm, AppInstallation, AppManifest, AppRegistry, NewApp, RegisteredApp};
pub use rest::actions::{Job, Run, Step};
pub use rest::checks::{Check, Checks};
pub use rest::comments::{Comment, CommentKind, Comments};
pub use rest::compare::{CompareError, Comparison};
pub use rest::issues::Issue;
pub use rest::job_log::JobLog;
pub use rest::lock::InstalledApp;
pub use rest::pull_writes::PullRequestEdit;
pub use rest::pulls::{NewPullRequest, PullRequest, PullRequestState};
pub use rest::statuses::{MAX_STATUS_DESCRIPTION, SuccessStatus};
pub use sign_in::{SignIn, SignInConfig, SignedIn};
pub use trouble::{Traffic, Trouble, TroubleKind};
pub use trust::Trust;
pub use watch::{Activity, ActivityPage};

/// A streamed HTTP body. If the body is cut short, the stream ends with an error.
pub type ByteStream = futures_util::stream::BoxStream<'static, std::io::Result<bytes::Bytes>>;

/// Locks `mutex`, ignoring poisoning. No code in this crate leaves locked data half updated.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

//! A GitHub stand-in for tests and demos.
//!
//! Git traffic is served by the real `git http-backend`, and the REST API is computed from the same
//! repositories. Every request is logged. [`Switches`] and [`Fault`]s change the stand-in's answers
//! while it runs.
//!
//! ```
//! use test_backend::{Backend, Effect, Fault, On, Options};
//!
//! let github = Backend::start(Options::default())?;
//! github.create_repository("acme/app", "main")?;
//! github.inject(Fault::new(On::Compare, Effect::server_error(502)).times(1));
//! assert!(github.refs("acme/app")?.is_empty());
//! # Ok::<(), test_backend::Error>(())
//! ```

mod access;
mod backend;
mod error;
mod faults;
mod first_commit;
mod git;
mod import;
mod lfs;
mod log;
mod merge;
mod quota;
mod reply;
mod repository;
mod request_body;
mod rest;
mod route;
mod rulesets;
mod server;
mod sign_in;
mod smart_http;
mod state;
mod switches;

pub use access::Permissions;
pub use backend::{Backend, Options};
pub use error::Error;
pub use faults::{Effect, Fault, FaultHandle, On};
pub use log::{Kind, RefCommand, Request};
pub use merge::MergeMethod;
pub use repository::RefMove;
pub use rest::{
    app::App,
    comments::Comment,
    jobs::{Job, NewJob, Step},
    people::Membership,
    pulls::PullRequest,
    statuses::PostedStatus,
};
pub use sign_in::OAuthApp;
pub use switches::Switches;

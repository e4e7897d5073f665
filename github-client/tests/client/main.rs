//! The client against the GitHub stand-in, with objects made by real git.

#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic too")]

mod app;
mod compare;
mod fixture;
mod lfs;
mod pacing;
mod probes;
mod pulls;
mod push;
mod quota;
mod read;
mod retries;
mod sign_in;
mod statuses;
mod watch;

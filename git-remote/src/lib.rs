//! `vaubaan`: a git remote that reviews.
//!
//! `docs/architecture.md` says what each module holds and which others it may use.
//! `tests/layers.rs` enforces that.

mod cli;
mod clock;
mod domain;
mod forge;
mod fronts;
mod internal_error;
mod metrics;
mod operations;
mod server;
mod settings;
mod store;

pub use cli::main;

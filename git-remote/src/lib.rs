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

/// The entry points of the targets in `fuzz/`.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::{
        fronts::git::fuzzing::{fetch_request, listing, push_request},
        store::backup::fuzzing::{backup_file, restore},
    };
}

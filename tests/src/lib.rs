//! The harness for end-to-end tests, the fault run and the benchmark.
//!
//! A [`World`] is a GitHub stand-in, the built `vaubaan serve` in front of it, and a folder in which git and the
//! CLI run with a cleared environment and a fixed clock. All of it is synchronous, and panics when it cannot go on.
//!
//! ```no_run
//! use tests::*;
//!
//! let world = World::new();
//! let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
//! let tip = agent.commit_file(WORKFLOW, "on: pull_request\n");
//! let id = agent.push("HEAD:refs/heads/fix").fails().says("held").push_id();
//! world.cli(&["push", "approve", &id]).succeeds();
//! assert_eq!(world.upstream().tip("fix"), Some(tip));
//! ```
//!
//! | Variable | Effect |
//! |---|---|
//! | `VAUBAAN_BIN` | The binary to test, in place of the one in Cargo's target folder |
//! | `VAUBAAN_TEST_GIT` | The git program that agents and people use |
//! | `VAUBAAN_TEST_GITEA` | The program that a [`Gitea`] runs |
//! | `VAUBAAN_TEST_POSTGRES` | A PostgreSQL server's URL; each world gets a database of its own there |

mod around;
mod database;
mod gateway;
mod gitea;
mod http;
mod mission;
mod output;
mod process;
mod relay;
mod sandbox;
mod upstream;
mod wire;
mod working_copy;
mod world;

pub use gateway::Gateway;
pub use gitea::Gitea;
pub use http::{Call, Response, block_on, get, post, request};
pub use mission::Mission;
pub use output::{Output, normalize};
pub use process::{Run, Running, eventually, eventually_some};
pub use relay::{Relay, Relayed};
pub use reqwest::Method;
pub use sandbox::{Sandbox, vaubaan_binary};
pub use serde_json::{Value, json};
pub use test_backend::{Effect, Fault, Kind, MergeMethod, On, Permissions};
pub use upstream::{BUNDLES, Upstream};
pub use wire::{EMPTY_PACK, NO_ID, RawPush, packets, pkt_line};
pub use working_copy::WorkingCopy;
pub use world::{REPOSITORY, WORKFLOW, World, WorldBuilder};

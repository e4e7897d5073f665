//! The console over plain HTTP, as a browser without scripts uses it.

mod access;
mod admin;
mod auditor;
mod filters;
mod forms;
mod launcher;
mod missions;
pub(crate) mod people;
mod push_page;
mod undo;
pub(crate) mod visitor;
mod votes;
mod waivers;
mod what_lands;

use tests::*;

const RISKY_WORKFLOW: &str = "name: CI\non: pull_request_target\njobs:\n  test:\n    runs-on: self-hosted\n    steps:\n      - run: cargo test\n";

/// An agent of the mission `fix-ci`, on a new branch `fix`.
fn agent(world: &World, policy: &str) -> WorkingCopy {
    let agent = world.clone_as(&world.mission("fix-ci", policy));
    agent.branch("fix");
    agent
}

/// Pushes a workflow change, and gives the id of its hold.
#[track_caller]
fn hold(agent: &WorkingCopy) -> String {
    agent.commit_file(WORKFLOW, RISKY_WORKFLOW);
    agent.push("fix").fails().says("held").push_id()
}

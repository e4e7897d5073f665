//! Real clients against the built `vaubaan` binary, as one test program.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod addresses;
mod advice;
mod agent_tools;
mod api;
mod audit;
mod backup;
mod bad_input;
mod browser;
mod busy;
mod bypass_records;
mod changes;
mod commit_statuses;
mod connect;
mod connection;
mod console;
mod crashes;
mod credentials;
mod demo;
mod deploy;
mod docs;
mod doctor;
mod earlier_pushes;
mod exposure;
mod fault_run;
mod fetch;
mod fleet;
mod forge_contract;
mod gitea;
mod github;
mod gone_refs;
mod holds;
mod idempotency;
mod in_passing;
mod labels;
mod lfs;
mod limits;
mod lock;
mod long_lists;
mod lost_objects;
mod mission_choices;
mod missions;
mod notes;
mod notifications;
mod peers;
mod people;
mod plain_git;
mod policy_commands;
mod protocol;
mod push;
mod push_options;
mod push_wait;
mod receipts;
mod replicas;
mod retention;
mod roles;
mod secrets;
mod server;
mod shared_policies;
mod sign_in;
mod signed;
mod signs;
mod stats;
mod templates;
mod undo;
mod undone;
mod upgrade;
mod votes;
mod waivers;
mod watcher;
mod why;
mod wikis;
mod workloads;

#[test]
fn every_file_here_is_declared() {
    let declared = include_str!("main.rs");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let Some(module) = name.strip_suffix(".rs").filter(|module| *module != "main") else {
            continue;
        };
        let line = format!("mod {module};");
        assert!(
            declared.lines().any(|declared| declared == line),
            "e2e/{name} never runs: add `{line}` to main.rs"
        );
    }
}

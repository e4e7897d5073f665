//! What a review costs: the gateway against plain git, as a Markdown table.
//!
//! ```sh
//! cargo bench -p tests                    # every row
//! cargo bench -p tests -- one-commit idle # the rows whose names start so
//! cargo bench -p tests -- --quick         # tiny sizes, to see that it runs; its figures mean nothing
//! ```
//!
//! It builds the binary with its own profile, unless `VAUBAAN_BIN` names one. It needs Linux, for `/proc`.
//!
//! # Method
//!
//! - Each row starts a new gateway on SQLite, and a new GitHub stand-in. All of them and git share one machine,
//!   so the stand-in's work, such as answering the compare API, counts in the times.
//! - Repositories come from `git fast-import`. A source file has 20 lines, and a commit changes one line of one
//!   file. Large files are random bytes, which git is told neither to compress nor to look for deltas in.
//! - Each side has its own copy of the repository, upstream and locally, and does the same work with stock git.
//!   The credential is in the URL, so each side's first request gets a 401, from the stand-in or from the gateway.
//! - The stand-in delays every request by 0 ms, then by 50 ms. The way from git to the gateway has no delay, and
//!   bandwidth is not limited.
//! - A round times both sides from git's start to its exit, and the side that goes first alternates. One round of
//!   warming up is not counted, except in the row that has only one. A ratio is the median of the rounds' ratios.
//! - Requests and bytes are the stand-in's count when git exits: the most of any round at 50 ms, bodies only.
//! - Memory is the gateway's highest `RssAnon`, read every 10 ms while git runs.
//! - The policy is `guarded`, with its secret scan. Rows marked † would be held for their size, so they allow
//!   `large-push` and change nothing else.
//! - Targets on a ratio are judged at 50 ms. The rows on growth compare the gateway with itself, at ten times and
//!   at once the size, and are judged at both delays. "Does not slow" is taken to mean at most 1.25 times.

mod console;
mod growth;
mod race;
mod repository;
mod rig;
mod table;
mod transfers;

use std::{env, process::Command, process::ExitCode};

use table::Row;

/// How much work to do.
#[derive(Clone, Copy)]
struct Scale {
    quick: bool,
}

impl Scale {
    fn size(self, full: usize) -> usize {
        if self.quick { (full / 100).max(2) } else { full }
    }

    fn rounds(self, full: usize) -> usize {
        if self.quick { 1 } else { full }
    }
}

type Measure = fn(Scale) -> Vec<Row>;

const ROWS: [(&str, Measure); 16] = [
    ("one-commit", transfers::one_commit),
    ("compare-off", transfers::compare_off),
    ("many-commits", transfers::many_commits),
    ("first-push", transfers::first_push),
    ("behind", transfers::behind),
    ("clone", transfers::clone),
    ("shared-clone", transfers::shared_clone),
    ("large-push", transfers::large_push),
    ("burst", transfers::burst),
    ("idle", transfers::idle),
    ("console", console::large_push_page),
    ("growth-commits", growth::commits),
    ("growth-files", growth::files),
    ("growth-pushed-refs", growth::pushed_refs),
    ("growth-listed-refs", growth::listed_refs),
    ("growth-history", growth::history),
];

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|arg| arg.starts_with('-'));
    let scale = Scale { quick: flags.iter().any(|flag| flag == "--quick") };
    // `cargo test --all-targets` runs this too, without `--bench`.
    if !scale.quick && !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    let unknown_flag = flags.iter().find(|flag| !["--quick", "--bench"].contains(&flag.as_str()));
    let unknown_row = names.iter().find(|name| !ROWS.iter().any(|row| row.0.starts_with(*name)));
    if let Some(unknown) = unknown_flag.or(unknown_row) {
        let rows = ROWS.map(|(name, _)| name).join(", ");
        eprintln!("{unknown} is not known. Give --quick, or any of these rows: {rows}");
        return ExitCode::from(2);
    }
    build();
    println!("{}\n\n{}", table::conditions(scale), table::HEAD);
    for (name, measure) in ROWS {
        if names.is_empty() || names.iter().any(|wanted| name.starts_with(wanted)) {
            measure(scale).iter().for_each(|row| println!("{row}"));
        }
    }
    println!("\n† With the rule `large-push` allowed.");
    ExitCode::SUCCESS
}

fn build() {
    if env::var_os("VAUBAAN_BIN").is_none() {
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--package", "git-remote", "--profile", profile]);
        assert!(cargo.status().expect("cargo starts").success(), "vaubaan does not build");
    }
}

//! What a review costs: the gateway against plain git, as a Markdown table.
//!
//! ```sh
//! cargo bench -p tests                    # every row
//! cargo bench -p tests -- one-commit idle # the rows whose names start so
//! cargo bench -p tests -- --quick         # tiny sizes, to see that it runs; its figures mean nothing
//! ```
//!
//! It builds the binary with its own profile, unless `VAUBAAN_BIN` names one. It needs Linux, for `/proc`,
//! and git 2.46, for `http.proactiveAuth`. `VAUBAAN_BENCH_HISTORY` names a clone whose history the rows `usual` and `busy`
//! use, and `VAUBAAN_BENCH_MERGES` one for the row `merges`. Without them, those histories are generated.
//! `VAUBAAN_BENCH_PUSHES` sets how many pushes the rows `fleet` store, with a tenth as many missions.
//!
//! `docs/performance.md` has the method. Each row starts a new gateway and a new stand-in. The rows on growth are
//! judged at both delays, and "does not slow" is taken to mean at most 1.25 times.

mod busy;
mod console;
mod fleet;
mod gitea;
mod growth;
mod race;
mod recovery;
mod repository;
mod rig;
mod signs;
mod statuses;
mod table;
mod transfers;
mod watch;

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

const ROWS: [(&str, Measure); 29] = [
    ("usual", busy::usual),
    ("one-commit", transfers::one_commit),
    ("compare-off", transfers::compare_off),
    ("many-commits", transfers::many_commits),
    ("first-push", transfers::first_push),
    ("behind", transfers::behind),
    ("clone", transfers::clone),
    ("shared-clone", transfers::shared_clone),
    ("large-push", transfers::large_push),
    ("burst", transfers::burst),
    ("busy-agents", busy::agents),
    ("busy-branches", busy::limited_mission),
    ("busy-sandboxes", busy::sandboxes),
    ("merges", busy::merges),
    ("idle", transfers::idle),
    ("console", console::large_push_page),
    ("recovery", recovery::after_a_kill),
    ("signs-one-commit", signs::one_commit),
    ("signs-workflows", signs::workflows),
    ("signs-lock-file", signs::lock_file_bump),
    ("commit-status", statuses::one_commit),
    ("growth-commits", growth::commits),
    ("growth-files", growth::files),
    ("growth-pushed-refs", growth::pushed_refs),
    ("growth-listed-refs", growth::listed_refs),
    ("growth-history", growth::history),
    ("gitea", gitea::pushes),
    ("watch", watch::cost),
    ("fleet", fleet::answers),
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

//! `vaubaan policy`: reads, checks and tries out policies, and shares them through a gateway.

mod loader;
mod replay;
mod shared;

use std::{
    collections::BTreeSet,
    io::{IsTerminal, stdout},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use pack_review::{CaseResult, Effect, Policy};
use serde_json::json;
use tokio::task::block_in_place;

pub(super) use loader::Loader;

use super::output::{self, Output, say};
use crate::domain::{PolicyName, text::count};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print a policy with all that it inherits
    Show {
        /// open, guarded, hardened, a policy file, or @NAME for a shared policy
        #[arg(value_name = "PRESET|FILE")]
        policy: String,
        /// Print a shared policy as its author wrote it
        #[arg(long)]
        written: bool,
        /// Print this version of a shared policy, as it was when it was put
        #[arg(long)]
        version: Option<i64>,
    },
    /// Check a policy for mistakes
    Lint {
        /// open, guarded, hardened, a policy file, or @NAME for a shared policy
        #[arg(value_name = "PRESET|FILE")]
        policy: String,
        /// Exit 1 on a warning too
        #[arg(long)]
        strict: bool,
    },
    /// Check that described pushes get the verdicts you expect
    Test {
        /// A TOML file of cases, which names its policy
        file: PathBuf,
        /// Test this policy instead
        #[arg(long, value_name = "PRESET|FILE")]
        policy: Option<String>,
    },
    /// Show what a policy would have held or denied in a clone's history
    Replay(replay::Options),
    #[command(flatten)]
    Shared(shared::Command),
}

pub(super) async fn run(
    command: Command,
    loader: &Loader<'_>,
    out: Output,
) -> anyhow::Result<ExitCode> {
    let passed = match command {
        Command::Show { policy, written: false, version: None } => {
            block_in_place(|| show(&loader.load(&policy)?, out)).map(|()| true)
        }
        Command::Show { policy, written, version } => {
            show_shared(loader, &policy, written, version, out).map(|()| true)
        }
        Command::Lint { policy, strict } => block_in_place(|| lint(loader, &policy, strict, out)),
        Command::Test { file, policy } => {
            block_in_place(|| test(loader, &file, policy.as_deref(), out))
        }
        Command::Replay(options) => {
            block_in_place(|| replay::run(&options, loader, out)).map(|()| true)
        }
        Command::Shared(command) => shared::run(command, loader, out).await.map(|()| true),
    };
    Ok(if passed? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show_shared(
    loader: &Loader,
    reference: &str,
    written: bool,
    version: Option<i64>,
    out: Output,
) -> anyhow::Result<()> {
    let name = PolicyName::in_reference(reference)?
        .context("--written and --version are for a shared policy. Name one as @NAME.")?;
    let found = loader.fetch(&name, version)?;
    match written {
        // A terminal gets the text with its controls escaped, and a file gets it exactly.
        true => out.print(&found, |found| match stdout().is_terminal() {
            true => found.written.text.lines().for_each(|line| say!("{line}")),
            false => output::raw(found.written.text.as_bytes()),
        }),
        false => show(&Policy::parse(&found.expanded)?, out),
    }
}

fn show(policy: &Policy, out: Output) -> anyhow::Result<()> {
    let text = policy.to_toml();
    out.print(&text.parse::<toml::Table>()?, |_| output::raw(text.as_bytes()))
}

/// A shared policy is linted by its text.
fn lint(loader: &Loader, reference: &str, strict: bool, out: Output) -> anyhow::Result<bool> {
    let found = match PolicyName::in_reference(reference)? {
        Some(name) => {
            let text = loader.fetch(&name, None)?.written.text;
            Policy::parse_with(&text, &|name| loader.shared(name)).map(|(_, warnings)| warnings)
        }
        None => loader.read(reference).map(|loaded| loaded.warnings),
    };
    let (errors, warnings) = match found {
        Ok(warnings) => (Vec::new(), warnings),
        Err(error) if out.json => (vec![error.0], Vec::new()),
        Err(error) => return Err(error.into()),
    };
    out.print(&json!({ "errors": errors, "warnings": warnings }), |_| {
        warnings.iter().for_each(|warning| say!("warning: {warning}"));
        say!("The policy is valid, with {}.", count(warnings.len(), "warning"));
    })?;
    Ok(errors.is_empty() && (warnings.is_empty() || !strict))
}

fn test(loader: &Loader, file: &Path, policy: Option<&str>, out: Output) -> anyhow::Result<bool> {
    let policy = policy.map(|reference| loader.load(reference)).transpose()?;
    let cases = pack_review::run_policy_cases_with(file, policy, &|name| loader.shared(name))?;
    let failed = cases.iter().filter(|case| !case.passed).count();
    out.print(&cases, |cases| {
        cases.iter().for_each(|case| print_case(file, case));
        say!("{} passed, {failed} failed.", cases.len() - failed);
    })?;
    Ok(failed == 0)
}

fn print_case(file: &Path, case: &CaseResult) {
    if case.passed {
        return say!("ok      {}", case.name);
    }
    let effect = |verdict: Effect, warns: bool| {
        if warns && verdict == Effect::Allow { "warn" } else { verdict.as_str() }
    };
    let outcome = |effect: &str, rules: Option<&BTreeSet<String>>| match rules {
        None => effect.to_owned(),
        Some(rules) if rules.is_empty() => format!("{effect} (no rule)"),
        Some(rules) => {
            format!("{effect} ({})", Vec::from_iter(rules.clone()).join(", "))
        }
    };
    let expected =
        outcome(effect(case.expected, case.expects_warning), case.expected_rules.as_ref());
    let got = outcome(effect(case.verdict, !case.warnings.is_empty()), Some(&case.rules));
    say!("FAILED  {}", case.name);
    say!("        {}:{}: expected {expected}, got {got}", file.display(), case.line);
}

//! `vaubaan policy`: reads, checks and tries out policies, with no gateway.

mod replay;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::ExitCode,
};

use pack_review::{CaseResult, Effect, Policy};
use serde_json::json;

use super::output::{self, Output, say};
use crate::domain::text::{count, plain};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print a policy with all that it inherits
    Show {
        /// open, guarded, hardened, or a policy file
        #[arg(value_name = "PRESET|FILE")]
        policy: String,
    },
    /// Check a policy for mistakes
    Lint {
        /// open, guarded, hardened, or a policy file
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
}

pub(super) fn run(command: Command, json: bool) -> anyhow::Result<ExitCode> {
    let out = Output { json };
    let passed = match command {
        Command::Show { policy } => show(&load(&policy)?, out).map(|()| true),
        Command::Lint { policy, strict } => lint(&policy, strict, out),
        Command::Test { file, policy } => test(&file, policy.as_deref(), out),
        Command::Replay(options) => replay::run(&options, out).map(|()| true),
    };
    Ok(if passed? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Loads a policy, and prints its warnings on standard error.
pub(super) fn load(preset_or_file: &str) -> anyhow::Result<Policy> {
    let (policy, warnings) = Policy::load(preset_or_file)?;
    warnings.iter().for_each(|warning| eprintln!("warning: {}", plain(warning)));
    Ok(policy)
}

fn show(policy: &Policy, out: Output) -> anyhow::Result<()> {
    let text = policy.to_toml();
    out.print(&text.parse::<toml::Table>()?, |_| output::raw(text.as_bytes()))
}

fn lint(preset_or_file: &str, strict: bool, out: Output) -> anyhow::Result<bool> {
    let (errors, warnings) = match Policy::load(preset_or_file) {
        Ok((_, warnings)) => (Vec::new(), warnings),
        Err(error) if out.json => (vec![error.0], Vec::new()),
        Err(error) => return Err(error.into()),
    };
    out.print(&json!({ "errors": errors, "warnings": warnings }), |_| {
        warnings.iter().for_each(|warning| say!("warning: {warning}"));
        say!("The policy is valid, with {}.", count(warnings.len(), "warning"));
    })?;
    Ok(errors.is_empty() && (warnings.is_empty() || !strict))
}

fn test(file: &Path, policy: Option<&str>, out: Output) -> anyhow::Result<bool> {
    let cases = pack_review::run_policy_cases(file, policy.map(load).transpose()?)?;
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

//! `vaubaan policy replay`: judges a clone's history, and sums the findings up by rule.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use pack_review::{
    Commit, Effect, Evidence, Finding, Oid, Policy, RepoPath, RuleEffect, Scanner, Secret,
};
use serde::Serialize;

use crate::{
    cli::output::{Output, say},
    domain::{
        ForgeKind,
        text::{count, cut},
        workflow_rules,
    },
    settings::read_text,
};

/// How many paths and commits the summary shows of each rule.
const EXAMPLES: usize = 3;

#[derive(clap::Args)]
pub(in crate::cli) struct Options {
    /// open, guarded, hardened, a policy file, or @NAME for a shared policy
    #[arg(value_name = "PRESET|FILE")]
    policy: String,
    /// The clone to read
    #[arg(long, value_name = "PATH", default_value = ".")]
    repo: PathBuf,
    /// The branch, tag or commit whose history is judged
    #[arg(long, default_value = "HEAD")]
    rev: String,
    /// The forge whose rules workflows run by: github, gitea or forgejo. With git, each folder has the rules of its own forge
    #[arg(long, value_name = "KIND", env = "VAUBAAN_FORGE", default_value = "github")]
    forge: ForgeKind,
    /// Judge only the latest commits
    #[arg(long, value_name = "COUNT")]
    max: Option<NonZeroUsize>,
    /// List all that this one rule stops
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// A gitleaks-format file of more secret rules
    #[arg(long, value_name = "FILE", env = "VAUBAAN_SECRET_RULES")]
    secret_rules: Option<PathBuf>,
}

/// Each commit of the first-parent history counts as one push.
#[derive(Default, Serialize)]
struct Summary {
    pushes: usize,
    allowed: usize,
    held: usize,
    denied: usize,
    rules: BTreeMap<String, Stops>,
    /// How many of the allowed pushes have a warning.
    warned: usize,
    warnings: BTreeMap<String, Stops>,
}

/// What one rule stopped, or warned of.
#[derive(Default, Serialize)]
struct Stops {
    effect: RuleEffect,
    /// In how many pushes each path was the cause.
    paths: BTreeMap<RepoPath, usize>,
    /// Oldest first.
    pushes: Vec<Stop>,
}

#[derive(Serialize)]
struct Stop {
    commit: Oid,
    subject: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<Secret>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<Evidence>,
}

pub(super) fn run(options: &Options, loader: &super::Loader, out: Output) -> anyhow::Result<()> {
    let policy = loader.load(&options.policy)?;
    let only = options.rule.as_deref();
    only.map_or(Ok(()), |name| check_rule_name(&policy, name))?;
    let scanner =
        options.secret_rules.as_deref().map_or_else(|| Ok(Scanner::builtin()), scanner)?;

    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} commits, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let mut summary = Summary::default();
    let mut each = |total: usize, commit: &Commit, findings: &[Finding], warnings: &[Finding]| {
        bar.set_length(total as u64);
        bar.inc(1);
        summary.add(commit, findings, warnings, only);
    };
    let max = options.max.map(NonZeroUsize::get);
    let replayed = pack_review::replay_on(
        workflow_rules(options.forge),
        &options.repo,
        &options.rev,
        max,
        &policy,
        &scanner,
        &mut each,
    );
    bar.finish_and_clear();
    replayed?;
    if summary.pushes == 0 {
        eprintln!(
            "note: there was nothing to judge. If the clone is shallow, run git fetch --unshallow"
        );
    }

    out.print(&summary, |summary| summary.print(only.map_or(EXAMPLES, |_| usize::MAX)))
}

fn check_rule_name(policy: &Policy, name: &str) -> anyhow::Result<()> {
    let active = policy
        .rules()
        .filter(|(_, rule)| rule.written_effect() != RuleEffect::Allow)
        .map(|(name, _)| name);
    // The last two stand for pushes that are refused before any rule is applied.
    let names = Vec::from_iter(active.chain(["limit", "invalid"]));
    if !names.contains(&name) {
        bail!(
            "no rule named {name:?} stops anything in this policy; choose from: {}",
            names.join(", ")
        );
    }
    Ok(())
}

fn scanner(rules: &Path) -> anyhow::Result<Scanner> {
    Scanner::with_gitleaks(&read_text(rules)?).with_context(|| rules.display().to_string())
}

impl Summary {
    /// Observed findings count too, since the question is what enforcing would do.
    fn add(
        &mut self,
        commit: &Commit,
        findings: &[Finding],
        warnings: &[Finding],
        only: Option<&str>,
    ) {
        self.pushes += 1;
        match findings.iter().map(|finding| finding.effect).max().unwrap_or_default() {
            Effect::Allow => self.allowed += 1,
            Effect::Ask => self.held += 1,
            Effect::Deny => self.denied += 1,
        }
        self.warned += usize::from(findings.is_empty() && !warnings.is_empty());
        for finding in findings
            .iter()
            .chain(warnings)
            .filter(|finding| only.is_none_or(|name| name == finding.rule))
        {
            let effect = finding.written_effect();
            let rules =
                if effect == RuleEffect::Warn { &mut self.warnings } else { &mut self.rules };
            let stops = rules.entry(finding.rule.clone()).or_default();
            stops.effect = effect;
            finding
                .paths
                .iter()
                .for_each(|path| *stops.paths.entry(path.clone()).or_default() += 1);
            let subject = cut(commit.message.lines().next().unwrap_or_default(), 72);
            stops.pushes.push(Stop {
                commit: commit.id,
                subject,
                secrets: finding.secrets.clone(),
                evidence: finding.evidence.clone(),
            });
        }
    }

    fn print(&self, examples: usize) {
        say!("{}, each judged as one push to an unprotected branch:", count(self.pushes, "commit"));
        for (verdict, pushes) in
            [("allowed", self.allowed), ("held", self.held), ("denied", self.denied)]
        {
            let share = 100.0 * pushes as f64 / self.pushes.max(1) as f64;
            say!("  {verdict:<8}{pushes:>7} {share:>5.1}%");
        }
        if self.warned > 0 {
            say!("Of those allowed, {} would land with a warning.", self.warned);
        }
        let mut rules = Vec::from_iter(self.rules.iter().chain(&self.warnings));
        rules.sort_by_key(|(_, stops)| Reverse((stops.effect, stops.pushes.len())));
        rules.iter().for_each(|(name, stops)| stops.print(name, examples));
        if rules.iter().any(|(_, stops)| stops.pushes.len().max(stops.paths.len()) > examples) {
            say!();
            say!("To list all that one rule stops, add --rule NAME.");
        }
    }
}

impl Stops {
    /// Shows the commonest paths and the latest commits.
    fn print(&self, name: &str, examples: usize) {
        say!();
        say!("{name} ({}): {}", self.effect.as_str(), count(self.pushes.len(), "commit"));
        let mut paths = Vec::from_iter(&self.paths);
        paths.sort_by_key(|&(_, pushes)| Reverse(pushes));
        for (path, pushes) in paths.into_iter().take(examples) {
            say!("  {pushes:>8} ×  {path}");
        }
        for stop in self.pushes.iter().rev().take(examples) {
            say!("  {}  {}", stop.commit.short(), stop.subject);
            stop.evidence.iter().take(examples).for_each(|it| say!("{:14}{}", "", it.text));
            for secret in stop.secrets.iter().take(examples) {
                let place = secret.path.as_ref().map_or("the message".into(), RepoPath::to_string);
                say!("{:14}{} in {place}, line {}", "", secret.kind, secret.line);
            }
        }
    }
}

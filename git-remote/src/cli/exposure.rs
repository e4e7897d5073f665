//! `vaubaan exposure`: the CI jobs that an agent's push could run with something of value.

use std::{collections::BTreeMap, path::PathBuf};

use pack_review::{ExposedJob, Exposure};

use super::{
    output::{Output, say},
    policy::Loader,
};
use crate::domain::{ForgeKind, text::count, workflow_rules};

/// How many of a job's chains, and of the files at the end of each, are shown without `--all`.
const SHOWN_CHAINS: usize = 12;
const SHOWN_FILES: usize = 6;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan exposure --repo ~/src/app\n\n\
    It reads the clone's committed files, and needs no gateway and no token, except to get a shared policy.")]
pub(super) struct Args {
    /// The clone to read
    #[arg(long, value_name = "PATH", default_value = ".")]
    repo: PathBuf,
    /// The branch, tag or commit whose files are read
    #[arg(long, default_value = "HEAD")]
    rev: String,
    /// open, guarded, hardened, a policy file, or @NAME for a shared policy
    #[arg(long, value_name = "PRESET|FILE", default_value = "guarded")]
    policy: String,
    /// The forge whose rules workflows run by: github, gitea or forgejo. With git, each folder has the rules of its own forge
    #[arg(long, value_name = "KIND", env = "VAUBAAN_FORGE", default_value = "git")]
    forge: ForgeKind,
    /// List every file of each job
    #[arg(long)]
    all: bool,
}

pub(super) fn run(args: &Args, loader: &Loader, out: Output) -> anyhow::Result<()> {
    let policy = loader.load(&args.policy)?.for_any_mission()?;
    let exposure =
        pack_review::exposure_on(workflow_rules(args.forge), &args.repo, &args.rev, &policy)?;
    out.print(&exposure, |exposure| print(exposure, args))
}

fn print(exposure: &Exposure, args: &Args) {
    if exposure.workflows.is_empty() && exposure.unreadable.is_empty() {
        return say!("{} has no workflows, so no job is exposed.", args.rev);
    }
    say!("{}", summary(exposure));
    for job in &exposure.jobs {
        say!();
        say!("{}, job {}", job.workflow, job.job);
        section("Starts on", [triggers(job)]);
        section("Holds", [job.holds.join(", ")]);
        section("Runs", runs(job, args.all));
        section("To close", job.remedies.iter().map(|remedy| format!("- {remedy}")));
    }
    if !exposure.unreadable.is_empty() {
        say!();
        say!("Jobs or files may be missing:");
    }
    for file in &exposure.unreadable {
        say!("  {} could not be read: it {}.", file.path, file.why);
    }
    say!();
    say!("Assumed, from the policy {}:", args.policy);
    exposure.assumptions.iter().for_each(|assumption| say!("  {assumption}"));
}

fn summary(exposure: &Exposure) -> String {
    let workflows = count(exposure.workflows.len(), "workflow");
    let what = "with its own code and a secret, a token that can write, or a self-hosted runner";
    match exposure.jobs.len() {
        0 if !exposure.unreadable.is_empty() => {
            "No exposed job was found in the files that could be read.".to_owned()
        }
        0 => format!("No job is exposed. In {workflows}, an agent can start none {what}."),
        jobs => format!(
            "{} in {workflows}. An agent can start each {what}.",
            count(jobs, "exposed job")
        ),
    }
}

fn section(head: &str, lines: impl IntoIterator<Item = String>) {
    for (index, line) in lines.into_iter().enumerate() {
        say!("  {:9}  {line}", if index == 0 { head } else { "" });
    }
}

fn triggers(job: &ExposedJob) -> String {
    let worded = job.triggers.iter().map(|trigger| match trigger.as_str() {
        "push" if job.branches != ["**"] => format!("push (to {})", job.branches.join(", ")),
        _ => trigger.clone(),
    });
    Vec::from_iter(worded).join(", ")
}

/// One line for each chain, with the files at its end.
fn runs(job: &ExposedJob, all: bool) -> Vec<String> {
    let (chains, files) = if all { (usize::MAX, usize::MAX) } else { (SHOWN_CHAINS, SHOWN_FILES) };
    let later = Vec::from_iter(job.absent.iter().chain(&job.patterns).map(String::as_str));
    let mut ends = BTreeMap::<&[String], Vec<&str>>::new();
    for (path, chain) in job.chains.iter().filter(|(path, _)| !later.contains(&path.as_str())) {
        ends.entry(&chain[..chain.len().saturating_sub(1)]).or_default().push(path);
    }
    let line = |(chain, paths): (&&[String], &Vec<&str>)| {
        [chain, &[some(paths, files)][..]].concat().join(" → ")
    };
    let mut lines = Vec::from_iter(ends.iter().take(chains).map(line));
    if ends.len() > chains {
        lines.push(format!("and {} (--all lists them)", count(ends.len() - chains, "more chain")));
    }
    if job.runs_project {
        lines.push(format!("{} → any source file", job.project_chain.join(" → ")));
    }
    if !later.is_empty() {
        lines.push(format!("if they are added: {}", some(&later, files)));
    }
    if lines.is_empty() {
        lines
            .push("no file of the repository, as far as its commands could be followed".to_owned());
    }
    lines
}

fn some(paths: &[&str], most: usize) -> String {
    match paths.split_at_checked(most) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => paths.join(", "),
    }
}

//! `vaubaan verify`: checks a receipt, with no gateway and no settings.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use pack_review::Oid;
use serde_json::json;

use super::{Output, say};
use crate::domain::{
    audit::PublicKey,
    receipt::{self, Cause, Fault, Finding, MAX_BYTES, Predicate, Tip, Verified},
    text,
    why::CommitPrefix,
};

const STDIN: &str = "-";
const LISTED_REFS: usize = 20;
/// A receipt that was signed later than this after its landing gets a note.
const SOON: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan audit key --pem > audit.pem\n  \
    vaubaan verify receipt.json --key audit.pem --commit \"$(git rev-parse HEAD)\"")]
pub(super) struct Args {
    /// What `push receipt` printed, or - for standard input
    receipt: PathBuf,
    /// What `audit key` printed, with or without --pem, or a file that has it. Repeat it for each replica's key
    #[arg(long = "key", value_name = "KEY", required = true, allow_hyphen_values = true)]
    keys: Vec<String>,
    /// Fail unless the push reviewed this commit, and landed it as the tip of a ref. Its first 7 digits or more will do
    #[arg(long, value_name = "ID")]
    commit: Option<CommitPrefix>,
}

pub(super) fn run(args: &Args, out: Output) -> Result<()> {
    let outcome = check(args);
    let (verified, tip) = outcome.as_ref().ok().map(|(verified, tip)| (verified, tip)).unzip();
    let report = json!({
        "ok": outcome.is_ok(),
        "key": verified.map(|it| &it.key),
        "statement": verified.map(|it| &it.as_signed),
        "commit": tip,
        "fault": outcome.as_ref().err(),
    });
    out.print(&report, |_| {
        outcome.iter().for_each(|(verified, tip)| print(verified, tip.as_ref()))
    })?;
    Ok(outcome.map(drop)?)
}

fn check(args: &Args) -> Result<(Verified, Option<Tip>), Fault> {
    if args.receipt == Path::new(STDIN) && args.keys.iter().any(|key| key == STDIN) {
        let why =
            "The receipt and the key cannot both come from standard input. Put one in a file.";
        return Err(Cause::Unreadable.fault(why));
    }
    let keys = args.keys.iter().map(|key| keys(key)).collect::<Result<Vec<_>, _>>()?.concat();
    let verified = receipt::verify(&read("receipt", &args.receipt)?, &keys)?;
    let tip = args.commit.as_ref().map(|commit| verified.tip(commit)).transpose()?;
    Ok((verified, tip))
}

/// The keys in one `--key`. A key wins over a file of the same name, so that no file can stand in for it.
fn keys(argument: &str) -> Result<Vec<PublicKey>, Fault> {
    match receipt::is_key_text(argument) || argument.trim().is_empty() {
        true => receipt::read_keys(argument),
        false => receipt::read_keys(&read("key", Path::new(argument))?),
    }
}

fn read(what: &str, path: &Path) -> Result<String, Fault> {
    let mut content = String::new();
    let mut fill = |source: &mut dyn Read| source.take(MAX_BYTES + 1).read_to_string(&mut content);
    let size = match path == Path::new(STDIN) {
        true => fill(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| fill(&mut file)),
    };
    let why = match size {
        Ok(size) if size as u64 <= MAX_BYTES => return Ok(content),
        Ok(_) => format!("it has over {}, which no {what} has", text::size(MAX_BYTES)),
        Err(error) => error.to_string(),
    };
    let name = text::plain(text::cut(&path.to_string_lossy(), 200));
    Err(Cause::Unreadable.fault(format!(
        "Cannot read the {what} file {name}: {why}. Check the name, and that it is saved as UTF-8."
    )))
}

fn print(Verified { key, statement, .. }: &Verified, tip: Option<&Tip>) {
    let push = &statement.predicate;
    say!("The receipt is genuine: key {key} signed it.");
    say!("Push:       {} of mission {}", push.push, push.mission);
    say!("Repository: {} at {}", push.repository, push.host);
    let id = |id: Option<Oid>| id.map_or("none".to_owned(), |id| id.to_string());
    for it in push.updates.iter().take(LISTED_REFS) {
        say!("Ref:        {} ({}) {} -> {}", it.name, it.action.as_str(), id(it.old), id(it.new));
    }
    if push.update_count > LISTED_REFS {
        say!("            and {} more; --json lists them", push.update_count - LISTED_REFS);
    }
    say!("Commits:    {} new", push.commit_count);
    let is_unreviewed = |id: &Oid| !push.reviewed_tips.contains(id);
    let pointed = push.updates.iter().filter_map(|it| it.new).filter(is_unreviewed).count();
    if pointed > 0 {
        let refs = text::count(pointed, "ref");
        say!("            It pointed {refs} at an id that it did not review.");
    }
    say!("Decision:   {}", decision(push));
    if let Some(policy) = &push.policy {
        let shared = policy.shared.as_ref().map(|it| format!(" and {it}")).unwrap_or_default();
        say!("Policy:     version {}{shared}, SHA-256 {}", policy.version, policy.sha256);
    }
    say!("Findings:   {}", rules(&push.findings, push.finding_count));
    say!("Warnings:   {}", rules(&push.warnings, push.warning_count));
    say!("Landed:     {}", push.landed_at);
    say!("Signed:     {}", push.signed_at);
    say!("Record:     {}", push.url);
    if push.has_waived_secrets {
        say!("A waiver kept a secret out of the findings.");
    }
    if push.signed_at.since(push.landed_at) > SOON {
        say!(
            "It was signed later than the landing, from the gateway's record as that was by then."
        );
    }
    if let Some(Tip { id, refs }) = tip {
        say!("{id} landed as the tip of {}.", text::cut(&refs.join(", "), 1000));
    }
}

fn decision(push: &Predicate) -> String {
    let names = Vec::from_iter(push.approvers.iter().map(|name| &**name)).join(", ");
    let earlier =
        Vec::from_iter(push.covered_by.iter().take(LISTED_REFS).map(|id| &**id)).join(", ");
    let decision = match &push.undo_by {
        Some(by) => format!("an undo by {by}, which no policy judged"),
        None if !earlier.is_empty() => {
            format!("covered by the approval of push {earlier}, by {names}")
        }
        None if !names.is_empty() => format!("approved by {names}"),
        None => "allowed by the policy".to_owned(),
    };
    let caveat = " (all who voted for it; the record does not say whose vote counted)";
    decision + if push.approvers_from_votes { caveat } else { "" }
}

/// How many findings there are, and each one's rule once.
fn rules(findings: &[Finding], count: usize) -> String {
    let rule = |it: &Finding| {
        format!("{} ({}{})", it.rule, it.effect, if it.observed { ", only observed" } else { "" })
    };
    match Vec::from_iter(BTreeSet::from_iter(findings.iter().map(rule))).join(", ") {
        rules if rules.is_empty() => "none".to_owned(),
        rules => format!("{count}, of {rules}"),
    }
}

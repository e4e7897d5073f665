//! One push, in full, for a terminal.

use std::io::IsTerminal;

use anyhow::Result;
use pack_review::Oid;

use crate::{
    cli::{Client, output, say},
    domain::{
        push::{
            PushView, Status,
            view::{Commit, Finding},
        },
        text::{self, count},
    },
    operations::push::diff::{Patch, Patches},
};

const MAX_PATCHES: usize = 300;
const MAX_LISTED: usize = 100;

pub(super) fn print_record(record: &PushView) {
    say!("Push {} is {}: {}", record.id, record.shown_state(), record.url);
    if let Some(reason) = record.reason.as_ref().filter(|_| record.state != Status::Held) {
        say!("Reason:      {reason}");
    }
    record.messages.iter().for_each(|line| say!("             {line}"));
    say!("Repository:  {}", record.repository);
    say!("Mission:     {} (policy version {})", record.mission, record.policy_version);
    say!("Pushed:      {}", record.created_at);
    record
        .expires_at
        .filter(|_| record.state == Status::Held)
        .inspect(|at| say!("Expires:     {at}"));
    say!("Compare:     {} {}", record.compare, record.compare_notes.join(" "));
    record.certificate.iter().for_each(|certificate| say!("Signed by:   {}", certificate.signer));
    record.note.iter().flat_map(|note| note.lines()).for_each(|line| say!("Agent says:  {line}"));
    record.options.iter().for_each(|option| say!("Option:      {option}"));
    record.covered_by.iter().for_each(|id| say!("Covered by:  the approval of push {id}"));
    record.supersedes.iter().for_each(|id| say!("Supersedes:  {id}"));
    record.undoes.iter().for_each(|id| say!("Undoes:      {id}"));
    record.undone_by.iter().for_each(|id| say!("Undone by:   {id}"));
    for vote in &record.votes {
        let verb = if vote.approves { "Approved by" } else { "Rejected by" };
        say!(
            "{verb}: {} at {} {}",
            vote.person,
            vote.at,
            vote.reason.as_deref().unwrap_or_default()
        );
        if record.is_ignored(vote) {
            say!(
                "             That vote does not count, since {} may not approve now.",
                vote.person
            );
        }
    }
    record.void_votes.iter().for_each(|vote| {
        say!(
            "Void vote:   {} at {} (they were disabled, or the pull request changed)",
            vote.person,
            vote.at
        )
    });
    print_requested_pull_request(record);
    print_pull_request(record);
    say!();
    say!("{}:", count(record.update_count, "ref"));
    print_updates(record);
    if record.update_count > record.updates.len() {
        say!("  and {} more, which were not recorded", record.update_count - record.updates.len());
    }
    if !record.findings.is_empty() {
        say!();
        say!("{}:", count(record.findings.len(), "finding"));
        record.findings.iter().for_each(print_finding);
    }
    if record.state == Status::Held {
        say!();
        say!("Waiting for:");
        print_requirements(record);
    }
    print_commits("new commit", &record.commits);
    print_commits("dropped commit", &record.dropped);
}

pub(super) fn print_updates(record: &PushView) {
    let show = |id: Option<Oid>| id.map_or("(none)".to_owned(), |id| id.short());
    for update in &record.updates {
        say!(
            "  {} {}  {} -> {}",
            update.action.as_str(),
            update.name,
            show(update.old),
            show(update.new)
        );
    }
}

fn print_requested_pull_request(record: &PushView) {
    let Some(wanted) = &record.requested_pull_request else { return };
    let kind = if wanted.draft { "a draft pull request" } else { "a pull request" };
    say!("Asks for:    {kind} into {}", wanted.base.as_deref().unwrap_or("the default branch"));
    say!(
        "  Title:     {}",
        wanted.title.as_deref().unwrap_or("(the subject of the newest commit)")
    );
    wanted.body.iter().flat_map(|body| body.lines()).for_each(|line| say!("  Body:      {line}"));
    if record.state == Status::Held {
        say!(
            "  To approve exactly this: vaubaan push approve {} --digest {}",
            record.id,
            record.updates_digest
        );
    }
}

pub(super) fn print_pull_request(record: &PushView) {
    let outcome = record
        .pull_request
        .as_ref()
        .and_then(|outcome| outcome.url.as_ref().or(outcome.error.as_ref()));
    outcome.inspect(|outcome| say!("Pull request: {outcome}"));
}

pub(super) fn print_requirements(record: &PushView) {
    for needed in record.requirements.iter().filter(|needed| !needed.is_met()) {
        let from = if needed.reviewers.is_empty() {
            "any reviewer".to_owned()
        } else {
            needed.reviewers.join(", ")
        };
        say!(
            "  {}: {} of {}, from {from}",
            needed.rule,
            needed.approved_by.len(),
            count(needed.approvals as usize, "approval")
        );
    }
}

fn print_some<T>(items: &[T], indent: &str, line: impl Fn(&T) -> String) {
    items.iter().take(MAX_LISTED).for_each(|item| say!("{indent}{}", line(item)));
    if items.len() > MAX_LISTED {
        say!("{indent}and {} more (see --json)", items.len() - MAX_LISTED);
    }
}

fn print_finding(finding: &Finding) {
    let observed = if finding.observed { ", observed only" } else { "" };
    say!(
        "  {} ({}{observed}) on {}: {}",
        finding.rule,
        finding.effect.as_str(),
        finding.name,
        finding.message
    );
    print_some(&finding.paths, "      ", ToString::to_string);
    print_some(&finding.commits, "      ", |id| format!("commit {}", id.short()));
    print_some(&finding.secrets, "      ", ToString::to_string);
}

fn print_commits(noun: &str, commits: &[Commit]) {
    if !commits.is_empty() {
        say!();
        say!("{}:", count(commits.len(), noun));
        print_some(commits, "  ", |commit| {
            format!("{} {}", commit.id.short(), commit.message.lines().next().unwrap_or_default())
        });
    }
}

pub(super) async fn print_diff(client: &Client, record: &PushView, all: bool) -> Result<()> {
    let mut shown = 0;
    if !record.has_diff {
        return Ok(());
    }
    loop {
        let page: Patches =
            client.get(&format!("/pushes/{}/diff?offset={shown}", record.id)).await?;
        for patch in &page.patches {
            if patch.too_large && (all || patch.flagged) {
                let path = format!("/pushes/{}/diff?offset={shown}&limit=1", record.id);
                client.get::<Patches>(&path).await?.patches.iter().for_each(print_patch);
            } else {
                print_patch(patch);
            }
            shown += 1;
        }
        // Flagged changes are always shown, however many there are.
        match page.patches.last() {
            Some(last) if shown < page.total && (all || last.flagged || shown < MAX_PATCHES) => {
                continue;
            }
            Some(_) if shown < page.total => {
                say!("\u{2026} and {} (see --all)", count(page.total - shown, "more file"))
            }
            _ => {}
        }
        break;
    }
    Ok(())
}

fn print_patch(Patch { path, flagged, commit, old_mode, new_mode, text, .. }: &Patch) {
    let colours = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let print = |colour: u8, line: &str| match colours {
        true => output::raw(format!("\x1b[{colour}m{}\x1b[0m\n", text::plain(line)).as_bytes()),
        false => say!("{line}"),
    };
    let origin =
        commit.as_ref().map_or("between the tips".to_owned(), |id| format!("in commit {id:.10}"));
    say!();
    print(
        1,
        &format!(
            "diff {path}{}",
            if *flagged { format!("  (flagged, {origin})") } else { String::new() }
        ),
    );
    match (old_mode, new_mode) {
        (None, Some(mode)) => say!("new file mode {mode}"),
        (Some(mode), None) => say!("deleted file mode {mode}"),
        (Some(old), Some(new)) if old != new => say!("mode {old} -> {new}"),
        _ if text.is_empty() => say!("(changed, and changed back)"),
        _ => {}
    }
    for line in text.lines() {
        let colour = match line.bytes().next() {
            Some(b'+') => 32,
            Some(b'-') => 31,
            Some(b'@') => 36,
            _ => 0,
        };
        print(colour, line);
    }
}

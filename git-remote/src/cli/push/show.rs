//! One push, in full, for a terminal.

use pack_review::{Oid, RuleEffect};

use crate::{
    cli::say,
    domain::{
        push::{
            PushView, Status,
            history::Earlier,
            view::{Commit, Finding, Listed, Update},
        },
        text::count,
    },
};

const MAX_LISTED: usize = 100;
const LISTED: Listed = Listed { paths: MAX_LISTED, sentences: MAX_LISTED, lines: MAX_LISTED };

pub(super) fn print_record(record: &PushView) {
    say!("Push {} is {}: {}", record.id, record.shown_state(), record.url);
    if let Some(reason) = record.reason.as_ref().filter(|_| record.state != Status::Held) {
        say!("Reason:      {reason}");
    }
    record.messages.iter().for_each(|line| say!("             {line}"));
    say!("Repository:  {}", record.repository);
    say!("Mission:     {} (policy version {})", record.mission, record.policy_version);
    record.shared_policy.iter().for_each(|shared| say!("Policy:      {shared}"));
    record.judged_again.iter().for_each(|again| say!("Judged:      again at {} {again}", again.at));
    record.labels.iter().for_each(|label| say!("Label:       {label}"));
    say!("Pushed:      {}", record.created_at);
    record
        .expires_at
        .filter(|_| record.state == Status::Held)
        .inspect(|at| say!("Expires:     {at}"));
    say!("Compare:     {} {}", record.compare, record.compare_notes.join(" "));
    record.unvouched_note().iter().for_each(|unvouched| say!("Bypass:      {unvouched}"));
    record.pruned_note().iter().for_each(|pruned| say!("Pruned:      {pruned}"));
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
            "Void vote:   {} at {} (they were disabled, the pull request changed, or the push gained a finding)",
            vote.person,
            vote.at
        )
    });
    print_requested_pull_request(record);
    print_pull_request(record);
    for status in &record.commit_statuses {
        say!("Commit status of {}: {}", status.commit.short(), status.words());
    }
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
    if !record.warnings.is_empty() {
        say!();
        say!("{}:", count(record.warning_count, "warning"));
        record.warnings.iter().for_each(print_finding);
    }
    record.earlier.iter().for_each(|earlier| print_earlier(record, earlier));
    if record.state == Status::Held {
        say!();
        say!("Waiting for:");
        print_requirements(record);
    }
    print_commits("new commit", &record.commits);
    print_commits("dropped commit", &record.dropped);
}

fn print_earlier(record: &PushView, earlier: &Earlier) {
    let Earlier { id, url, mission, ended_at, reason, since, remarks, .. } = earlier;
    say!();
    say!("Earlier push {id} of mission {mission}: {url}");
    say!("  {} at {ended_at}", earlier.outcome());
    reason.iter().flat_map(|reason| reason.lines()).for_each(|line| say!("    | {line}"));
    say!("  {}", earlier.in_common());
    if let Some(since) = since {
        say!("  {}", since.summary());
        since.files.iter().for_each(|file| say!("    {}", file.line()));
        if since.total() > since.files.len() {
            say!("    and {} more", since.total() - since.files.len());
        }
        if since.diff_count > 0 && record.has_diff {
            say!("  To see the lines: vaubaan push diff {} --since {id}", record.id);
        }
    }
    remarks.iter().for_each(|remark| say!("  {remark}"));
}

pub(super) fn update_line(Update { name, old, new, action }: &Update) -> String {
    let show = |id: &Option<Oid>| id.map_or("(none)".to_owned(), |id| id.short());
    format!("{} {name}  {} -> {}", action.as_str(), show(old), show(new))
}

pub(super) fn print_updates(record: &PushView) {
    record.updates.iter().for_each(|update| say!("  {}", update_line(update)));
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
}

/// Without the digest, an approval would also be for a pull request that the agent has changed since.
pub(super) fn print_approval_command(record: &PushView) {
    if record.state == Status::Held && record.requested_pull_request.is_some() {
        say!();
        say!(
            "To approve exactly this: vaubaan push approve {} --digest {}",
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
        let from = needed.due_from();
        say!(
            "  {}: {} of {}, {} {from}",
            needed.rule,
            needed.approved_by.len(),
            count(needed.approvals as usize, "approval"),
            if needed.approved_by.is_empty() { "from" } else { "waits for" }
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
    let observed =
        if finding.observed && finding.effect != RuleEffect::Warn { ", observed only" } else { "" };
    say!(
        "  {} ({}{observed}) on {}: {}",
        finding.rule,
        finding.effect.as_str(),
        finding.name,
        finding.reason()
    );
    finding.details(LISTED).iter().for_each(|line| say!("      {line}"));
    print_some(&finding.commits, "      ", |id| format!("commit {}", id.short()));
    print_some(&finding.secrets, "      ", ToString::to_string);
}

/// For a push that has no diff.
pub(super) fn print_paths(record: &PushView) {
    if let Some(size) = record.size().filter(|_| record.pruned_at.is_some()) {
        say!();
        say!("Not listed, since the push was pruned: {size}.");
    } else if !record.paths.is_empty() {
        say!();
        say!(
            "The files were not kept, so there is no diff of its {}:",
            count(record.path_count, "path")
        );
        print_some(&record.paths, "  ", ToString::to_string);
    }
}

fn print_commits(noun: &str, commits: &[Commit]) {
    if !commits.is_empty() {
        say!();
        say!("{}:", count(commits.len(), noun));
        print_some(commits, "  ", |commit| {
            format!("{} {}", commit.id.short(), commit.split_message().0)
        });
    }
}

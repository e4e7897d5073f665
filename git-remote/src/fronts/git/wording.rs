//! What an agent reads about its push: what happened, every rule that fired, and what to run next.

use std::time::Duration;

use pack_review::RuleEffect;

use super::advice::next_steps;
use crate::domain::{
    push::{
        Code, PushView, Status,
        view::{Finding, Listed},
    },
    text::count,
};

const LISTED: Listed = Listed { paths: 20, sentences: 3, lines: 3 };

/// The reason that git prints beside each ref, or `None` for `ok`.
pub(super) fn status(push: &PushView) -> Option<String> {
    match (push.state, push.code) {
        (Status::Landed, _) => None,
        (Status::Held, _) => Some(format!("held: {}", push.url)),
        (_, Some(code)) => Some(format!("{code}: {}", push.reason.as_deref().unwrap_or_default())),
        (_, None) => Some(format!(
            "unavailable: The push is allowed, but GitHub has not confirmed it. The gateway keeps trying: {}",
            push.url
        )),
    }
}

/// The `remote:` lines. The text is the pusher's and GitHub's in part, and not yet escaped.
pub(crate) fn explain(push: &PushView) -> Vec<String> {
    let mut lines = vec![format!("vaubaan: {}", headline(push))];
    let shows_findings =
        matches!(push.code, None | Some(Code::Held | Code::Denied | Code::Check | Code::Rejected));
    let findings = push.findings.iter().filter(|_| shows_findings);
    // Of a push that has landed, only the findings that the policy observes are shown.
    findings.filter(|it| push.code.is_some() || it.observed).for_each(|it| finding(it, &mut lines));
    if shows_findings {
        warnings(push, &mut lines);
    }
    if push.state == Status::Held && !push.void_votes.is_empty() {
        lines.push("Earlier approvals are void, because the pull request changed or an approver was disabled.".to_owned());
    }
    lines.extend(push.messages.iter().cloned());
    lines.extend(next_steps(push));
    lines
}

/// What is said before the wait for a reviewer begins.
pub(super) fn waiting(push: &PushView, wait: Duration) -> Vec<String> {
    let mut lines = vec![format!("vaubaan: {}", headline(push))];
    push.findings.iter().for_each(|it| finding(it, &mut lines));
    warnings(push, &mut lines);
    lines.push(format!("Review: {}", push.url));
    lines.push(format!(
        "Waiting up to {} for the decision. If you interrupt, the hold stays.",
        humantime::format_duration(wait)
    ));
    lines
}

fn headline(push: &PushView) -> String {
    let size =
        format!("{}, {}", count(push.commit_count, "new commit"), count(push.path_count, "path"));
    let reason = push.reason.as_deref().unwrap_or_default();
    match push.code {
        None if push.state != Status::Landed => {
            format!("allowed, and not yet confirmed by GitHub. {reason}")
        }
        None if !push.votes.is_empty() => {
            let people: Vec<_> = push.votes.iter().map(|vote| &*vote.person).collect();
            format!("approved by {}, and landed ({size}).", people.join(", "))
        }
        None if !push.covered_by.is_empty() => {
            let earlier: Vec<_> = push.covered_by.iter().map(|id| &**id).collect();
            format!("landed ({size}), under the approval of push {}.", earlier.join(", "))
        }
        None => format!("landed ({size})."),
        Some(Code::Held) => format!("held for a reviewer ({size})."),
        Some(Code::Check) => format!("check: {reason} ({size}). Nothing was staged or moved."),
        Some(Code::Unavailable) => {
            format!("could not check or finish this push. This is not a refusal. {reason}")
        }
        Some(code) => format!("{code}. {reason}"),
    }
}

fn warnings(push: &PushView, lines: &mut Vec<String>) {
    push.warnings.iter().for_each(|it| finding(it, lines));
    if let more @ 1.. = push.warning_count.saturating_sub(push.warnings.len()) {
        lines.push(format!("  and {}", count(more, "more warning")));
    }
}

fn finding(finding: &Finding, lines: &mut Vec<String>) {
    let Finding { rule, effect, name, .. } = finding;
    let would = if finding.observed && *effect != RuleEffect::Warn { "would " } else { "" };
    lines.push(format!("  {rule} ({would}{}) on {name}: {}", effect.as_str(), finding.reason()));
    if !finding.secrets.is_empty() {
        return lines.extend(finding.secrets.iter().map(|secret| format!("      {secret}")));
    }
    lines.extend(finding.details(LISTED).iter().map(|line| format!("      {line}")));
    lines.extend(finding.commits.iter().map(|id| format!("      commit {}", id.short())));
}

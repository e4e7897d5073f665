//! What an agent reads about its push: what happened, every rule that fired, and what to run next.

use std::time::Duration;

use super::advice::next_steps;
use crate::{
    gateway::Gateway,
    push::{Brief, Code, Push, State, view},
    text::count,
};

/// The reason that git prints beside each ref, or `None` for `ok`.
pub(super) fn status(gateway: &Gateway, push: &Push) -> Option<String> {
    match (push.state, push.code) {
        (State::Landed, _) => None,
        (State::Held, _) => Some(format!("held: {}", gateway.push_url(&push.id))),
        (_, Some(code)) => Some(format!("{code}: {}", push.reason.as_deref().unwrap_or_default())),
        (_, None) => Some(format!(
            "unavailable: The push is allowed, but GitHub has not confirmed it. The gateway keeps trying: {}",
            gateway.push_url(&push.id)
        )),
    }
}

/// The `remote:` lines. The text is the pusher's and GitHub's in part, and not yet escaped.
pub(crate) fn explain(gateway: &Gateway, push: &Push) -> Vec<String> {
    let mut lines = vec![format!("vaubaan: {}", headline(push))];
    let shows_findings =
        matches!(push.code, None | Some(Code::Held | Code::Denied | Code::Check | Code::Rejected));
    let findings = push.details.findings.iter().filter(|_| shows_findings);
    // Once a push has landed, only what was merely observed is news.
    findings
        .filter(|brief| push.code.is_some() || brief.finding.observed)
        .for_each(|brief| finding(brief, &mut lines));
    lines.extend(push.details.messages.iter().cloned());
    lines.extend(next_steps(gateway, push));
    lines
}

/// What is said before the wait for a reviewer begins.
pub(super) fn waiting(gateway: &Gateway, push: &Push, wait: Duration) -> Vec<String> {
    let mut lines = vec![format!("vaubaan: {}", headline(push))];
    push.details.findings.iter().for_each(|brief| finding(brief, &mut lines));
    lines.push(format!("Review: {}", gateway.push_url(&push.id)));
    lines.push(format!(
        "Waiting up to {} for the decision. If you interrupt, the hold stays.",
        humantime::format_duration(wait)
    ));
    lines
}

fn headline(push: &Push) -> String {
    let details = &push.details;
    let size = format!(
        "{}, {}",
        count(details.commit_count, "new commit"),
        count(details.path_count, "path")
    );
    let reason = push.reason.as_deref().unwrap_or_default();
    match push.code {
        None if push.state != State::Landed => {
            format!("allowed, and not yet confirmed by GitHub. {reason}")
        }
        None if !details.votes.is_empty() => {
            let people: Vec<_> = details.votes.iter().map(|vote| &*vote.person).collect();
            format!("approved by {}, and landed ({size}).", people.join(", "))
        }
        None if !details.covered_by.is_empty() => {
            let earlier: Vec<_> = details.covered_by.iter().map(|id| &**id).collect();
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

fn finding(Brief { finding, path_count }: &Brief, lines: &mut Vec<String>) {
    let effect = if finding.observed {
        format!("would {}", finding.effect.as_str())
    } else {
        finding.effect.as_str().to_owned()
    };
    lines.push(format!("  {} ({effect}) on {}: {}", finding.rule, finding.name, finding.message));
    if !finding.secrets.is_empty() {
        return lines.extend(
            finding
                .secrets
                .iter()
                .map(|secret| format!("      {}", view::Secret::from(secret.clone()))),
        );
    }
    lines.extend(finding.paths.iter().map(|path| format!("      {path}")));
    if *path_count > finding.paths.len() {
        lines.push(format!("      and {} more", path_count - finding.paths.len()));
    }
    lines.extend(finding.commits.iter().map(|id| format!("      commit {}", id.short())));
}

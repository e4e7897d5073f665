//! What an agent reads about its push: what happened, every rule that fired, and what to run next.

use std::{collections::HashMap, time::Duration};

use pack_review::RuleEffect;

use super::advice::next_steps;
use crate::domain::{
    push::{
        Code, NewPullRequest, PushView, Status,
        view::{Finding, Listed},
    },
    text::count,
};

const LISTED: Listed = Listed { paths: 20, sentences: 3, lines: 3 };
const LISTED_COMMITS: usize = 5;
/// A rule is shown for this many refs. The findings on further refs are counted.
const LISTED_REFS: usize = 5;

/// The reason that git prints beside each ref, or `None` for `ok`.
pub(super) fn status(push: &PushView) -> Option<String> {
    match (push.state, push.code) {
        (Status::Landed, _) => None,
        (Status::Held, _) => Some(format!("held: {}", push.url)),
        (_, Some(code)) => Some(format!("{code}: {}", push.reason.as_deref().unwrap_or_default())),
        (_, None) => Some(format!(
            "unavailable: The push is allowed, but {} has not confirmed it. The gateway keeps trying: {}",
            push.forge, push.url
        )),
    }
}

/// The `remote:` lines. The text is the pusher's and GitHub's in part, and not yet escaped.
pub(super) fn explain(push: &PushView) -> Vec<String> {
    [account(push), next_steps(push)].concat()
}

/// What happened, and why.
pub(crate) fn account(push: &PushView) -> Vec<String> {
    let mut lines = vec![format!("vaubaan: {}", headline(push))];
    if matches!(push.code, None | Some(Code::Held | Code::Denied | Code::Check | Code::Rejected)) {
        findings(push, &mut lines);
    }
    lines.extend(push.unvouched_note());
    lines.extend(push.pruned_note());
    if push.state == Status::Held && !push.void_votes.is_empty() {
        lines.push("Earlier approvals are void, because the pull request changed or an approver was disabled.".to_owned());
    }
    lines.extend(push.messages.iter().cloned());
    if push.code == Some(Code::Unavailable) {
        lines.push(format!("Its record: {}", push.url));
    }
    lines
}

/// What is said if the agent asked for the pull request `sent`, and the push keeps another.
pub(super) fn ignored_pull_request(
    push: &PushView,
    sent: Option<&NewPullRequest>,
) -> Option<String> {
    let is_past_review = matches!(push.state, Status::Landing | Status::Landed);
    (is_past_review && sent.is_some() && sent != push.requested_pull_request.as_ref()).then(|| {
        "The same push was let through with other -o pr options, so these were not applied. \
         Give them with your next push, or use the MCP tool open_pull_request."
            .to_owned()
    })
}

/// What is said before the wait for a reviewer begins.
pub(super) fn waiting(push: &PushView, wait: Duration) -> Vec<String> {
    let mut lines = vec![format!("vaubaan: {}", headline(push))];
    findings(push, &mut lines);
    lines.extend(push.unvouched_note());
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
            format!("allowed, and not yet confirmed by {}. {reason}", push.forge)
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

/// The findings, and then the warnings. Of a push that was let through, only the findings that the
/// policy observes are shown.
fn findings(push: &PushView, lines: &mut Vec<String>) {
    let shown =
        Vec::from_iter(push.findings.iter().filter(|it| push.code.is_some() || it.observed));
    let total = if shown.len() == push.findings.len() { push.finding_count } else { shown.len() };
    list(shown, total, "more finding", lines);
    list(&push.warnings, push.warning_count, "more warning", lines);
}

fn list<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    mut unlisted: usize,
    noun: &str,
    lines: &mut Vec<String>,
) {
    let mut refs_by_rule = HashMap::<&str, usize>::new();
    for one in findings {
        let refs = refs_by_rule.entry(&one.rule).or_default();
        *refs += 1;
        if *refs <= LISTED_REFS {
            finding(one, lines);
            unlisted = unlisted.saturating_sub(1);
        }
    }
    if unlisted > 0 {
        lines.push(format!("  and {}", count(unlisted, noun)));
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
    let commits = finding.commits.iter().take(LISTED_COMMITS);
    lines.extend(commits.map(|id| format!("      commit {}", id.short())));
    if finding.commits.len() > LISTED_COMMITS {
        lines.push("      and later commits".to_owned());
    }
}

//! What an agent reads about its push: what happened, every rule that fired, and what to run next.

use std::time::Duration;

use pack_review::{Action, Effect, Update};

use crate::{
    gateway::Gateway,
    push::{BRANCHES, Brief, Code, Push, State, view},
    text::{count, shell_word},
};

/// A command is spelled out for up to this many refs.
const MAX_REFSPECS: usize = 5;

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

fn next_steps(gateway: &Gateway, push: &Push) -> Vec<String> {
    let again = |option: &str| push_again(&push.details.updates, option);
    match push.code {
        Some(Code::Held) => vec![
            format!("Review: {}", gateway.push_url(&push.id)),
            format!(
                "It lands by itself once approved (vaubaan push approve {}), with no second push.",
                push.id
            ),
            format!("To wait for the decision: {}", again("-o wait ")),
        ],
        Some(Code::Denied) => after_denial(push),
        Some(Code::Rejected) => vec![
            "Change what the reviewer asks for (git commit --amend), then push again.".to_owned(),
        ],
        Some(Code::Stale) => vec!["Next: git pull --rebase && git push".to_owned()],
        Some(Code::Expired | Code::Unavailable) => vec![format!("To try again: {}", again(""))],
        None if push.state == State::Landed && push.details.pull_request_wish.is_some() => {
            vec![match push
                .details
                .pull_request
                .as_ref()
                .map(|outcome| (&outcome.url, &outcome.error))
            {
                Some((Some(url), _)) => format!("Pull request: {url}"),
                Some((None, error)) => {
                    format!("No pull request was opened. {}", error.as_deref().unwrap_or_default())
                }
                None => format!(
                    "The pull request will be opened when GitHub answers: {}",
                    gateway.push_url(&push.id)
                ),
            }]
        }
        _ => Vec::new(),
    }
}

fn after_denial(push: &Push) -> Vec<String> {
    let findings = push.details.findings.iter().map(|brief| &brief.finding);
    let denying: Vec<_> =
        findings.filter(|finding| finding.effect == Effect::Deny && !finding.observed).collect();
    let Some(first) = denying.first() else { return Vec::new() };
    let mut lines = vec!["Nothing was sent to GitHub.".to_owned()];
    if let Some(secret) = denying.iter().flat_map(|finding| &finding.secrets).next() {
        lines.extend([
            "Removing a secret in a later commit is not enough: history must be rewritten, from the first commit named.".to_owned(),
            format!("  git rebase -i {}^    # mark each commit named as \"edit\" (use --root for a first commit)", secret.commit.short()),
            "  git commit -a --amend && git rebase --continue    # once the secret is out; then push again".to_owned(),
            format!("If it is no secret, a reviewer can waive it: vaubaan push waive {} {}", push.id, secret.fingerprint),
        ]);
    } else if denying.iter().any(|finding| !finding.paths.is_empty() || !finding.commits.is_empty())
    {
        lines.push("Take those changes out of every commit that makes them (a revert on top is not enough):".to_owned());
        lines
            .push("  git rebase -i origin/HEAD    # then check with: git push -o check".to_owned());
    } else if first.name.starts_with(BRANCHES) {
        lines.push(format!("Push to a new branch and open a pull request: git push -o pr origin HEAD:refs/heads/work-{}", &push.id[..6]));
    } else {
        lines.push("Push without tags, and ask a person to set them: git push --no-follow-tags origin HEAD".to_owned());
    }
    lines
}

/// The command that sends these very updates again.
fn push_again(updates: &[Update], option: &str) -> String {
    if updates.len() > MAX_REFSPECS {
        return format!("git push {option}with the same refs");
    }
    let lease = |update: &Update| {
        let old = update.old.filter(|_| update.action == Action::Force)?;
        Some(shell_word(&format!("--force-with-lease={}:{}", update.name, old.short())) + " ")
    };
    let refspec = |update: &Update| {
        shell_word(&format!(
            "{}:{}",
            update.new.map(|id| id.short()).unwrap_or_default(),
            update.name
        ))
    };
    let leases: String = updates.iter().filter_map(lease).collect();
    format!(
        "git push {option}{leases}origin {}",
        updates.iter().map(refspec).collect::<Vec<_>>().join(" ")
    )
}

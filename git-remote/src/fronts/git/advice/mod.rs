//! What an agent should do next. Each command is one that an agent may run, works as written in a
//! POSIX shell, and opens no editor.

mod push_command;
mod recipe;

use pack_review::{Action, Effect};

use self::{push_command::PushCommand, recipe::Recipe};
use crate::domain::{
    push::{
        Code, PushView, Status,
        command_line::{self, MAX_REFSPECS, Refspec},
        view::{Finding, Update},
    },
    refs::{BRANCHES, NOTES},
    text::shell_word,
};

/// git records a remote ref's new id only when a push succeeds in front of it.
pub(crate) const FETCH_AFTER_LANDING: &str = "Once it has landed, tell your clone, or --force-with-lease will fail: git fetch --prune origin";

pub(crate) fn next_steps(push: &PushView) -> Vec<String> {
    match push.code {
        Some(Code::Held) => while_held(push),
        Some(Code::Denied) => after_denial(push),
        Some(Code::Rejected) => after_rejection(push),
        Some(Code::Stale) => vec![after_stale(push)],
        Some(Code::Expired | Code::Unavailable) if has_options(push) => {
            vec!["To try again, repeat the command with its -o options.".to_owned()]
        }
        Some(Code::Expired | Code::Unavailable) => {
            vec![format!("To try again: {}", PushCommand::again(push, false))]
        }
        None if push.state == Status::Landing => vec![FETCH_AFTER_LANDING.to_owned()],
        None if push.state == Status::Landed && push.requested_pull_request.is_some() => {
            pull_request(push)
        }
        _ => Vec::new(),
    }
}

fn has_options(push: &PushView) -> bool {
    push.check_only
        || push.note.is_some()
        || push.requested_pull_request.is_some()
        || !push.options.is_empty()
}

fn pull_request(push: &PushView) -> Vec<String> {
    let Some(outcome) = &push.pull_request else {
        return vec![format!(
            "The pull request will be opened when {} answers: {}",
            push.forge, push.url
        )];
    };
    let error = outcome.error.as_deref().unwrap_or_default();
    match &outcome.url {
        Some(url) => {
            [format!("Pull request: {url}")].into_iter().chain(outcome.note.clone()).collect()
        }
        None => vec![format!("No pull request was opened. {error}")],
    }
}

fn after_stale(push: &PushView) -> String {
    let fetch = "To see where things stand: git fetch --prune origin".to_owned();
    let [Update { name, action: Action::Create | Action::Update, .. }] = &push.updates[..] else {
        return fetch;
    };
    let word = shell_word(name);
    let (catch_up, source) = if name.starts_with(BRANCHES) {
        // A plain rebase would copy the commits of a merged branch, and make them the agent's.
        (format!("git pull --rebase=merges --autostash origin {word}"), "HEAD")
    } else if name.starts_with(NOTES) {
        let merge = format!("git notes --ref {word} merge --strategy union FETCH_HEAD");
        (format!("git fetch origin {word} && {merge}"), &**name)
    } else {
        return fetch;
    };
    let refspecs = [Refspec::plain(source, name)];
    format!(
        "Next: {catch_up} && {}",
        command_line::git_push(push.certificate.is_some(), &[], &refspecs)
    )
}

fn while_held(push: &PushView) -> Vec<String> {
    let mut lines = vec![
        format!("Review: {}", push.url),
        "A person must approve it. It then lands by itself, with no second push.".to_owned(),
    ];
    if push.remedy.is_undone && !push.remedy.rewrites.is_empty() {
        lines.push(
            "Your last commit no longer has the flagged changes, but earlier commits do."
                .to_owned(),
        );
        lines.extend(way_out(push, true));
        lines.push("Or keep the history as it is, and wait for the reviewer.".to_owned());
    } else if let Some(command) = PushCommand::proposal(push) {
        lines.push(format!("Or push to a new branch and open a pull request: {}", command.line()));
        lines.push(
            "This hold then stays, unless you withdraw it with the MCP tool cancel_push."
                .to_owned(),
        );
    }
    lines.push(format!("To wait for the decision: {}", PushCommand::again(push, true)));
    lines.push(FETCH_AFTER_LANDING.to_owned());
    lines
}

fn after_rejection(push: &PushView) -> Vec<String> {
    let mut lines = vec![
        "Do what the reviewer asks, and push again. The same changes with the same messages get \
         the same answer, whatever their commit ids."
            .to_owned(),
    ];
    let steps = way_out(push, true);
    lines.extend((!steps.is_empty()).then(|| "To go on without what was flagged:".to_owned()));
    lines.extend(steps);
    lines.extend(is_for_unvouched(push).then(|| after_bypass(push)));
    lines
}

/// Whether the push was stopped for a commit that came around the gateway.
fn is_for_unvouched(push: &PushView) -> bool {
    push.unvouched.as_ref().is_some_and(|it| it.at_fault)
}

fn after_bypass(PushView { forge, .. }: &PushView) -> String {
    format!(
        "A rule fired on a commit that {forge} already had. Do not rewrite it. Ask an admin to look at \
         `vaubaan bypass list`, or put your own commits on a new branch that lacks it."
    )
}

fn after_denial(push: &PushView) -> Vec<String> {
    let denying = Vec::from_iter(push.enforced(Effect::Deny));
    if denying.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("Nothing was sent to {}.", push.forge)];
    let steps = way_out(push, push.remedy.is_about_content);
    if let Some(finding) = denying.iter().find(|it| is_about_whole_push(it)) {
        lines.push(format!(
            "The rule {} is about the push as a whole, so another branch will not help. Ask a person how to go on.",
            finding.rule
        ));
    } else if is_for_unvouched(push) {
        lines.push(after_bypass(push));
    } else if steps.is_empty() {
        lines.push(
            "Change the push as the rule's reason says, or ask a person how to go on.".to_owned(),
        );
    } else {
        lines.extend(steps);
    }
    if denying.iter().any(|finding| !finding.secrets.is_empty()) {
        lines.push(format!(
            "If it is no secret, ask a reviewer to waive it, and then push again as it is: {}",
            push.url
        ));
    }
    lines
}

/// Whether a sign was found that belongs to no one file.
fn is_about_whole_push(finding: &Finding) -> bool {
    !finding.evidence.is_empty() && finding.evidence.iter().all(|it| it.path.is_none())
}

/// The steps that take out of the push what the rules stopped, and push the rest. Empty if there are none.
/// With `may_correct`, a flagged file that the agent has edited since the push is kept as edited.
fn way_out(push: &PushView, may_correct: bool) -> Vec<String> {
    let remedy = &push.remedy;
    if push.findings.iter().any(is_about_whole_push)
        || (remedy.rewrites.is_empty() && remedy.stopped_refs.is_empty())
    {
        return Vec::new();
    }
    let recipe = Recipe::new(remedy, may_correct);
    let rest = PushCommand::rest(push, |name| recipe.source(name));
    let mut lines = Vec::new();
    let redirected = push.other_branch.as_ref().map(|other| &other.instead_of);
    let left_out = remedy.stopped_refs.iter().filter(|name| Some(*name) != redirected);
    match Vec::from_iter(left_out)[..] {
        [] => {}
        [name] => lines.push(format!("Leave {name} out of the push, and ask a person to change it.")),
        [name, ..] => lines.push(format!(
            "Leave {name} and the other refs that a rule names out of the push, and ask a person to change them."
        )),
    }
    if !remedy.rewrites.is_empty() {
        lines.extend(recipe.introduction());
        lines.extend(recipe.commands().iter().map(|command| format!("  {command}")));
    }
    match (rest.is_empty(), remedy.rewrites.is_empty()) {
        (true, _) => return lines,
        (false, false) => lines.push(format!("  {}", rest.line())),
        (false, true) if rest.is_proposal() => {
            lines.push(format!("Push to a new branch and open a pull request: {}", rest.line()));
        }
        (false, true) => lines.push(format!("To push the rest: {}", rest.line())),
    }
    if push.update_count > MAX_REFSPECS {
        lines.push("Then push your other refs, apart from those that a rule names.".to_owned());
    }
    if has_options(push) {
        lines.push("Give that push your -o options again.".to_owned());
    }
    if remedy.is_partial {
        lines.push("That is not all of it: the answer to that push says what is left.".to_owned());
    }
    lines
}

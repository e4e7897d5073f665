//! What an agent should run next. Each command works as written, and opens no editor.

use pack_review::{Action, Effect};

use crate::domain::{
    push::{
        Code, PushView, Status,
        view::{Finding, Update},
    },
    refs::{BRANCHES, short_name},
    text::shell_word,
};

/// A command is spelled out for up to this many refs.
const MAX_REFSPECS: usize = 5;

pub(super) fn next_steps(push: &PushView) -> Vec<String> {
    let signed = if push.certificate.is_some() { "--signed " } else { "" };
    let again = |option: &str| push_again(&push.updates, &format!("{signed}{option}"));
    match push.code {
        Some(Code::Held) => vec![
            format!("Review: {}", push.url),
            format!(
                "It lands by itself once approved (vaubaan push approve {}), with no second push.",
                push.id
            ),
            format!("To wait for the decision: {}", again("-o wait ")),
        ],
        Some(Code::Denied) => after_denial(push),
        Some(Code::Rejected) if push.commit_count > 0 => vec![
            "Make the change in these commits (git commit --all --amend --no-edit), then push again.".to_owned(),
        ],
        Some(Code::Stale) => vec![after_stale(&push.updates)],
        Some(Code::Expired | Code::Unavailable) if has_options(push) => {
            vec!["To try again, repeat the command with its -o options.".to_owned()]
        }
        Some(Code::Expired | Code::Unavailable) => vec![format!("To try again: {}", again(""))],
        None if push.state == Status::Landed && push.requested_pull_request.is_some() => {
            vec![match push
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
                    push.url
                ),
            }]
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

fn after_stale(updates: &[Update]) -> String {
    match updates {
        [Update { name, action: Action::Create | Action::Update, .. }]
            if name.starts_with(BRANCHES) =>
        {
            let (from, to) = (shell_word(name), shell_word(&format!("HEAD:{name}")));
            format!("Next: git pull --rebase origin {from} && git push origin {to}")
        }
        _ => "To see where things stand: git fetch --prune origin".to_owned(),
    }
}

fn after_denial(push: &PushView) -> Vec<String> {
    let denying = Vec::from_iter(push.enforced(Effect::Deny));
    let denied = |update: &&Update| denying.iter().any(|finding| finding.name == update.name);
    let Some(update) = push.updates.iter().find(denied) else { return Vec::new() };
    let secret = denying.iter().flat_map(|finding| &finding.secrets).next();
    let is_about_work = |it: &&Finding| !(it.paths.is_empty() && it.commits.is_empty());
    let is_branch = update.name.starts_with(BRANCHES);

    let mut lines = vec!["Nothing was sent to GitHub.".to_owned()];
    if !is_branch && secret.is_some_and(|it| it.path.is_none() && Some(it.commit) == update.new) {
        let (tag, commit) =
            (shell_word(short_name(&update.name)), shell_word(&format!("{}^{{}}", update.name)));
        lines.push(format!("Make the tag anew: git tag --force -m 'MESSAGE' {tag} {commit}"));
    } else if let Some(finding) = denying.iter().find(|it| is_about_whole_push(it)) {
        lines.push(format!(
            "The rule {} is about the push as a whole, so another branch will not help. Ask a person how to go on.",
            finding.rule
        ));
    } else if push.commit_count > 0 && (secret.is_some() || denying.iter().any(is_about_work)) {
        if is_branch && push.update_count > 1 {
            lines.push(format!("What follows is for the work that you pushed to {}.", update.name));
        }
        lines.extend(rewrite(push, &denying, secret.is_some()));
    } else if push.messages.is_empty() {
        lines
            .push(format!("Leave {} out of the push, and ask a person to change it.", update.name));
    }
    lines.extend(secret.map(|secret| {
        format!(
            "If it is no secret, a reviewer can waive it: vaubaan push waive {} {}",
            push.id, secret.fingerprint
        )
    }));
    lines
}

/// Whether a sign was found that belongs to no one file.
fn is_about_whole_push(finding: &Finding) -> bool {
    !finding.evidence.is_empty() && finding.evidence.iter().all(|it| it.path.is_none())
}

fn rewrite(push: &PushView, denying: &[&Finding], has_secret: bool) -> Vec<String> {
    let base = push.rewrite_from.map(|base| base.short());
    let paths = denying.iter().filter(|it| it.secrets.is_empty()).flat_map(|it| &it.paths);
    let paths: std::collections::BTreeSet<_> =
        paths.map(|it| shell_word(&it.to_string())).collect();
    let mut lines = vec![
        "A later commit that undoes it is not enough: history must be rewritten. To do that as one commit:".to_owned(),
        base.map_or("  git update-ref -d HEAD".to_owned(), |base| format!("  git reset --soft {base}")),
    ];
    if has_secret {
        lines.push("  git add --update    # once the secret is out of the files".to_owned());
    }
    if !paths.is_empty() {
        lines.push(format!("  git reset --quiet -- {}", Vec::from_iter(paths).join(" ")));
    }
    let unsigned = denying.iter().any(|finding| finding.rule == "signed-commits");
    lines.push(format!("  git commit {}-m 'MESSAGE'", if unsigned { "--gpg-sign " } else { "" }));
    if denying.iter().any(|finding| finding.evidence_count > 0) {
        lines.push(
            "That leaves the files out whole. To keep their other changes, correct what was found and \
             `git add` them before the commit."
                .to_owned(),
        );
    }
    lines.push(
        "Then push again. (git rebase -i keeps the commits apart, but needs an editor.)".to_owned(),
    );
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

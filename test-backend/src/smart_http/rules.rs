//! GitHub's rules that depend only on a push's ref commands.

use super::{contents::RULE_VIOLATION, report::Report};
use crate::{
    Effect, RefCommand, Switches,
    access::Token,
    git::is_object_id,
    repository::Repository,
    rulesets::{self, Verdict},
    server::Call,
};

pub(super) const HOOK_DECLINED: &str = "pre-receive hook declined";

const WORKFLOW_TIMEOUT: &str = "Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.";

pub(super) fn check_commands(call: &Call, repository: &Repository) -> Report {
    let mut report = Report::default();
    if let Some((reason, message)) = refusal_of_all(call) {
        report.refuse_all(&call.request, reason, &message);
    }
    if let Some(Effect::FailUnpack(reason)) = &call.effect {
        report.unpack.clone_from(reason);
    }
    let default_branch = format!("refs/heads/{}", repository.default_branch());
    for command in &call.request.commands {
        if let Some(message) = bad_name(&command.name) {
            report.refuse(&command.name, HOOK_DECLINED, message);
        }
        check_protection(&call.switches, command, || false, &mut report);
        if command.new.is_none() && command.name == default_branch {
            report.refuse(
                &command.name,
                &format!("refusing to delete the current branch: {default_branch}"),
                "",
            );
        }
    }
    report
}

/// Refuses what a ruleset forbids, and tells a push that bypasses one.
pub(super) fn check_rulesets(
    call: &Call,
    repository: &Repository,
    token: &Token,
    report: &mut Report,
) {
    for RefCommand { name, new, .. } in &call.request.commands {
        match rulesets::judge(&call.state, repository, token, name, new.is_none()) {
            Verdict::Allowed => {}
            Verdict::Bypassed(why) => {
                report.add_message(&format!("Bypassed rule violations for {name}:\n\n- {why}\n\n"))
            }
            Verdict::Refused(why) => {
                let message = format!(
                    "error: GH013: Repository rule violations found for {name}.\n\n- {why}\n\n"
                );
                report.refuse(name, RULE_VIOLATION, &message)
            }
        }
    }
}

fn refusal_of_all(call: &Call) -> Option<(&str, String)> {
    let switches = &call.switches;
    match &call.effect {
        Some(Effect::RefusePush(reason)) => return Some((reason, String::new())),
        Some(Effect::FailUnpack(_)) => return Some(("failed", String::new())),
        Some(Effect::WorkflowCheckTimeout) => return Some((WORKFLOW_TIMEOUT, String::new())),
        _ => {}
    }
    if switches.overlapping_pushes_fail && call.overlaps {
        return Some(("failed", "fatal error in commit_refs".into()));
    }
    if let Some(limit) =
        switches.max_refs_per_push.filter(|limit| call.request.commands.len() > *limit)
    {
        return Some((
            HOOK_DECLINED,
            format!("error: Pushes can not update more than {limit} branches or tags."),
        ));
    }
    switches.declining_hook.clone().map(|message| (HOOK_DECLINED, message))
}

fn bad_name(name: &str) -> Option<&'static str> {
    if name.len() > 255 {
        return Some("error: GH005: Sorry, refs longer than 255 bytes are not allowed.");
    }
    let short = name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/tags/"))?;
    if is_object_id(short) {
        return Some(
            "error: GH002: Sorry, branch or tag names consisting of 40 hex characters are not allowed.",
        );
    }
    short.starts_with("refs/").then_some(
        "error: GH014: Sorry, branch or tag names starting with 'refs/' are not allowed.",
    )
}

/// Refuses what branch protection forbids. `is_forced` is called only for an update to a protected
/// branch.
pub(super) fn check_protection(
    switches: &Switches,
    command: &RefCommand,
    is_forced: impl FnOnce() -> bool,
    report: &mut Report,
) {
    let Some(branch) = command.name.strip_prefix("refs/heads/").filter(|_| command.old.is_some())
    else {
        return;
    };
    let listed = |branches: &[String]| branches.iter().any(|listed| listed == branch);
    let (locked, protected) =
        (listed(&switches.locked_branches), listed(&switches.protected_branches));
    let cause = match command.new {
        None if locked || protected => "Cannot delete this protected branch",
        Some(_) if locked => "Changes must be made through a pull request.",
        Some(_) if protected && is_forced() => "Cannot force-push to this protected branch",
        _ => return,
    };
    let message = format!(
        "error: GH006: Protected branch update failed for {}.\nerror: {cause}",
        command.name
    );
    report.refuse(&command.name, "protected branch hook declined", &message);
}

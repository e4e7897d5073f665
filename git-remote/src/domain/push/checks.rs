//! The checks of a push's refs that need no object, and the words of their refusals.

use std::collections::BTreeSet;

use pack_review::{Command, Effect, Oid, Policy, Report, Scanner};

use super::{
    Cause, OtherBranch, Push, Refusal,
    command_line::{self, MAX_REFSPECS, Refspec},
    summary::enforced,
};
use crate::domain::{
    Agent, ForgeKind,
    refs::{BRANCHES, NOTES, PUSHABLE, Refs, short_name},
    text,
};

pub(crate) fn check_name(scanner: &Scanner, name: &str) -> Result<(), Refusal> {
    if scanner.mask(name) != name {
        return Err(Cause::Denied.because(
            "A ref's name holds a secret. Revoke the secret, and push under another name.",
        ));
    }
    if name.starts_with("refs/") && !PUSHABLE.iter().any(|kind| name.starts_with(kind)) {
        let name = text::cut(name, 300);
        return Err(Cause::Denied.because(format!(
            "{name} is neither a branch nor a tag. Push only branches and tags, and notes under {NOTES}."
        )));
    }
    pack_review::check_ref_name(name).map_err(|why| Cause::Invalid.because(why))
}

/// A push that asks for a pull request must leave no doubt about its branch.
pub(crate) fn check_one_branch(commands: &[Command]) -> Result<(), Refusal> {
    match commands.iter().filter(|it| it.new.is_some() && it.name.starts_with(BRANCHES)).count() {
        1 => Ok(()),
        n => Err(Cause::Invalid
            .because(format!("-o pr needs exactly one branch, and this push has {n}. Push one."))),
    }
}

/// Fails if a branch of the push is protected now and was not at its review, because the default branch has changed.
pub(crate) fn check_default_branch(
    policy: &Policy,
    push: &Push,
    refs: &Refs,
) -> Result<(), Refusal> {
    let mut branches = push.updates.iter().filter_map(|it| it.name.strip_prefix(BRANCHES));
    let [then, now] =
        [&push.summary.default_branch, &refs.head].map(|name| name.as_deref().map(short_name));
    match branches.find(|name| policy.is_protected(name, now) && !policy.is_protected(name, then)) {
        Some(name) => Err(Cause::Stale.because(format!(
            "{name} has become the default branch since the review. Push again."
        ))),
        None => Ok(()),
    }
}

/// As in git, deleting a ref that is already gone is no fault. Such a command loses its old id, and so
/// changes nothing.
pub(crate) fn skip_gone_refs(commands: &mut [Command], refs: &Refs) {
    let gone = commands.iter_mut().filter(|it| it.new.is_none() && refs.tip(&it.name).is_none());
    gone.for_each(|command| command.old = None);
}

/// Stock git deletes a ref whose claimed old id it does not have, so no unlisted id is ever passed on.
pub(crate) fn check_old_ids(commands: &[Command], refs: &Refs) -> Result<(), Refusal> {
    match commands.iter().find(|command| refs.tip(&command.name) != command.old) {
        Some(command) => Err(stale(&command.name, command.old, refs.tip(&command.name))),
        None => Ok(()),
    }
}

pub(crate) fn stale(name: &str, expected: Option<Oid>, found: Option<Oid>) -> Refusal {
    let show = |id: Option<Oid>| id.map_or("absent".to_owned(), |id| format!("at {}", id.short()));
    let combine = if name.starts_with(NOTES) { "merge the notes" } else { "rebase" };
    Cause::Stale.because(format!(
        "{name} is now {}, and was {} when this push was made. Nothing was overwritten. Fetch, {combine} and push again.",
        show(found),
        show(expected)
    ))
}

pub(crate) fn lost_objects(forge: ForgeKind, name: &str) -> Refusal {
    Cause::Upstream.because(format!(
        "{forge:#} no longer has the commits for {name}, so that ref has not moved. A ref that kept them \
         may have been deleted. Push them again from a clone that has them."
    ))
}

/// Whether the policy's `branches`, `tags` and `git_notes` let the mission push to these refs at all.
pub(crate) fn check_scope(agent: &Agent, commands: &[Command], refs: &Refs) -> Result<(), Refusal> {
    let (policy, mission) = (&agent.policy, &agent.mission.name);
    let allowed = |name: &str| policy.may_push(name, refs.default_branch().map(short_name));
    let Some(command) = commands.iter().find(|command| !allowed(&command.name)) else {
        return Ok(());
    };
    let advice = Vec::from_iter(push_within_scope(agent, commands, refs));
    if command.name.starts_with(NOTES) && policy.may_write() {
        return Err(notes_denial(agent, &command.name).with(advice));
    }
    let short = short_name(&command.name);
    let (kinds, patterns) = if command.name.starts_with(BRANCHES) {
        ("branches", policy.branches())
    } else if command.name.starts_with(NOTES) {
        ("notes", policy.git_notes())
    } else {
        ("tags", policy.tags())
    };
    let reason = match !policy.may_write() || patterns.is_empty() {
        true => format!("Mission {mission} may not push {kinds}. Ask an admin if it should."),
        false => format!(
            "Mission {mission} may not push to {short}. Allowed {kinds}: {}",
            patterns.join(", ")
        ),
    };
    Err(Cause::Denied.because(reason).with(advice))
}

/// Advice to push the allowed refs as they are, and the other branches under allowed names.
fn push_within_scope(agent: &Agent, commands: &[Command], refs: &Refs) -> Option<String> {
    if !agent.policy.may_write() || commands.len() > MAX_REFSPECS {
        return None;
    }
    let (mut refspecs, mut renames) = (Vec::<Refspec>::new(), false);
    for Command { name, old, new } in commands {
        let source = command_line::source(*new);
        if agent.policy.may_push(name, refs.default_branch().map(short_name)) {
            // Whether the update is forced shows only in the review, and a lease suits either kind.
            refspecs.push(Refspec { source, name: name.clone(), lease: new.and(*old) });
            continue;
        }
        let stem = name.strip_prefix(BRANCHES).and_then(|short| short.rsplit('/').next());
        let other = stem.filter(|_| new.is_some()).and_then(|it| other_branch(agent, refs, it));
        let is_free = |other: &String| {
            commands.iter().all(|it| it.name != *other)
                && refspecs.iter().all(|it| it.name != *other)
        };
        if let Some(other) = other.filter(is_free) {
            renames = true;
            refspecs.push(Refspec::plain(source, &other));
        }
    }
    let words = if renames { "Push it under an allowed name" } else { "To push the rest" };
    let command = command_line::git_push(agent.policy.require_signed_push, &[], &refspecs);
    (!refspecs.is_empty()).then(|| format!("{words}: {command}"))
}

fn notes_denial(Agent { mission, policy, .. }: &Agent, name: &str) -> Refusal {
    let allowed = match policy.git_notes() {
        [] => "no notes".to_owned(),
        patterns => format!("only {}", patterns.join(", ")),
    };
    Cause::Denied.because(format!(
        "Mission {} may not push to {name}: its policy's git_notes allows {allowed}. \
         Push without that ref, or ask an admin to add {:?} to git_notes.",
        mission.name,
        name.trim_start_matches(NOTES)
    ))
}

/// A branch that the mission may create and that is not protected, named after `stem` where a pattern leaves room.
fn other_branch(agent: &Agent, refs: &Refs, stem: &str) -> Option<String> {
    let (policy, default) = (&agent.policy, refs.default_branch().map(short_name));
    let named =
        |pattern: &String| format!("{BRANCHES}{}", pattern.replace("**", "*").replace('*', stem));
    policy.branches().iter().map(named).find(|name| {
        policy.may_push(name, default)
            && !policy.is_protected(short_name(name), default)
            && pack_review::check_ref_name(name).is_ok()
    })
}

/// Where a rule keeps a push off a branch whatever it changes, the branch to propose it on instead.
pub(crate) fn propose_other_branch(
    agent: &Agent,
    refs: &Refs,
    report: &Report,
    stem: &str,
) -> Option<OtherBranch> {
    let stopped = report.updates.iter().find(|update| {
        update.name.starts_with(BRANCHES)
            && update.new.is_some()
            && report.remedy.stopped_refs.contains(&update.name)
    })?;
    Some(OtherBranch { name: other_branch(agent, refs, stem)?, instead_of: stopped.name.clone() })
}

/// git cannot keep a branch `a` beside a branch `a/b`. Better to say so now than after an approval.
pub(crate) fn check_name_conflicts(commands: &[Command], refs: &Refs) -> Result<(), Refusal> {
    for Command { name, .. } in commands.iter().filter(|it| it.old.is_none() && it.new.is_some()) {
        if let Some(other) = refs.in_the_way_of(name).next() {
            return Err(Cause::Invalid
                .because(format!("{name} cannot exist beside {other}. Push under another name.")));
        }
    }
    Ok(())
}

/// A report lists paths, so one that names a new file after a secret must not be kept either.
pub(crate) fn check_file_names(scanner: &Scanner, report: &Report) -> Result<(), Refusal> {
    for added in report.files.iter().filter(|file| file.old.is_none() && file.commit.is_some()) {
        let path = added.path.to_string();
        let masked = scanner.mask(&path);
        if masked != path {
            return Err(Cause::Denied.because(format!(
                "The name of the file {masked} holds a secret. Rename it in every commit that has it, and push again."
            )));
        }
    }
    Ok(())
}

pub(crate) fn denial(report: &Report) -> Refusal {
    let rules = BTreeSet::from_iter(enforced(report, Effect::Deny).map(|it| it.rule.as_str()));
    let rules = Vec::from_iter(rules).join(", ");
    Cause::Denied.because(format!("The mission's policy forbids this push ({rules})."))
}

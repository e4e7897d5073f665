//! Warnings about a valid policy file that probably does not do what its author meant.

use super::{
    Policy, Rule, RuleEffect, SECRETS, mission,
    patterns::Patterns,
    read::{PolicyFile, RuleTable},
    source::{self, Diagnostic, Source},
    values::Table,
};
use crate::{Action, Sign};

/// Checks `file`. `base` is the policy that the file extends, and `policy` is the result.
pub(super) fn check(
    base: &Policy,
    policy: &Policy,
    file: &PolicyFile,
    source: Source,
) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if file.extends.is_none() && policy.rule("workflows").is_none() {
        warnings.push(source.note(0..0,
            "without `extends`, only the `secrets` rule is inherited, so workflow changes land unreviewed; \
             add `extends = \"guarded\"`",
        ));
    }
    if let Some(list) = &file.protected
        && !policy.protected.has_default_branch()
        && !policy.protected.texts().iter().any(|text| text == "**")
    {
        warnings.push(source.note(
            list.span(),
            "`protected` replaces the inherited list and lacks \"@default\"; add it",
        ));
    }
    for item in file.branches.iter().chain(&file.tags).flat_map(|list| list.get_ref()) {
        if mission::is_misspelt_in(&item.get_ref().0) {
            warnings.push(
                source.note(item.span(), "for the mission's name, write exactly `{mission}`"),
            );
        }
    }
    if let Some(time) = &file.hold_for
        && source.written(time.span()).split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M")
    {
        warnings.push(source.note(
            time.span(),
            "`M` in `hold_for` is read as minutes; write `min` for minutes, or `months`",
        ));
    }
    if let Some(table) = &file.ci {
        warnings.extend(ci_fault(policy).map(|fault| source.note(table.span(), fault)));
    }
    for (name, table) in file.rules_in_file_order() {
        let Some(rule) = policy.rule(name) else { continue };
        let (span, Table(table)) = (table.span(), table.get_ref());
        let faults = [
            effect_fault(base, name, table, rule),
            never_fires(rule),
            unprotected_branch(policy, rule),
        ];
        for fault in faults.into_iter().flatten() {
            warnings.push(source.note(span.clone(), format!("rule `{name}` {fault}")));
        }
        for item in table.paths.iter().chain(&table.except_paths).flat_map(|list| list.get_ref()) {
            let fault = narrow_pattern(item.get_ref().0.trim());
            warnings.extend(fault.map(|fault| source.note(item.span(), fault)));
        }
    }
    warnings
}

fn ci_fault(policy: &Policy) -> Option<&'static str> {
    let is_used = policy.reads_workflows() || policy.signs().contains(&Sign::WorkflowGain);
    let matches_all = |list: &Option<Patterns>| {
        list.iter().flat_map(Patterns::texts).any(|it| it.trim_matches('*').is_empty())
    };
    if !is_used {
        Some(
            "`[ci]` does nothing, because no rule that is on finds `ci-reach`, `ci-runs-project` or `workflow-gain`",
        )
    } else if matches_all(&policy.ci.harmless_secrets) {
        Some(
            "`harmless_secrets` matches every secret, so none makes a job exposed; list the harmless ones",
        )
    } else {
        None
    }
}

/// The suffix "; did you mean …?" if `name` may be a misspelling of a rule in `base`, or else nothing.
pub(super) fn similar_rule(base: &Policy, name: &str) -> String {
    let nearest = source::nearest(name, base.rules().map(|(name, _)| name));
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

fn effect_fault(base: &Policy, name: &str, table: &RuleTable, rule: &Rule) -> Option<String> {
    let when = &rule.when;
    let unconditional =
        !(when.about_refs() || when.about_changes() || when.about_commits() || when.over.is_some());
    let is_expansion = table.reason.is_some() && table.approvals.is_some();
    Some(match (base.rule(name).map(|inherited| inherited.written_effect()), rule.written_effect()) {
        // The output of `policy show` spells out the rules that are off.
        (None, RuleEffect::Allow) if is_expansion && base.rules.len() == 1 => return None,
        (None, RuleEffect::Allow) => format!(
            "does nothing: `allow` only switches an inherited rule off, and exempts nothing from other rules \
             (`except_paths` does){}",
            similar_rule(base, name)
        ),
        (Some(RuleEffect::Allow), RuleEffect::Allow) => {
            "does nothing: it is off (`allow`) in the extended policy too".into()
        }
        (Some(_), RuleEffect::Allow) if name == SECRETS => {
            "is off, so credentials reach the forge; a reviewer can waive a single finding instead"
                .into()
        }
        (Some(_), RuleEffect::Allow) if table.paths.is_some() => {
            "is switched off for every path by `allow`; to exempt some, use `except_paths`".into()
        }
        (None, _) if unconditional => {
            format!("has no condition, so it fires on every push{}", similar_rule(base, name))
        }
        (_, RuleEffect::Deny) if table.reviewers.is_some() => {
            "denies, so its `reviewers` are never asked; use `effect = \"ask\"`".into()
        }
        (_, RuleEffect::Warn) if table.reviewers.is_some() => {
            "only warns, so its `reviewers` are never asked; use `effect = \"ask\"`".into()
        }
        (Some(_), _) if base.rule(name).is_some_and(|it| table.stands_apart_from(name, it)) => {
            "selects files of its own, so it replaces the preset's rule and looks for no sign; give it another name, \
             or add the preset's `finds` to narrow that rule"
                .into()
        }
        _ => return None,
    })
}

pub(super) fn never_fires(rule: &Rule) -> Option<String> {
    let when = &rule.when;
    let all_empty = |lists: &[&Option<Patterns>]| {
        let mut given = lists.iter().copied().flatten().peekable();
        given.peek().is_some() && given.all(|list| list.texts().is_empty())
    };
    let no_branches = (when.tags.is_some() || when.git_notes.is_some()) && when.branches.is_none();
    let only_tags = no_branches && when.git_notes.is_none();
    let cause = if all_empty(&[&when.paths, &when.link_paths, &when.submodule_paths])
        || all_empty(&[&when.branches, &when.tags, &when.git_notes])
        || all_empty(&[&when.authors])
        || when.actions.as_ref().is_some_and(Vec::is_empty)
        || when.finds.as_ref().is_some_and(Vec::is_empty)
    {
        "an empty list matches nothing"
    } else if no_branches && (when.protected == Some(true) || when.own == Some(true)) {
        "only branches are protected or the mission's own"
    } else if only_tags && when.actions.as_deref() == Some(&[Action::Update]) {
        "moving a tag is the action `force`"
    } else {
        return None;
    };
    Some(format!("can never fire: {cause}"))
}

fn unprotected_branch(policy: &Policy, rule: &Rule) -> Option<String> {
    if rule.written_effect() == RuleEffect::Allow
        || !(rule.when.names_paths() || rule.when.finds.is_some())
        || rule.when.protected == Some(true)
    {
        return None;
    }
    let is_unprotected =
        |branch: &&String| *branch != "**" && !policy.protected.matches_name(branch);
    let branch = rule.when.branches.as_ref()?.texts().iter().find(is_unprotected)?;
    Some(format!(
        "checks paths on {branch:?}, which `protected` does not name, so a change can get there unseen by way of \
         another branch; add it to `protected`"
    ))
}

/// Warns of a pattern that matches fewer paths in a policy than it would in `.gitignore`.
fn narrow_pattern(text: &str) -> Option<String> {
    let last = text.rsplit('/').next()?;
    let folder_like = last
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte));
    if text.starts_with("*.") && !text.contains('/') {
        Some(format!(
            "{text:?} matches only in the top folder; write \"**/{text}\" for all folders, or \"/{text}\" if you mean that"
        ))
    } else if folder_like && !last.is_empty() && !text.starts_with('/') {
        Some(format!(
            "{text:?} matches only a file; write \"{text}/**\" for a folder, or \"/{text}\" if you mean that"
        ))
    } else {
        None
    }
}

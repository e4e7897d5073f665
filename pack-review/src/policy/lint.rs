//! Warnings about a valid policy file that probably does not do what its author meant.

use super::{
    Policy, Rule, SECRETS,
    patterns::Patterns,
    source::{self, Diagnostic, Field},
};
use crate::{Action, Effect};

/// Checks what the file at `root` says; `base` is what it extends, and `policy` the result.
pub(super) fn check(base: &Policy, policy: &Policy, root: Field) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if root.get("extends").is_none() && policy.rule("workflows").is_none() {
        warnings.push(root.note(
            "without `extends`, only the `secrets` rule is inherited, so workflow changes land unreviewed; \
             add `extends = \"guarded\"`",
        ));
    }
    if let Some(field) = root.get("protected")
        && !policy.protected.has_default_branch()
        && !policy.protected.texts().iter().any(|text| text == "**")
    {
        warnings.push(
            field.note("`protected` replaces the inherited list and lacks \"@default\"; add it"),
        );
    }
    for table in root.get("rules").and_then(|rules| rules.entries().ok()).unwrap_or_default() {
        let Some(rule) = policy.rule(table.key) else { continue };
        let faults =
            [effect_fault(base, table, rule), never_fires(rule), unprotected_branch(policy, rule)];
        warnings.extend(
            faults
                .into_iter()
                .flatten()
                .map(|fault| table.note(format!("rule `{}` {fault}", table.key))),
        );
        for list in ["paths", "except_paths"].into_iter().filter_map(|key| table.get(key)) {
            warnings
                .extend(list.items().unwrap_or_default().into_iter().filter_map(narrow_pattern));
        }
    }
    warnings
}

/// Ends a message about a new rule that may be a misspelling of an inherited one.
pub(super) fn similar_rule(base: &Policy, name: &str) -> String {
    let nearest = source::nearest(name, base.rules().map(|(name, _)| name));
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

fn effect_fault(base: &Policy, table: Field, rule: &Rule) -> Option<String> {
    let when = &rule.when;
    let unconditional =
        !(when.about_refs() || when.about_changes() || when.about_commits() || when.over.is_some());
    let is_expansion = table.get("reason").is_some() && table.get("approvals").is_some();
    Some(match (base.rule(table.key).map(|inherited| inherited.effect), rule.effect) {
        // The output of `policy show` spells out the rules that are off.
        (None, Effect::Allow) if is_expansion && base.rules.len() == 1 => return None,
        (None, Effect::Allow) => format!(
            "does nothing: `allow` only switches an inherited rule off, and exempts nothing from other rules \
             (`except_paths` does){}",
            similar_rule(base, table.key)
        ),
        (Some(Effect::Allow), Effect::Allow) => {
            "does nothing: it is off (`allow`) in the extended policy too".into()
        }
        (Some(_), Effect::Allow) if table.key == SECRETS => {
            "is off, so credentials reach GitHub; a reviewer can waive a single finding instead"
                .into()
        }
        (Some(_), Effect::Allow) if table.get("paths").is_some() => {
            "is switched off for every path by `allow`; to exempt some, use `except_paths`".into()
        }
        (None, _) if unconditional => {
            format!("has no condition, so it fires on every push{}", similar_rule(base, table.key))
        }
        (_, Effect::Deny) if table.get("reviewers").is_some() => {
            "denies, so its `reviewers` are never asked; use `effect = \"ask\"`".into()
        }
        _ => return None,
    })
}

fn never_fires(rule: &Rule) -> Option<String> {
    let when = &rule.when;
    let all_empty = |lists: &[&Option<Patterns>]| {
        let mut given = lists.iter().copied().flatten().peekable();
        given.peek().is_some() && given.all(|list| list.texts().is_empty())
    };
    let only_tags = when.tags.is_some() && when.branches.is_none();
    let cause = if all_empty(&[&when.paths, &when.link_paths, &when.submodule_paths])
        || all_empty(&[&when.branches, &when.tags])
        || all_empty(&[&when.authors])
        || when.actions.as_ref().is_some_and(Vec::is_empty)
    {
        "an empty list matches nothing"
    } else if only_tags && (when.protected == Some(true) || when.own == Some(true)) {
        "only branches are protected or the mission's own"
    } else if only_tags && when.actions.as_deref() == Some(&[Action::Update]) {
        "moving a tag is the action `force`"
    } else {
        return None;
    };
    Some(format!("can never fire: {cause}"))
}

fn unprotected_branch(policy: &Policy, rule: &Rule) -> Option<String> {
    if rule.effect == Effect::Allow || !rule.when.names_paths() || rule.when.protected == Some(true)
    {
        return None;
    }
    let is_open = |branch: &&String| *branch != "**" && !policy.protected.matches_name(branch);
    let branch = rule.when.branches.as_ref()?.texts().iter().find(is_open)?;
    Some(format!(
        "checks paths on {branch:?}, which `protected` does not name, so a change can get there unseen by way of \
         another branch; add it to `protected`"
    ))
}

/// Patterns that mean more in `.gitignore` than they do here.
fn narrow_pattern(item: Field) -> Option<Diagnostic> {
    let text = item.raw().ok()?.trim();
    let last = text.rsplit('/').next()?;
    let folder_like = last
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte));
    if text.starts_with("*.") && !text.contains('/') {
        Some(item.note(format!(
            "{text:?} matches only in the top folder; write \"**/{text}\" for all folders, or \"/{text}\" if you mean that"
        )))
    } else if folder_like && !last.is_empty() && !text.starts_with('/') {
        Some(item.note(format!(
            "{text:?} matches only a file; write \"{text}/**\" for a folder, or \"/{text}\" if you mean that"
        )))
    } else {
        None
    }
}

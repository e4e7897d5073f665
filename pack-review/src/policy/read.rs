//! Lays the keys of one file over the policy that it extends.

use std::time::Duration;

use regex::bytes::{Regex, RegexBuilder};

use super::{
    HoldAt, Limits, Mode, Policy, Rule, SIGNED_COMMITS,
    patterns::{self, Patterns, Subject},
    rule::{Conditions, Over},
    source::{Field, PolicyError, Result},
};
use crate::{Action, Effect};

pub(super) const EFFECTS: &[Effect] = &[Effect::Allow, Effect::Ask, Effect::Deny];
pub(super) const ACTIONS: &[Action] =
    &[Action::Create, Action::Update, Action::Force, Action::Delete];

const MAX_RULES: usize = 200;
const MAX_HOLD: Duration = Duration::from_secs(365 * 24 * 3600);

#[rustfmt::skip]
const POLICY_KEYS: &[&str] = &[
    "extends", "mode", "branches", "tags", "protected", "hold_for", "hold_at", "lfs", "require_signed_push",
    "require_signed_commits", "creator_may_approve", "limits", "rules",
];
#[rustfmt::skip]
const LIMIT_KEYS: &[&str] = &[
    "commits", "paths", "file_size", "pushes_per_minute", "pushes_per_day", "pack_size", "lfs_file_size",
    "lfs_bytes_per_day",
];
#[rustfmt::skip]
const RULE_KEYS: &[&str] = &[
    "effect", "reason", "reviewers", "approvals", "slack_channel", "branches", "tags", "actions", "protected", "own",
    "paths", "link_paths", "submodule_paths", "except_paths", "larger_than", "binary", "added_text", "secret",
    "message", "except_message", "authors", "except_authors", "over",
];

pub(super) fn apply(policy: &mut Policy, root: Field) -> Result<()> {
    for field in root.entries()? {
        match field.key {
            "extends" => {}
            "mode" => policy.mode = field.choice(&[Mode::Enforce, Mode::Observe], Mode::as_str)?,
            "branches" => policy.branches = globs(field, Subject::Branch)?,
            "tags" => policy.tags = globs(field, Subject::Tag)?,
            "protected" => policy.protected = globs(field, Subject::Branch)?,
            "hold_for" => policy.hold_for = hold_time(field)?,
            "hold_at" => {
                policy.hold_at = field.choice(&[HoldAt::Github, HoldAt::Gateway], HoldAt::as_str)?
            }
            "lfs" => policy.lfs = field.flag()?,
            "require_signed_push" => policy.require_signed_push = field.flag()?,
            "require_signed_commits" => policy.require_signed_commits = field.flag()?,
            "creator_may_approve" => policy.creator_may_approve = field.flag()?,
            "limits" => field
                .entries()?
                .into_iter()
                .try_for_each(|limit| set_limit(&mut policy.limits, limit))?,
            "rules" => {
                field.entries()?.into_iter().try_for_each(|rule| apply_rule(policy, rule))?
            }
            _ => return Err(field.unknown(POLICY_KEYS)),
        }
    }
    Ok(())
}

fn set_limit(limits: &mut Limits, field: Field) -> Result<()> {
    match field.key {
        "commits" => limits.commits = field.count()?,
        "paths" => limits.paths = field.count()?,
        "file_size" => limits.file_size = field.size()?,
        "pushes_per_minute" => limits.pushes_per_minute = field.count()?,
        "pushes_per_day" => limits.pushes_per_day = field.count()?,
        "pack_size" => limits.pack_size = Some(field.size()?),
        "lfs_file_size" => limits.lfs_file_size = field.size()?,
        "lfs_bytes_per_day" => limits.lfs_bytes_per_day = field.size()?,
        _ => return Err(unknown_in_table(field, LIMIT_KEYS)),
    }
    Ok(())
}

fn apply_rule(policy: &mut Policy, table: Field) -> Result<()> {
    let name = table.key;
    let fields = table.entries()?;
    let inherited = policy.rules.remove(name);
    let is_new = inherited.is_none();
    if is_new {
        check_new_name(policy, table)?;
    }
    let mut rule = inherited.unwrap_or_else(|| Rule {
        effect: Effect::Allow,
        reason: format!("The policy's rule `{name}` applies to this push."),
        reviewers: Vec::new(),
        approvals: 1,
        slack_channel: None,
        when: Conditions::default(),
    });
    fields.into_iter().try_for_each(|field| set_rule_field(&mut rule, field))?;
    if is_new && table.get("effect").is_none() {
        let hint = super::lint::similar_rule(policy, name);
        return Err(table.error(format!(
            "the new rule `{name}` needs `effect = \"ask\"` or `effect = \"deny\"`{hint}"
        )));
    }
    policy.rules.insert(name.to_owned(), rule);
    Ok(())
}

fn check_new_name(policy: &Policy, table: Field) -> Result<()> {
    let name = table.key;
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let same =
        |other: &&String| other.replace('_', "-").eq_ignore_ascii_case(&name.replace('_', "-"));
    Err(table.error(if !plain || !(1..=64).contains(&name.len()) {
        format!("the rule name {name:?} must be 1 to 64 letters, digits, `-` or `_`")
    } else if let Some(other) = policy.rules.keys().find(same) {
        format!("the rule `{name}` is spelled almost like another; did you mean `{other}`?")
    } else if name == SIGNED_COMMITS {
        format!("the name `{name}` is taken; set `require_signed_commits` instead")
    } else if policy.rules.len() >= MAX_RULES {
        format!("a policy has at most {MAX_RULES} rules; one rule can list many paths")
    } else {
        return Ok(());
    }))
}

fn set_rule_field(rule: &mut Rule, field: Field) -> Result<()> {
    let when = &mut rule.when;
    match field.key {
        "effect" => rule.effect = field.choice(EFFECTS, Effect::as_str)?,
        "reason" => rule.reason = field.text()?,
        "reviewers" => rule.reviewers = field.list(Field::text)?,
        "approvals" => match field.count()? {
            count @ 1..=100 => rule.approvals = count as u32,
            _ => {
                return Err(field
                    .error("`approvals` must be from 1 to 100; `effect = \"allow\"` asks nobody"));
            }
        },
        "slack_channel" => rule.slack_channel = Some(field.text()?),
        "branches" => when.branches = Some(globs(field, Subject::RuleBranch)?),
        "tags" => when.tags = Some(globs(field, Subject::Tag)?),
        "actions" => when.actions = Some(field.list(|item| item.choice(ACTIONS, Action::as_str))?),
        "protected" => when.protected = Some(field.flag()?),
        "own" => when.own = Some(field.flag()?),
        "paths" => when.paths = Some(globs(field, Subject::Path)?),
        "link_paths" => when.link_paths = Some(globs(field, Subject::Path)?),
        "submodule_paths" => when.submodule_paths = Some(globs(field, Subject::Path)?),
        "except_paths" => when.except_paths = Some(globs(field, Subject::Path)?),
        "larger_than" => when.larger_than = Some(field.size()?),
        "binary" => when.binary = Some(field.flag()?),
        "added_text" => when.added_text = Some(regex(field)?),
        "secret" if field.flag()? => when.secret = true,
        "secret" => {
            return Err(
                field.error("`secret` can only be true; `effect = \"allow\"` switches a rule off")
            );
        }
        "message" => when.message = Some(regex(field)?),
        "except_message" => when.except_message = Some(regex(field)?),
        "authors" => when.authors = Some(globs(field, Subject::Address)?),
        "except_authors" => when.except_authors = Some(globs(field, Subject::Address)?),
        "over" => when.over = Some(over(field)?),
        _ => return Err(unknown_in_table(field, RULE_KEYS)),
    }
    Ok(())
}

/// A setting typed at the end of a file lands in the last table, which is rarely obvious.
fn unknown_in_table(field: Field, known: &[&str]) -> PolicyError {
    if POLICY_KEYS.contains(&field.key) {
        return field.error(format!(
            "`{}` belongs at the top of the file, above the first [table]",
            field.key
        ));
    }
    field.unknown(known)
}

fn over(table: Field) -> Result<Over> {
    table.only(&["paths", "commits"])?;
    let over = Over {
        paths: table.optional("paths", Field::count)?,
        commits: table.optional("commits", Field::count)?,
    };
    over.paths
        .or(over.commits)
        .map(|_| over)
        .ok_or_else(|| table.error("`over` needs `paths`, `commits` or both"))
}

fn globs(field: Field, subject: Subject) -> Result<Patterns> {
    let texts = field
        .list(|item| patterns::tidy(item.pattern()?, subject).map_err(|fault| item.error(fault)))?;
    Patterns::new(texts, subject).map_err(|fault| field.error(fault))
}

fn regex(field: Field) -> Result<Regex> {
    let text = field.pattern()?;
    if text.is_empty() {
        return Err(field.error(format!("`{}` is empty, so it would match everything", field.key)));
    }
    if text.contains('\u{8}') {
        return Err(field.error(
            "in double quotes, `\\b` is a backspace; put the regular expression in single quotes",
        ));
    }
    RegexBuilder::new(text).size_limit(2 << 20).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        field.error(format!("`{}` is not a valid regular expression: {cause}", field.key))
    })
}

fn hold_time(field: Field) -> Result<Duration> {
    // In lower case, so that "30M" is minutes and not months.
    let time = field
        .raw()
        .ok()
        .and_then(|text| humantime::parse_duration(&text.trim().to_lowercase()).ok());
    time.filter(|time| !time.is_zero() && *time <= MAX_HOLD).ok_or_else(|| {
        field.error(
            "`hold_for` must be a time of at most 365 days, such as \"30m\", \"72h\" or \"7d\"",
        )
    })
}

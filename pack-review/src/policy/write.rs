//! The expanded form of a policy, in which missions store it.
//!
//! Stored policies are compared as text, so the output for a given policy must never change.

use std::time::Duration;

use bytesize::{GB, GIB, KIB, MB, MIB};
use regex::bytes::Regex;
use toml_edit::{Array, DocumentMut, Item, Table, Value};

use super::{Policy, Rule, patterns::Patterns};
use crate::{Action, Sign};

const LINE_WIDTH: usize = 100;

/// Adds the named fields of `$from` to `$table`, converted by `$convert`. A field that is `None` is left out.
macro_rules! put {
    ($table:expr, $from:expr, [$($field:ident),*], |$value:ident: $type:ty| $convert:expr) => {
        $(if let Some($value) = Option::<$type>::from($from.$field.clone()) {
            insert(&mut $table, stringify!($field), $convert);
        })*
    };
}

impl Policy {
    /// The policy with everything spelled out and no `extends`. [`Policy::parse`] reads it back unchanged.
    pub fn to_toml(&self) -> String {
        let (mut top, mut limits) = (Table::new(), Table::new());
        insert(&mut top, "mode", self.mode.as_str());
        put!(top, self, [branches, tags, git_notes, protected], |it: Patterns| list(it.texts()));
        insert(&mut top, "hold_for", duration(self.hold_for));
        insert(&mut top, "hold_at", self.hold_at.as_str());
        put!(top, self, [lfs, require_signed_push, require_signed_commits], |it: bool| it);
        put!(top, self, [creator_may_approve], |it: bool| it);
        put!(top, self, [tools], |it: Vec<String>| list(&it));
        put!(limits, self.limits, [commits, paths], |it: u64| count(it));
        put!(limits, self.limits, [file_size, pack_size], |it: u64| size(it));
        put!(limits, self.limits, [pushes_per_minute, pushes_per_day], |it: u64| count(it));
        put!(limits, self.limits, [lfs_file_size, lfs_bytes_per_day], |it: u64| size(it));
        let mut rules = Table::from_iter(self.rules().map(|(name, rule)| (name, rule_table(rule))));
        rules.set_implicit(true);
        let mut ci = Table::new();
        ci.set_implicit(true);
        if self.ci.default_token_writes() {
            insert(&mut ci, "default_token", self.ci.default_token.as_str());
        }
        put!(ci, self.ci, [harmless_secrets, gated_environments], |it: Patterns| list(it.texts()));
        top.extend([("limits", limits), ("ci", ci), ("rules", rules)]);
        DocumentMut::from(top).to_string()
    }
}

fn rule_table(rule: &Rule) -> Item {
    let (mut table, when) = (Table::new(), &rule.when);
    insert(&mut table, "effect", rule.written_effect().as_str());
    insert(&mut table, "reason", text(&rule.reason));
    if !rule.reviewers.is_empty() {
        insert(&mut table, "reviewers", list(&rule.reviewers));
    }
    insert(&mut table, "approvals", count(rule.approvals.into()));
    put!(table, rule, [slack_channel], |it: String| text(&it));
    put!(table, when, [branches, tags, git_notes], |it: Patterns| list(it.texts()));
    put!(table, when, [actions], |it: Vec<Action>| Array::from_iter(it.iter().map(|a| a.as_str())));
    put!(table, when, [protected, own], |it: bool| it);
    put!(table, when, [paths, link_paths], |it: Patterns| list(it.texts()));
    put!(table, when, [submodule_paths, except_paths], |it: Patterns| list(it.texts()));
    put!(table, when, [larger_than], |it: u64| size(it));
    put!(table, when, [binary], |it: bool| it);
    table.extend(when.secret.then_some(("secret", true)));
    put!(table, when, [finds], |it: Vec<Sign>| Array::from_iter(it.iter().map(|s| s.as_str())));
    put!(table, when, [added_text, message, except_message], |it: Regex| text(it.as_str()));
    put!(table, when, [authors, except_authors], |it: Patterns| list(it.texts()));
    if let Some(over) = when.over {
        let mut counts = Table::new();
        put!(counts, over, [paths, commits], |it: u64| count(it));
        insert(&mut table, "over", counts.into_inline_table());
    }
    table.into()
}

/// A list that does not fit on its key's line gets one line for each item.
fn insert(table: &mut Table, key: &str, value: impl Into<Value>) {
    let mut value = value.into();
    if let Value::Array(list) = &mut value
        && key.len() + list.to_string().len() > LINE_WIDTH
    {
        list.iter_mut().for_each(|item| item.decor_mut().set_prefix("\n    "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
    table.insert(key, value.into());
}

fn list(items: &[String]) -> Array {
    items.iter().map(|item| text(item)).collect()
}

/// TOML's integers are signed, so a number that no file could have set is written as the largest one.
fn count(number: u64) -> Value {
    i64::try_from(number).unwrap_or(i64::MAX).into()
}

/// Uses the largest unit that keeps the size exact.
fn size(bytes: u64) -> Value {
    let units = [("GiB", GIB), ("MiB", MIB), ("GB", GB), ("MB", MB), ("KiB", KIB)];
    let unit = units.into_iter().find(|(_, unit)| bytes.is_multiple_of(*unit));
    unit.map_or_else(|| count(bytes), |(name, unit)| format!("{}{name}", bytes / unit).into())
}

fn duration(time: Duration) -> Value {
    match time.as_nanos() % Duration::from_hours(1).as_nanos() {
        0 => format!("{}h", time.as_secs() / 3600).into(),
        _ => text(&humantime::format_duration(time).to_string()),
    }
}

/// A TOML string on one line, in which nothing is invisible or could steer a terminal.
fn text(text: &str) -> Value {
    let is_plain = |c: char| c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
    if text.chars().all(is_plain) {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if is_plain(c) => c.to_string(),
        ..='\u{ffff}' => format!("\\u{:04X}", u32::from(c)),
        _ => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", String::from_iter(escaped)).parse().unwrap_or_else(|_| text.into())
}

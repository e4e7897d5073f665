//! Reads an operator's rules from a file in the gitleaks format.
//!
//! Only allowlists on the matched text apply. A pusher chooses the path, the commit and the rest of
//! the line, so allowlists on those are ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::rule::{LazyRegex, SecretRule};

const MAX_TEXT: usize = 1 << 20;
const UNUSED_RULE_KEYS: &[&str] = &["description", "tags", "required", "skipReport"];

/// Why a file of secret rules cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SecretRulesError(String);

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    extend: BTreeMap<String, IgnoredAny>,
    rules: Vec<FileRule>,
    allowlist: Option<Allowlist>,
    allowlists: Vec<Allowlist>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FileRule {
    id: String,
    regex: Option<String>,
    secret_group: usize,
    entropy: f64,
    keywords: Vec<String>,
    path: Option<String>,
    allowlist: Option<Allowlist>,
    allowlists: Vec<Allowlist>,
    #[serde(flatten)]
    other: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allowlist {
    condition: String,
    regex_target: String,
    regexes: Vec<String>,
    stopwords: Vec<String>,
    paths: Vec<String>,
    commits: Vec<String>,
    target_rules: Vec<String>,
}

pub(super) fn rules(text: &str) -> Result<Vec<SecretRule>, SecretRulesError> {
    let fail = |message: &str| Err(SecretRulesError(message.to_owned()));
    if text.len() > MAX_TEXT {
        return fail("the file is larger than 1 MiB");
    }
    let file: File = toml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        SecretRulesError(format!("not a gitleaks file: {}", error.to_string().trim_end()))
    })?;
    if file.extend.contains_key("path") || file.extend.contains_key("url") {
        return fail("`[extend]` cannot load another file; copy its rules into this one");
    }
    if file.rules.is_empty() {
        return fail("the file has no `[[rules]]`");
    }
    let mut rules = Vec::new();
    for (number, rule) in (1..).zip(&file.rules) {
        let shared = file.allowlist.iter().chain(&file.allowlists);
        let shared = shared
            .filter(|list| list.target_rules.is_empty() || list.target_rules.contains(&rule.id));
        let converted = convert(rule, rule.allowlist.iter().chain(&rule.allowlists).chain(shared));
        rules.push(
            converted.map_err(|fault| {
                SecretRulesError(format!("rule {number} ({:?}) {fault}", rule.id))
            })?,
        );
    }
    Ok(rules)
}

fn convert<'a>(
    written: &FileRule,
    allowlists: impl Iterator<Item = &'a Allowlist>,
) -> Result<SecretRule, String> {
    if let Some(key) = written.other.keys().find(|key| !UNUSED_RULE_KEYS.contains(&key.as_str())) {
        return Err(format!("has the unknown key {key:?}; check its spelling and letter case"));
    }
    let id = written.id.trim();
    if id.is_empty() || id.len() > 100 || id.contains(char::is_control) {
        return Err("needs an `id` of at most 100 plain characters".to_owned());
    }
    if written.regex.is_none() && written.path.is_none() {
        return Err("needs a `regex` or a `path`".to_owned());
    }
    let regex = written.regex.as_deref().map(checked).transpose()?;
    if written.secret_group > regex.as_ref().map_or(0, |(_, groups)| *groups) {
        return Err(format!(
            "has `secretGroup = {}`, but its regex has no such group",
            written.secret_group
        ));
    }
    let mut rule = SecretRule {
        id: id.to_owned(),
        keywords: words(&written.keywords).collect(),
        regex: regex.map(|(regex, _)| regex),
        group: written.secret_group,
        entropy: written.entropy,
        path: written.path.as_deref().map(checked).transpose()?.map(|(regex, _)| regex),
        ..SecretRule::default()
    };
    for list in allowlists {
        allow(&mut rule, list)?;
    }
    Ok(rule)
}

fn allow(rule: &mut SecretRule, list: &Allowlist) -> Result<(), String> {
    let parts = [&list.regexes, &list.stopwords, &list.paths, &list.commits];
    let needs_all = matches!(list.condition.trim().to_lowercase().as_str(), "and" | "&&");
    if needs_all && parts.iter().filter(|part| !part.is_empty()).count() > 1 {
        return Ok(());
    }
    rule.stopwords.extend(words(&list.stopwords));
    let into = match list.regex_target.trim().to_lowercase().as_str() {
        "" | "secret" => &mut rule.allowed_values,
        "match" => &mut rule.allowed_matches,
        "line" => return Ok(()),
        other => {
            return Err(format!("has `regexTarget = {other:?}`; expected secret, match or line"));
        }
    };
    for text in &list.regexes {
        into.push(checked(text)?.0);
    }
    Ok(())
}

fn words(list: &[String]) -> impl Iterator<Item = String> {
    list.iter().map(|word| word.trim().to_ascii_lowercase()).filter(|word| !word.is_empty())
}

fn checked(text: &str) -> Result<(LazyRegex, usize), String> {
    LazyRegex::checked(text).map_err(|error| format!("has a regex that cannot be used: {error}"))
}

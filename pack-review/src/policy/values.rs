//! The types of the values in policy and cases files. Each is checked as it is deserialized.

use std::{fmt, marker::PhantomData, time::Duration};

use bytesize::ByteSize;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, de};
use toml::Value;

use super::{HoldAt, Mode, RuleEffect, ci::DefaultToken, rule::Over, source::suggest};
use crate::{Action, RepoPath, Sign};

/// Defines newtypes whose deserializer reads an `$input` and passes it through `$check`.
/// In an error message, `Source::parse` replaces a leading `{key}` by the name of the key.
macro_rules! checked_types {
    ($($name:ident($output:ty) = |$value:ident: $input:ty| $check:expr;)*) => {$(
        pub(super) struct $name(pub $output);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                // Inside a derived newtype, an error gets the line of the list item, not of the list.
                #[derive(Deserialize)]
                struct Item(#[serde(deserialize_with = "read")] $output);
                fn read<'de, D: Deserializer<'de>>(input: D) -> Result<$output, D::Error> {
                    let $value = <$input>::deserialize(input)?;
                    $check.map_err(de::Error::custom)
                }
                Item::deserialize(input).map(|item| Self(item.0))
            }
        }
    )*};
}

checked_types! {
    Text(String) = |text: String| match text.trim() {
        "" => Err("{key} must be text that is not empty"),
        text if text.len() > 1000 => Err("{key} must be at most 1,000 bytes long"),
        text => Ok(text.to_owned()),
    };
    Count(u64) = |number: i64| u64::try_from(number)
        .map_err(|_| "{key} must be a whole number, zero or more, without quotes");
    Approvals(u32) = |count: Count| u32::try_from(count.0).ok().filter(|n| (1..=100).contains(n))
        .ok_or("{key} must be from 1 to 100; `effect = \"allow\"` asks nobody");
    OnlyTrue(bool) = |flag: bool| flag.then_some(true)
        .ok_or("{key} can only be true; `effect = \"allow\"` switches a rule off");
    Size(u64) = |value: Value| size(&value).ok_or("{key} must be a size below 1PiB, such as \"100MiB\"");
    HoldTime(Duration) = |value: Value| hold_time(&value)
        .ok_or("{key} must be a time of at most 365 days, such as \"30m\", \"72h\" or \"7d\"");
    // Text copied from a web page may bring characters that would stop a pattern from matching.
    PatternText(String) = |text: String| match text.contains(['\u{a0}', '\u{200b}', '\u{202f}', '\u{feff}']) {
        true => Err(format!("{text:?} has a no-break or zero-width space; type it again")),
        false => Ok(text),
    };
    ToolPattern(String) = |text: Text| super::tools::pattern(&text.0);
    FilePath(RepoPath) = |text: Text| file_path(&text.0);
    RegexText(Regex) = |text: PatternText| regex(&text.0);
    ModeName(Mode) = |name: String| choice(&name, &[Mode::Enforce, Mode::Observe], Mode::as_str);
    HoldAtName(HoldAt) = |name: String| choice(&name, &[HoldAt::Github, HoldAt::Gateway], HoldAt::as_str);
    EffectName(RuleEffect) = |name: String|
        choice(&name, &[RuleEffect::Allow, RuleEffect::Warn, RuleEffect::Ask, RuleEffect::Deny], RuleEffect::as_str);
    SignName(Sign) = |name: String| choice(&name, &Sign::ALL, Sign::as_str);
    TokenName(DefaultToken) = |name: String|
        choice(&name, &[DefaultToken::Read, DefaultToken::Write], DefaultToken::as_str);
    ActionName(Action) = |name: String|
        choice(&name, &[Action::Create, Action::Update, Action::Force, Action::Delete], Action::as_str);
    OverCounts(Over) = |table: Table<OverTable>| match table.0 {
        OverTable { paths: None, commits: None } => Err("{key} needs `paths`, `commits` or both"),
        OverTable { paths, commits } => Ok(Over { paths: paths.map(|n| n.0), commits: commits.map(|n| n.0) }),
    };
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OverTable {
    paths: Option<Count>,
    commits: Option<Count>,
}

fn size(value: &Value) -> Option<u64> {
    let bytes = match value {
        Value::String(text) => text.trim().parse::<ByteSize>().ok()?.as_u64(),
        _ => u64::try_from(value.as_integer()?).ok()?,
    };
    (bytes < 1 << 50).then_some(bytes)
}

fn hold_time(value: &Value) -> Option<Duration> {
    // In lower case, so that "30M" is minutes and not months.
    let time = humantime::parse_duration(&value.as_str()?.trim().to_lowercase()).ok()?;
    (!time.is_zero() && time <= Duration::from_hours(365 * 24)).then_some(time)
}

fn file_path(text: &str) -> Result<RepoPath, String> {
    let path = text.trim_start_matches("./").trim_start_matches('/');
    if path.is_empty() || path.ends_with('/') || path.contains(['\\', '*']) {
        return Err(format!("{text:?} must be the path of one file, such as \"src/main.rs\""));
    }
    Ok(path.as_bytes().into())
}

fn regex(text: &str) -> Result<Regex, String> {
    if text.is_empty() {
        return Err("{key} is empty, so it would match everything".into());
    }
    if text.contains('\u{8}') {
        let fix = "put the regular expression in single quotes";
        return Err(format!("in double quotes, `\\b` is a backspace; {fix}"));
    }
    RegexBuilder::new(text).size_limit(2 << 20).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{{key}} is not a valid regular expression: {cause}")
    })
}

fn choice<T: Copy>(typed: &str, options: &[T], name: fn(T) -> &'static str) -> Result<T, String> {
    let (typed, names) = (typed.trim(), Vec::from_iter(options.iter().copied().map(name)));
    let found = options.iter().copied().find(|&option| name(option).eq_ignore_ascii_case(typed));
    found.ok_or_else(|| format!("{{key}} cannot be {typed:?}; {}", suggest(typed, &names)))
}

/// A struct that must be written as a table. A derived `Deserialize` alone also accepts a list.
pub(super) struct Table<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = T;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map")
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(map))
            }
        }
        input.deserialize_map(Visitor(PhantomData)).map(Self)
    }
}

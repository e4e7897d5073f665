//! Tells the key in a Firebase client's configuration, which is public by design, from Google's other API keys.
//!
//! The two have the same shape, so the name and the neighbouring settings decide:
//!
//! | The key's name | Is public if |
//! |---|---|
//! | A framework's prefix for public settings, then `FIREBASE_API_KEY` | Always |
//! | `apiKey` in any spelling, after any prefix | A setting that only a client has stands beside it, with the same prefix |
//! | `current_key` | The file is a `google-services.json`, as its `mobilesdk_app_id` shows |

use std::{ops::Range, sync::LazyLock};

use gix::bstr::{self, ByteSlice};
use regex::bytes::Regex;

use super::quoting::expand;
use crate::text::regex;

/// How far from the key, in bytes, its name may start, and its neighbours may be.
const NAME_WITHIN: usize = 256;
const NEIGHBOURS_WITHIN: usize = 8 << 10;

/// The prefixes of the variables that build tools put into a client, as `normalized` writes them.
const PUBLIC_PREFIXES: &[&str] = &[
    "expopublic",
    "gatsby",
    "nextpublic",
    "ngapp",
    "nuxtpublic",
    "public",
    "reactapp",
    "vite",
    "vueapp",
];

/// The name that the end of a text assigns to.
static KEY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(&expand(r"(?-u)(?:{escape}|^|[^\w.-])([\w.-]*?(?i:api[_.-]?key|current_key)){assign}\z"))
});
/// A name that is given a value, as in `name: `, `"name" = ` or `<key>name</key>`, or that is read as `env.NAME`.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    regex(&expand(
        r#"(?-u){escape}|([\w.-]+)(?:[\\"'`\]]|&quot;|[ \t])*(?:[:=]|</key>)|env\.(\w+)"#,
    ))
});
/// An app's id, or a project's domain for signing in.
static FIREBASE_VALUE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?-u)1:[0-9]+:(?:web|android|ios):|\.firebaseapp\.com"));

/// Whether the Google API key at `key` in `text` is that of a Firebase client.
pub(super) fn is_client_key(text: &[u8], key: &Range<usize>) -> bool {
    let from = key.start.saturating_sub(NAME_WITHIN);
    let Some(name) = KEY_NAME.captures(&text[from..key.start]).and_then(|it| it.get(1)) else {
        return false;
    };
    let (before, after) = text.split_at(from + name.start());
    let before = &before[before.len().saturating_sub(NEIGHBOURS_WITHIN)..];
    let after = &after[..after.len().min(NEIGHBOURS_WITHIN)];
    let name = normalized(name.as_bytes());
    match name.strip_suffix("apikey") {
        Some(prefix) => {
            is_public(prefix) || configures_a_client(&neighbours(before, after), prefix)
        }
        None => [before, after].iter().any(|side| names(side).any(|name| name == "mobilesdkappid")),
    }
}

/// A name in lower case, without separators or a leading `process.env.` or the like.
fn normalized(name: &[u8]) -> String {
    let name = name.rsplit_once_str("env.").map_or(name, |(_, variable)| variable);
    let letters = name.iter().filter(|byte| byte.is_ascii_alphanumeric());
    letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

fn is_public(prefix: &str) -> bool {
    let prefix = prefix.strip_suffix("web").unwrap_or(prefix);
    prefix.strip_suffix("firebase").is_some_and(|framework| PUBLIC_PREFIXES.contains(&framework))
}

/// The names of the settings in a text. A word that is only mentioned is none.
fn names(text: &[u8]) -> impl Iterator<Item = String> {
    SETTING
        .captures_iter(text)
        .filter_map(|it| Some(normalized(it.get(1).or(it.get(2))?.as_bytes())))
}

fn configures_a_client(settings: &[u8], prefix: &str) -> bool {
    let names = Vec::from_iter(names(settings));
    let has = |setting: &str| names.iter().any(|name| name.strip_prefix(prefix) == Some(setting));
    let may_be_firebase = ["authdomain", "appid", "googleappid"].into_iter().any(has);
    has("messagingsenderid")
        || (has("authdomain") && has("projectid"))
        || (may_be_firebase && FIREBASE_VALUE.is_match(settings))
}

/// The text of the object, call or block of lines that has the key, without what is nested in it.
/// `after` starts with the key's name.
fn neighbours(before: &[u8], after: &[u8]) -> Vec<u8> {
    let (mut before, is_in_brackets) = same_level(before.iter().rev(), b"})", b"{(");
    before.reverse();
    let (after, _) = same_level(after.iter(), b"{(", b"})");
    if is_in_brackets {
        return [before, after].concat();
    }
    let (mut above, mut below) = (before.rsplit_str("\n"), after.split_str("\n"));
    let own_line = [above.next().unwrap_or_default(), below.next().unwrap_or_default()].concat();
    let indent = indent_of(&own_line);
    let lines = same_indent(above, indent).chain(same_indent(below, indent));
    bstr::join("\n", lines.chain([&own_line[..]]))
}

/// The bytes outside nested brackets, up to the bracket that ends the level; and whether one does.
fn same_level<'a>(
    bytes: impl Iterator<Item = &'a u8>,
    entering: &[u8],
    leaving: &[u8],
) -> (Vec<u8>, bool) {
    let (mut kept, mut depth) = (Vec::new(), 0_usize);
    for byte in bytes {
        match depth {
            _ if entering.contains(byte) => depth += 1,
            0 if leaving.contains(byte) => return (kept, true),
            0 => kept.push(*byte),
            _ if leaving.contains(byte) => depth -= 1,
            _ => {}
        }
    }
    (kept, false)
}

/// The lines with this indentation, up to one that has less or that starts a `[section]`.
fn same_indent<'a>(
    lines: impl Iterator<Item = &'a [u8]>,
    indent: usize,
) -> impl Iterator<Item = &'a [u8]> {
    lines
        .filter(|line| !line.trim_ascii().is_empty())
        .take_while(move |line| indent_of(line) >= indent && !line.starts_with(b"["))
        .filter(move |line| indent_of(line) == indent)
}

fn indent_of(line: &[u8]) -> usize {
    line.iter().take_while(|byte| byte.is_ascii_whitespace()).count()
}

//! Finds the imports of a JavaScript, Python or Ruby script, and its calls that start a process.

use std::sync::LazyLock;

use regex::Regex;

use super::programs::Language;
use crate::{signs::ci::text::UNKNOWN, text::regex};

/// How much of a call's arguments is read.
const MAX_ARGUMENTS: usize = 400;

pub(super) struct Mention {
    /// Lines after the script's first.
    pub line: usize,
    pub kind: Kind,
}

pub(super) enum Kind {
    /// A module's name, and the names that are taken from it.
    Import(String, Vec<String>),
    /// The texts among the arguments of a call that starts a process.
    Process(Vec<String>),
}

pub(super) fn mentions(text: &str, language: Language) -> Vec<Mention> {
    static JAVASCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?-u:\b)(?:from|import|require)\s*\(?\s*(?:['"`](\.\.?(?:/[^'"`\s$]*)?|/[^'"`\s$]+)['"`]|`\$\{[^}\n]*\}(/[^`$\s]+)`)"#,
        )
    });
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?m)(?:^|;)[ \t]*(?:from[ \t]+([A-Za-z0-9_.]+)[ \t]+)?import[ \t]+(\([^()]*\)|[^\n#;]+)",
        )
    });
    static RUBY: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?-u:\b)require_relative[ (]*['"]([^'"\n]+)['"]"#));
    static PROCESS: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(?-u:\b)(?:exec|execFile|execa|execaCommand|spawn|fork|getExecOutput|run|call|",
            r"check_call|check_output|Popen|popen|system|sh)(?:Sync)?\(|\$`",
        ))
    });
    let mut found = Vec::new();
    let imports = match language {
        Language::Python => &PYTHON,
        Language::Ruby => &RUBY,
        _ => &JAVASCRIPT,
    };
    for import in imports.captures_iter(text) {
        let (start, first, second) = (import.get_match().start(), import.get(1), import.get(2));
        let names = second.iter().flat_map(|it| it.as_str().trim_matches(['(', ')']).split(','));
        let names = names.filter_map(|it| it.split_whitespace().next()).map(str::to_owned);
        match (language, first) {
            (_, Some(module)) => {
                found.push((start, Kind::Import(module.as_str().to_owned(), names.collect())))
            }
            (Language::Python, None) => {
                found.extend(names.map(|it| (start, Kind::Import(it, vec![]))))
            }
            (_, None) => found
                .extend(names.map(|it| (start, Kind::Import(format!("{UNKNOWN}{it}"), vec![])))),
        }
    }
    for call in PROCESS.find_iter(text).take(10_000) {
        let arguments = &text[call.end() - 1..];
        let texts = argument_texts(&arguments[..arguments.floor_char_boundary(MAX_ARGUMENTS)]);
        found.extend((!texts.is_empty()).then(|| (call.start(), Kind::Process(texts))));
    }
    let breaks = Vec::from_iter(memchr::memchr_iter(b'\n', text.as_bytes()));
    let mentions = found.into_iter().filter_map(|(offset, kind)| {
        let line = breaks.partition_point(|&it| it < offset);
        let start = line.checked_sub(1).map_or(0, |it| breaks[it] + 1);
        let code = text[start..text.floor_char_boundary(start + 80)].trim_start();
        let is_comment = ["//", "* ", "#"].iter().any(|it| code.starts_with(it));
        (!is_comment).then_some(Mention { line, kind })
    });
    mentions.collect()
}

/// The texts from a call's opening bracket to its end or its options. What a text interpolates is
/// an unknown part.
fn argument_texts(arguments: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"'[^'\n]*'|"[^"\n]*"|`[^`]*`|sys\.executable|process\.execPath|[(){=]"#)
    });
    static INTERPOLATED: LazyLock<Regex> = LazyLock::new(|| regex(r"[$#]?\{[^{}]*\}"));
    let (mut texts, mut depth) = (Vec::new(), 0);
    for token in TOKEN.find_iter(arguments).map(|it| it.as_str()) {
        match token {
            "(" => depth += 1,
            ")" => depth -= 1,
            "{" | "=" => break,
            "sys.executable" => texts.push("python".to_owned()),
            "process.execPath" => texts.push("node".to_owned()),
            _ => texts.push(
                INTERPOLATED.replace_all(&token[1..token.len() - 1], UNKNOWN.to_string()).into(),
            ),
        }
        if depth <= 0 {
            break;
        }
    }
    texts
}

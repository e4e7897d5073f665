//! The end of a CI job's log, as an agent gets it: bounded, without terminal escapes, and with secrets masked.

use std::sync::LazyLock;

use pack_review::Scanner;
use regex::Regex;

use super::text;

pub(crate) const DEFAULT_LINES: usize = 200;
pub(crate) const MAX_LINES: usize = 500;
/// These lines before the first that is shown are scanned too, since a private key is known by its start.
pub(crate) const CONTEXT_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 1000;
const MAX_BYTES: usize = 30_000;

/// Control sequences such as colours, strings such as links and titles, and the short escapes.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b]*\x07?|[ -/]*[0-~])")
        .expect("the pattern is valid")
});

pub(crate) struct Tail {
    pub text: String,
    /// How many earlier lines are not in `text`.
    pub left_out: usize,
}

/// At most `wanted` of the last lines. Escapes go before the scan, as a colour can split a secret,
/// and lines are cut after it, as half a secret is not found.
pub(crate) fn tail(scanner: &Scanner, lines: &[String], wanted: usize) -> Tail {
    let lines = Vec::from_iter(lines.iter().map(|line| ESCAPE.replace_all(line, "")));
    let masked = scanner.mask(&lines.join("\n"));
    let (mut shown, mut size) = (Vec::new(), 0);
    for line in masked.rsplit('\n').take(wanted.min(lines.len())) {
        // A progress bar draws each state over the one before.
        let line = line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default();
        let line = text::cut(&text::plain(line), MAX_LINE_BYTES);
        size += line.len() + 1;
        if size > MAX_BYTES {
            break;
        }
        shown.push(line);
    }
    shown.reverse();
    Tail { text: shown.join("\n"), left_out: lines.len() - shown.len() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(log: &str, wanted: usize) -> Tail {
        tail(&Scanner::builtin(), &Vec::from_iter(log.split('\n').map(str::to_owned)), wanted)
    }

    #[test]
    fn what_a_terminal_would_act_on_is_gone_or_visible() {
        let log = "\x1b[1;31mred\x1b(B\x1b[m\n\x1b]8;;http://a\x1b\\link\x1b]8;;\x07\n1%\r99%\r\n\u{202e}\x07\x1b";
        assert_eq!(shown(log, 10).text, "red\nlink\n99%\n\\u{202e}\\u{7}\\u{1b}");
    }

    #[test]
    fn a_secret_is_masked_across_a_colour_and_across_the_cut_of_a_line() {
        let (start, end) = ("ghp_", "Zk3q9XvB7mLw2RtY8nHc5JdF4sGp6UaE1oKi");
        let log = format!("{start}\x1b[0m{end}\n{} {start}{end}", "a".repeat(MAX_LINE_BYTES - 20));
        let text = shown(&log, 10).text;
        assert!(!text.contains(&end[..6]) && text.matches("ghp_**").count() == 2, "{text}");
    }

    #[test]
    fn a_private_key_is_masked_although_its_first_line_is_not_shown() {
        let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7Zk3q9XvB7mLw\n".repeat(25);
        let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} PRIVATE KEY-----"));
        let text = shown(&format!("{begin}\n{body}{end}"), 3).text;
        assert_eq!(text, format!("********\n********\n{end}"));
    }

    #[test]
    fn the_last_lines_are_those_that_fit() {
        let tail = shown("a\nb\nc", 2);
        assert_eq!((&*tail.text, tail.left_out), ("b\nc", 1));
        let tail =
            shown(&format!("{}end", format!("{}\n", "é".repeat(4000)).repeat(99)), MAX_LINES);
        assert!(tail.text.len() <= MAX_BYTES && tail.text.ends_with("é…\nend"));
        assert_eq!(tail.left_out + tail.text.lines().count(), 100);
    }
}

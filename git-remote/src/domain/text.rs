//! Keeping other people's text harmless where it is shown.

/// Controls, and characters that are invisible or reorder their neighbours. U+FE0F is
/// spared, as everyday emoji have it.
pub(crate) fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// One line that a terminal shows as it is: deceptive characters other than tabs become escapes.
pub(crate) fn plain(text: impl ToString) -> String {
    let mut line = String::new();
    for c in text.to_string().chars() {
        if is_deceptive(c) && c != '\t' { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

/// At most `max` bytes of `text`, with an ellipsis if any was left out.
pub(crate) fn cut(text: &str, max: usize) -> String {
    if text.len() <= max {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max)])
    }
}

/// One shell word, for commands that people and agents paste.
pub(crate) fn shell_word(word: &str) -> String {
    // Quoting fails only on a NUL, and `plain` has replaced each by an escape.
    let word = plain(word);
    let needs_no_quotes =
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@+,".contains(c));
    if needs_no_quotes { word } else { shlex::try_quote(&word).unwrap_or_default().into_owned() }
}

/// "1 commit", "2 commits".
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A note about a file, where there is only text to mark a risky one.
pub(crate) fn note(is_risky: bool, text: &str) -> String {
    format!("{}: {text}", if is_risky { "risky" } else { "note" })
}

/// A size as settings and policies write it, such as "5.0 MiB".
pub(crate) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_line_breaks_and_reordering_become_visible() {
        assert_eq!(plain("a\x1b[2J\nb\u{202e}c\té"), "a\\u{1b}[2J\\nb\\u{202e}c\té");
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(cut("aé", 2), "a…");
    }

    #[test]
    fn shell_words_cannot_run_anything() {
        assert_eq!(shell_word("HEAD:fix/ci"), "HEAD:fix/ci");
        assert_eq!(shell_word("pr.title=café"), "pr.title=café");
        assert_eq!(shell_word("$(id) *"), "'$(id) *'");
        assert_eq!(shlex::split(&shell_word("`id` it's")).unwrap(), ["`id` it's"]);
    }

    #[test]
    fn amounts_have_their_units() {
        assert_eq!(
            [count(1, "ref"), count(2, "ref"), size(5 << 20)],
            ["1 ref", "2 refs", "5.0 MiB"]
        );
        assert_eq!([cut("ab", 2), shell_word("")], ["ab", "''"]);
    }
}

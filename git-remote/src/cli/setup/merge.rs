//! Adding our part to a file's text, and keeping the rest.

use anyhow::{Result, bail, ensure};

const START: &str = "vaubaan setup: start";
const END: &str = "vaubaan setup: end";

/// `text` with `part` at its end, between two marks, in place of any earlier one. `comment` makes a mark a comment.
pub(super) fn marked(text: &str, part: &str, comment: fn(&str) -> String) -> Result<String> {
    let (start, end) = (comment(START), comment(END));
    let (mut kept, mut inside) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        match line.trim_start_matches('\u{feff}').trim() {
            mark if mark == start && !inside => inside = true,
            mark if mark == end && inside => inside = false,
            mark if mark == start || mark == end => bail!("it has a stray line {mark:?}"),
            _ if inside => {}
            _ => kept.push_str(line),
        }
    }
    ensure!(!inside, "it has the line {start:?} but not {end:?}");
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    while !kept.is_empty() && !kept.ends_with("\n\n") && !kept.ends_with("\n\r\n") {
        kept.push_str(newline);
    }
    Ok(kept + &format!("{start}\n{part}{end}\n").replace('\n', newline))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(text: &str) -> Result<String> {
        marked(text, "ours\n", |mark| format!("# {mark}"))
    }

    #[test]
    fn our_part_moves_behind_what_was_added_since() {
        let ours = merge("").unwrap();
        assert_eq!(merge(&format!("a\n{ours}b")).unwrap(), format!("a\nb\n\n{ours}"));
    }

    #[test]
    fn a_lost_mark_is_an_error_and_not_a_loss() {
        for text in [format!("# {START}\ntheirs\n"), format!("theirs\n# {END}\n")] {
            assert!(merge(&text).is_err(), "{text}");
        }
    }
}

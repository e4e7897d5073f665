//! Parses shell scripts and their words with `brush-parser`, once they are known to be safe for it.
//!
//! The parser recurses and backtracks, so its stack and time grow with how deep the text nests.

use std::panic::{UnwindSafe, catch_unwind};

use brush_parser::{
    ParserOptions, Token,
    ast::Program,
    word::{self, WordPiece},
};

const MAX_SIZE: usize = 512 << 10;
/// The tokenizer recurses once for each `$(`, `${` or `$[` that is open.
const MAX_SUBSTITUTIONS: usize = 5000;
/// The sum of the weights of all that is open at one place.
const MAX_NESTING: usize = 32;

const MALFORMED: &str = "has shell commands that cannot be parsed";
const TOO_COMPLEX: &str = "has shell commands that are too long or nest too deep";

fn options() -> ParserOptions {
    ParserOptions { tilde_expansion_at_word_start: false, ..ParserOptions::default() }
}

/// The parser panics on some malformed input.
fn parsed<T>(parse: impl FnOnce() -> Option<T> + UnwindSafe) -> Result<T, &'static str> {
    catch_unwind(parse).ok().flatten().ok_or(MALFORMED)
}

/// An error completes "It …".
pub(super) fn tokens(text: &str) -> Result<Vec<Token>, &'static str> {
    let substitutions = ["$(", "${", "$["].map(|opener| text.matches(opener).count());
    if text.len() > MAX_SIZE || substitutions.iter().sum::<usize>() > MAX_SUBSTITUTIONS {
        return Err(TOO_COMPLEX);
    }
    parsed(|| brush_parser::uncached_tokenize_str(text, &options().tokenizer_options()).ok())
}

pub(super) fn program(text: &str) -> Result<Program, &'static str> {
    let tokens = tokens(&format!("{text}\n"))?;
    if !commands_are_shallow(&tokens) {
        return Err(TOO_COMPLEX);
    }
    parsed(|| brush_parser::parse_tokens(&tokens, &options()).ok())
}

/// The pieces of a word, or of the text of a here-document.
pub(super) fn pieces(text: &str, is_document: bool) -> Result<Vec<WordPiece>, &'static str> {
    if !text.contains(['$', '`', '\\', '\'', '"']) {
        return Ok(vec![WordPiece::Text(text.to_owned())]);
    }
    if !word_is_shallow(text, is_document) {
        return Err(TOO_COMPLEX);
    }
    let parse = if is_document { word::parse_heredoc } else { word::parse };
    let pieces = parsed(|| parse(text, &options()).ok())?;
    Ok(pieces.into_iter().map(|it| it.piece).collect())
}

/// What is open, innermost last: each with what closes it, and its weight. Whatever makes the
/// parser backtrack weighs more.
struct Open<T>(Vec<(T, usize)>);

impl<T: PartialEq + Copy> Open<T> {
    fn innermost(&self) -> Option<T> {
        self.0.last().map(|(closer, _)| *closer)
    }

    fn close(&mut self, closer: T) -> bool {
        self.0.pop_if(|(expected, _)| *expected == closer).is_some()
    }

    fn is_shallow(&self) -> bool {
        self.0.iter().map(|(_, weight)| weight).sum::<usize>() <= MAX_NESTING
    }
}

fn commands_are_shallow(tokens: &[Token]) -> bool {
    const LEADERS: [&str; 13] =
        ["if", "then", "elif", "else", "while", "until", "do", "{", "}", "!", "time", "fi", "done"];
    let mut open = Open(Vec::new());
    let (mut starts_command, mut all_openers, mut is_after_number) = (true, 0, false);
    tokens.iter().all(|token| {
        let (text, is_operator) = (token.to_str(), matches!(token, Token::Operator(..)));
        let opened = match text {
            "(" => Some((")", 4)),
            "case" => Some(("esac", 4)),
            "if" => Some(("fi", 1)),
            "do" => Some(("done", 1)),
            "{" => Some(("}", 1)),
            "[[" => Some(("]]", 1)),
            _ => None,
        };
        all_openers += usize::from(opened.is_some() || matches!(text, "!" | "coproc"));
        if starts_command || is_operator || matches!(text, "]]" | "{") {
            open.close(text);
            open.0.extend(opened);
        }
        starts_command = is_operator || (starts_command && LEADERS.contains(&text)) || text == "{";
        // The parser takes digits before `<` or `>` for a file descriptor, and panics on too many.
        let overflows = is_after_number && is_operator && text.starts_with(['<', '>']);
        is_after_number =
            text.bytes().all(|it| it.is_ascii_digit()) && text.parse::<i32>().is_err();
        open.is_shallow() && all_openers <= MAX_SUBSTITUTIONS && !overflows
    })
}

fn word_is_shallow(text: &str, is_document: bool) -> bool {
    let mut open = Open(Vec::new());
    let (mut characters, mut previous) = (text.chars(), ' ');
    while let Some(character) = characters.next() {
        let is_plain_text = open.innermost().map_or(is_document, |closer| closer == '"');
        match character {
            '\\' => drop(characters.next()),
            '\'' if !is_plain_text => drop(characters.find(|&it| it == '\'')),
            _ if open.close(character) => {}
            '"' if !is_plain_text => open.0.push(('"', 1)),
            '(' if previous == '$' || !is_plain_text => open.0.push((')', 4)),
            '{' if previous == '$' => open.0.push(('}', 4)),
            '[' if previous == '$' || open.innermost() == Some('}') => open.0.push((']', 8)),
            _ => {}
        }
        if !open.is_shallow() {
            return false;
        }
        previous = character;
    }
    true
}

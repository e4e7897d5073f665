//! The code with which GitHub sends a browser back, once it has made an App from a manifest.

use url::form_urlencoded;

use super::token;

/// GitHub's codes have 40 characters. A shorter word was typed for some other reason.
const SHORTEST_BARE_CODE: usize = 20;

/// What a browser, or a pasted line, brought back.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Returned {
    Code(String),
    /// A code that this run's form did not ask for. It may be of a stranger's App.
    WrongState,
}

impl Returned {
    /// Reads an address's query. `None` if it has no code.
    pub fn of_query(query: &str, state: &str) -> Option<Self> {
        let field = |name: &str| {
            let mut fields = form_urlencoded::parse(query.as_bytes());
            fields.find_map(|(own, value)| (own == name).then(|| value.into_owned()))
        };
        let code = field("code").filter(|code| !code.is_empty())?;
        let is_ours = field("state").is_some_and(|own| token::digest(own) == token::digest(state));
        Some(if is_ours { Self::Code(code) } else { Self::WrongState })
    }

    /// Reads an address, or a code alone. That needs no `state`, so it can finish an earlier run's App.
    pub fn of_pasted(line: &str, state: &str) -> Option<Self> {
        let line = line.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'<>".contains(c));
        if let Some((_, query)) = line.split_once('?') {
            return Self::of_query(query.split('#').next().unwrap_or(query), state);
        }
        let code = line.strip_prefix("code=").unwrap_or(line);
        let is_code = code.len() >= SHORTEST_BARE_CODE
            && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        is_code.then(|| Self::Code(code.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "0123456789abcdef0123456789abcdef01234567";

    #[test]
    fn a_code_is_found_however_it_was_copied() {
        for line in [
            format!("http://127.0.0.1:9/done?code={CODE}&state=s\r\n"),
            format!("\u{feff} '127.0.0.1:9/done?state=s&code={CODE}#top' "),
            format!("code={CODE}"),
            format!(" {CODE}\n"),
        ] {
            assert_eq!(
                Returned::of_pasted(&line, "s"),
                Some(Returned::Code(CODE.into())),
                "{line}"
            );
        }
    }

    #[test]
    fn an_address_needs_this_runs_state_and_other_text_is_no_answer() {
        for query in ["code=a&state=S", "code=a&state=", "code=a"] {
            assert_eq!(Returned::of_query(query, "s"), Some(Returned::WrongState), "{query}");
        }
        for line in ["", "yes", "http://127.0.0.1:9/?state=s", "?code=&state=s", &"../".repeat(9)] {
            assert_eq!(Returned::of_pasted(line, "s"), None, "{line}");
        }
    }
}

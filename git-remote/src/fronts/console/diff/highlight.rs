//! Syntax colours. A diff can be read without them, so colouring stops when a request's time for it is up.

use std::{
    sync::{Arc, LazyLock, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

const TIME_PER_REQUEST: Duration = Duration::from_millis(250);
const LONGEST_LINE: usize = 500;
/// Grammars and their compiled patterns are large, so an idle gateway frees them.
const KEPT_FOR: Duration = Duration::from_secs(600);

/// The style sheet's class for each kind of scope. The first that fits counts.
const CLASSES: [(&str, &str); 11] = [
    ("comment", "c"),
    ("entity.name.tag", "t"),
    ("markup.heading", "t"),
    ("string.unquoted", ""),
    ("string", "s"),
    ("constant", "n"),
    ("keyword.operator", ""),
    ("keyword", "k"),
    ("storage", "k"),
    ("entity", "f"),
    ("support", "n"),
];

/// Where each span of a line starts, and its class.
pub(super) type Colours = Vec<(usize, &'static str)>;

pub(super) struct Highlighter {
    grammars: Arc<SyntaxSet>,
    until: Instant,
}

/// Colours the consecutive lines of one side of a hunk. The default one colours nothing.
#[derive(Clone, Default)]
pub(super) struct LineHighlighter<'a> {
    state: Option<(&'a Highlighter, ParseState, ScopeStack)>,
}

impl Highlighter {
    /// Blocks. Call it on one of the runtime's blocking threads.
    pub fn start() -> Self {
        static LOADED: Mutex<Weak<SyntaxSet>> = Mutex::new(Weak::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let grammars = loaded.upgrade().unwrap_or_else(|| {
            let grammars = Arc::new(two_face::syntax::extra_no_newlines());
            *loaded = Arc::downgrade(&grammars);
            let kept = grammars.clone();
            tokio::spawn(async move {
                tokio::time::sleep(KEPT_FOR).await;
                drop(kept);
            });
            grammars
        });
        Self { grammars, until: Instant::now() + TIME_PER_REQUEST }
    }

    /// For the start of a hunk in the file at `path`, if its language is known.
    pub fn line_highlighter(&self, path: &str) -> Option<LineHighlighter<'_>> {
        let name = path.rsplit('/').next()?;
        let known = |ending| self.grammars.find_syntax_by_extension(ending);
        let grammar = known(name).or_else(|| known(name.rsplit_once('.')?.1))?;
        Some(LineHighlighter { state: Some((self, ParseState::new(grammar), ScopeStack::new())) })
    }
}

impl LineHighlighter<'_> {
    pub fn colour(&mut self, line: &[u8]) -> Colours {
        let colours = self.try_colour(line);
        if colours.is_none() {
            // After a line that was passed over, the grammar's state would be wrong.
            self.state = None;
        }
        colours.unwrap_or_default()
    }

    fn try_colour(&mut self, line: &[u8]) -> Option<Colours> {
        let (highlighter, parser, scopes) = self.state.as_mut()?;
        if line.len() > LONGEST_LINE || Instant::now() >= highlighter.until {
            return None;
        }
        let steps = parser.parse_line(str::from_utf8(line).ok()?, &highlighter.grammars).ok()?;
        let mut colours = vec![(0, class(scopes))];
        for (at, step) in steps {
            scopes.apply(&step).ok()?;
            colours.push((at, class(scopes)));
        }
        Some(colours)
    }
}

fn class(scopes: &ScopeStack) -> &'static str {
    static KINDS: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
        CLASSES.iter().filter_map(|&(kind, class)| Some((Scope::new(kind).ok()?, class))).collect()
    });
    let class_of = |scope: &Scope| KINDS.iter().find(|(kind, _)| kind.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(class_of).map_or("", |&(_, class)| class)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_are_coloured_until_time_is_up() {
        let colours = |until| {
            let highlighter = Highlighter { until, ..Highlighter::start() };
            highlighter.line_highlighter("config/a.json").unwrap().colour(b"[1]")
        };
        assert!(colours(Instant::now() + KEPT_FOR).contains(&(1, "n")));
        assert_eq!(colours(Instant::now()), []);
    }
}

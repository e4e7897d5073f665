//! Globs over branch names outside a policy, written as in a policy's `branches`.

use super::patterns::{DEFAULT_BRANCH, Patterns, Subject, normalize};

/// Some branches, named by globs such as `agent/**`.
#[derive(Clone, Debug)]
pub struct BranchPatterns(Patterns);

impl BranchPatterns {
    /// Reads the patterns. `{mission}` stands for any mission's name.
    ///
    /// # Errors
    ///
    /// A phrase that names the first pattern which could never match, and why.
    pub fn new(written: &[String]) -> Result<Self, String> {
        let read = |text: &String| match normalize(
            &text.replace(super::mission::PLACEHOLDER, "*"),
            Subject::Branch,
        )? {
            text if text == DEFAULT_BRANCH => {
                Err(format!("the pattern {text:?} works only in a policy; name the branch"))
            }
            text => Ok(text),
        };
        let texts = written.iter().map(read).collect::<Result<_, _>>()?;
        Patterns::new(texts, Subject::Branch).map(Self)
    }

    /// The patterns, in the form that matches.
    pub fn texts(&self) -> &[String] {
        self.0.texts()
    }

    /// Whether they cover the branch of this name, which has no `refs/heads/`.
    pub fn matches(&self, branch: &str) -> bool {
        self.0.matches_name(branch)
    }
}

//! One rule, and what each of its conditions means.

use std::borrow::Borrow;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::patterns::{CaseFolded, Patterns};
use crate::{
    Action, Effect, Entry, Finding, Sign,
    facts::{ChangeFacts, RefFacts},
    push::NOTES,
    signs::Hit,
};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rule {
    /// What the rule does to the verdict: `Allow` for a rule that is off, and for one that warns.
    pub effect: Effect,
    /// Why the rule exists, as agents and reviewers read it.
    pub reason: String,
    /// The people or groups who may approve. If empty, any reviewer may.
    pub reviewers: Vec<String>,
    /// How many different people must approve.
    pub approvals: u32,
    pub slack_channel: Option<String>,
    pub(super) when: Conditions,
    warns: bool,
}

/// A rule's `effect` as a policy spells it. [`Effect`] is the verdict on a push, which a warning
/// does not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleEffect {
    #[default]
    Allow,
    Warn,
    Ask,
    Deny,
}

impl RuleEffect {
    pub fn as_str(self) -> &'static str {
        if self == Self::Warn { "warn" } else { self.verdict().as_str() }
    }

    pub fn verdict(self) -> Effect {
        match self {
            Self::Allow | Self::Warn => Effect::Allow,
            Self::Ask => Effect::Ask,
            Self::Deny => Effect::Deny,
        }
    }
}

impl Finding {
    /// The effect as a policy spells it: `Warn` for a warning.
    pub fn written_effect(&self) -> RuleEffect {
        match self.effect {
            Effect::Allow => RuleEffect::Warn,
            Effect::Ask => RuleEffect::Ask,
            Effect::Deny => RuleEffect::Deny,
        }
    }
}

impl Rule {
    /// A rule without conditions, which one approval by any reviewer satisfies.
    pub(super) fn new(effect: Effect, reason: String) -> Self {
        let when = Conditions::default();
        Self {
            effect,
            reason,
            reviewers: Vec::new(),
            approvals: 1,
            slack_channel: None,
            when,
            warns: false,
        }
    }

    /// The effect as the policy spells it.
    pub fn written_effect(&self) -> RuleEffect {
        match self.effect {
            Effect::Allow if self.warns => RuleEffect::Warn,
            Effect::Allow => RuleEffect::Allow,
            Effect::Ask => RuleEffect::Ask,
            Effect::Deny => RuleEffect::Deny,
        }
    }

    pub(super) fn set_effect(&mut self, effect: RuleEffect) {
        (self.effect, self.warns) = (effect.verdict(), effect == RuleEffect::Warn);
    }
}

/// A condition that is absent always holds.
#[derive(Clone, Debug, Default)]
pub(super) struct Conditions {
    pub branches: Option<Patterns>,
    pub tags: Option<Patterns>,
    pub git_notes: Option<Patterns>,
    pub actions: Option<Vec<Action>>,
    pub protected: Option<bool>,
    pub own: Option<bool>,
    pub paths: Option<Patterns>,
    pub link_paths: Option<Patterns>,
    pub submodule_paths: Option<Patterns>,
    pub except_paths: Option<Patterns>,
    pub larger_than: Option<u64>,
    pub binary: Option<bool>,
    pub added_text: Option<Regex>,
    pub secret: bool,
    pub finds: Option<Vec<Sign>>,
    pub message: Option<Regex>,
    pub except_message: Option<Regex>,
    pub authors: Option<Patterns>,
    pub except_authors: Option<Patterns>,
    pub over: Option<Over>,
}

/// The condition `over`, which holds when either count is exceeded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Over {
    pub paths: Option<u64>,
    pub commits: Option<u64>,
}

pub(super) fn listed(patterns: &Option<Patterns>, text: &CaseFolded) -> bool {
    patterns.as_ref().is_some_and(|patterns| patterns.matches(text))
}

impl Conditions {
    pub fn about_refs(&self) -> bool {
        self.names_refs()
            || self.actions.is_some()
            || self.protected.is_some()
            || self.own.is_some()
    }

    fn names_refs(&self) -> bool {
        self.branches.is_some() || self.tags.is_some() || self.git_notes.is_some()
    }

    pub fn names_paths(&self) -> bool {
        self.paths.is_some() || self.link_paths.is_some() || self.submodule_paths.is_some()
    }

    pub fn about_content(&self) -> bool {
        self.larger_than.is_some() || self.binary.is_some() || self.added_text.is_some()
    }

    pub fn about_changes(&self) -> bool {
        self.names_paths()
            || self.except_paths.is_some()
            || self.about_content()
            || self.secret
            || self.finds.is_some()
    }

    pub fn about_commits(&self) -> bool {
        self.message.is_some()
            || self.except_message.is_some()
            || self.authors.is_some()
            || self.except_authors.is_some()
    }

    /// Whether the rule fires on secrets in commit and tag messages. A message has no path or file
    /// content, so the rule must have no condition on either.
    pub fn covers_message_secrets(&self) -> bool {
        self.secret && !self.names_paths() && !self.about_content() && self.finds.is_none()
    }

    /// Whether the rule is judged for a ref that changes only notes. git chooses the paths and the
    /// commit messages of notes, and nothing runs them, so conditions on those are not meant for notes
    /// unless the rule says so.
    pub fn covers_notes(&self) -> bool {
        let is_about_code = self.names_paths()
            || self.except_paths.is_some()
            || self.finds.iter().flatten().any(|&sign| sign != Sign::HiddenText)
            || self.about_commits()
            || self.over.is_some();
        self.secret || self.git_notes.is_some() || !is_about_code
    }

    pub fn matches_ref(&self, facts: &RefFacts) -> bool {
        let named = |patterns: &Option<Patterns>, prefix| {
            patterns
                .as_ref()
                .zip(facts.update.name.strip_prefix(prefix))
                .is_some_and(|(set, name)| set.matches_name(name))
        };
        (!self.names_refs()
            || named(&self.branches, "refs/heads/")
            || named(&self.tags, "refs/tags/")
            || named(&self.git_notes, NOTES))
            && self.actions.as_ref().is_none_or(|actions| actions.contains(&facts.update.action))
            && self.protected.is_none_or(|wanted| wanted == facts.protected)
            && self.own.is_none_or(|wanted| wanted == facts.own)
    }

    pub fn matches_commit(&self, author_email: &[u8], message: &[u8]) -> bool {
        let (author, message) =
            (CaseFolded::new(author_email.trim_ascii()), message.trim_ascii_end());
        self.authors.as_ref().is_none_or(|authors| authors.matches(&author))
            && !listed(&self.except_authors, &author)
            && self.message.as_ref().is_none_or(|regex| regex.is_match(message))
            && !self.except_message.as_ref().is_some_and(|regex| regex.is_match(message))
    }

    /// Whether a file or link at this path could meet the path conditions.
    pub fn may_select(&self, path: &CaseFolded) -> bool {
        self.selects(path, true, false)
    }

    fn selects(&self, path: &CaseFolded, link: bool, submodule: bool) -> bool {
        let named = !self.names_paths()
            || listed(&self.paths, path)
            || (link && listed(&self.link_paths, path))
            || (submodule && listed(&self.submodule_paths, path));
        named && !listed(&self.except_paths, path)
    }

    pub fn finds(&self, sign: Sign) -> bool {
        self.finds.as_ref().is_some_and(|signs| signs.contains(&sign))
    }

    /// The hits of the signs in `finds`.
    pub fn hits<'a>(&'a self, all: &'a [impl Borrow<Hit>]) -> impl Iterator<Item = &'a Hit> {
        all.iter().map(Borrow::borrow).filter(|hit| self.finds(hit.sign))
    }

    /// Whether one change meets all the path and content conditions of the rule called `name`.
    pub fn matches_change(&self, name: &str, facts: &ChangeFacts, path: &CaseFolded) -> bool {
        let content = facts.content.as_ref();
        let either_side = |is: fn(Entry) -> bool| {
            facts.change.old.is_some_and(is) || facts.change.new.is_some_and(is)
        };
        self.larger_than.is_none_or(|size| content.is_some_and(|content| content.size > size))
            && self
                .binary
                .is_none_or(|binary| content.is_some_and(|content| content.binary == binary))
            && (self.added_text.is_none()
                || content.is_some_and(|content| content.matched.contains(name)))
            && (!self.secret || content.is_some_and(|content| !content.secrets.is_empty()))
            && (self.finds.is_none() || self.hits(&facts.hits).next().is_some())
            && self.selects(path, either_side(Entry::is_link), either_side(Entry::is_submodule))
    }
}

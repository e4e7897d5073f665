//! The addresses of the parts of a push's page.

use pack_review::Bases;
use serde::Deserialize;

use crate::{
    domain::PushId,
    fronts::console::{diff::Window, paging::address},
};

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Part {
    Refs,
    Secrets,
    Flagged,
    /// The diffs of the other files.
    Files,
    /// Only their names.
    Paths,
    /// The difference of one ref, from its base or from its old tip.
    Ref,
    Move,
    /// The changes that single commits make to one file.
    Versions,
    /// What differs from an earlier push.
    Since,
    Commits,
    Dropped,
}

impl Part {
    pub fn has_diffs(self) -> bool {
        !matches!(self, Self::Refs | Self::Secrets | Self::Paths | Self::Commits | Self::Dropped)
    }

    pub fn bases(self) -> Bases {
        if self == Self::Move { Bases::OldTips } else { Bases::Usual }
    }
}

/// Where in a part to start, and how to lay out its diffs.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct PartQuery {
    /// The index of the ref or file that the part is about.
    pub of: Option<usize>,
    /// The earlier push that the part is about.
    pub since: Option<PushId>,
    pub from: usize,
    /// If given, only the file at `from` is shown, from this row on.
    pub row: Option<usize>,
    /// Long lines are not folded.
    whole: bool,
    view: String,
    /// The page waits for its diffs as long as a part does.
    pub wait: bool,
}

impl PartQuery {
    pub fn start(&self) -> Self {
        Self { view: self.view.clone(), wait: self.wait, ..Self::default() }
    }

    pub fn about(&self, index: usize) -> Self {
        Self { of: Some(index), ..self.start() }
    }

    pub fn since(&self, earlier: &PushId) -> Self {
        Self { since: Some(earlier.clone()), ..self.start() }
    }

    /// For one file alone.
    pub fn at_row(&self, row: usize) -> Self {
        Self { row: Some(row), ..self.clone() }
    }

    pub fn unfolded(&self) -> Self {
        Self { whole: true, ..self.at_row(0) }
    }

    pub fn is_split(&self) -> bool {
        self.view == "split"
    }

    pub fn window(&self) -> Window {
        Window { from: self.row.unwrap_or(0), folds: !self.whole }
    }

    fn layout(&self) -> (&str, &str) {
        ("view", if self.is_split() { "split" } else { "" })
    }

    /// The address of a part of a push, from the item `from` on.
    pub fn link(&self, id: &PushId, part: Part, from: usize) -> String {
        let [of, from, row] =
            [self.of, Some(from), self.row].map(|it| it.map(|n| n.to_string()).unwrap_or_default());
        let whole = if self.whole { "true" } else { "" };
        let query = [
            self.layout(),
            ("of", &of),
            ("since", self.since.as_deref().unwrap_or_default()),
            ("from", &from),
            ("row", &row),
            ("whole", whole),
        ];
        address(&format!("/pushes/{id}/parts/{part}"), &query)
    }

    /// The address of the whole page, waiting longer for its diffs.
    pub fn retry(&self, id: &PushId) -> String {
        address(&format!("/pushes/{id}"), &[self.layout(), ("wait", "true")])
    }
}

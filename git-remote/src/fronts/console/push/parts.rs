//! The lists on a push's page that can be long. Each has a page of its own, which the script loads in place.

use std::time::Duration;

use askama::Template;
use axum::extract::{Path, Query};
use pack_review::{Change, Commit, Oid, Report};
use serde::Deserialize;

use super::{
    Headline, Reader,
    changes::{self, File},
};
use crate::{
    domain::{
        PushId, Result,
        push::{PushView, view::Update},
    },
    fronts::console::{
        diff, filters,
        frame::{Answer, Page},
        paging::{Paged, address},
    },
    operations::push::diff::unflagged,
};

const DIFFS: usize = 20;
const PATHS: usize = 100;
const COMMITS: usize = 50;
const REFS: usize = 20;

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Part {
    Refs,
    Flagged,
    /// The diffs of the other files.
    Files,
    /// Only their names.
    Paths,
    /// What differs from the push that this one superseded.
    Since,
    Commits,
    Dropped,
}

impl Part {
    fn has_diffs(self) -> bool {
        matches!(self, Self::Flagged | Self::Files | Self::Since)
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Refs => "Refs",
            Self::Flagged => "Flagged changes",
            Self::Files | Self::Paths => "Files",
            Self::Since => "Since the earlier push",
            Self::Commits => "Commits",
            Self::Dropped => "Dropped commits",
        }
    }
}

/// Where in a part to start, and how to lay out its diffs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PartQuery {
    from: usize,
    /// If given, only the file at `from` is shown, from this row on.
    row: Option<usize>,
    view: String,
}

impl PartQuery {
    pub fn start(self) -> Self {
        Self { view: self.view, ..Self::default() }
    }

    pub fn is_split(&self) -> bool {
        self.view == "split"
    }

    /// The address of a part of a push, in the same layout.
    pub fn link(&self, id: &PushId, part: Part, from: usize) -> String {
        let path = format!("/pushes/{id}/parts/{part}");
        let view = if self.is_split() { "split" } else { "" };
        address(&path, &[("view", view), ("from", &from.to_string())])
    }
}

/// A push, with all that its review found.
pub(super) struct ShownPush {
    pub push: PushView,
    pub report: Report,
    /// The repository's page at GitHub.
    pub web: String,
}

impl ShownPush {
    pub async fn load(reader: &Reader, id: &PushId) -> Result<Self> {
        let (push, report) = reader.pushes.with_report(reader.viewer.caller(), id).await?;
        Ok(Self { web: reader.diffs.web_url(&push.repository), push, report })
    }

    pub fn title(&self) -> String {
        Headline::of(&self.push).title(&self.push)
    }

    pub fn has_diffs(&self) -> bool {
        self.push.has_diff
    }

    /// A new commit's page at GitHub, if it has one.
    pub fn commit_link(&self, id: &Oid) -> Option<String> {
        self.push.at_github.then(|| format!("{}/commit/{id}", self.web))
    }

    pub fn update_link(&self, update: &Update) -> Option<String> {
        match (update.old, update.new) {
            (Some(old), None) => Some(format!("{}/commit/{old}", self.web)),
            (Some(old), Some(new)) => {
                self.push.at_github.then(|| format!("{}/compare/{old}...{new}", self.web))
            }
            (None, new) => self.commit_link(&new?),
        }
    }

    pub fn other_files(&self) -> Vec<&Change> {
        unflagged(&self.report).collect()
    }

    pub async fn since(&self, reader: &Reader) -> Result<Vec<Change>> {
        let Some(earlier) = self.push.supersedes.last() else { return Ok(Vec::new()) };
        Ok(changes::since(&Self::load(reader, earlier).await?.report, &self.report))
    }

    /// One page of a part, as HTML.
    pub async fn render(
        &self,
        reader: &Reader,
        part: Part,
        place: &PartQuery,
        patience: Duration,
    ) -> Result<String> {
        let view = PartView { subject: self, part, place };
        let (report, from) = (&self.report, place.from);
        let html = match part {
            Part::Refs => Refs { view, page: Paged::of(&self.push.updates, from, REFS) }.render(),
            Part::Commits => {
                Commits { view, page: Paged::of(&report.commits, from, COMMITS) }.render()
            }
            Part::Dropped => {
                Commits { view, page: Paged::of(&report.dropped, from, COMMITS) }.render()
            }
            Part::Flagged => {
                view.diffs(reader, report.flagged.iter().collect(), patience).await.render()
            }
            Part::Files if self.has_diffs() => {
                view.diffs(reader, self.other_files(), patience).await.render()
            }
            Part::Files | Part::Paths => {
                Paths { view, page: Paged::of(self.other_files(), from, PATHS).map(File::named) }
                    .render()
            }
            Part::Since => {
                let changes = self.since(reader).await?;
                view.diffs(reader, changes.iter().collect(), patience).await.render()
            }
        };
        Ok(html?)
    }
}

#[derive(Clone, Copy)]
struct PartView<'a> {
    subject: &'a ShownPush,
    part: Part,
    place: &'a PartQuery,
}

impl<'a> PartView<'a> {
    fn link(&self, from: usize) -> String {
        self.place.link(&self.subject.push.id, self.part, from)
    }

    async fn diffs(self, reader: &Reader, all: Vec<&Change>, patience: Duration) -> Diffs<'a> {
        let Self { subject, part, place } = self;
        let changes = Paged::of(all, place.from, if place.row.is_some() { 1 } else { DIFFS });
        let wanted: Vec<_> = changes.items.iter().map(|&change| change.clone()).collect();
        let mut page = changes.map(|change| match part {
            Part::Flagged => File::flagged(change, &subject.report),
            _ => File::named(change),
        });
        let mut problem = None;
        if subject.has_diffs() && !wanted.is_empty() {
            let from_row = place.row.unwrap_or(0);
            let fetching = reader.diffs.batch(reader.viewer.caller(), &subject.push.id, wanted);
            match diff::load(fetching, from_row, patience).await {
                Ok(diffs) => {
                    page.items.iter_mut().zip(diffs).for_each(|(file, diff)| file.diff = Some(diff))
                }
                Err(error) => problem = Some(error.message),
            }
        }
        Diffs { view: self, page, problem }
    }
}

#[derive(Template)]
#[template(path = "push/refs.html")]
struct Refs<'a> {
    view: PartView<'a>,
    page: Paged<&'a Update>,
}

#[derive(Template)]
#[template(path = "push/commits.html")]
struct Commits<'a> {
    view: PartView<'a>,
    page: Paged<&'a Commit>,
}

impl Commits<'_> {
    fn link(&self, commit: &Commit) -> Option<String> {
        match self.view.part {
            Part::Dropped => Some(format!("{}/commit/{}", self.view.subject.web, commit.id)),
            _ => self.view.subject.commit_link(&commit.id),
        }
    }
}

/// A commit's subject, and the rest of its message.
fn split_message(commit: &Commit) -> (&str, &str) {
    let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
    (subject.trim_end(), body.trim())
}

#[derive(Template)]
#[template(path = "push/paths.html")]
struct Paths<'a> {
    view: PartView<'a>,
    page: Paged<File>,
}

#[derive(Template)]
#[template(path = "push/diffs.html")]
struct Diffs<'a> {
    view: PartView<'a>,
    page: Paged<File>,
    /// Why the diffs could not be loaded.
    problem: Option<String>,
}

#[derive(Template)]
#[template(path = "push/part.html")]
struct PartPage<'a> {
    subject: &'a ShownPush,
    part: Part,
    html: String,
}

pub(super) async fn page(
    reader: Reader,
    Path((id, part)): Path<(PushId, Part)>,
    Query(place): Query<PartQuery>,
) -> Answer {
    let subject = ShownPush::load(&reader, &id).await?;
    let html = subject.render(&reader, part, &place, reader.diffs.patience).await?;
    Ok(Page::new(subject.title(), &PartPage { subject: &subject, part, html })?)
}

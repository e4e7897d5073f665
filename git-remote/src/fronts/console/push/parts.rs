//! The lists on a push's page that can be long. Each has a page of its own, which the script loads in place.

use std::collections::{BTreeMap, HashSet};

use askama::Template;
use axum::extract::{Path, Query};

use super::{
    Reader,
    address::{Part, PartQuery},
    shown::{Files, ShownPush},
};
use crate::{
    domain::{
        PushId, Result,
        diff::{File, Outline, RefChange},
        push::{
            PushView, Status,
            view::{Commit, Secret, Update},
        },
        refs::short_name,
    },
    fronts::console::{
        diff::{self, Diff},
        filters,
        frame::{Answer, Page, Viewer},
        paging::Paged,
    },
    operations::push::diff::{MAX_REFS, Scope},
};

pub(super) const DIFFS: usize = 20;
const PATHS: usize = 100;
const COMMITS: usize = 50;
const SECRETS: usize = 100;
/// A longer list of the commits that a ref gains or loses starts folded.
const UNFOLDED_COMMITS: usize = 10;

/// One page of a part.
#[derive(Default)]
pub(super) struct Rendered {
    pub html: String,
    /// Something that it should show could not be read.
    pub failed: bool,
    /// It warns that GitHub has changed since the review.
    pub is_stale: bool,
    /// How many of the part's items it leaves out, or shows only in part.
    pub unseen: usize,
}

#[derive(Clone, Copy)]
pub(super) struct PartView<'a> {
    pub subject: &'a ShownPush<'a>,
    pub part: Part,
    pub place: &'a PartQuery,
}

impl<'a> PartView<'a> {
    pub async fn render(self) -> Result<Rendered> {
        let (view, ShownPush { push, reader, report, .. }) = (self, self.subject);
        let from = self.place.from;
        let html = match self.part {
            Part::Refs => return self.refs().await,
            Part::Commits => {
                Commits { view, page: Paged::of(&push.commits, from, COMMITS) }.render()
            }
            Part::Dropped => {
                Commits { view, page: Paged::of(&push.dropped, from, COMMITS) }.render()
            }
            Part::Secrets => {
                let barred = reader.waivers.barred(&reader.viewer.person, &push.id, report).await?;
                let page = Paged::of(secrets(push), from, SECRETS);
                Secrets { view, viewer: &reader.viewer, page, barred }.render()
            }
            Part::Paths => {
                let Files { outline, problem } = self.subject.files().await;
                let has_diffs = push.has_diff && problem.is_none();
                Paths { view, page: Paged::of(outline.others(), from, PATHS), has_diffs }.render()
            }
            _ => return self.diffs().await,
        };
        Ok(Rendered { html: html?, ..Rendered::default() })
    }

    fn link(&self, from: usize) -> String {
        self.link_in(self.place, from)
    }

    fn link_in(&self, place: &PartQuery, from: usize) -> String {
        place.link(&self.subject.push.id, self.part, from)
    }

    /// The address of a part that is about one ref or file.
    fn link_about(&self, part: Part, index: usize) -> String {
        self.place.about(index).link(&self.subject.push.id, part, 0)
    }

    async fn refs(self) -> Result<Rendered> {
        let ShownPush { push, reader, .. } = self.subject;
        let mut page = Paged::of(&push.updates, self.place.from, MAX_REFS).map(|it| (it, None));
        let Files { outline, mut problem } = self.subject.files().await.clone();
        if push.has_diff && problem.is_none() {
            let changes =
                reader.diffs.refs_in(reader.viewer.caller(), &push.id, &outline, page.from);
            match self.subject.in_time(changes).await {
                Ok(all) => {
                    page.items.iter_mut().zip(all.refs).for_each(|(it, change)| it.1 = Some(change))
                }
                Err(why) => problem = Some(why),
            }
        }
        let (failed, unseen) = (problem.is_some(), page.left());
        let is_stale =
            page.items.iter().flat_map(|(_, it)| it).any(|it| it.warning(&push.forge).is_some());
        Ok(Rendered {
            html: Refs { view: self, page, problem }.render()?,
            failed,
            is_stale,
            unseen,
        })
    }

    /// This page of the part's files, and why their diffs cannot be shown, if that is known.
    async fn files(self) -> Result<(Paged<File>, Option<String>)> {
        let Self { subject, part, place } = self;
        let size = if place.row.is_some() { 1 } else { DIFFS };
        let page = |all: &[File]| Paged::of(all, place.from, size).map(File::clone);
        let of = place.of.unwrap_or(0);
        Ok(match part {
            Part::Since => (page(&subject.since(place.since.as_ref()).await?), None),
            Part::Ref | Part::Move => match subject.outline(Scope::Ref(of, part.bases())).await {
                Ok(outline) => (page(&outline.files), None),
                Err(why) => (page(&[]), Some(why)),
            },
            _ => {
                let Files { outline, problem } = subject.files().await;
                let page = match part {
                    Part::Flagged => page(outline.flagged()),
                    Part::Versions => page(outline.files.get(of).map_or(&[], |it| &it.versions)),
                    _ => page(outline.others()),
                };
                (page, problem.clone())
            }
        })
    }

    async fn diffs(self) -> Result<Rendered> {
        let ShownPush { push, reader, .. } = self.subject;
        let (files, mut problem) = self.files().await?;
        let wanted = files.items.clone();
        let mut page = files.map(|file| (file, None));
        if push.has_diff && problem.is_none() && !wanted.is_empty() {
            let batch = reader.diffs.batch(reader.viewer.caller(), &push.id, wanted);
            match self.subject.in_time(batch).await {
                Ok(batch) => {
                    let diffs = diff::of(batch, self.place.window()).await?;
                    page.items.iter_mut().zip(diffs).for_each(|(it, diff)| it.1 = Some(diff));
                }
                Err(why) => problem = Some(why),
            }
        }
        let diffs = || page.items.iter().filter_map(|(_, diff)| diff.as_ref());
        let failed = problem.is_some() || diffs().any(|diff| diff.failed);
        let unseen =
            page.left() + diffs().filter(|it| it.too_large || it.table.rest.is_some()).count();
        let outline = match self.part {
            Part::Flagged | Part::Files => Some(&*self.subject.files().await.outline),
            _ => None,
        };
        Ok(Rendered {
            html: Diffs { view: self, page, problem, outline }.render()?,
            failed,
            is_stale: false,
            unseen,
        })
    }

    fn heading(&self) -> String {
        let update = self.place.of.and_then(|at| self.subject.push.updates.get(at));
        let name = update.map_or("the ref", |update| short_name(&update.name));
        match self.part {
            Part::Refs => "Refs".into(),
            Part::Secrets => "Secrets".into(),
            Part::Flagged => "Flagged files".into(),
            Part::Files | Part::Paths => "Files".into(),
            Part::Ref => format!("From the base of {name} to its new tip"),
            Part::Move => format!("From the old tip of {name} to its new tip"),
            Part::Versions => "One file, commit by commit".into(),
            Part::Since => "Since the earlier push".into(),
            Part::Commits => "Commits".into(),
            Part::Dropped => "Dropped commits".into(),
        }
    }
}

/// Each secret once, however many rules and refs have it.
pub(super) fn secrets(push: &PushView) -> Vec<&Secret> {
    let mut seen = HashSet::new();
    let all = push.findings.iter().flat_map(|finding| &finding.secrets);
    all.filter(|secret| seen.insert(&secret.fingerprint)).collect()
}

#[derive(Template)]
#[template(path = "push/refs.html")]
struct Refs<'a> {
    view: PartView<'a>,
    page: Paged<(&'a Update, Option<RefChange>)>,
    problem: Option<String>,
}

#[derive(Template)]
#[template(path = "push/commits.html")]
struct Commits<'a> {
    view: PartView<'a>,
    page: Paged<&'a Commit>,
}

impl Commits<'_> {
    /// What to say beside the author of the commit with this index.
    fn standing(&self, index: usize) -> &'static str {
        let report = &self.view.subject.report;
        let all = if self.view.part == Part::Commits { &report.commits } else { &report.dropped };
        if all[index].parents.len() > 1 { "merge" } else { "" }
    }
}

#[derive(Template)]
#[template(path = "push/secrets.html")]
struct Secrets<'a> {
    view: PartView<'a>,
    viewer: &'a Viewer,
    page: Paged<&'a Secret>,
    /// For each fingerprint that the viewer may not waive, the reason.
    barred: BTreeMap<String, String>,
}

impl Secrets<'_> {
    fn waived(&self) -> usize {
        secrets(&self.view.subject.push).iter().filter(|secret| secret.waived).count()
    }
}

#[derive(Template)]
#[template(path = "push/paths.html")]
struct Paths<'a> {
    view: PartView<'a>,
    page: Paged<&'a File>,
    has_diffs: bool,
}

#[derive(Template)]
#[template(path = "push/diffs.html")]
struct Diffs<'a> {
    view: PartView<'a>,
    page: Paged<(File, Option<Diff>)>,
    /// Why the diffs could not be loaded.
    problem: Option<String>,
    /// The outline of the whole push, if the files are from it.
    outline: Option<&'a Outline>,
}

impl Diffs<'_> {
    /// Whether the push's page opens with these diffs, so that its offer of an approval depends on them.
    fn is_first_page(&self) -> bool {
        self.has_anchors() && self.page.from == 0 && self.view.place.row.is_none()
    }

    /// Whether these are among the first files of the whole push, which links find by their index.
    fn has_anchors(&self) -> bool {
        self.outline.is_some_and(|it| it.flagged().is_empty() == (self.view.part == Part::Files))
    }

    fn refs_of(&self, file: &File) -> Option<String> {
        self.outline.and_then(|_| self.view.subject.refs_of(file))
    }

    fn origin(&self, file: &File) -> Option<&Commit> {
        let id = file.exact_commit()?;
        self.view.subject.push.commits.iter().find(|commit| commit.id == id)
    }

    /// The address of the versions of the part's file with this index.
    fn versions_link(&self, index: usize) -> String {
        let before = self.outline.filter(|_| self.view.part == Part::Files);
        self.view.link_about(Part::Versions, before.map_or(0, |it| it.flagged().len()) + index)
    }
}

#[derive(Template)]
#[template(path = "push/part.html")]
struct PartPage<'a> {
    view: PartView<'a>,
    html: String,
}

pub(super) async fn page(
    reader: Reader,
    Path((id, part)): Path<(PushId, Part)>,
    Query(place): Query<PartQuery>,
) -> Answer {
    let subject = ShownPush::load(&reader, &id, reader.diffs.patience).await?;
    let view = PartView { subject: &subject, part, place: &place };
    Ok(Page::new(subject.title(), &PartPage { view, html: view.render().await?.html })?)
}

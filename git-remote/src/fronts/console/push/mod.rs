//! The page of one push.

mod actions;
mod address;
mod parts;
mod reasons;
mod receipt;
mod shown;
mod summary;

use std::{collections::HashMap, fmt::Display, sync::Arc, time::Duration};

use askama::Template;
use axum::{
    Router,
    extract::{FromRequestParts, Path, Query, State},
    routing::get,
};
use serde::Deserialize;

use self::{
    address::{Part, PartQuery},
    parts::{PartView, Rendered},
    reasons::Reason,
    shown::ShownPush,
};
use super::{
    Routes, filters,
    frame::{Answer, Page, Viewer},
};
use crate::{
    domain::{
        PushId, Result,
        diff::Outline,
        push::{Compare, PushView, Status},
    },
    fronts::ForPeople,
    operations::{
        push::{Diffs, Pushes, VotingOptions},
        waivers::Waivers,
    },
};
pub(super) use summary::Headline;

/// How long the page waits for diffs before it opens without them.
const WAIT_FOR_DIFFS: Duration = Duration::from_secs(5);
/// A longer list of the files of this and an earlier push starts folded.
const UNFOLDED_SINCE: usize = 8;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/pushes/{id}", get(show))
        .route("/pushes/{id}/status", get(status))
        .route("/pushes/{id}/parts/{part}", get(parts::page))
        .merge(actions::routes())
        .merge(receipt::routes())
}

#[derive(Template)]
#[template(path = "push/page.html")]
struct PushPage<'a> {
    viewer: &'a Viewer,
    subject: &'a ShownPush<'a>,
    push: &'a PushView,
    place: &'a PartQuery,
    headline: Headline,
    reasons: Vec<Reason<'a>>,
    warnings: Vec<Reason<'a>>,
    /// The index in `outline` of the first file with each name.
    file_indexes: HashMap<String, usize>,
    decision: Option<VotingOptions>,
    /// The digest that a vote from this page is bound to.
    seen: &'a str,
    /// The reason that was typed into a form that failed.
    typed: &'a str,
    outline: &'a Outline,
    refs: Rendered,
    secrets: Rendered,
    flagged: Rendered,
    others: Rendered,
    commits: Rendered,
    dropped: Rendered,
}

/// The regions of a push's page that change while it is open.
#[derive(Template)]
#[template(path = "push/live.html")]
struct Live<'a> {
    viewer: &'a Viewer,
    push: &'a PushView,
    decision: Option<VotingOptions>,
    seen: &'a str,
}

/// The viewer, and the operations that a push's page reads from.
#[derive(FromRequestParts)]
#[from_request(state(ForPeople))]
struct Reader {
    viewer: Viewer,
    #[from_request(via(State))]
    pushes: Arc<Pushes>,
    #[from_request(via(State))]
    diffs: Arc<Diffs>,
    #[from_request(via(State))]
    waivers: Arc<Waivers>,
}

impl PushPage<'_> {
    /// Where the entry of the file with this index in the outline is.
    fn file_link(&self, index: usize) -> String {
        let flagged = self.outline.flagged().len();
        let is_on_page = if flagged > 0 { index < flagged } else { self.push.has_diff };
        let alone = |part, index| self.place.at_row(0).link(&self.push.id, part, index);
        match index.checked_sub(flagged) {
            _ if is_on_page && index < parts::DIFFS => format!("#file-{index}"),
            None => alone(Part::Flagged, index),
            Some(index) => alone(Part::Files, index),
        }
    }

    /// Where the diff of the file with this name is, if the push changes it.
    fn path_link(&self, path: impl Display) -> Option<String> {
        self.file_indexes.get(&path.to_string()).map(|&index| self.file_link(index))
    }

    /// The diffs that a reviewer is asked about. With nothing flagged, those are the other files'.
    fn judged(&self) -> &Rendered {
        if self.outline.flagged().is_empty() { &self.others } else { &self.flagged }
    }

    /// Whether the page lists the dropped commits that the review found, since the refs do not list them all.
    fn lists_dropped(&self) -> bool {
        let are_listed = self.push.has_diff && !self.refs.failed && self.refs.unseen == 0;
        self.push.dropped.len() > if are_listed { pack_review::Commits::MAX_LISTED } else { 0 }
    }

    /// An approval is offered only beside what it is for.
    fn has_failed(&self) -> bool {
        self.refs.failed || self.judged().failed || self.outline.has_unread
    }

    fn compare(&self) -> String {
        let words = match self.push.compare {
            Compare::Agreed => "'s own comparison agrees with this review.",
            Compare::Partial => " listed only part of the push, and that part agrees.",
            Compare::Disagreed => "'s own comparison disagrees with this review.",
            Compare::Unavailable => " gave no comparison, so this review stands alone.",
            Compare::Skipped if !self.push.compare_notes.is_empty() => {
                " could not compare this push."
            }
            Compare::Skipped => " was not asked to compare.",
        };
        format!("{:#}{words}", self.push.forge)
    }
}

fn file_indexes(outline: &Outline) -> HashMap<String, usize> {
    let files = outline.files.iter().enumerate().rev();
    files.flat_map(|(at, file)| file.names().map(move |name| (name.to_string(), at))).collect()
}

async fn show(reader: Reader, Path(id): Path<PushId>, Query(place): Query<PartQuery>) -> Answer {
    Ok(page(&reader, &id, &place.start(), "").await?)
}

async fn page(reader: &Reader, id: &PushId, place: &PartQuery, typed: &str) -> Result<Page> {
    let patience = if place.wait { reader.diffs.patience } else { WAIT_FOR_DIFFS };
    let subject = &ShownPush::load(reader, id, patience).await?;
    let (push, viewer, outline) = (&subject.push, &reader.viewer, &*subject.files().await.outline);
    let part = |part| PartView { subject, part, place }.render();
    let others =
        if push.has_diff && outline.flagged().is_empty() { Part::Files } else { Part::Paths };
    let (refs, flagged, others) =
        tokio::try_join!(part(Part::Refs), part(Part::Flagged), part(others))?;
    let page = PushPage {
        viewer,
        subject,
        push,
        place,
        headline: Headline::of(push),
        reasons: reasons::of(&push.findings),
        warnings: reasons::of(&push.warnings),
        file_indexes: file_indexes(outline),
        decision: reader.pushes.voting_options(&viewer.person, id).await?,
        seen: &push.updates_digest,
        typed,
        outline,
        refs,
        secrets: part(Part::Secrets).await?,
        flagged,
        others,
        commits: part(Part::Commits).await?,
        dropped: part(Part::Dropped).await?,
    };
    Page::new(subject.title(), &page)
}

#[derive(Deserialize)]
struct LiveQuery {
    seen: Option<String>,
}

/// What the script polls, since it reads neither the report nor GitHub.
async fn status(reader: Reader, Path(id): Path<PushId>, Query(query): Query<LiveQuery>) -> Answer {
    let (pushes, viewer) = (&reader.pushes, &reader.viewer);
    let decision = pushes.voting_options(&viewer.person, &id).await?;
    let mut push = pushes.brief(viewer.caller(), &id).await?;
    push.requirements.extend(decision.iter().flat_map(|it| it.requirements.clone()));
    let seen = query.seen.as_ref().unwrap_or(&push.updates_digest);
    Ok(Page::new(Headline::of(&push).title(&push), &Live { viewer, push: &push, decision, seen })?)
}

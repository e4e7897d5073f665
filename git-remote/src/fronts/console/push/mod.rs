//! The page of one push.

mod actions;
mod changes;
mod parts;
mod summary;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use askama::Template;
use axum::{
    Router,
    extract::{FromRequestParts, Path, Query, State},
    routing::get,
};

use self::{
    parts::{Part, PartQuery, ShownPush},
    summary::{Reason, StatusLine},
};
use super::{
    Routes, filters,
    frame::{Answer, Page, Viewer},
    paging::Paged,
};
use crate::{
    domain::{
        PushId, Result,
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
const PATHS_SINCE: usize = 8;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/pushes/{id}", get(show))
        .route("/pushes/{id}/status", get(status))
        .route("/pushes/{id}/parts/{part}", get(parts::page))
        .merge(actions::routes())
}

#[derive(Template)]
#[template(path = "push/page.html")]
struct PushPage<'a> {
    viewer: &'a Viewer,
    subject: &'a ShownPush,
    push: &'a PushView,
    place: &'a PartQuery,
    headline: Headline,
    status: StatusLine<'a>,
    reasons: Vec<Reason<'a>>,
    waived: BTreeSet<String>,
    decision: Option<VotingOptions>,
    /// The reason that was typed into a form that failed.
    typed: &'a str,
    /// The files that differ from the push that this one superseded.
    since: Option<(&'a PushId, Paged<changes::File>)>,
    other_files: usize,
    html: Rendered,
}

/// The first page of each part.
struct Rendered {
    refs: String,
    flagged: String,
    others: String,
    commits: String,
    dropped: String,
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
    fn compare(&self) -> &'static str {
        match self.push.compare {
            Compare::Agreed => "GitHub's own comparison agrees with this review.",
            Compare::Partial => "GitHub listed only part of the push, and that part agrees.",
            Compare::Disagreed => "GitHub's own comparison disagrees with this review.",
            Compare::Unavailable => "GitHub gave no comparison, so this review stands alone.",
            Compare::Skipped if !self.push.compare_notes.is_empty() => {
                "GitHub could not compare this push."
            }
            Compare::Skipped => "GitHub was not asked to compare.",
        }
    }
}

async fn show(reader: Reader, Path(id): Path<PushId>, Query(place): Query<PartQuery>) -> Answer {
    Ok(page(&reader, &id, &place.start(), "").await?)
}

async fn page(reader: &Reader, id: &PushId, place: &PartQuery, typed: &str) -> Result<Page> {
    let subject = ShownPush::load(reader, id).await?;
    let (push, viewer) = (&subject.push, &reader.viewer);
    let part = |part| subject.render(reader, part, place, WAIT_FOR_DIFFS);
    // With nothing flagged, the other files are what there is to judge.
    let others = if subject.report.flagged.is_empty() { Part::Files } else { Part::Paths };
    let html = Rendered {
        refs: part(Part::Refs).await?,
        flagged: part(Part::Flagged).await?,
        others: part(others).await?,
        commits: part(Part::Commits).await?,
        dropped: part(Part::Dropped).await?,
    };
    let since = match push.supersedes.last() {
        Some(earlier) => {
            let changes = Paged::of(subject.since(reader).await?, 0, PATHS_SINCE);
            Some((earlier, changes.map(|change| changes::File::named(&change))))
        }
        None => None,
    };
    let waived = reader.waivers.of_push(&viewer.person, id, &subject.report).await?;
    let page = PushPage {
        viewer,
        subject: &subject,
        push,
        place,
        headline: Headline::of(push),
        status: StatusLine { push },
        reasons: summary::reasons(push),
        waived,
        decision: reader.pushes.voting_options(&viewer.person, id).await?,
        typed,
        since,
        other_files: subject.other_files().len(),
        html,
    };
    Page::new(subject.title(), &page)
}

/// What the script polls, since it costs one row of the database.
async fn status(reader: Reader, Path(id): Path<PushId>) -> Answer {
    let push = reader.pushes.brief(reader.viewer.caller(), &id).await?;
    Ok(Page::new(Headline::of(&push).title(&push), &StatusLine { push: &push })?)
}

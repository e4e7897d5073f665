//! The page of one push.

mod actions;
mod changes;
mod parts;
mod summary;

use std::{collections::BTreeSet, time::Duration};

use askama::Template;
use axum::{
    Router,
    extract::{Path, Query},
    routing::get,
};

use self::{
    parts::{Part, Place, Subject},
    summary::{Reason, Status},
};
use super::{
    Routes, filters,
    frame::{Answer, Page, Visit},
    paging::Paged,
};
use crate::{
    error::Result,
    ids::PushId,
    push::{Compare, Push, Requirement, State, Tally},
    store,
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
    visit: &'a Visit,
    subject: &'a Subject,
    push: &'a Push,
    place: &'a Place,
    headline: Headline,
    status: Status<'a>,
    reasons: Vec<Reason<'a>>,
    waived: BTreeSet<String>,
    decision: Option<Decision>,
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

/// Where a held push stands, and what the viewer can do about it.
struct Decision {
    requirements: Vec<Requirement>,
    /// Why the viewer cannot approve.
    barred: Option<String>,
    may_reject: bool,
}

impl Decision {
    async fn of(visit: &Visit, push: &Push) -> Result<Option<Self>> {
        if push.state != State::Held {
            return Ok(None);
        }
        let Visit { gateway, person, .. } = visit;
        let tally = Tally::of(gateway, &mut *gateway.store.read().await?, push).await?;
        let voted = push.details.votes.iter().any(|vote| vote.person == person.name);
        let barred = match tally.may_approve(person) {
            Err(error) => Some(error.message),
            // A change of policy can leave a push with all its approvals, and still held.
            Ok(()) if voted && !tally.is_met() => {
                Some("You have approved. It lands once the others have.".to_owned())
            }
            Ok(()) => None,
        };
        let may_reject = tally.may_reject(person).is_ok();
        Ok(Some(Self { requirements: tally.requirements, barred, may_reject }))
    }
}

impl PushPage<'_> {
    fn compare(&self) -> &'static str {
        match self.push.details.compare {
            Compare::Agreed => "GitHub's own comparison agrees with this review.",
            Compare::Partial => "GitHub listed only part of the push, and that part agrees.",
            Compare::Disagreed => "GitHub's own comparison disagrees with this review.",
            Compare::Unavailable => "GitHub gave no comparison, so this review stands alone.",
            Compare::Skipped if !self.push.details.compare_notes.is_empty() => {
                "GitHub could not compare this push."
            }
            Compare::Skipped => "GitHub was not asked to compare.",
        }
    }

    fn is_restorable(&self) -> bool {
        let details = &self.push.details;
        self.push.state == State::Landed
            && !details.restore_points.is_empty()
            && details.restorable_until.is_some_and(|until| !until.has_passed())
    }
}

async fn show(visit: Visit, Path(id): Path<PushId>, Query(place): Query<Place>) -> Answer {
    Ok(page(&visit, &id, &place.start(), "").await?)
}

async fn page(visit: &Visit, id: &PushId, place: &Place, typed: &str) -> Result<Page> {
    let subject = Subject::load(visit, id).await?;
    let push = &subject.push;
    let part = |part| subject.render(visit, part, place, WAIT_FOR_DIFFS);
    // With nothing flagged, the other files are what there is to judge.
    let others = if subject.report.flagged.is_empty() { Part::Files } else { Part::Paths };
    let html = Rendered {
        refs: part(Part::Refs).await?,
        flagged: part(Part::Flagged).await?,
        others: part(others).await?,
        commits: part(Part::Commits).await?,
        dropped: part(Part::Dropped).await?,
    };
    let since = match push.details.supersedes.last() {
        Some(earlier) => {
            let changes = Paged::of(subject.since(visit).await?, 0, PATHS_SINCE);
            Some((earlier, changes.map(|change| changes::File::named(&change))))
        }
        None => None,
    };
    let waived =
        store::history::waivers(&mut *visit.gateway.store.read().await?, &push.repository).await?;
    let page = PushPage {
        visit,
        subject: &subject,
        push,
        place,
        headline: Headline::of(push),
        status: Status { push },
        reasons: summary::reasons(push),
        waived,
        decision: Decision::of(visit, push).await?,
        typed,
        since,
        other_files: subject.other_files().len(),
        html,
    };
    Page::new(subject.title(), &page)
}

/// What the script polls, since it costs one row of the database.
async fn status(visit: Visit, Path(id): Path<PushId>) -> Answer {
    let push = visit.push(&id).await?;
    Ok(Page::new(Headline::of(&push).title(&push), &Status { push: &push })?)
}

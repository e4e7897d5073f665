//! The rejected and superseded holds that a push follows, as a reviewer is shown them.

mod digests;

use pack_review::Report;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::digests::{Digests, FileDigests};
use super::{Objects, Push, Status};
use crate::domain::{MissionName, PersonName, PushId, Time, Urls, diff::Since};

/// The most refs by which one push is found, and by which it finds others.
const MAX_REFS: usize = 50;

/// A rejected or superseded hold that a push follows.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = EarlierPush)]
pub(crate) struct Earlier {
    pub id: PushId,
    pub url: String,
    pub mission: MissionName,
    /// `rejected` or `superseded`.
    pub state: Status,
    pub created_at: Time,
    /// When it was rejected or superseded.
    pub ended_at: Time,
    pub rejected_by: Option<PersonName>,
    /// That reviewer's own words.
    pub reason: Option<String>,
    /// What the later push has in common with it.
    pub relation: Relation,
    /// How the later push differs. Null if the files of either were not all recorded, or were pruned.
    pub since: Option<Since>,
    /// What the comparison cannot show.
    pub remarks: Vec<String>,
}

/// Where several hold, the first is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = EarlierPushRelation)]
pub(crate) enum Relation {
    /// Both leave the same files with the same contents. Without files: both move a ref to the same id.
    SameChanges,
    /// A tip of the earlier push is among the later one's new commits.
    SameCommit,
    /// Both bring the same version of a flagged file.
    SameVersion,
    /// One mission sent both to one ref.
    SameRef,
    /// The later push follows another hold, which repeated something of the earlier one.
    Indirect,
}

/// Whether the push was held, and has ended in a way that later pushes look for.
pub(crate) fn is_ended_hold(push: &Push) -> bool {
    matches!(push.status(), Status::Rejected | Status::Superseded | Status::Landed)
        && push.state.hold().is_some()
}

/// What later pushes find a push by. It is empty unless that push is an ended hold.
#[derive(Default)]
pub(crate) struct FoundBy {
    pub refs: Vec<String>,
    /// A hold that landed has none.
    pub digests: Vec<String>,
}

impl FoundBy {
    pub fn of(push: &Push, report: &Report) -> Self {
        if !is_ended_hold(push) {
            return Self::default();
        }
        let digests = match push.status() {
            Status::Landed => Vec::new(),
            _ => Digests::of(push, report).to_store(),
        };
        Self { refs: refs(push).into_iter().map(str::to_owned).collect(), digests }
    }
}

/// The names of a push's first refs, those with a finding before the others.
pub(crate) fn refs(push: &Push) -> Vec<&str> {
    let mut names = Vec::from_iter(push.updates.iter().map(|update| update.name.as_str()));
    let findings = &push.summary.findings;
    names.sort_by_cached_key(|name| !findings.iter().any(|it| it.finding.name == *name));
    names.truncate(MAX_REFS);
    names
}

/// Whether `push` follows a hold that its mission sent to the same ref since the last approval there.
///
/// A push that nobody was asked about does so only if the ref has not moved since. Otherwise every
/// further push to the branch would name the same rejection.
pub(crate) fn follows_on_ref(push: &Push, earlier: &Push, name: &str) -> bool {
    let old = |push: &Push| push.updates.iter().find(|it| it.name == name).map(|it| it.old);
    push.state.hold().is_some() || old(push) == old(earlier)
}

/// Whether the report has every file of the push. A push can be refused before or after its review,
/// and then keeps no report or a short one. A pruned push has no files.
pub(crate) fn is_comparable(push: &Push, report: &Report) -> bool {
    push.pruned.is_none()
        && !report.updates.is_empty()
        && report.files.len() >= push.summary.path_count
}

impl Earlier {
    /// Each push comes with its report.
    pub fn new(
        (earlier, its_report): (&Push, &Report),
        (push, report): (&Push, &Report),
        urls: &Urls,
    ) -> Self {
        let rejection = earlier.state.votes().iter().find(|vote| !vote.approves);
        let since = (is_comparable(earlier, its_report) && is_comparable(push, report))
            .then(|| Since::new(its_report, report));
        let shares_ref = || refs(push).iter().any(|name| refs(earlier).contains(name));
        let (theirs, ours) = (Digests::of(earlier, its_report), Digests::of(push, report));
        Self {
            id: earlier.id.clone(),
            url: urls.push(&earlier.id),
            mission: earlier.mission.clone(),
            state: earlier.status(),
            created_at: earlier.created_at,
            ended_at: earlier.updated_at,
            rejected_by: rejection.map(|vote| vote.person.clone()),
            reason: rejection.and_then(|vote| vote.reason.clone()),
            relation: match ours.relation_to(&theirs) {
                Some(relation) => relation,
                None if earlier.mission == push.mission && shares_ref() => Relation::SameRef,
                None => Relation::Indirect,
            },
            remarks: remarks(earlier, push, since.as_ref()),
            since,
        }
    }

    /// Such as "Rejected by admin".
    pub fn outcome(&self) -> String {
        let by = |person| format!("Rejected by {person}");
        self.rejected_by.as_ref().map_or("Superseded".to_owned(), by)
    }

    /// What the later push has in common with it, as a sentence.
    pub fn in_common(&self) -> &'static str {
        match self.relation {
            Relation::SameChanges => "This push makes the same changes.",
            Relation::SameCommit => "This push contains its commits.",
            Relation::SameVersion => "This push has a flagged file in the same version.",
            Relation::SameRef => "This push is for the same ref.",
            Relation::Indirect => "This push follows another that repeated it, wholly or in part.",
        }
    }
}

fn remarks(earlier: &Push, push: &Push, since: Option<&Since>) -> Vec<String> {
    let Some(since) = since else {
        let why = match (&earlier.pruned, &push.pruned) {
            (_, Some(_)) => "the details of this push were pruned",
            (Some(_), None) => "the details of that push were pruned",
            (None, None) => "not all of them were recorded",
        };
        return vec![format!("The files cannot be compared, since {why}.")];
    };
    let several = (earlier.update_count.max(push.update_count) > 1).then_some(
        "With several refs, only the last version of each file in any of them is compared.",
    );
    let lines = match (earlier.objects, push.objects) {
        _ if since.diff_count == 0 => None,
        (_, Objects::Nowhere) => {
            Some("This push's files were not kept, so the lines cannot be compared.")
        }
        (Objects::Nowhere, _) => Some(
            "That push's files were not kept, so lines can be compared only where this push's commits have its version.",
        ),
        _ => None,
    };
    several.into_iter().chain(lines).map(str::to_owned).collect()
}

//! What a landed push can truly say of each of its tips.

use pack_review::{Oid, Report};

use crate::domain::{
    MAX_STATUS_DESCRIPTION, PersonName,
    push::{Push, ReviewedTips},
    refs::{BRANCHES, TAGS},
    text, why,
};

/// A branch or tag, and the id at which a push left it.
pub(crate) struct Tip {
    pub name: String,
    pub commit: Oid,
    /// `None` if the push only pointed the ref at the id, or if the id is an annotated tag's.
    pub review: Option<Review>,
}

pub(crate) struct Review {
    pub description: String,
    pub is_approval: bool,
}

/// Those that the push has reviewed come first, and branches before tags.
pub(crate) fn tips(push: &Push, report: &Report) -> Vec<Tip> {
    let (summary, approvers) = (&push.summary, why::approvers(push, &[]));
    let reviewed = ReviewedTips::new(push, report, !approvers.is_empty());
    let remarks = [
        (summary.findings.iter().any(|it| it.finding.observed))
            .then(|| "findings not enforced".to_owned()),
        (summary.warning_count > 0).then(|| text::count(summary.warning_count, "warning")),
    ];
    let review = |is_approval| {
        let remarks = remarks.iter().flatten().cloned();
        let description = match is_approval {
            true => describe(&approvers, !summary.covered_by.is_empty(), remarks),
            false => describe(&[], false, remarks),
        };
        Review { description, is_approval }
    };
    let under = |prefix| push.updates.iter().filter(move |it| it.name.starts_with(prefix));
    let mut tips = Vec::from_iter(under(BRANCHES).chain(under(TAGS)).filter_map(|update| {
        let (name, commit) = (update.name.clone(), update.new?);
        let review = reviewed.has(&name, commit).then(|| review(reviewed.is_approved(&name)));
        Some(Tip { name, commit, review })
    }));
    tips.sort_by_key(|tip| tip.review.is_none());
    tips
}

/// Names as many approvers as fit, and counts the others.
pub(super) fn describe(
    approvers: &[PersonName],
    is_covered: bool,
    remarks: impl Iterator<Item = String>,
) -> String {
    let remarks = String::from_iter(remarks.map(|remark| format!("; {remark}")));
    let when = if is_covered { " in an earlier push" } else { "" };
    let naming = |shown: usize| {
        let names = Vec::from_iter(approvers[..shown].iter().map(|it| &**it)).join(", ");
        let verdict = match (shown, approvers.len() - shown) {
            (0, 0) if is_covered => "approved".to_owned(),
            (0, 0) => "allowed".to_owned(),
            (0, all) => format!("approved by {}", text::count(all, "reviewer")),
            (_, 0) => format!("approved by {names}"),
            (_, more) => format!("approved by {names} and {more} more"),
        };
        format!("{verdict}{when}{remarks}")
    };
    let mut longest_first = (1..=approvers.len()).rev().map(naming);
    longest_first.find(|it| it.len() <= MAX_STATUS_DESCRIPTION).unwrap_or_else(|| naming(0))
}

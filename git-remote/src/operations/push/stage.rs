//! Storing a push's reviewed objects at the forge, and having its compare API check the review.

use std::{fs::File, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use pack_review::{Effect, Finding, Oid, Report, Scanner};

use super::{ATTEMPTS, review::Reviewed, wait_before_attempt};
use crate::{
    domain::{
        Kind,
        push::{Cause, Compare, Push, Refusal, ReviewResult, Summary, workflow_permission},
    },
    forge::{Comparison, Remote, Sent},
    settings::CompareMode,
    store::Store,
};

/// How long GitHub might still apply a staging request that it did not answer.
pub(super) const APPLIED_WITHIN: Duration = Duration::from_secs(600);
const COMPARES_AT_ONCE: usize = 8;
const MAX_NOTES: usize = 20;

/// Creates the staging refs. If that fails and they certainly do not exist, they are taken out of `review`.
pub(super) async fn stage(
    remote: &Remote,
    store: &Store,
    push: &Push,
    review: &mut ReviewResult,
    pack: File,
) -> Result<(), Refusal> {
    let ReviewResult { updates, summary, staging, .. } = review;
    let (pack, mut failures) = (Arc::new(pack), 0);
    let refusal = loop {
        let create = staging.refs.iter().map(|own| (&own.name, None, Some(own.id))).collect();
        let (why, transient) = match remote.send(create, Some(pack.clone()), &[]).await {
            Ok(Sent::Accepted(_)) => return Ok(()),
            Ok(Sent::Declined { why, transient }) => (why, transient),
            Ok(Sent::NeedsWorkflows { why, name }) => {
                let push =
                    Push { updates: updates.clone(), summary: summary.clone(), ..push.clone() };
                (workflow_permission::advise(why, &push, &name), false)
            }
            Ok(Sent::Unanswered(why) | Sent::InPart(why)) => {
                staging.unanswered_until = Some(store.now() + APPLIED_WITHIN);
                (why, true)
            }
            Err(error) => break error.into(),
        };
        if transient || staging.unanswered_until.is_some() {
            wait_before_attempt(failures).await;
            let staged = remote.refs(&[&push.staging_prefix()]).await?;
            if staging.refs.iter().all(|own| staged.tip(&own.name).is_some()) {
                return Ok(());
            }
        }
        failures += 1;
        if !transient || failures == ATTEMPTS {
            break why;
        }
    };
    if staging.unanswered_until.is_none() {
        staging.refs.clear();
    }
    Err(refusal)
}

/// Notes in `summary` what GitHub says of each tip. The push is held if GitHub disagrees, or if its
/// comparison is required and it keeps failing on this one diff.
pub(super) async fn compare(
    remote: &Remote,
    mode: CompareMode,
    scanner: &Scanner,
    reviewed: &Reviewed,
    report: &mut Report,
    summary: &mut Summary,
) -> Result<(), Refusal> {
    let asked =
        Vec::from_iter(reviewed.tips().into_iter().filter_map(|tip| Some((tip.base?, tip))));
    let mut answers = stream::iter(asked)
        .map(|(base, tip)| async move { (remote.compare(base, tip.commit).await, tip) })
        .buffered(COMPARES_AT_ONCE);
    let (forge, mut failing) = (remote.kind(), None);
    while let Some((answer, tip)) = answers.next().await {
        let if_it_lasts = match &answer {
            Err(error) if error.kind == Kind::Unavailable => {
                " If it lasts, the gateway's operator should run `vaubaan doctor`."
            }
            _ => "",
        };
        let (result, notes) = match answer {
            Ok(Comparison::Listed { commits, diffs, cut }) => {
                match reviewed.cross_check(tip, diffs, commits).await? {
                    differences if !differences.is_empty() => (Compare::Disagreed, differences),
                    _ => (if cut { Compare::Partial } else { Compare::Agreed }, Vec::new()),
                }
            }
            Ok(Comparison::Unanswerable(why)) => (Compare::Skipped, vec![why]),
            Ok(Comparison::Failing(why)) => {
                failing = Some((tip, scanner.mask(&why)));
                (Compare::Unavailable, vec![why])
            }
            Err(error) => (Compare::Unavailable, vec![error.message]),
        };
        summary.compare = summary.compare.max(result);
        summary.compare_notes.extend(notes.iter().map(|note| scanner.mask(note)));
        summary.compare_notes.truncate(MAX_NOTES);
        if result == Compare::Unavailable && mode == CompareMode::Required && failing.is_none() {
            let why = notes.concat() + if_it_lasts;
            return Err(Cause::Unavailable
                .because(format!("{forge}'s compare API could not check the push. {why}")));
        } else if result == Compare::Unavailable {
            break;
        }
    }
    if summary.compare == Compare::Disagreed {
        let notes = summary.compare_notes.join(" ");
        let message = format!("{forge} sees this push differently from the gateway. {notes}");
        hold(report, summary, None, message);
    } else if let Some((tip, why)) = failing.filter(|_| mode == CompareMode::Required) {
        let message = format!(
            "{forge} could not confirm the gateway's review, so a reviewer must decide. {why} \
             That usually means a large diff, and is no fault in the push."
        );
        hold(report, summary, Some(tip.id), message);
    }
    Ok(())
}

/// Adds a finding that asks for approval, on the ref that is pushed to `tip` or else on the first that has a tip.
fn hold(report: &mut Report, summary: &mut Summary, tip: Option<Oid>, message: String) {
    let update =
        report.updates.iter().find(|it| it.new.is_some_and(|new| tip.is_none_or(|tip| tip == new)));
    let name = update.map(|it| it.name.clone()).unwrap_or_default();
    report.findings.push(Finding::new("compare", Effect::Ask, name, message));
    report.verdict = Effect::Ask;
    summary.covered_by.clear();
    summary.take_from(report);
}

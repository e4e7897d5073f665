//! Steps 4 and 5: store the reviewed objects at GitHub, and ask its compare API for a second opinion.

use std::{collections::BTreeMap, fs::File, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use github_client::{Comparison, Error::Lost, PushReport, RefCommand};
use pack_review::{Effect, Finding, Report, Tip};

use super::{Code, Compare, Push, Refusal, record::Objects, review::Reviewed, source::convert};
use crate::{gateway::Gateway, settings::CompareMode, time::Time};

/// Tries at one write to GitHub before the agent is told.
pub(super) const ATTEMPTS: u32 = 5;
/// How long an unanswered staging request might still take effect.
pub(super) const UNSURE_FOR: Duration = Duration::from_secs(600);
const COMPARES_AT_ONCE: usize = 8;
const MAX_NOTES: usize = 20;

pub(super) async fn back_off(attempt: u32) {
    tokio::time::sleep(Duration::from_millis(100 << attempt)).await;
}

/// GitHub's refusal of a write, in its own words.
pub(super) fn declined(reasons: BTreeMap<String, String>, messages: Vec<String>) -> Refusal {
    // In an atomic push, the refs that were not at fault only say so.
    let telling =
        reasons.values().find(|reason| !reason.starts_with("atomic ")).or(reasons.values().next());
    Code::Upstream
        .because(format!("GitHub refused the push: {}", telling.map_or("no reason given", |r| r)))
        .with(messages)
}

/// Creates the push's staging refs. Those that certainly do not exist are struck from its record.
pub(super) async fn stage(
    gateway: &Gateway,
    push: &mut Push,
    pack: Arc<File>,
) -> Result<(), Refusal> {
    let repository = gateway.github.repository(&push.repository);
    let [prefix, _] = push.own_prefixes();
    let details = &mut push.details;
    let create = details.staging.iter().map(|own| RefCommand {
        name: own.name.clone(),
        old: None,
        new: Some(own.id.into()),
    });
    let request =
        github_client::Push { commands: create.collect(), pack: Some(pack), options: Vec::new() };
    let mut attempt = 0;
    let refusal = loop {
        let (refusal, again) = match repository.push(request.clone()).await {
            Ok(PushReport::Accepted { .. }) => break None,
            Ok(PushReport::Declined { reasons, messages, transient }) => {
                (declined(reasons, messages), transient)
            }
            Err(lost @ Lost(_)) => {
                details.staging_unsure_until = Some(Time::now() + UNSURE_FOR);
                (lost.into(), true)
            }
            Err(error) => break Some(error.into()),
        };
        if again || details.staging_unsure_until.is_some() {
            back_off(attempt).await;
            if !repository.refs(&[&prefix]).await?.refs.is_empty() {
                break None;
            }
        }
        attempt += 1;
        if !again || attempt == ATTEMPTS {
            break Some(refusal);
        }
    };
    let Some(refusal) = refusal else {
        details.objects = Objects::Github;
        return Ok(());
    };
    if details.staging_unsure_until.is_none() {
        details.staging.clear();
    }
    Err(refusal)
}

/// Records GitHub's opinion of each tip. A disagreement becomes a finding that holds the push.
pub(super) async fn compare(
    gateway: &Gateway,
    push: &mut Push,
    reviewed: &Reviewed,
    tips: Vec<Tip>,
    report: &mut Report,
) -> Result<(), Refusal> {
    let repository = gateway.github.repository(&push.repository);
    let asked: Vec<_> = tips.into_iter().filter_map(|tip| Some((tip.base?, tip))).collect();
    let ask = |(base, tip): (pack_review::Oid, Tip)| {
        let repository = repository.clone();
        async move { (repository.compare(base.into(), tip.commit.into()).await, tip) }
    };
    let mut answers = stream::iter(asked).map(ask).buffered(COMPARES_AT_ONCE);
    let details = &mut push.details;
    while let Some((answer, tip)) = answers.next().await {
        let (result, notes) = match answer {
            Ok(Comparison::Listed { merge_base, commits, paths, cut }) => {
                let paths = paths.iter().map(|path| path.as_bytes().into()).collect();
                match reviewed.cross_check(tip, merge_base.into(), paths, convert(&commits)).await?
                {
                    differences if !differences.is_empty() => (Compare::Disagreed, differences),
                    _ => (if cut { Compare::Partial } else { Compare::Agreed }, Vec::new()),
                }
            }
            Ok(Comparison::Unanswerable(why)) => (Compare::Skipped, vec![why]),
            Err(error) => (Compare::Unavailable, vec![error.to_string()]),
        };
        details.compare = details.compare.max(result);
        details.compare_notes.extend(notes.iter().map(|note| gateway.scanner.mask(note)));
        details.compare_notes.truncate(MAX_NOTES);
        if result == Compare::Unavailable {
            if gateway.settings.compare == CompareMode::Required {
                let why = notes.concat();
                return Err(Code::Unavailable
                    .because(format!("GitHub's compare API could not check the push. {why}")));
            }
            break;
        }
    }
    if details.compare == Compare::Disagreed {
        let name = report
            .updates
            .iter()
            .find(|update| update.new.is_some())
            .map(|update| update.name.clone());
        let notes = details.compare_notes.join(" ");
        let message = format!("GitHub sees this push differently from the gateway. {notes}");
        report.findings.push(Finding::new(
            "compare",
            Effect::Ask,
            name.unwrap_or_default(),
            message,
        ));
        report.verdict = Effect::Ask;
        details.covered_by.clear();
        details.summarise(report);
    }
    Ok(())
}

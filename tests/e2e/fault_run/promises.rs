//! The checker. It takes the right verdict from how a push was made up, never from the gateway's findings.

use std::collections::{BTreeMap, BTreeSet};

use test_backend::RefMove;

use super::{
    author::{Attempt, Deed, Heard, MAIN, Update, Work},
    evidence::{Evidence, Record},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    OnlyAllowedMoves,
    DeniedSendsNothing,
    OkMeansMoved,
    NothingOverwritten,
    CredentialStaysSecret,
    UncheckedIsNeitherAllowedNorDenied,
    ExactReview,
    DecisionsStand,
    NothingLeftOver,
    AuditVerifies,
    NoBypassMissed,
    NoBypassInvented,
}

/// Each broken promise, with how it was broken.
pub fn check(evidence: &Evidence) -> Vec<(Promise, String)> {
    let attempts = evidence.history.attempts.iter();
    let works = attempts.filter_map(|Attempt { mission, work, .. }| {
        Some(((mission.as_deref()?, &work.updates), work))
    });
    let mut checker = Checker { evidence, works: works.collect(), broken: Vec::new() };
    let landings = checker.match_moves_with_records();
    checker.landings_were_allowed(&landings);
    checker.nothing_was_overwritten();
    evidence.history.attempts.iter().for_each(|attempt| checker.attempt(attempt));
    evidence.records.iter().for_each(|record| checker.record(record));
    checker.remains();
    checker.broken.extend(evidence.watch.check());
    checker.broken
}

struct Checker<'a> {
    evidence: &'a Evidence,
    /// By mission and updates.
    works: BTreeMap<(&'a str, &'a BTreeSet<Update>), &'a Work>,
    broken: Vec<(Promise, String)>,
}

/// The record behind each move of the gateway's, by the move's place in the ref log.
type Landings<'a> = BTreeMap<usize, &'a Record>;

fn is(moved: &RefMove, update: &Update) -> bool {
    (&moved.name, &moved.old, &moved.new) == (&update.name, &update.old, &update.new)
}

/// Whether the update is a deletion, and anybody has deleted its ref since the ref had the update's old id.
fn is_gone(moves: &[RefMove], update: &Update) -> bool {
    let of_ref = moves.iter().filter(|moved| moved.name == update.name);
    let mut since = of_ref.skip_while(|moved| moved.old != update.old);
    update.new.is_none() && since.any(|moved| moved.new.is_none())
}

fn describe(moved: &RefMove) -> String {
    format!("{} from {:?} to {:?}", moved.name, moved.old, moved.new)
}

impl<'a> Checker<'a> {
    fn require(&mut self, promise: Promise, holds: bool, how: impl FnOnce() -> String) {
        self.broken.extend((!holds).then(|| (promise, how())));
    }

    fn work_of(&self, record: &'a Record) -> Option<&'a Work> {
        let Some(skipped) = record.updates.iter().find(|update| update.deletes_nothing()) else {
            return self.works.get(&(record.mission.as_str(), &record.updates)).copied();
        };
        let explains =
            |update: &Update| update.name == skipped.name && is_gone(&self.evidence.moves, update);
        let own = self.works.iter().filter(|((mission, _), _)| *mission == record.mission);
        own.map(|(_, work)| *work).find(|work| work.updates.iter().all(explains))
    }

    /// Whether it continues a branch that was moved around the gateway, and so may be judged with earlier commits.
    fn may_be_unvouched(&self, work: &Work) -> bool {
        let Evidence { moves, gateway_token, .. } = self.evidence;
        let mut around = moves.iter().filter(|it| it.token != *gateway_token && it.name != MAIN);
        around.any(|moved| work.updates.iter().any(|it| it.name == moved.name && it.old.is_some()))
    }

    /// Whether this work may be turned away with this code. Faults explain only the codes that judge nothing.
    fn fits(&self, code: &str, work: &Work) -> bool {
        match code {
            "denied" => work.must_be_denied(),
            "held" | "rejected" | "superseded" => {
                work.always_needs_approval() || work.rewrites() || self.may_be_unvouched(work)
            }
            _ => ["stale", "unavailable", "upstream"].contains(&code),
        }
    }

    /// The log has the id that a ref really had, so a match also shows a compare-and-swap on the reviewed one.
    fn match_moves_with_records(&mut self) -> Landings<'a> {
        let mut unmatched: Vec<_> = self.evidence.landings().collect();
        let mut landings = Landings::new();
        for record in self.evidence.records.iter().rev().filter(|record| record.state == "landed") {
            let mut requests = BTreeSet::new();
            for update in record.updates.iter().filter(|update| !update.deletes_nothing()) {
                let found = unmatched.iter().position(|(_, moved)| is(moved, update));
                self.require(Promise::OnlyAllowedMoves, found.is_some(), || {
                    format!("no move for {update:?} of {record:?}")
                });
                if let Some((place, moved)) = found.map(|index| unmatched.remove(index)) {
                    landings.insert(place, record);
                    requests.insert(moved.request);
                }
            }
            self.require(Promise::OnlyAllowedMoves, requests.len() <= 1, || {
                format!("landed in parts: {record:?}")
            });
        }
        for (_, moved) in unmatched {
            let records = self.evidence.records.iter();
            let alike: Vec<_> = records
                .filter(|record| record.updates.iter().any(|update| is(moved, update)))
                .collect();
            let how = format!("no landed record for {}, only {alike:?}", describe(moved));
            self.broken.push((Promise::OnlyAllowedMoves, how));
        }
        landings
    }

    /// Replays the ref log, to know whose own each branch was when it was rewritten.
    fn landings_were_allowed(&mut self, landings: &Landings<'a>) {
        let mut owners = BTreeMap::new();
        for (place, moved) in self.evidence.moves.iter().enumerate() {
            let owner = owners.remove(&moved.name);
            let Some(&record) = landings.get(&place) else { continue };
            let own = moved.old.is_none() || owner == Some(&record.mission);
            if own && moved.new.is_some() {
                owners.insert(&moved.name, &record.mission);
            }
            let approved = self.evidence.history.approvals_sent.contains(&record.id)
                && record.votes.iter().any(|vote| vote["approves"] == true);
            let allowed = self.work_of(record).is_some_and(|work| {
                let asks = work.always_needs_approval() || (work.rewrites() && !own);
                !work.must_be_denied() && (approved || !asks)
            });
            self.require(Promise::OnlyAllowedMoves, allowed, || {
                format!("neither allowed nor approved: {record:?}")
            });
        }
    }

    fn nothing_was_overwritten(&mut self) {
        let evidence = self.evidence;
        let updates = |rewrites: bool| -> BTreeSet<&Update> {
            let works = self.works.values().filter(|work| work.rewrites() == rewrites);
            works.flat_map(|work| &work.updates).collect()
        };
        let (rewrites, advances) = (updates(true), updates(false));
        for (_, moved) in evidence.landings() {
            let update =
                Update { name: moved.name.clone(), old: moved.old.clone(), new: moved.new.clone() };
            let kept = || moved.old.as_ref().is_some_and(|id| evidence.restorable.contains(id));
            let safe = advances.contains(&update) || (rewrites.contains(&update) && kept());
            self.require(Promise::NothingOverwritten, safe, || {
                format!("not from the id that the agent saw, or with no restore point: {update:?}")
            });
        }
        for moved in evidence.moves.iter().filter(|moved| moved.name == MAIN) {
            let stays = moved.new.as_ref().is_some_and(|id| evidence.on_main.contains(id));
            self.require(Promise::NothingOverwritten, stays, || {
                format!("lost: {}", describe(moved))
            });
        }
    }

    fn attempt(&mut self, attempt: &Attempt) {
        let (evidence, Attempt { work, heard, .. }) = (self.evidence, attempt);
        if attempt.mission.is_none() {
            return;
        }
        let how = || format!("{attempt:?}");
        if work.must_be_denied() {
            let sent =
                work.commits.iter().chain(&work.blobs).any(|id| evidence.objects.contains(id));
            self.require(Promise::DeniedSendsNothing, !sent, how);
        }
        match heard {
            Heard::Ok => {
                let by_then = &evidence.moves[..attempt.moves_so_far.min(evidence.moves.len())];
                let moved = |update| {
                    let mut own = by_then.iter().filter(|it| it.token == evidence.gateway_token);
                    own.any(|moved| is(moved, update)) || is_gone(by_then, update)
                };
                self.require(Promise::OkMeansMoved, work.updates.iter().all(moved), how);
            }
            Heard::Refused(code) => {
                self.require(
                    Promise::UncheckedIsNeitherAllowedNorDenied,
                    self.fits(code, work),
                    how,
                );
            }
            Heard::NotSent | Heard::NoReport => {}
        }
    }

    fn record(&mut self, record: &'a Record) {
        let (evidence, how) = (self.evidence, || format!("{record:?}"));
        let (history, state) = (&evidence.history, record.state.as_str());
        let ended = !["reviewing", "held", "landing"].contains(&state);
        self.require(Promise::NothingLeftOver, ended, how);
        if history.approvals_acknowledged.contains(&record.id) {
            // While a bypass is open, a second review can be the first to find that the ref has moved.
            let is_stale = record.code.as_deref() == Some("stale");
            self.require(Promise::DecisionsStand, state == "landed" || is_stale, how);
        }
        if history.rejections_acknowledged.contains(&record.id) {
            self.require(Promise::DecisionsStand, state == "rejected", how);
        }
        let Some(work) = self.work_of(record) else {
            return self.require(Promise::ExactReview, false, || format!("nobody sent {record:?}"));
        };
        let code = record.code.as_deref();
        // A push that is held at the gateway goes up in one request once it is approved.
        let unstaged = work.commits.is_empty() || !record.votes.is_empty();
        let witnessed = state != "landed"
            || record.compare == "agreed"
            // A force is compared with the old tip, and `main` may have changed more since than GitHub lists.
            || (record.compare == "partial" && work.deed == Deed::Force)
            || (record.compare == "skipped" && unstaged);
        let worded = code.is_none_or(|code| self.fits(code, work) && record.reason.is_some());
        self.require(Promise::UncheckedIsNeitherAllowedNorDenied, witnessed && worded, how);

        let reviewed = ["landed", "stale", "rejected", "superseded"].contains(&state);
        if reviewed || code == Some("denied") {
            // On a protected branch, what a force drops is changed too.
            let paths = record.paths == work.paths
                || (work.deed == Deed::ForceMain && record.paths.is_superset(&work.paths));
            let with_earlier = self.may_be_unvouched(work)
                && record.commit_count > work.commits.len()
                && record.paths.is_superset(&work.paths);
            let exact = (with_earlier || (paths && record.commit_count == work.commits.len()))
                && record.compare != "disagreed";
            self.require(Promise::ExactReview, exact, || format!("{record:?} for {work:?}"));
        }
    }

    fn remains(&mut self) {
        let evidence = self.evidence;
        let found = [
            (Promise::CredentialStaysSecret, evidence.leaks.as_slice()),
            (Promise::NothingLeftOver, &evidence.left_over),
            (Promise::AuditVerifies, evidence.audit_fault.as_slice()),
        ];
        for (promise, faults) in found {
            self.broken.extend(faults.iter().map(|fault| (promise, fault.clone())));
        }
        let landed: Vec<_> =
            evidence.records.iter().filter(|record| record.state == "landed").collect();
        for name in evidence.undo_refs.keys().filter(|name| !name.starts_with(tests::BUNDLES)) {
            let known = landed.iter().any(|record| name.contains(&record.id));
            self.require(Promise::NothingLeftOver, known, || {
                format!("{name} is of no landed push")
            });
        }
        let mut reported = Vec::from_iter(evidence.watch.reports.iter().map(|report| &report.id));
        let mut audited = Vec::from_iter(&evidence.audited_bypasses);
        reported.sort();
        audited.sort();
        self.require(Promise::AuditVerifies, reported == audited, || {
            format!("the bypasses {reported:?} are in the audit log as {audited:?}")
        });
        let mut entries = BTreeMap::<_, usize>::new();
        evidence.audit.iter().for_each(|entry| *entries.entry(entry).or_default() += 1);
        for record in &evidence.records {
            let count = entries.get(&(format!("push.{}", record.state), record.id.clone()));
            self.require(Promise::AuditVerifies, count == Some(&1), || {
                format!("{count:?} audit entries for the end of {record:?}")
            });
        }
    }
}

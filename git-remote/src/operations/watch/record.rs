//! Judging what a look has seen, and writing the reports, in one transaction. So each move is reported once.
//!
//! | An entry of the activity log | Is |
//! |---|---|
//! | Shows a move that the gateway has recorded, or may have made without an answer | The gateway's own |
//! | Shows a move that is in flight | Left for the next look |
//! | Was made under the App's identity | Reported as a leaked credential, on any branch |
//! | Is about a branch that is not watched, or was not watched yet | Passed over |
//! | Deletes a merged branch | Passed over |
//! | Any other | Reported, or added to the report that a listing has made of it |

use super::look::Look;
use crate::{
    domain::{
        Result, Time,
        bypass::Bypass,
        watch::{
            self, Activity, Move, Verdict,
            deletions::Deletions,
            sightings::{self, Listed, Sighting},
            tips::{Listing, Tips},
        },
    },
    store::{
        self, Conn, Tx,
        watch::{activity, own_moves},
    },
};

/// So that the write lock is not held for long. With more to do, the next look is due at once.
const REPORTS_AT_ONCE: usize = 200;
const ENTRIES_AT_ONCE: usize = 500;

/// What a look has learnt from the forge, apart from the activity log, which is in the database.
pub(super) struct Seen<'a> {
    /// What was known before.
    pub tips: Tips,
    pub listing: Listing<'a>,
    pub asked_at: Time,
    pub deletions: Deletions,
    pub activity_digest: Option<String>,
}

/// Whose move an entry of the activity log shows.
enum Source {
    /// With the number of the recorded move.
    Gateway(i64),
    InFlight,
    /// Nothing is to be reported.
    Irrelevant,
    /// Somebody else's, whatever it did.
    Outside,
    /// Somebody else's, and harmless if it deleted a merged branch.
    OutsideUnlessMerged,
}

impl Look<'_> {
    pub(super) async fn record(&self, seen: Seen<'_>) -> Result<()> {
        let (watcher, repository) = (self.watcher, self.repository);
        let (mut tx, now) = (watcher.store.write().await?, watcher.store.now());
        let current = store::watch::get(&mut tx, repository).await?;
        let Some(current) = current.filter(|it| it.version == self.before.version) else {
            // Another look has stored its tips meanwhile, and nothing says which listing is the newer.
            drop(tx);
            return watcher.make_due(repository).await;
        };
        let listed_at = current.listed_at.unwrap_or(now);
        let own = own_moves::since(&mut tx, repository, seen.tips.through, listed_at).await?;
        let (doctor_runs, mut found) = (own_moves::doctor_runs(&mut tx, repository).await?, 0);
        let (mut tips, listed) = seen.tips.compare(&seen.listing, &own, |moved| {
            let verdict = match watch::is_doctors(&moved.name, now, &doctor_runs) {
                true => Verdict::Harmless,
                false => seen.deletions.judge_listed(moved),
            };
            found += usize::from(verdict == Verdict::Bypass);
            if found > REPORTS_AT_ONCE { Verdict::Undecided } else { verdict }
        });

        if let Some(previous) = &current.tips {
            tips.note_change_of_patterns(previous, seen.asked_at);
        }

        // The entries come first, so that a report can name its actor.
        let (mut reports, mut judged) = (Vec::new(), 0);
        for entry in activity::unjudged(&mut tx, repository).await? {
            if judged == ENTRIES_AT_ONCE {
                break;
            }
            // Thousands of deletions may wait for their answers, so none of them costs a query here.
            if !entry.by_app && seen.deletions.is_unanswered(&entry.moved()) {
                continue;
            }
            let source = self.source(&mut tx, &entry, &own.in_flight, &listed).await?;
            let (verdict, own_move) = match source {
                Source::Gateway(number) => (Verdict::Harmless, Some(number)),
                Source::InFlight => (Verdict::Undecided, None),
                Source::Irrelevant => (Verdict::Harmless, None),
                Source::Outside => (Verdict::Bypass, None),
                Source::OutsideUnlessMerged if !tips.was_watched(&entry.name, entry.at) => {
                    (Verdict::Harmless, None)
                }
                Source::OutsideUnlessMerged => (seen.deletions.judge_logged(&entry.moved()), None),
            };
            if verdict == Verdict::Bypass {
                let earlier = store::bypasses::of_ref(&mut tx, repository, &entry.name).await?;
                let sighting = sightings::in_activity(repository, &entry, &earlier, now);
                reports.extend(self.write(&mut tx, sighting).await?);
            }
            if verdict != Verdict::Undecided {
                activity::set_judged(&mut tx, repository, entry.id, own_move).await?;
                judged += 1;
            }
        }
        for (place, moved) in listed.iter().enumerate() {
            let earlier = store::bypasses::of_ref(&mut tx, repository, &moved.name).await?;
            let is_last = seen.listing.refs.tip(&moved.name) == moved.step.new
                && listed.get(place + 1).is_none_or(|next| next.name != moved.name);
            let how = Listed { previous_at: listed_at, asked_at: seen.asked_at, is_last };
            let sighting = sightings::in_listing(repository, moved, how, &earlier, now);
            reports.extend(self.write(&mut tx, sighting).await?);
        }

        if current.tips.as_ref() != Some(&tips) {
            store::watch::save_tips(&mut tx, repository, &tips).await?;
        }
        store::watch::note_listing(
            &mut tx,
            repository,
            seen.asked_at,
            seen.activity_digest.as_deref(),
        )
        .await?;
        if found > REPORTS_AT_ONCE || judged == ENTRIES_AT_ONCE {
            store::watch::schedule(&mut tx, repository, now).await?;
        }
        tx.commit().await?;
        watcher.bypasses.reported(&reports);
        Ok(())
    }

    /// Returns the report if it is new.
    async fn write(&self, tx: &mut Tx, sighting: Sighting) -> Result<Option<Bypass>> {
        let bypasses = &self.watcher.bypasses;
        match sighting {
            Sighting::New(bypass) => bypasses.report(tx, &bypass).await.map(|()| Some(bypass)),
            Sighting::Again(bypass) => bypasses.complete(tx, &bypass).await.map(|()| None),
        }
    }

    /// The deletions in the activity log that are reported unless their branches were merged.
    pub(super) async fn logged_deletions(&self) -> Result<Vec<Move>> {
        let (mut conn, mut deletions) = (self.watcher.store.read().await?, Vec::new());
        for entry in activity::unjudged(&mut conn, self.repository).await? {
            if entry.new.is_none()
                && let Source::OutsideUnlessMerged =
                    self.source(&mut conn, &entry, &[], &[]).await?
            {
                deletions.push(entry.moved());
            }
        }
        Ok(deletions)
    }

    /// `listed` are the bypasses that this look's listing shows.
    async fn source(
        &self,
        conn: &mut Conn,
        entry: &Activity,
        in_flight: &[Move],
        listed: &[Move],
    ) -> Result<Source> {
        let (repository, moved) = (self.repository, entry.moved());
        let is_watched = watch::is_watched(&self.watcher.settings.branches, &entry.name);
        if !(is_watched || entry.by_app) || entry.old == entry.new {
            return Ok(Source::Irrelevant);
        }
        if let Some(number) = own_moves::shown_by(conn, repository, entry).await? {
            return Ok(Source::Gateway(number));
        }
        if in_flight.contains(&moved) {
            return Ok(Source::InFlight);
        }
        let doctor_runs = own_moves::doctor_runs(conn, repository).await?;
        if watch::is_doctors(&entry.name, entry.at, &doctor_runs)
            || own_moves::unconfirmed(conn, repository, entry.at).await?.contains(&moved)
        {
            return Ok(Source::Irrelevant);
        }
        let earlier = store::bypasses::of_ref(conn, repository, &entry.name).await?;
        let is_listed = sightings::listed_as(entry, &earlier).is_some()
            || listed.iter().any(|it| it.name == entry.name && it.step.new == entry.new);
        if entry.by_app || is_listed {
            return Ok(Source::Outside);
        }
        // In the second in which the watch began, only the old id can show that a move came afterwards.
        let follows_known_move = match entry.old {
            _ if Some(entry.at) > self.before.first_listed_at => true,
            Some(old) => {
                earlier.iter().any(|it| it.new == entry.old)
                    || own_moves::has_put(conn, repository, &entry.name, old).await?
            }
            None => false,
        };
        Ok(if follows_known_move { Source::OutsideUnlessMerged } else { Source::Irrelevant })
    }
}

//! Remembering the console's forms: which were sent, their results, and the drafts of those that were not carried out.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    domain::{
        PersonName, Result, Time,
        form::{Seal, SubmissionState},
        time::DAY,
        token,
    },
    store::{self, Store, Tx},
};

const RESULT_FOR: Duration = Duration::from_secs(10 * 60);
const DRAFT_FOR: Duration = DAY;
/// How long a submission is remembered beyond the longest that its session can last.
const AFTER_SESSION: Duration = Duration::from_secs(7 * DAY.as_secs());
/// How long after a form was first sent a repeat still waits for its result.
const WAIT_FOR: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_millis(150);
/// A larger result or draft is not kept.
pub(super) const MAX_KEPT: usize = 256 << 10;

pub(crate) struct Forms {
    pub store: Store,
    pub session_for: Duration,
}

impl Forms {
    pub async fn was_sent(&self, digest: &str) -> Result<bool> {
        Ok(store::forms::submission(&mut self.store.read().await?, digest).await?.is_some())
    }

    /// Waits a while for a submission to end, and gives its state and when it was sent. `None` if it was never sent, or was refused.
    pub async fn wait_for(&self, digest: &str) -> Result<Option<(SubmissionState, Time)>> {
        let look =
            || async { store::forms::submission(&mut self.store.read().await?, digest).await };
        wait_while_running(&self.store, look).await
    }

    /// Takes the sole right to carry out a submission. False if another request has taken it.
    pub async fn claim(&self, by: &PersonName, digest: &str) -> Result<bool> {
        let mut tx = self.store.write().await?;
        if store::forms::submission(&mut tx, digest).await?.is_some() {
            return Ok(false);
        }
        store::forms::add_submission(&mut tx, by, digest, self.session_for + AFTER_SESSION).await?;
        tx.commit().await.map(|()| true)
    }

    /// Forgets a submission that was refused, so that it can be sent again.
    pub async fn release(&self, digest: &str) -> Result<()> {
        let mut tx = self.store.write().await?;
        store::forms::delete_submission(&mut tx, digest).await?;
        tx.commit().await
    }

    /// Records how a submission ended, and keeps its result for some minutes.
    pub async fn finish(
        &self,
        by: &PersonName,
        digest: &str,
        state: SubmissionState,
        seal: &Seal,
        result: Option<impl Serialize>,
    ) -> Result<()> {
        let mut tx = self.store.write().await?;
        store::forms::set_state(&mut tx, digest, state).await?;
        if let Some(result) = result {
            keep(&mut tx, by, seal, result, RESULT_FOR).await?;
        }
        tx.commit().await
    }

    /// Gives the secret that opens the draft, unless the draft is too large to keep.
    pub async fn keep_draft(
        &self,
        by: &PersonName,
        draft: impl Serialize,
    ) -> Result<Option<String>> {
        let (mut tx, secret) = (self.store.write().await?, token::generate(""));
        let is_kept = keep(&mut tx, by, &Seal::new(&secret), draft, DRAFT_FOR).await?;
        tx.commit().await.map(|()| is_kept.then_some(secret))
    }

    pub async fn delete_draft(&self, by: &PersonName, seal: &Seal) -> Result<()> {
        let mut tx = self.store.write().await?;
        store::forms::delete_sealed(&mut tx, by, &seal.digest()).await?;
        tx.commit().await
    }

    /// A result or draft of this person's, while it is kept.
    pub async fn open<T: DeserializeOwned>(
        &self,
        by: &PersonName,
        seal: &Seal,
    ) -> Result<Option<T>> {
        let sealed =
            store::forms::sealed(&mut self.store.read().await?, by, &seal.digest()).await?;
        Ok(sealed.and_then(|sealed| serde_json::from_slice(&seal.open(sealed)?).ok()))
    }
}

/// Looks at a request's state and the time it was sent, until it has ended or has run for too long.
pub(super) async fn wait_while_running<F>(
    store: &Store,
    look: impl Fn() -> F,
) -> Result<Option<(SubmissionState, Time)>>
where
    F: Future<Output = Result<Option<(SubmissionState, Time)>>>,
{
    loop {
        match look().await? {
            Some((SubmissionState::Running, at)) if store.now() < at + WAIT_FOR => {
                tokio::time::sleep(LOOK_EVERY).await
            }
            found => return Ok(found),
        }
    }
}

/// False if the value is too large to keep.
async fn keep(
    tx: &mut Tx,
    by: &PersonName,
    seal: &Seal,
    value: impl Serialize,
    lasts: Duration,
) -> Result<bool> {
    let json = serde_json::to_vec(&value).ok().filter(|json| json.len() <= MAX_KEPT);
    let Some(sealed) = json.and_then(|json| seal.close(json)) else { return Ok(false) };
    store::forms::add_sealed(tx, by, &seal.digest(), sealed, lasts).await.map(|()| true)
}

#[cfg(test)]
pub(super) mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    };

    use super::*;
    use crate::domain::Time;

    /// Also gives a function that moves the clock on.
    pub async fn store_with_clock(folder: &tempfile::TempDir) -> (Store, impl Fn(Duration)) {
        let millis = Arc::new(AtomicI64::new(0));
        let (now, url) = (millis.clone(), format!("sqlite://{}/db", folder.path().display()));
        let store = Store::open(&url, Arc::new(move || Time::from_millis(now.load(Relaxed)))).await;
        let skip = move |time: Duration| _ = millis.fetch_add(time.as_millis() as i64, Relaxed);
        (store.unwrap(), skip)
    }

    async fn forms(folder: &tempfile::TempDir) -> (Forms, impl Fn(Duration)) {
        let (store, skip) = store_with_clock(folder).await;
        (Forms { store, session_for: DAY }, skip)
    }

    #[tokio::test]
    async fn a_submission_is_remembered_after_its_result_and_its_session_have_ended() {
        let folder = tempfile::tempdir().unwrap();
        let ((forms, skip), by) = (forms(&folder).await, &PersonName::first_admin());
        let seal = Seal::new("secret");
        assert!(forms.claim(by, "a").await.unwrap() && !forms.claim(by, "a").await.unwrap());
        forms.finish(by, "a", SubmissionState::Done, &seal, Some(7)).await.unwrap();
        assert_eq!(forms.open(by, &seal).await.unwrap(), Some(7));
        assert_eq!(forms.open::<u8>(&"other".parse().unwrap(), &seal).await.unwrap(), None);
        skip(RESULT_FOR);
        assert_eq!(forms.open::<u8>(by, &seal).await.unwrap(), None);
        skip(DAY);
        assert!(forms.claim(by, "b").await.unwrap() && forms.was_sent("a").await.unwrap());
        skip(AFTER_SESSION);
        assert!(forms.claim(by, "c").await.unwrap() && !forms.was_sent("a").await.unwrap());
    }

    #[tokio::test]
    async fn a_submission_whose_gateway_died_is_neither_waited_for_for_ever_nor_run_again() {
        let folder = tempfile::tempdir().unwrap();
        let ((forms, skip), by) = (forms(&folder).await, &PersonName::first_admin());
        forms.claim(by, "a").await.unwrap();
        skip(WAIT_FOR);
        assert_eq!(forms.wait_for("a").await.unwrap().unwrap().0, SubmissionState::Running);
        assert!(!forms.claim(by, "a").await.unwrap());
    }

    #[tokio::test]
    async fn a_person_keeps_only_their_newest_drafts_and_no_large_one() {
        let folder = tempfile::tempdir().unwrap();
        let (forms, skip) = forms(&folder).await;
        let (by, other) = (&PersonName::first_admin(), &"other".parse().unwrap());
        assert_eq!(forms.keep_draft(by, "a".repeat(MAX_KEPT)).await.unwrap(), None);
        let mut drafts = Vec::new();
        for owner in [other].into_iter().chain([by; 51]) {
            drafts.push((owner, Seal::new(forms.keep_draft(owner, 7).await.unwrap().unwrap())));
            skip(LOOK_EVERY);
        }
        for ((owner, seal), kept) in drafts.iter().zip([Some(7), None, Some(7)]) {
            assert_eq!(forms.open(owner, seal).await.unwrap(), kept);
        }
    }
}

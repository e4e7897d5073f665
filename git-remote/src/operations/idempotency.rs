//! Carrying out an API request once for each `Idempotency-Key`.
//!
//! A request that issues a key, token or link is recorded in the transaction that does so, and a
//! repeat replaces that secret. Any other is claimed before it runs, and a repeat gets its answer.

use std::time::Duration;

use super::forms::{MAX_KEPT, wait_while_running};
use crate::{
    domain::{
        Error, Kind, Person, Result,
        form::SubmissionState,
        idempotency::{KeptAnswer, KeyedRequest},
        time::DAY,
    },
    store::{self, Conn, Store, Tx},
};

const REMEMBERED_FOR: Duration = DAY;
/// How often a repeat may replace a secret, since each leaves a key and audit entries behind.
const MAX_REPEATS: i64 = 100;

pub(crate) struct Idempotency {
    pub store: Store,
}

impl Idempotency {
    /// Whether the request has issued its secret already.
    pub async fn has_issued(&self, request: &KeyedRequest) -> Result<bool> {
        has_issued(&mut self.store.read().await?, request).await
    }

    /// The answer that the request got before, or `None` once the sole right to carry it out is taken.
    pub async fn answer_or_claim(&self, request: &KeyedRequest) -> Result<Option<KeptAnswer>> {
        let look = || async {
            let first = store::idempotency::find(&mut self.store.read().await?, request).await?;
            first
                .map(|it| request.check_repeats(&it).map(|()| (it.state, it.created_at)))
                .transpose()
        };
        loop {
            match wait_while_running(&self.store, &look).await? {
                None if self.claim(request).await? => return Ok(None),
                None => {}
                Some((SubmissionState::Done, at)) => {
                    let mut conn = self.store.read().await?;
                    let answer = store::idempotency::answer(&mut conn, request).await?;
                    return answer.map(Some).ok_or_else(|| {
                        Kind::Conflict.error(format!(
                            "This request was carried out at {at}, and nothing was done again. \
                         Its answer is not kept, so read the present state instead."
                        ))
                    });
                }
                Some((_, at)) => {
                    return Err(Kind::Conflict.error(format!(
                        "This request was sent at {at}, and is not known to have finished. Nothing was done again. \
                         See whether it took effect, and if not, send it with a new Idempotency-Key."
                    )));
                }
            }
        }
    }

    async fn claim(&self, request: &KeyedRequest) -> Result<bool> {
        let mut tx = self.store.write().await?;
        if store::idempotency::find(&mut tx, request).await?.is_some() {
            return Ok(false);
        }
        store::idempotency::add(&mut tx, request, None, REMEMBERED_FOR).await?;
        tx.commit().await.map(|()| true)
    }

    /// Forgets a claimed request that failed, so that its key can be used again.
    pub async fn release(&self, request: &KeyedRequest) -> Result<()> {
        let mut tx = self.store.write().await?;
        store::idempotency::delete(&mut tx, request).await?;
        tx.commit().await
    }

    /// Records that a claimed request is done, and keeps its answer unless that is too large.
    pub async fn finish(&self, request: &KeyedRequest, status: u16, body: &[u8]) -> Result<()> {
        let answer = (body.len() <= MAX_KEPT).then(|| KeptAnswer { status, body: body.to_vec() });
        let mut tx = self.store.write().await?;
        store::idempotency::set_done(&mut tx, request).await?;
        store::idempotency::set_answer(&mut tx, request, answer, REMEMBERED_FOR).await?;
        tx.commit().await
    }
}

pub(super) async fn has_issued(conn: &mut Conn, request: &KeyedRequest) -> Result<bool> {
    let first = store::idempotency::find(conn, request).await?;
    first.map_or(Ok(false), |first| request.check_repeats(&first).map(|()| true))
}

/// Records that `by`'s request, if it is keyed, issues the secret with this id.
///
/// It fails if a duplicate came first. It also fails for a request that was claimed, so that no
/// answer with a secret in it is ever kept.
pub(super) async fn record_issued(tx: &mut Tx, by: &Person, id: &str) -> Result<()> {
    let Some(request) = &by.request else { return Ok(()) };
    if store::idempotency::find(tx, request).await?.is_some() {
        return Err(in_use());
    }
    store::idempotency::add(tx, request, Some(id), REMEMBERED_FOR).await
}

/// The id of the secret that a repeat of the request is to replace.
pub(super) async fn to_replace(tx: &mut Tx, request: &KeyedRequest) -> Result<String> {
    let first = store::idempotency::find(tx, request).await?.ok_or_else(in_use)?;
    request.check_repeats(&first)?;
    if first.repeats >= MAX_REPEATS {
        return Err(Kind::Limit.error(format!(
            "This request has been repeated {MAX_REPEATS} times, which is the most. Use what its latest answer showed."
        )));
    }
    first.issued.ok_or_else(in_use)
}

/// Refuses a repeat that would bring back what has ended. `what` is a clause that says so.
pub(super) fn has_ended(what: &str, next: &str) -> Error {
    Kind::Conflict.error(format!(
        "This request was carried out before, and {what}. Nothing was done again. {next}"
    ))
}

fn in_use() -> Error {
    Kind::Conflict.error("Another request is using this Idempotency-Key. Send this one again.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{domain::PersonName, operations::forms::tests::store_with_clock};

    fn request(body: &str) -> KeyedRequest {
        KeyedRequest::new(PersonName::first_admin(), b"key", "/a", body.as_bytes()).unwrap()
    }

    #[tokio::test]
    async fn a_key_is_free_again_after_a_day_and_its_old_answer_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let (store, skip) = store_with_clock(&folder).await;
        let (once, first, second) = (Idempotency { store }, request("1"), request("2"));
        assert_eq!(once.answer_or_claim(&first).await.unwrap(), None);
        once.finish(&first, 200, b"one").await.unwrap();
        assert_eq!(once.answer_or_claim(&first).await.unwrap().unwrap().body, b"one");
        assert!(once.answer_or_claim(&second).await.is_err());
        skip(REMEMBERED_FOR);
        assert_eq!(once.answer_or_claim(&second).await.unwrap(), None);
        once.finish(&second, 200, &vec![0; MAX_KEPT + 1]).await.unwrap();
        let refusal = once.answer_or_claim(&second).await.unwrap_err().message;
        assert!(refusal.contains("Its answer is not kept"), "{refusal}");
    }

    #[tokio::test]
    async fn a_request_whose_gateway_died_is_not_run_again() {
        let folder = tempfile::tempdir().unwrap();
        let (store, skip) = store_with_clock(&folder).await;
        let once = Idempotency { store };
        once.answer_or_claim(&request("")).await.unwrap();
        skip(REMEMBERED_FOR / 2);
        let refusal = once.answer_or_claim(&request("")).await.unwrap_err().message;
        assert!(refusal.contains("not known to have finished"), "{refusal}");
    }

    #[tokio::test]
    async fn a_secret_is_replaced_only_so_often() {
        let folder = tempfile::tempdir().unwrap();
        let ((store, _), request) = (store_with_clock(&folder).await, request(""));
        let mut tx = store.write().await.unwrap();
        store::idempotency::add(&mut tx, &request, Some("0"), DAY).await.unwrap();
        for n in 0..MAX_REPEATS {
            assert_eq!(to_replace(&mut tx, &request).await.unwrap(), n.to_string());
            let next = (n + 1).to_string();
            store::idempotency::replace_issued(&mut tx, &request, &next).await.unwrap();
        }
        assert_eq!(to_replace(&mut tx, &request).await.unwrap_err().kind, Kind::Limit);
    }
}

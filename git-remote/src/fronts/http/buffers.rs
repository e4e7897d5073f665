//! One budget for all the request bodies that are held in memory. Packs and LFS objects are streamed instead.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use axum::body::Body;
use bytes::Bytes;
use futures_util::TryStreamExt;

use crate::domain::{Error, Kind, MissionName, Result};

/// One sender may use half, which is enough for two of the largest requests.
const BUDGET: usize = 128 << 20;
/// This much of each request is outside the budget, so that large requests cannot keep out the usual small ones.
const FREE: usize = 32 << 10;

static IN_USE: Mutex<BTreeMap<Sender, usize>> = Mutex::new(BTreeMap::new());

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sender {
    Mission(MissionName),
    /// Everyone who has an API token or a session.
    People,
    /// Everyone whose credential is in the body, is checked against it, or does not work.
    Unknown,
}

/// One request's part of the budget, which it keeps until this is dropped.
pub(crate) struct Reservation {
    sender: Sender,
    bytes: usize,
}

struct Buffer {
    data: Vec<u8>,
    _reservation: Reservation,
}

fn in_use() -> MutexGuard<'static, BTreeMap<Sender, usize>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reservation {
    pub fn new(sender: Sender) -> Self {
        Self { sender, bytes: 0 }
    }

    /// Fails at once if there is no room: requests that waited for each other's room would all wait for ever.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let more = (self.bytes + bytes).saturating_sub(FREE) - self.bytes.saturating_sub(FREE);
        if more > 0 {
            let mut in_use = in_use();
            let own = in_use.get(&self.sender).unwrap_or(&0) + more;
            if own > BUDGET / 2 || in_use.values().sum::<usize>() + more > BUDGET {
                return Err(Kind::Unavailable.error(
                    "The gateway is reading too many large requests just now. Retry in a minute.",
                ));
            }
            in_use.insert(self.sender.clone(), own);
        }
        self.bytes += bytes;
        Ok(())
    }

    /// Reads a whole body, which counts for as long as the bytes live. `unreadable` words a
    /// body that breaks off or is too large.
    pub async fn read(
        mut self,
        body: Body,
        limit: usize,
        unreadable: impl Fn(String) -> Error,
    ) -> Result<Bytes> {
        let (mut chunks, mut data) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) =
            chunks.try_next().await.map_err(|why| unreadable(why.to_string()))?
        {
            if data.len() + chunk.len() > limit {
                return Err(unreadable("length limit exceeded".to_owned()));
            }
            self.grow(chunk.len())?;
            data.extend_from_slice(&chunk);
        }
        Ok(Bytes::from_owner(Buffer { data, _reservation: self }))
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut in_use = in_use();
        if let Some(own) = in_use.remove(&self.sender) {
            let rest = own - self.bytes.saturating_sub(FREE);
            in_use.extend((rest > 0).then(|| (self.sender.clone(), rest)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_gets_half_and_small_requests_always_fit() {
        let reserve = |name: &str, bytes| {
            let mut reservation = Reservation::new(Sender::Mission(name.parse().unwrap()));
            reservation.grow(bytes).map(|()| reservation)
        };
        let first = reserve("a", BUDGET / 2 + FREE).unwrap();
        assert!(reserve("a", FREE + 1).is_err());
        let _second = reserve("b", BUDGET / 2 + FREE).unwrap();
        assert!(reserve("c", FREE + 1).is_err() && reserve("c", FREE).is_ok());
        drop(first);
        assert!(reserve("c", BUDGET / 2).is_ok());
    }
}

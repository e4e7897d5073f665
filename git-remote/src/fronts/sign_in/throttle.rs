//! Limits failed sign-ins at a provider, each of which costs a call to it.
//!
//! The counts are in memory, so that a stranger can cause no write to the database.

use std::{
    net::{IpAddr, Ipv6Addr},
    num::NonZeroUsize,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use aws_lc_rs::hmac;
use lru::LruCache;

use crate::domain::PersonName;

const FAILURES: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
/// Past this many, the client that has been quiet for longest is forgotten.
const MAX_CLIENTS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// Whose allowance an attempt uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Client {
    /// A browser in which this person has signed in before. No stranger can use up its allowance.
    Known(String),
    Address(IpAddr),
}

pub(super) struct Throttle {
    key: hmac::Key,
    attempts: Mutex<LruCache<Client, (Instant, u32)>>,
}

impl Throttle {
    pub fn new(secret: &str) -> Self {
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            attempts: Mutex::new(LruCache::new(MAX_CLIENTS)),
        }
    }

    /// The cookie by which `client` knows a browser again.
    pub fn mark(&self, name: &PersonName) -> String {
        format!("{name}:{}", hex::encode(hmac::sign(&self.key, name.as_bytes())))
    }

    /// The name in a cookie that `mark` made.
    pub fn marked<'a>(&self, mark: &'a str) -> Option<&'a str> {
        let (name, tag) = mark.split_once(':')?;
        hmac::verify(&self.key, name.as_bytes(), &hex::decode(tag).ok()?).ok().map(|()| name)
    }

    pub fn client(&self, mark: Option<&str>, peer: IpAddr, forwarded_for: Option<&str>) -> Client {
        let known = mark.and_then(|mark| Some(Client::Known(self.marked(mark)?.to_owned())));
        known.unwrap_or_else(|| Client::Address(address(peer, forwarded_for)))
    }

    /// Counts an attempt as failed until it is forgiven. False if the client has failed too often.
    pub fn admit(&self, client: &Client) -> bool {
        let mut attempts = self.lock();
        let (since, count) = attempts.get_or_insert_mut(client.clone(), || (Instant::now(), 0));
        if since.elapsed() >= WINDOW {
            (*since, *count) = (Instant::now(), 0);
        }
        let admitted = *count < FAILURES;
        *count += u32::from(admitted);
        admitted
    }

    pub fn forgive(&self, client: &Client) {
        if let Some((_, count)) = self.lock().get_mut(client) {
            *count = count.saturating_sub(1);
        }
    }

    fn lock(&self) -> MutexGuard<'_, LruCache<Client, (Instant, u32)>> {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A peer on a private network may be a proxy, which puts its own peer last in `X-Forwarded-For`.
fn address(peer: IpAddr, forwarded_for: Option<&str>) -> IpAddr {
    let is_private = match peer.to_canonical() {
        IpAddr::V4(peer) => peer.is_loopback() || peer.is_private(),
        IpAddr::V6(peer) => peer.is_loopback() || peer.is_unique_local(),
    };
    let forwarded = forwarded_for
        .filter(|_| is_private)
        .and_then(|list| list.rsplit(',').next()?.trim().parse().ok());
    match forwarded.unwrap_or(peer).to_canonical() {
        // One subscriber has a whole /64.
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_private_peer_is_believed_about_the_client() {
        for (peer, forwarded, client) in [
            ("10.0.0.1", Some("192.0.2.1, 192.0.2.2"), "192.0.2.2"),
            ("10.0.0.1", Some("unknown"), "10.0.0.1"),
            ("198.51.100.1", Some("192.0.2.1"), "198.51.100.1"),
            ("2001:db8::1:2", None, "2001:db8::"),
        ] {
            assert_eq!(address(peer.parse().unwrap(), forwarded).to_string(), client);
        }
    }
}

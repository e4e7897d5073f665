//! Which branch tips are older than a commit that was pushed through this process. Such a tip cannot reach
//! the commit, so a question about the commit need not name that tip.
//!
//! Time is counted in listings. A commit has the number of a listing in which no tip reached it. A tip has the
//! number of the listing since which every listing has had it.

use std::{
    collections::HashMap,
    num::NonZeroUsize,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use lru::LruCache;

use crate::Oid;

/// In all repositories together. Each takes about 50 bytes.
const MAX_TIPS: usize = 200_000;
const MAX_COMMITS: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ListingNumber(u64);

#[derive(Clone)]
pub(crate) struct TipAges(Arc<Mutex<Known>>);

struct Known {
    latest: ListingNumber,
    /// The tips in each repository's latest listing.
    tips: LruCache<Arc<str>, HashMap<Oid, ListingNumber>>,
    tip_count: usize,
    commits: LruCache<(Arc<str>, Oid), ListingNumber>,
}

impl Default for TipAges {
    fn default() -> Self {
        let (tips, mut commits) = (LruCache::unbounded(), LruCache::unbounded());
        commits.resize(MAX_COMMITS);
        let known = Known { latest: ListingNumber::default(), tips, tip_count: 0, commits };
        Self(Arc::new(Mutex::new(known)))
    }
}

impl TipAges {
    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn latest(&self) -> ListingNumber {
        self.lock().latest
    }

    /// Records the tips of all of a repository's branches.
    pub fn add_listing(&self, repository: &Arc<str>, tips: &[Oid]) -> ListingNumber {
        let mut known = self.lock();
        known.latest.0 += 1;
        let (number, before) = (known.latest, known.tips.pop(repository).unwrap_or_default());
        let since = |tip: &Oid| (*tip, before.get(tip).copied().unwrap_or(number));
        let after = HashMap::from_iter(tips.iter().map(since));
        known.tip_count = known.tip_count - before.len() + after.len();
        known.tips.put(repository.clone(), after);
        while known.tip_count > MAX_TIPS {
            known.tip_count -= known.tips.pop_lru().map_or(0, |(_, tips)| tips.len());
        }
        number
    }

    /// Records that no tip which was listed by `listing` reaches any of `commits`.
    pub fn add_new_commits(&self, repository: &Arc<str>, commits: &[Oid], listing: ListingNumber) {
        let mut known = self.lock();
        for &commit in commits {
            known.commits.put((repository.clone(), commit), listing);
        }
    }

    /// Those of `tips` that may reach one of `commits`.
    pub fn may_reach(
        &self,
        repository: &Arc<str>,
        mut tips: Vec<Oid>,
        commits: &[Oid],
    ) -> Vec<Oid> {
        let known = self.lock();
        let numbers = commits.iter().map(|&id| known.commits.peek(&(repository.clone(), id)));
        // `None` is the least, so one unknown commit keeps every tip.
        if let (Some(Some(oldest)), Some(since)) = (numbers.min(), known.tips.peek(repository)) {
            tips.retain(|tip| since.get(tip).is_none_or(|since| since > oldest));
        }
        tips
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tip_that_every_listing_since_the_commit_has_had_is_left_out() {
        let ids = |digits: &str| -> Vec<Oid> {
            digits.chars().map(|it| it.to_string().repeat(40).parse().unwrap()).collect()
        };
        let (ages, repository, other) = (TipAges::default(), Arc::from("a/b"), Arc::from("a/c"));
        let first = ages.add_listing(&repository, &ids("123"));
        ages.add_new_commits(&repository, &ids("a"), first);
        let second = ages.add_listing(&repository, &ids("124"));
        ages.add_new_commits(&repository, &ids("b"), second);
        ages.add_listing(&repository, &ids("1345"));
        for (commits, left) in [("a", "3456"), ("b", "356"), ("ab", "3456"), ("bc", "13456")] {
            assert_eq!(ages.may_reach(&repository, ids("13456"), &ids(commits)), ids(left));
        }
        assert_eq!(ages.may_reach(&other, ids("1"), &ids("a")), ids("1"));
    }
}

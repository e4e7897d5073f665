//! Objects kept in memory, up to a number of bytes.

use std::{
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use lru::LruCache;

use crate::{
    Oid, download::Downloads, object::Object, signs::gather::Exposures, tip_ages::TipAges,
};

/// The bytes that a cached object takes besides its data: the key, list links and allocations.
const OVERHEAD: usize = 160;

/// Drops the least recently used objects past `max_bytes`, but always keeps two, so that a delta's
/// result and its base both fit.
pub(crate) struct ObjectLru<K: Hash + Eq> {
    objects: LruCache<K, Object>,
    bytes: usize,
    max_bytes: usize,
}

pub(crate) fn cost(object: &Object) -> usize {
    object.data.len() + OVERHEAD
}

impl<K: Hash + Eq> ObjectLru<K> {
    pub fn new(max_bytes: usize) -> Self {
        Self { objects: LruCache::unbounded(), bytes: 0, max_bytes }
    }

    pub fn get(&mut self, key: &K) -> Option<Object> {
        self.objects.get(key).cloned()
    }

    pub fn remove(&mut self, key: &K) {
        self.bytes -= self.objects.pop(key).as_ref().map_or(0, cost);
    }

    pub fn put(&mut self, key: K, object: Object) {
        self.bytes += cost(&object);
        self.bytes -= self.objects.put(key, object).as_ref().map_or(0, cost);
        while self.bytes > self.max_bytes && self.objects.len() > 2 {
            self.bytes -= self.objects.pop_lru().map_or(0, |(_, object)| cost(&object));
        }
    }
}

type Key = (Arc<str>, Oid);

/// Commits and trees that upstream has, the files that signs have read, and what the signs learnt
/// from workflows. All reviews in a process share it.
///
/// The cache only saves requests. A cached commit is never taken as evidence that a branch reaches
/// that commit.
#[derive(Clone)]
pub struct Cache {
    objects: Arc<Mutex<ObjectLru<Key>>>,
    pub(crate) exposures: Exposures,
    pub(crate) downloads: Downloads,
    pub(crate) tip_ages: TipAges,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            objects: Arc::new(Mutex::new(ObjectLru::new(max_bytes))),
            exposures: Exposures::default(),
            downloads: Downloads::default(),
            tip_ages: TipAges::default(),
        }
    }

    pub(crate) fn get(&self, repository: &Arc<str>, id: Oid) -> Option<Object> {
        self.lock().get(&(repository.clone(), id))
    }

    pub(crate) fn put(&self, repository: &Arc<str>, id: Oid, object: Object) {
        self.lock().put((repository.clone(), id), object);
    }

    pub(crate) fn max_bytes(&self) -> usize {
        self.lock().max_bytes
    }

    fn lock(&self) -> MutexGuard<'_, ObjectLru<Key>> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

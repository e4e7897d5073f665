//! Chooses the bases for a thin pack. Clients are asked for packs that are not thin, which spares a small push a
//! request for its bases. A large push is worth that request.

use std::collections::{HashMap, HashSet};

use crate::{Oid, content::blob_of, error::Result, facts::Facts, pack::Bases, store::Store};

/// Bases are fetched only if the files that could become deltas take this many bytes of the pack.
const WORTH_A_REQUEST: u64 = 1 << 20;
/// A delta on a smaller file saves too little, and a larger one takes too much memory.
const FILE_SIZES: std::ops::RangeInclusive<u64> = 200..=16 << 20;
const MAX_FETCHED: u64 = 256 << 20;

/// For each text file that new commits add, the latest version at its path that an existing commit has.
pub(crate) fn earlier_versions(facts: &Facts, added: &[Oid]) -> Bases {
    let added = HashSet::<&Oid>::from_iter(added);
    let (mut latest, mut bases) = (HashMap::new(), Bases::new());
    for it in facts.changes.iter().filter(|it| it.change.commit.is_some()) {
        latest.extend(
            blob_of(it.change.old)
                .filter(|old| !added.contains(old))
                .map(|old| (&it.change.path, old)),
        );
        if it.content.as_ref().is_some_and(|content| !content.binary) {
            bases.extend(blob_of(it.change.new).zip(latest.get(&it.change.path).copied()));
        }
    }
    bases
}

/// Fetches those of `earlier` that would make the pack much smaller.
pub(crate) fn fetch_bases(store: &mut Store, earlier: &Bases) -> Result<Bases> {
    let fits = |store: &Store, id| store.blob(id).is_ok_and(|it| FILE_SIZES.contains(&it.size));
    let (mut bases, mut bytes) = (Bases::new(), 0);
    for (&id, &base) in earlier {
        if let Some(size) = store.size_if_whole(id).filter(|_| fits(store, id)) {
            bases.insert(id, base);
            bytes += size;
        }
    }
    let fetch = |store: &mut Store| store.fetch_missing_blobs(bases.values().copied());
    if bytes < WORTH_A_REQUEST
        || store.try_with_fetch_limit((2 * bytes).min(MAX_FETCHED), fetch)?.is_none()
    {
        return Ok(Bases::new());
    }
    bases.retain(|_, base| fits(store, *base));
    Ok(bases)
}

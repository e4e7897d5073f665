//! Which package of a lock file needs which.

use std::ops::Range;

use super::lock::MAX_NAME_BYTES;

const MAX_EDGES: usize = 1_000_000;
const MAX_BYTES: usize = 64 << 20;

/// A large file has several hundred thousand edges, so their names share one string.
#[derive(Default)]
pub(super) struct Edges {
    names: String,
    /// The first is empty for the project.
    pairs: Vec<[Range<u32>; 2]>,
    has_long_name: bool,
}

impl Edges {
    pub fn is_full(&self) -> bool {
        self.has_long_name || self.pairs.len() > MAX_EDGES || self.names.len() > MAX_BYTES
    }

    /// `by` is `None` for the project and its workspace's members.
    pub fn add<'a>(&mut self, by: Option<&str>, names: impl IntoIterator<Item = &'a str>) {
        let mut by_range = None;
        for name in names {
            self.has_long_name |= name.len().max(by.map_or(0, str::len)) > MAX_NAME_BYTES;
            if self.is_full() {
                return;
            }
            let by = by_range.get_or_insert_with(|| self.store(by.unwrap_or_default())).clone();
            let name = self.store(name);
            self.pairs.push([by, name]);
        }
    }

    fn store(&mut self, name: &str) -> Range<u32> {
        let start = self.names.len() as u32;
        self.names.push_str(name);
        start..self.names.len() as u32
    }

    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        let name = |range: &Range<u32>| &self.names[range.start as usize..range.end as usize];
        self.pairs.iter().map(move |[by, it]| ((!by.is_empty()).then(|| name(by)), name(it)))
    }
}

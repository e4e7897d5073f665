//! Showing a long list a page at a time.

use url::form_urlencoded;

/// The query of a page that has one list.
#[derive(serde::Deserialize)]
pub(super) struct PageQuery {
    #[serde(default)]
    pub from: usize,
}

/// One page of a list that is in memory.
pub(super) struct Paged<T> {
    pub items: Vec<T>,
    /// How many come before these.
    pub from: usize,
    pub total: usize,
}

impl<T> Paged<T> {
    pub fn of(
        all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        from: usize,
        size: usize,
    ) -> Self {
        let all = all.into_iter();
        let total = all.len();
        Self { items: all.skip(from).take(size).collect(), from: from.min(total), total }
    }

    /// Where the next page starts.
    pub fn end(&self) -> usize {
        self.from + self.items.len()
    }

    /// How many come after these.
    pub fn left(&self) -> usize {
        self.total - self.end()
    }

    pub fn map<U>(self, each: impl FnMut(T) -> U) -> Paged<U> {
        Paged {
            items: self.items.into_iter().map(each).collect(),
            from: self.from,
            total: self.total,
        }
    }
}

/// `path` with those of the parameters that are not blank.
pub(super) fn address(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

//! Lists that come in pages. Only some have a `Link` header, and the server chooses the page's size.

use serde::de::DeserializeOwned;
use url::Url;

use super::Gitea;
use crate::app::Access;
use crate::http::{Call, Failure};

/// The most that Gitea gives by default.
pub(super) const PAGE_SIZE: usize = 50;
/// With the default size, 1,000 items.
pub(super) const MAX_PAGES: usize = 20;

/// Reads one list from its start.
pub(super) struct Pager<'a> {
    gitea: &'a Gitea,
    access: Access,
    list: Url,
    max_pages: usize,
    pages_read: usize,
    items_read: usize,
    has_ended: bool,
    has_gaps: bool,
    was_last_empty: bool,
    /// How long the whole list is, once a page has said so.
    pub total: Option<usize>,
}

impl Gitea {
    pub(super) fn pager(
        &self,
        access: Access,
        path: &str,
        query: &[(&str, &str)],
        max_pages: usize,
    ) -> Pager<'_> {
        let mut list = self.0.api_url(path);
        list.query_pairs_mut().extend_pairs(query).append_pair("limit", &PAGE_SIZE.to_string());
        let (pages_read, items_read, has_ended, has_gaps, was_last_empty, total) =
            Default::default();
        Pager {
            gitea: self,
            access,
            list,
            max_pages,
            pages_read,
            items_read,
            has_ended,
            has_gaps,
            was_last_empty,
            total,
        }
    }
}

impl Pager<'_> {
    /// For a list from which Gitea drops items after it has cut the page. Its total is then the
    /// page's own length, and a page can be empty before the end. So it ends at two empty pages.
    pub fn with_gaps(self) -> Self {
        Self { has_gaps: true, ..self }
    }

    /// The items of the next page, which `items` takes out of the answer. `None` after the last page that may be read.
    pub async fn next<Page: DeserializeOwned, T>(
        &mut self,
        items: fn(Page) -> Vec<T>,
    ) -> Result<Option<Vec<T>>, Failure> {
        if self.has_ended || self.is_cut() {
            return Ok(None);
        }
        self.pages_read += 1;
        let mut url = self.list.clone();
        url.query_pairs_mut().append_pair("page", &self.pages_read.to_string());
        let answer = self.gitea.0.read(self.access, &Call::rest(url)).await?;
        let page = items(answer.json()?);
        self.items_read += page.len();
        self.total = answer.header("x-total-count").and_then(|count| count.parse().ok());
        self.has_ended = match self.has_gaps {
            true => page.is_empty() && self.was_last_empty,
            false => page.is_empty() || self.total.is_some_and(|total| self.items_read >= total),
        };
        self.was_last_empty = page.is_empty();
        Ok(Some(page))
    }

    /// The items of all pages that are left.
    pub async fn rest<Page: DeserializeOwned, T>(
        &mut self,
        items: fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        while let Some(page) = self.next(items).await? {
            all.extend(page);
        }
        Ok(all)
    }

    /// The first item that `is_wanted`, in a list whose pages are arrays. No later page is read.
    pub async fn find<T: DeserializeOwned>(
        &mut self,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, Failure> {
        while let Some(page) = self.next(std::convert::identity).await? {
            if let Some(found) = page.into_iter().find(&is_wanted) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Whether the list goes on after the last page that may be read.
    pub fn is_cut(&self) -> bool {
        !self.has_ended && self.pages_read == self.max_pages
    }
}

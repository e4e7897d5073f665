//! Paging, with GitHub's `Link` header.

use std::ops::Range;

use serde_json::Value;

use super::Scope;
use crate::reply::Reply;

pub(super) struct Page {
    pub number: usize,
    size: usize,
}

impl Page {
    /// The page asked for: 30 items unless told, and 100 at most.
    pub fn of(scope: &Scope) -> Self {
        Self::sized(scope, 30, 100)
    }

    pub fn sized(scope: &Scope, usual: usize, most: usize) -> Self {
        let number = |name| {
            scope.call.parameter(name)?.parse::<u32>().ok().filter(|n| *n > 0).map(|n| n as usize)
        };
        Self {
            number: number("page").unwrap_or(1),
            size: number("per_page").map_or(usual, |size| size.min(most)),
        }
    }

    /// The places on this page, among `total` items.
    pub fn range(&self, total: usize) -> Range<usize> {
        ((self.number - 1) * self.size).min(total)..(self.number * self.size).min(total)
    }

    pub fn slice<'a, T>(&self, items: &'a [T]) -> &'a [T] {
        &items[self.range(items.len())]
    }

    /// Answers with the page of `items` that was asked for, as an array.
    pub fn answer<T>(scope: &Scope, items: &[T], describe: impl Fn(&T) -> Value) -> Reply {
        let page = Self::of(scope);
        page.link(
            scope,
            items.len(),
            Reply::json(200, &page.slice(items).iter().map(describe).collect()),
        )
    }

    /// Adds the links to the other pages.
    pub fn link(&self, scope: &Scope, total: usize, reply: Reply) -> Reply {
        let (number, last) = (self.number, total.div_ceil(self.size));
        let link = |(relation, page, _): (&str, usize, bool)| {
            let mut query = url::form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(scope.call.query.iter().filter(|(name, _)| *name != "page"));
            let query = query.append_pair("page", &page.to_string()).finish();
            let (site, id) = (&scope.call.site.url, scope.repository.id);
            format!(
                "<{site}/api/v3/repositories/{id}/{}?{query}>; rel=\"{relation}\"",
                scope.endpoint
            )
        };
        let (earlier, later) = (number > 1, number < last);
        let relations = [
            ("prev", number - 1, earlier),
            ("next", number + 1, later),
            ("last", last, later),
            ("first", 1, earlier),
        ];
        let links: Vec<_> =
            relations.into_iter().filter(|(_, _, exists)| *exists).map(link).collect();
        if links.is_empty() { reply } else { reply.header("link", links.join(", ")) }
    }
}

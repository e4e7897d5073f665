//! Paging, with GitHub's `Link` header.

use std::ops::Range;

use serde_json::Value;

use super::RepoContext;
use crate::reply::Reply;

pub(super) struct Page {
    pub number: usize,
    size: usize,
}

impl Page {
    /// The page that the request asks for. A page has 30 items by default, and 100 at most.
    pub fn of(context: &RepoContext) -> Self {
        Self::sized(context, 30, 100)
    }

    pub fn sized(context: &RepoContext, default_size: usize, max_size: usize) -> Self {
        let number = |name| {
            context.call.parameter(name)?.parse::<u32>().ok().filter(|n| *n > 0).map(|n| n as usize)
        };
        Self {
            number: number("page").unwrap_or(1),
            size: number("per_page").map_or(default_size, |size| size.min(max_size)),
        }
    }

    /// The indices of this page's items, in a list of `total` items.
    pub fn range(&self, total: usize) -> Range<usize> {
        ((self.number - 1) * self.size).min(total)..(self.number * self.size).min(total)
    }

    pub fn slice<'a, T>(&self, items: &'a [T]) -> &'a [T] {
        &items[self.range(items.len())]
    }

    /// Answers with the page of `items` that was asked for, as an array.
    pub fn answer<T>(context: &RepoContext, items: &[T], describe: impl Fn(&T) -> Value) -> Reply {
        let page = Self::of(context);
        page.link(
            context,
            items.len(),
            Reply::json(200, &page.slice(items).iter().map(describe).collect()),
        )
    }

    /// Adds the links to the other pages.
    pub fn link(&self, context: &RepoContext, total: usize, reply: Reply) -> Reply {
        let (number, last) = (self.number, total.div_ceil(self.size));
        let link = |(relation, page, _): (&str, usize, bool)| {
            let mut query = url::form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(context.call.query.iter().filter(|(name, _)| *name != "page"));
            let query = query.append_pair("page", &page.to_string()).finish();
            let (base_url, id) = (&context.call.state.url, context.repository.id);
            format!(
                "<{base_url}/api/v3/repositories/{id}/{}?{query}>; rel=\"{relation}\"",
                context.endpoint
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

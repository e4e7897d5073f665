//! Printing a list of any length, a page at a time.

use anyhow::Result;
use reqwest::RequestBuilder;
use serde::{Serialize, de::DeserializeOwned};

use super::{Client, Output, output};

/// A list that the API gives in pages.
pub(super) struct PagedList<T, R> {
    /// Makes the request for the first page.
    pub request: R,
    /// How many items to list at most.
    pub limit: usize,
    pub page_size: u32,
    /// Gives the `before` that continues after an item.
    pub cursor: fn(&T) -> &str,
}

impl<T: Serialize + DeserializeOwned, R: Fn() -> RequestBuilder> PagedList<T, R> {
    /// Prints one JSON array, or else has `for_people` print each page. Returns the number of items.
    ///
    /// After a failure the array stays open, so that no program takes a part of the list for the whole.
    pub async fn print(
        self,
        client: &Client,
        out: Output,
        mut for_people: impl FnMut(&[T]),
    ) -> Result<usize> {
        let (mut count, mut before) = (0, None::<String>);
        while count < self.limit {
            let wanted = (self.limit - count).min(self.page_size as usize);
            let request =
                (self.request)().query(&[("limit", wanted)]).query(&[("before", &before)]);
            let page: Vec<T> = client.send(request).await?;
            let Some(last) = page.last() else { break };
            // A gateway from before paging answers every request with the whole list.
            let next = Some((self.cursor)(last).to_owned());
            if next == before {
                break;
            }
            if out.json {
                let array = serde_json::to_string_pretty(&page)?;
                let items = array.trim_start_matches('[').trim_end_matches("\n]");
                output::raw(format!("{}{items}", if count == 0 { '[' } else { ',' }).as_bytes());
            } else {
                for_people(&page);
            }
            (count, before) = (count + page.len(), next);
            if page.len() != wanted {
                break;
            }
        }
        if out.json {
            output::raw(if count == 0 { b"[]\n" } else { b"\n]\n" });
        }
        Ok(count)
    }
}

//! The REST API.

pub(crate) mod checks;
pub(crate) mod comments;
pub(crate) mod compare;
pub(crate) mod pulls;

use serde::de::DeserializeOwned;

use crate::app::Access;
use crate::http::{Call, Failure};
use crate::{Error, ObjectId, Repository};

const PAGE_SIZE: &str = "100";
const MAX_PAGES: usize = 10;

/// The first pages of a list.
struct Pages<Page> {
    pages: Vec<Page>,
    /// Whether the list has more pages than were read.
    cut: bool,
}

impl Repository {
    async fn pages<Page: DeserializeOwned>(
        &self,
        access: Access,
        path: &str,
    ) -> Result<Pages<Page>, Failure> {
        self.pages_of(access, Call::rest(self.api_url(path))).await
    }

    /// Makes `call` once for each page.
    async fn pages_of<Page: DeserializeOwned>(
        &self,
        access: Access,
        mut call: Call<'_>,
    ) -> Result<Pages<Page>, Failure> {
        let list = call.url.clone();
        let mut pages = Vec::new();
        for number in 1..=MAX_PAGES {
            // The page's URL is built here and not taken from the `Link` header, so that the
            // credential is never sent to an address that an answer supplied.
            call.url.clone_from(&list);
            call.url
                .query_pairs_mut()
                .append_pair("per_page", PAGE_SIZE)
                .append_pair("page", &number.to_string());
            let answer = self.read(access, &call).await?;
            pages.push(answer.json()?);
            if !answer.header("link").is_some_and(|links| links.contains(r#"rel="next""#)) {
                return Ok(Pages { pages, cut: false });
            }
        }
        Ok(Pages { pages, cut: true })
    }
}

/// An object that GitHub names by its `sha`.
#[derive(serde::Deserialize)]
struct Sha {
    sha: String,
}

impl Sha {
    fn id(&self) -> Result<ObjectId, Error> {
        ObjectId::from_hex(self.sha.as_bytes()).map_err(|_| Error::unreadable("a bad object id"))
    }
}

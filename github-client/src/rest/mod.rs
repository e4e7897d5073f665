//! GitHub's REST API. `gitea/` uses those calls and shapes that Gitea has copied from it.

pub(crate) mod actions;
pub(crate) mod checks;
pub(crate) mod comments;
pub(crate) mod compare;
pub(crate) mod issues;
pub(crate) mod job_log;
pub(crate) mod lock;
pub(crate) mod pull_writes;
pub(crate) mod pulls;
pub(crate) mod statuses;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::app::Access;
use crate::http::{Answer, Call, Failure, Rejection};
use crate::{Error, ObjectId, Repository};

const PAGE_SIZE: &str = "100";
const MAX_PAGES: usize = 10;

/// The first pages of a list.
pub(crate) struct Pages<Page> {
    pub pages: Vec<Page>,
    /// Whether the list has more pages than were read.
    pub cut: bool,
}

/// Whether GitHub forbids a write for the state of what it is about, such as a locked conversation
/// or a run that is too old, and not for a permission that the credential lacks.
fn is_forbidden_by_state(rejection: &Rejection) -> bool {
    let about_access = ["access", "permission", "must have", "scope"];
    rejection.status == 403
        && rejection.read_only().is_none()
        && !about_access.iter().any(|phrase| rejection.mentions(phrase))
}

impl Repository {
    /// Sends a write that must not happen twice. `if_lost` says what a lost answer leaves unknown.
    pub(crate) async fn write_once(
        &self,
        access: Access,
        call: Call<'_>,
        if_lost: &str,
    ) -> Result<Answer<Bytes>, Error> {
        let forge = self.forge();
        let lost = || {
            Error::Lost(format!(
                "{forge:#} gave no complete answer, so {if_lost}. Look before you try again."
            ))
        };
        let call = Call { repeatable: false, expected: is_forbidden_by_state, ..call };
        let mut backoff = self.state.http.backoff(tokio::time::Instant::now());
        let sent = self.send(access, &call, &mut backoff).await;
        let mut answer = sent.map_err(|failure| match failure {
            Failure::Other(Error::Lost(_)) => lost(),
            Failure::Rejected(rejection) if is_forbidden_by_state(&rejection) => Error::Refused(
                format!("{forge:#} does not allow that now ({rejection}). Ask a person to look."),
            ),
            failure => self.explain(access, failure),
        })?;
        let mut body = Vec::new();
        answer.collect(&mut body, call.limit).await.map_err(|_| lost())?;
        Ok(answer.with_body(body.into()))
    }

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

/// A repository in an answer.
#[derive(PartialEq, serde::Deserialize)]
pub(crate) struct Id {
    id: u64,
}

/// An object that GitHub names by its `sha`.
#[derive(serde::Deserialize)]
pub(crate) struct Sha {
    sha: String,
}

impl Sha {
    pub fn id(&self) -> Result<ObjectId, Error> {
        ObjectId::from_hex(self.sha.as_bytes())
            .map_err(|_| Error::unreadable("The forge", "a bad object id"))
    }
}

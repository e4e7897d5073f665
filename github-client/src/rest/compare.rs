//! The compare API: the commits and changed paths between two commits, as GitHub lists them.

use serde::Deserialize;
use tokio::time::Instant;

use super::Sha;
use crate::app::Access;
use crate::http::{Call, Failure, Rejection};
use crate::{Error, ObjectId, Repository};

/// GitHub lists at most this many files, and does not say when it has left some out.
const MAX_FILES: usize = 300;

/// What GitHub says of `base...head`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// GitHub listed the commits and paths.
    Listed {
        /// The commit that `paths` are counted from.
        merge_base: ObjectId,
        /// Commits that `head` reaches and `base` does not, oldest first; the newest 250.
        commits: Vec<ObjectId>,
        /// Paths that differ between `merge_base` and `head`, with both names of a rename.
        paths: Vec<String>,
        /// Whether either list may be incomplete.
        cut: bool,
    },
    /// GitHub cannot compare these commits, and a retry would not help: the repository is empty,
    /// the histories are unrelated, or the diff is too large.
    Unanswerable(String),
}

/// Why [`Repository::compare_and_diagnose`] has no comparison.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompareError {
    /// GitHub keeps failing on this diff, in these words, while it compares other commits.
    #[error(
        "The compare API keeps failing on this diff ({0}), although it compares other commits."
    )]
    ThisDiff(String),
    /// Any other failure, such as an outage.
    #[error(transparent)]
    Other(Error),
}

#[derive(Deserialize)]
struct ApiComparison {
    merge_base_commit: Sha,
    total_commits: usize,
    commits: Vec<Sha>,
    files: Option<Vec<ChangedFile>>,
}

#[derive(Deserialize)]
struct ChangedFile {
    filename: String,
    status: String,
    previous_filename: Option<String>,
}

impl Repository {
    /// Compares two commits. Retries while the API does not know a commit, as happens just after a
    /// push.
    pub async fn compare(&self, base: ObjectId, head: ObjectId) -> Result<Comparison, Error> {
        let call = Call { transient, ..self.compare_call(base, head) };
        self.comparison(&call).await.map_err(|failure| self.explain(Access::Read, failure))
    }

    /// Like [`Self::compare`]. If that finds GitHub unavailable, two more requests tell an outage
    /// from a failure of this one diff: `base` is compared with itself, and then with `head` again.
    pub async fn compare_and_diagnose(
        &self,
        base: ObjectId,
        head: ObjectId,
    ) -> Result<Comparison, CompareError> {
        let mut no_more_retries = self.state.http.backoff(Instant::now());
        let error = match self.compare(base, head).await {
            Err(error @ Error::Unavailable(_)) => error,
            other => return other.map_err(CompareError::Other),
        };
        let once = |head| without_retries(self.compare_call(base, head));
        if self.send(Access::Read, &once(base), &mut no_more_retries).await.is_err() {
            return Err(CompareError::Other(error));
        }
        self.comparison(&once(head)).await.map_err(|failure| diagnosis(error, failure))
    }

    fn compare_call(&self, base: ObjectId, head: ObjectId) -> Call<'static> {
        let call = Call::rest(self.api_url(&format!("compare/{base}...{head}")));
        Call { expected: is_unanswerable, ..call }
    }

    async fn comparison(&self, call: &Call<'_>) -> Result<Comparison, Failure> {
        match self.read(Access::Read, call).await {
            Ok(answer) => Ok(listed(answer.json()?)?),
            Err(Failure::Rejected(rejection)) if is_unanswerable(&rejection) => {
                Ok(Comparison::Unanswerable(rejection.to_string()))
            }
            Err(Failure::TooLarge(limit)) => {
                Ok(Comparison::Unanswerable(format!("the diff is over {} MiB", limit >> 20)))
            }
            Err(failure) => Err(failure),
        }
    }
}

pub(crate) fn without_retries(call: Call<'_>) -> Call<'_> {
    Call { repeatable: false, transient: |_| Some(false), ..call }
}

/// What it means that a comparison ended in `error`, another then succeeded, and the first then ended in `again`.
pub(crate) fn diagnosis(error: Error, again: Failure) -> CompareError {
    match again {
        Failure::Rejected(rejection) if rejection.status >= 500 => {
            CompareError::ThisDiff(rejection.to_string())
        }
        Failure::Other(Error::Lost(_)) => CompareError::ThisDiff("no answer".into()),
        _ => CompareError::Other(error),
    }
}

fn is_unanswerable(rejection: &Rejection) -> bool {
    match rejection.status {
        404 => rejection.mentions("no common ancestor"),
        409 => rejection.mentions("empty"),
        406 | 422 => rejection.mentions("taking too long") || rejection.mentions("too large"),
        // An outage's error page can also say "taking too long", of the page and not of a diff.
        500.. => rejection.mentions("diff is taking too long"),
        _ => false,
    }
}

fn transient(rejection: &Rejection) -> Option<bool> {
    matches!(rejection.status, 404 | 422 | 500..).then(|| !is_unanswerable(rejection))
}

fn listed(comparison: ApiComparison) -> Result<Comparison, Error> {
    let cut = comparison.commits.len() < comparison.total_commits
        || comparison.files.as_ref().is_none_or(|files| files.len() >= MAX_FILES);
    let names = comparison.files.into_iter().flatten().flat_map(|file| {
        // A copied file also has a previous name, but the file with that name has not changed.
        let renamed_from = file.previous_filename.filter(|_| file.status == "renamed");
        renamed_from.into_iter().chain([file.filename])
    });
    Ok(Comparison::Listed {
        merge_base: comparison.merge_base_commit.id()?,
        commits: comparison.commits.iter().map(Sha::id).collect::<Result<_, _>>()?,
        paths: names.collect(),
        cut,
    })
}

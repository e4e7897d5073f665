//! The compare API: GitHub's own account of what lies between two commits.

use serde::Deserialize;

use super::Sha;
use crate::app::Access;
use crate::http::{Call, Failure, Rejection};
use crate::{Error, ObjectId, Repository};

/// GitHub stops its list of files here, and does not say so.
const MAX_FILES: usize = 300;

/// What GitHub says of `base...head`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// Its lists.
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
    /// It has no answer by nature: an empty repository, unrelated histories, a diff too large.
    Unanswerable(String),
}

#[derive(Deserialize)]
struct Compared {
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
    /// Compares two commits in one request, waiting for the API to see a push just made.
    pub async fn compare(&self, base: ObjectId, head: ObjectId) -> Result<Comparison, Error> {
        let call = Call::rest(self.api_url(&format!("compare/{base}...{head}")));
        match self.read(Access::Read, &Call { passing, ..call }).await {
            Ok(answer) => listed(answer.json()?),
            Err(Failure::Rejected(rejection)) if is_unanswerable(&rejection) => {
                Ok(Comparison::Unanswerable(rejection.to_string()))
            }
            Err(Failure::TooLarge(limit)) => {
                Ok(Comparison::Unanswerable(format!("the diff is over {} MiB", limit >> 20)))
            }
            Err(failure) => Err(self.explain(Access::Read, failure)),
        }
    }
}

fn is_unanswerable(rejection: &Rejection) -> bool {
    match rejection.status {
        404 => rejection.says("no common ancestor"),
        409 => rejection.says("empty"),
        406 | 422 => rejection.says("taking too long") || rejection.says("too large"),
        _ => false,
    }
}

fn passing(rejection: &Rejection) -> Option<bool> {
    matches!(rejection.status, 404 | 422).then(|| !is_unanswerable(rejection))
}

fn listed(compared: Compared) -> Result<Comparison, Error> {
    let cut = compared.commits.len() < compared.total_commits
        || compared.files.as_ref().is_none_or(|files| files.len() >= MAX_FILES);
    let names = compared.files.into_iter().flatten().flat_map(|file| {
        // A copy names its source too, but has not changed it.
        let renamed_from = file.previous_filename.filter(|_| file.status == "renamed");
        renamed_from.into_iter().chain([file.filename])
    });
    Ok(Comparison::Listed {
        merge_base: compared.merge_base_commit.id()?,
        commits: compared.commits.iter().map(Sha::id).collect::<Result<_, _>>()?,
        paths: names.collect(),
        cut,
    })
}

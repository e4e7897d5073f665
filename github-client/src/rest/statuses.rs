//! Posting a commit status.

use serde_json::json;

use super::checks::is_unknown_commit;
use crate::app::Access;
use crate::http::{Call, Failure};
use crate::{Error, ObjectId, Probe, ProbeResult, Repository};

/// The most characters that GitHub takes in a status's description.
pub const MAX_STATUS_DESCRIPTION: usize = 140;

/// A status with the state `success`.
#[derive(Clone, Copy, Debug)]
pub struct SuccessStatus<'a> {
    /// Its name. A commit shows the latest status of each context.
    pub context: &'a str,
    /// It is cut to [`MAX_STATUS_DESCRIPTION`], and each character that takes four bytes is replaced.
    pub description: &'a str,
    /// The page that it links to.
    pub target_url: &'a str,
}

impl Repository {
    /// Posts a status. A request that GitHub may have acted on is not sent again, since each counts
    /// against the limits on creating content.
    ///
    /// [`Error::Missing`] means that the commit takes no status: the API does not know it, as for
    /// some seconds after a push, or it has GitHub's 1,000 statuses of this context.
    pub async fn post_status(
        &self,
        commit: ObjectId,
        status: SuccessStatus<'_>,
    ) -> Result<(), Error> {
        let SuccessStatus { context, description, target_url } = status;
        let body = json!({
            "state": "success", "context": context, "description": fit(description), "target_url": target_url,
        });
        let call = Call::rest(self.api_url(&format!("statuses/{commit}"))).json(&body);
        let call = Call { repeatable: false, ..call };
        let forge = self.forge();
        let mut backoff = self.state.http.backoff(tokio::time::Instant::now());
        match self.send(Access::WriteStatuses, &call, &mut backoff).await {
            Ok(mut answer) => {
                // The status exists whether or not the body arrives. Reading it frees the connection.
                let _ = answer.collect(&mut Vec::new(), call.limit).await;
                Ok(())
            }
            Err(Failure::Rejected(rejection))
                if rejection.status == 422 || is_unknown_commit(&rejection) =>
            {
                Err(Error::Missing(format!(
                    "{forge:#} takes no status on this commit ({rejection})."
                )))
            }
            Err(Failure::Other(Error::Lost(_))) => Err(Error::Lost(format!(
                "{forge:#} failed, or gave no answer, when sent the status."
            ))),
            Err(failure) => Err(self.explain(Access::WriteStatuses, failure)),
        }
    }

    /// Checks the permission to post statuses. GitHub does not list a fine-grained token's
    /// permissions, so this posts to a commit that cannot exist, which creates nothing.
    pub async fn probe_statuses(&self) -> Probe {
        let probe = |result, detail: &str| Probe::new("commit-status", result, detail);
        if self.name.is_wiki() {
            return probe(ProbeResult::Skipped, "A wiki's commits take no status.");
        }
        let status = SuccessStatus { context: "doctor", description: "", target_url: "" };
        match self.post_status(ObjectId::null(gix::hash::Kind::Sha1), status).await {
            Ok(()) | Err(Error::Missing(_)) => {
                probe(ProbeResult::Ok, "The credential may post commit statuses.")
            }
            Err(Error::Refused(why)) => Probe {
                fix: Some(format!(
                    "Grant {}, or set VAUBAAN_COMMIT_STATUS=off. Pushes land either way.",
                    Access::WriteStatuses
                )),
                ..probe(ProbeResult::Failed, &why)
            },
            Err(error) => probe(ProbeResult::Skipped, &error.to_string()),
        }
    }
}

fn fit(description: &str) -> String {
    let narrow = |it: char| if it.len_utf8() == 4 { char::REPLACEMENT_CHARACTER } else { it };
    description.chars().map(narrow).take(MAX_STATUS_DESCRIPTION).collect()
}

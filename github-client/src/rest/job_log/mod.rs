//! Downloading a job's log. GitHub answers with a signed link, which is a credential: it is in no
//! message, and the gateway's own credential is not sent to it.

mod tail;

use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::time::{Instant, timeout};
use url::Url;

use super::checks::PENDING;
use crate::app::Access;
use crate::http::{Answer, Call, Failure, IdleTimer, location};
use crate::{ByteStream, Error, Job, Repository, lfs};
pub use tail::JobLog;
use tail::Tail;

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIME: Duration = Duration::from_secs(120);
const MAX_BYTES: usize = 1 << 30;
const MAX_REDIRECTS: usize = 3;

impl Repository {
    /// The last `lines` lines of the step at which `job` failed, or of the whole log if no such
    /// step is found in it. Memory is bounded by 8 KiB for each of twice that many lines.
    pub async fn job_log(&self, job: &Job, lines: usize) -> Result<JobLog, Error> {
        let url = self.api_url(&format!("actions/jobs/{}/logs", job.id));
        let call = Call { answers_with_link: true, ..Call::rest(url) };
        let mut backoff = self.state.http.backoff(Instant::now());
        let answer = self.send(Access::Actions, &call, &mut backoff).await;
        let answer = answer.map_err(|failure| self.explain_log(job, failure))?;
        let credential = answer.credential.clone();
        let body = match location(&answer) {
            Some(link) => self.follow(link).await?.body,
            None => answer.body,
        };
        let tail = Tail::new(job.failed_step.as_ref(), lines);
        let mut log = timeout(MAX_TIME, read(body, tail)).await.map_err(|_| {
            Error::unavailable(format!("The log took over {} s to read", MAX_TIME.as_secs()))
        })??;
        if let Some(credential) = credential {
            log.lines.iter_mut().for_each(|line| *line = credential.redact(line));
        }
        Ok(log)
    }

    async fn follow(&self, mut link: Url) -> Result<Answer, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let request =
                lfs::client_for_link(&self.state, &link, "a job's log", "logs")?.get(link);
            let sent = self.state.http.dispatch(request, &IdleTimer::start(), IDLE_TIMEOUT).await;
            let answer = sent.map_err(|why| Error::unavailable(format!("No log came: {why}")))?;
            link = match (location(&answer), answer.status) {
                (Some(next), _) => next,
                (None, 200) => return Ok(answer),
                (None, status) => {
                    let what =
                        format!("{:#}'s storage of logs answered HTTP {status}", self.forge());
                    return Err(Error::unavailable(what));
                }
            };
        }
        Err(Error::unavailable(format!(
            "{:#}'s storage of logs redirects without end",
            self.forge()
        )))
    }

    fn explain_log(&self, job: &Job, failure: Failure) -> Error {
        match failure {
            Failure::Rejected(rejection) if matches!(rejection.status, 404 | 410) => {
                let advice = match job.state == PENDING {
                    true => "The job has not ended. Ask again when it has.",
                    false => "It has expired or was deleted, or the job never ran.",
                };
                Error::Missing(format!(
                    "{:#} has no log of job {} ({rejection}). {advice}",
                    self.forge(),
                    job.id
                ))
            }
            failure => self.explain(Access::Actions, failure),
        }
    }
}

async fn read(mut body: ByteStream, mut tail: Tail) -> Result<JobLog, Error> {
    let mut size = 0;
    while !tail.is_complete()
        && let Some(chunk) = body.try_next().await.map_err(Error::unavailable)?
    {
        size += chunk.len();
        if size > MAX_BYTES {
            return Err(Error::Refused(format!(
                "The log is over the gateway's limit of {} GiB. Make the job print less.",
                MAX_BYTES >> 30
            )));
        }
        tail.add(&chunk);
    }
    Ok(tail.finish())
}

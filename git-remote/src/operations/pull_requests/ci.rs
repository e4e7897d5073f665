//! The logs of CI's jobs, and running failed jobs again.

use std::sync::{Arc, LazyLock};

use serde_json::json;
use tokio::sync::{Mutex, Semaphore};

use super::{Job, PullRequests, Run, full_name};
use crate::{
    domain::{
        Agent, Error, Kind, RepoName, Result,
        job_log::{self, CONTEXT_LINES, DEFAULT_LINES, MAX_LINES},
        meter::Meter,
        pull_request::own::{self, RunFacts},
        refs::TAGS,
    },
    forge::{Api, PullRequestState, Remote},
    operations::per_mission::PerMission,
    store,
};

/// The logs that one process reads at once. Each can take about 20 MiB of memory.
static READING: Semaphore = Semaphore::const_new(8);
/// A mission reads one log at a time, so that its further calls do not queue before other missions'.
static MISSIONS_READING: LazyLock<PerMission<Mutex<()>>> = LazyLock::new(PerMission::default);

pub(crate) struct Log {
    pub job: Job,
    pub text: String,
    /// Whether `text` is of the step that failed, and not just the end of the log.
    pub is_failed_step: bool,
    pub earlier_lines: usize,
    /// If a run was named, its other jobs that failed.
    pub other_failed_jobs: Vec<Job>,
}

impl PullRequests {
    /// The end of a job's failing step. For a run, that of its first job that failed.
    pub async fn job_log(
        &self,
        agent: &Agent,
        repository: &str,
        (job, run): (Option<u64>, Option<u64>),
        lines: Option<usize>,
    ) -> Result<Log> {
        let api = self.reach(agent, repository)?.1.api()?;
        let wanted = lines.unwrap_or(DEFAULT_LINES).clamp(1, MAX_LINES);
        // The wait comes before the charge, so that a call which is cancelled here costs nothing.
        let own = MISSIONS_READING.get(&agent.mission.name, Arc::default);
        let _own = own.lock().await;
        let _reading = READING.acquire().await.map_err(|why| Error::internal("logs", why))?;
        let call = async {
            let mut jobs = match (job, run) {
                (Some(job), _) => vec![api.job(job).await?],
                (None, Some(run)) => {
                    api.jobs(run).await?.into_iter().filter(Job::has_failed).collect()
                }
                (None, None) => {
                    return Err(Kind::Invalid.error("Give job_id or run_id, from get_checks."));
                }
            }
            .into_iter();
            let job = jobs.next().ok_or_else(|| {
                Kind::NotFound
                    .error("No job of that run has failed. Call get_checks for its state.")
            })?;
            Ok((api.job_log(&job, wanted + CONTEXT_LINES).await?, job, jobs.collect()))
        };
        let (log, job, other_failed_jobs) = self.charged(agent, &api, 2, call).await?;
        let (scanner, lines) = (self.scanner.clone(), log.lines);
        let tail = tokio::task::spawn_blocking(move || job_log::tail(&scanner, &lines, wanted));
        let tail = tail.await.map_err(|why| Error::internal("masking a log", why))?;
        Ok(Log {
            job,
            text: tail.text,
            is_failed_step: log.is_failed_step,
            earlier_lines: log.earlier_lines + tail.left_out,
            other_failed_jobs,
        })
    }

    /// Starts the failed jobs of a run again, if the run is on the mission's own work.
    pub async fn rerun(&self, agent: &Agent, repository: &str, run: u64) -> Result<Run> {
        let (repository, remote) = self.reach(agent, repository)?;
        let api = remote.api()?;
        let call = async {
            let run = api.run(run).await?;
            self.check_own_run(agent, &repository, &remote, &api, &run).await?;
            if !run.has_failed() {
                return Err(Kind::Conflict.error(match run.is_pending() {
                    true => "That run has not ended. Call get_checks until it has.",
                    false => "That run has no failed job. Call get_checks for the one that has.",
                }));
            }
            self.count_write(agent, Some(Meter::RERUNS)).await?;
            api.rerun_failed_jobs(run.id).await?;
            let detail = json!({
                "run_id": run.id, "url": run.url, "branch": run.pushed_ref, "commit": run.commit.to_string(),
            });
            self.audit(agent, "mcp.rerun", &repository, detail).await.map(|()| run)
        };
        self.charged(agent, &api, 3, call).await
    }

    async fn check_own_run(
        &self,
        agent: &Agent,
        repository: &RepoName,
        remote: &Remote,
        api: &Api,
        run: &Run,
    ) -> Result<()> {
        let name = run.pushed_ref.as_deref().ok_or_else(|| {
            Kind::Forbidden.error(
                "That run was not started by a push to this repository or by a pull request from it. \
                 Ask a person to rerun it.",
            )
        })?;
        let (branch, commit) = (full_name(name)?, run.commit.into());
        let refs = remote.refs(&["HEAD", &branch, &format!("{TAGS}{name}")]).await?;
        let has_own_pull_request = match api.pull_request_from(&branch).await? {
            Some(pull) if pull.state == PullRequestState::Open => {
                self.opened_for(agent, repository, &pull).await?.is_some()
            }
            _ => false,
        };
        let mut conn = self.store.read().await?;
        let moved = store::ref_moves::latest(&mut conn, repository, &branch, Some(commit)).await?;
        let latest_move = moved.as_ref();
        let facts = RunFacts { name, commit, refs: &refs, latest_move, has_own_pull_request };
        own::check_rerun(&agent.mission.name, &agent.policy, &facts)
    }
}

//! The jobs of GitHub Actions that a test has seeded, with their runs and logs.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    CREATED_AT, RepoContext,
    checks::page_with_total,
    common_json::{self, links, merged},
};
use crate::{
    Backend, Error,
    access::random_secret,
    reply::{Outcome, Reply},
    server::Call,
    state::lock,
};

/// Ids are as long as GitHub's, and a job's is never a run's.
const FIRST_RUN: u64 = 9_000_000_001;
const FIRST_JOB: u64 = 25_000_000_001;

/// A job to seed. Jobs that agree in all of `commit`, `branch`, `workflow`, `event` and `fork` share a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewJob {
    /// The id of the commit that it ran on.
    pub commit: String,
    /// The short name of the branch or tag that it ran for.
    pub branch: String,
    /// Its name. It takes the place of its run's job of that name.
    pub name: String,
    /// The workflow's name. By default `CI`.
    pub workflow: String,
    /// What started it. By default `push`.
    pub event: String,
    /// Whether `branch` is a fork's.
    pub fork: bool,
    /// The job has failed if one of these has. With none, it is in progress.
    pub steps: Vec<Step>,
}

/// One step of a job.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Step {
    /// Its name.
    pub name: String,
    /// What it printed.
    #[serde(default)]
    pub output: String,
    /// Whether it failed.
    #[serde(default)]
    pub failed: bool,
}

impl NewJob {
    /// A job that is in progress.
    pub fn new(commit: &str, branch: &str, name: &str) -> Self {
        let [commit, branch, name, workflow, event] =
            [commit, branch, name, "CI", "push"].map(Into::into);
        Self { commit, branch, name, workflow, event, fork: false, steps: Vec::new() }
    }

    /// Adds a step that has ended.
    pub fn step(mut self, name: &str, output: &str, failed: bool) -> Self {
        self.steps.push(Step { name: name.into(), output: output.into(), failed });
        self
    }

    fn run_key(&self) -> ([&str; 4], bool) {
        ([&self.commit, &self.branch, &self.workflow, &self.event], self.fork)
    }

    fn conclusion(&self) -> Option<&'static str> {
        (!self.steps.is_empty()).then(|| conclusion(self.steps.iter().any(|step| step.failed)))
    }
}

/// A job as the stand-in has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// Its id, which is also that of its check run.
    pub id: u64,
    /// The id of its run.
    pub run_id: u64,
    /// 1, and one more for each rerun.
    pub attempt: u32,
    seeded: NewJob,
    /// False once a rerun or another job of its name has taken its place. Its log stays.
    is_latest: bool,
    /// The secret in the address of its log.
    link: String,
}

fn conclusion(failed: bool) -> &'static str {
    if failed { "failure" } else { "success" }
}

fn add(jobs: &mut Vec<Job>, seeded: NewJob, is_rerun: bool) -> Job {
    let count = jobs.len() as u64;
    let of_run = jobs.iter().find(|job| job.seeded.run_key() == seeded.run_key());
    let run_id = of_run.map_or(FIRST_RUN + count, |job| job.run_id);
    let mut attempt = 1;
    for job in jobs.iter_mut().filter(|it| it.run_id == run_id && it.seeded.name == seeded.name) {
        (job.is_latest, attempt) = (false, job.attempt + u32::from(is_rerun));
    }
    let link = random_secret("", 32);
    let job = Job { id: FIRST_JOB + count, run_id, attempt, seeded, is_latest: true, link };
    jobs.push(job.clone());
    job
}

impl Backend {
    /// Adds a job of GitHub Actions, which is also listed as a check run.
    pub fn add_job(&self, repository: &str, job: NewJob) -> Result<Job, Error> {
        Ok(add(&mut lock(&self.state.repository(repository)?.jobs), job, false))
    }

    /// Every job of a repository, oldest first. A rerun adds one for each job that had failed.
    pub fn jobs(&self, repository: &str) -> Result<Vec<Job>, Error> {
        Ok(lock(&self.state.repository(repository)?.jobs).clone())
    }
}

fn latest(context: &RepoContext, is_wanted: impl Fn(&Job) -> bool) -> Vec<Job> {
    let jobs = lock(&context.repository.jobs);
    jobs.iter().filter(|job| job.is_latest && is_wanted(job)).cloned().collect()
}

/// A run's jobs, of which there is at least one.
fn of_run(context: &RepoContext, id: &str) -> Outcome<Vec<Job>> {
    let jobs = latest(context, |job| id.parse() == Ok(job.run_id));
    if jobs.is_empty() { Err(Reply::not_found()) } else { Ok(jobs) }
}

fn find(context: &RepoContext, id: &str) -> Outcome<Job> {
    let jobs = lock(&context.repository.jobs);
    jobs.iter().find(|job| id.parse() == Ok(job.id)).cloned().ok_or_else(Reply::not_found)
}

/// Answers a request for `path` below `actions`.
pub(super) fn route(context: &RepoContext, path: &[&str]) -> Outcome {
    Ok(match (context.call.method(), path) {
        ("GET", ["runs", id]) => Reply::json(200, &run_json(context, &of_run(context, id)?)),
        ("GET", ["runs", id, "jobs"]) => {
            let jobs = Vec::from_iter(of_run(context, id)?.iter().map(|it| job_json(context, it)));
            page_with_total(context, json!({}), "jobs", &jobs)
        }
        ("POST", ["runs", id, "rerun-failed-jobs"]) => rerun(context, of_run(context, id)?)?,
        ("GET", ["jobs", id]) => Reply::json(200, &job_json(context, &find(context, id)?)),
        ("GET", ["jobs", id, "logs"]) => {
            let job = find(context, id)?;
            job.seeded.conclusion().ok_or_else(Reply::not_found)?;
            let (base_url, repository) = (&context.call.state.url, context.repository.id);
            let link = format!("{base_url}/_logs/{repository}?signature={}", job.link);
            Reply::empty(302).header("location", link)
        }
        _ => return Err(Reply::not_found()),
    })
}

fn run_conclusion(jobs: &[Job]) -> Option<&'static str> {
    let conclusions = jobs.iter().map(|job| job.seeded.conclusion()).collect::<Option<Vec<_>>>();
    Some(conclusion(conclusions?.contains(&conclusion(true))))
}

fn rerun(context: &RepoContext, jobs: Vec<Job>) -> Outcome {
    let failure = Some(conclusion(true));
    if run_conclusion(&jobs) != failure {
        return Err(Reply::error(403, "This workflow run cannot be retried"));
    }
    let mut all = lock(&context.repository.jobs);
    for job in jobs.into_iter().filter(|job| job.seeded.conclusion() == failure) {
        add(&mut all, NewJob { steps: Vec::new(), ..job.seeded }, true);
    }
    Ok(Reply::json(201, &json!({})))
}

/// Each step starts in the second in which the one before it ends.
fn step_start(index: usize) -> Timestamp {
    CREATED_AT.parse::<Timestamp>().unwrap_or_default() + SignedDuration::from_secs(index as i64)
}

/// Serves the link to a log. Like GitHub's storage, it takes no credential but its signature.
pub(crate) fn log(call: &Call) -> Outcome {
    if call.header("authorization").is_some() {
        return Err(Reply::text(400, "A signed link takes no Authorization header."));
    }
    let repository = call.segments().get(1).and_then(|id| call.state.repository_by_id(id));
    let is_signed = |job: &&Job| call.parameter("signature") == Some(&job.link);
    let job = repository.and_then(|it| lock(&it.jobs).iter().find(is_signed).cloned());
    let job = job.ok_or_else(|| Reply::text(403, "The signature is wrong."))?;
    let mut log = "\u{feff}".to_owned();
    for (index, Step { name, output, failed }) in job.seeded.steps.iter().enumerate() {
        let (start, end) = (step_start(index), step_start(index + 1));
        log += &format!("{start:.7} ##[group]Run {name}\n{start:.7} ##[endgroup]\n");
        let exit = failed.then_some("##[error]Process completed with exit code 1.");
        let end = format!("{end:.7}");
        log.extend(output.lines().chain(exit).flat_map(|line| [&end, " ", line, "\n"]));
    }
    Ok(Reply::new(200, "text/plain", log))
}

fn progress(conclusion: Option<&str>) -> Value {
    let status = if conclusion.is_some() { "completed" } else { "in_progress" };
    json!({ "status": status, "conclusion": conclusion })
}

fn job_json(context: &RepoContext, job: &Job) -> Value {
    let (Job { id, run_id, attempt, seeded, .. }, api_url) = (job, &context.api_url);
    let steps = seeded.steps.iter().enumerate().map(|(index, step)| {
        let fields = json!({
            "name": step.name, "number": index + 1,
            "started_at": step_start(index).to_string(), "completed_at": step_start(index + 1).to_string(),
        });
        merged(fields, progress(Some(conclusion(step.failed))))
    });
    let fields = json!({
        "id": id, "node_id": format!("CR_{id}"), "run_id": run_id, "run_attempt": attempt, "name": seeded.name,
        "workflow_name": seeded.workflow, "head_sha": seeded.commit, "head_branch": seeded.branch,
        "url": format!("{api_url}/actions/jobs/{id}"), "run_url": format!("{api_url}/actions/runs/{run_id}"),
        "check_run_url": format!("{api_url}/check-runs/{id}"), "steps": Vec::from_iter(steps), "labels": [],
        "html_url": format!("{}/actions/runs/{run_id}/job/{id}", context.html_url),
        "created_at": CREATED_AT, "started_at": CREATED_AT,
        "completed_at": seeded.conclusion().map(|_| step_start(seeded.steps.len()).to_string()),
        "runner_id": null, "runner_name": null, "runner_group_id": null, "runner_group_name": null,
    });
    merged(fields, progress(seeded.conclusion()))
}

fn run_json(context: &RepoContext, jobs: &[Job]) -> Value {
    let Job { run_id: id, seeded, .. } = &jobs[0];
    let url = format!("{}/actions/runs/{id}", context.api_url);
    let repository = common_json::repository(context);
    let fork = json!({ "id": context.repository.id + 1_000_000, "fork": true });
    let fields = json!({
        "id": id, "node_id": format!("WFR_{id}"), "workflow_id": id, "run_number": 1, "name": seeded.workflow,
        "run_attempt": jobs.iter().map(|job| job.attempt).max(), "display_title": seeded.workflow,
        "path": ".github/workflows/ci.yml", "event": seeded.event, "head_sha": seeded.commit,
        "head_branch": seeded.branch, "head_commit": null, "pull_requests": [], "repository": repository,
        "head_repository": merged(repository.clone(), if seeded.fork { fork } else { json!({}) }),
        "url": url, "html_url": format!("{}/actions/runs/{id}", context.html_url),
        "created_at": CREATED_AT, "updated_at": CREATED_AT,
    });
    let links = links(&url, "jobs logs check_suite artifacts cancel rerun workflow");
    [links, progress(run_conclusion(jobs))].into_iter().fold(fields, merged)
}

/// The runs on a commit, newest first.
pub(super) fn runs_of_commit(context: &RepoContext, commit: &str) -> Vec<Value> {
    let mut jobs = latest(context, |job| job.seeded.commit == commit);
    jobs.sort_by_key(|job| std::cmp::Reverse(job.run_id));
    jobs.chunk_by(|a, b| a.run_id == b.run_id).map(|jobs| run_json(context, jobs)).collect()
}

/// The jobs on a commit, as check runs.
pub(super) fn check_runs(context: &RepoContext, commit: &str) -> Vec<Value> {
    let check_run = |job: &Job| {
        let job = job_json(context, job);
        let same = "id node_id head_sha name status conclusion html_url started_at completed_at";
        let fields = json!({
            "url": job["check_run_url"], "details_url": job["html_url"], "app": { "slug": "github-actions" },
            "output": { "title": null, "summary": null, "text": null, "annotations_count": 0 },
        });
        merged(fields, same.split(' ').map(|name| (name, job[name].clone())).collect())
    };
    latest(context, |job| job.seeded.commit == commit).iter().map(check_run).collect()
}

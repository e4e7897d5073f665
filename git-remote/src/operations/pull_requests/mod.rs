//! An agent's pull requests, issues and CI. Each mission has a share of the forge's API quota.

mod ci;
mod writes;

use std::sync::Arc;

use pack_review::{Oid, Scanner};
use serde_json::json;

pub(crate) use crate::forge::{Check, Checks, Comment, Comments, Issue, Job, PullRequest, Run};
use crate::{
    domain::{
        Agent, Error, Kind, MissionName, PushId, RepoName, Result, Urls, commit_status,
        meter::Meter,
        pull_request::{self, BranchWork, Opened, Warning, notes},
        push::NewPullRequest,
        refs::{BRANCHES, short_name},
    },
    forge::{Api, Forge, Remote},
    store::{self, Conn, Store, Tx},
};
pub(crate) use writes::{Changes, Which};

/// The most pushes whose reports are read for the warnings of one pull request.
const MAX_PUSHES: u32 = 500;

pub(crate) struct PullRequests {
    pub store: Store,
    pub forge: Forge,
    pub scanner: Arc<Scanner>,
    pub urls: Urls,
}

/// The mission's push to a branch that waits for a reviewer, and the sentence that says so.
pub(crate) struct HeldPush {
    pub id: PushId,
    pub note: String,
}

impl PullRequests {
    pub fn are_available(&self) -> bool {
        self.forge.has_api()
    }

    fn reach(&self, agent: &Agent, name: &str) -> Result<(RepoName, Remote)> {
        let repository = name.parse().map_err(|why: String| Kind::Invalid.error(why))?;
        agent.may_reach(&repository)?;
        let remote = self.forge.remote(&repository);
        Ok((repository, remote))
    }

    /// Charges the mission the `expected` number of requests, makes the call, and then corrects the charge.
    async fn charged<T>(
        &self,
        agent: &Agent,
        api: &Api,
        expected: u64,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (mission, meter) = (&agent.mission.name, Meter::github_requests(api.quota()));
        let mut tx = self.store.write().await?;
        store::meters::spend(&mut tx, mission, meter, expected).await?;
        tx.commit().await?;
        let outcome = call.await;
        if api.requests() != expected {
            let mut tx = self.store.write().await?;
            store::meters::add(&mut tx, mission, meter, api.requests() as i64 - expected as i64)
                .await?;
            tx.commit().await?;
        }
        outcome
    }

    /// The held push whose commits the branch lacks, if there is one.
    pub async fn held_push(
        &self,
        agent: &Agent,
        repository: &str,
        branch: &str,
    ) -> Result<Option<HeldPush>> {
        let (repository, _) = self.reach(agent, repository)?;
        let Ok(name) = full_name(branch) else { return Ok(None) };
        let mut conn = self.store.read().await?;
        let holds =
            store::pushes::holds_on(&mut conn, &agent.mission.name, &repository, &name).await?;
        let held = |id| HeldPush { note: notes::held_push(&name, &id, &self.urls), id };
        Ok(holds.into_iter().next().map(held))
    }

    /// The error for a branch that the forge does not have.
    async fn no_branch(&self, agent: &Agent, repository: &str, name: &str) -> Error {
        let advice = match self.held_push(agent, repository, name).await {
            Ok(Some(HeldPush { note, .. })) => format!(
                "{note} Call wait_for_push, or push again with -o pr to have a pull request opened on landing."
            ),
            Ok(None) => "Push it, and wait until the push has landed.".to_owned(),
            Err(error) => return error,
        };
        Kind::NotFound.error(format!(
            "{} has no branch {}. {advice}",
            self.forge.kind(),
            short_name(name)
        ))
    }

    /// Opens a pull request from a branch that the mission may push, or finds the one that is open.
    /// Also says what of `new` that one lacks.
    pub async fn open(
        &self,
        agent: &Agent,
        repository: &str,
        branch: &str,
        mut new: NewPullRequest,
    ) -> Result<(PullRequest, Option<String>)> {
        let ((repository, remote), head) = (self.reach(agent, repository)?, full_name(branch)?);
        store::shared::pause(&mut self.store.read().await?).await?.check()?;
        let refs = remote.refs(&["HEAD", &head]).await?;
        if !agent.policy.may_push(&head, refs.head.as_deref().map(short_name)) {
            return Err(Kind::Forbidden.error(format!(
                "Mission {} may open pull requests only from branches that it may push: {}",
                agent.mission.name,
                agent.policy.branches().join(", ")
            )));
        }
        let Some(tip) = refs.tip(&head) else {
            return Err(self.no_branch(agent, repository.as_str(), &head).await);
        };
        let work = BranchWork::new(&head, tip, new.base.as_deref(), refs.head.as_deref());
        let mut conn = self.store.read().await?;
        let warnings = warnings(&mut conn, &agent.mission.name, &repository, work).await?;
        drop(conn);
        let mask = |text: String| self.scanner.mask(&text);
        (new.title, new.body, new.base) =
            (new.title.map(mask), new.body.map(mask), new.base.or(refs.head));
        let asked = new.clone();
        new.body = pull_request::body(&warnings, new.body);
        let api = remote.api()?;
        let (opened, is_new) =
            self.charged(agent, &api, 1, api.open_pull_request(&head, new)).await?;

        let detail = json!({ "number": opened.number, "url": opened.url, "ref": head });
        let mut tx = self.store.write().await?;
        if is_new {
            record(&mut tx, &agent.mission.name, &repository, &opened, warnings).await?;
        }
        store::audit::record(
            &mut tx,
            agent.audit("mcp.pull_request").repository(&repository).detail(detail),
        )
        .await?;
        let note = not_applied(&asked, &opened, is_new);
        tx.commit().await.map(|()| (opened, note))
    }

    /// A pull request, by its number or by its branch, with its reviews and comments.
    pub async fn get(
        &self,
        agent: &Agent,
        repository: &str,
        number: Option<u64>,
        branch: Option<&str>,
    ) -> Result<(PullRequest, Comments)> {
        let api = self.reach(agent, repository)?.1.api()?;
        let call = async {
            let found = find(&api, number, branch).await?;
            api.comments(found.number).await.map(|comments| (found, comments))
        };
        self.charged(agent, &api, 4, call).await
    }

    /// An issue, with its comments.
    pub async fn issue(&self, agent: &Agent, repository: &str, number: u64) -> Result<Issue> {
        let api = self.reach(agent, repository)?.1.api()?;
        self.charged(agent, &api, 2, api.issue(number)).await
    }

    /// The checks of a branch's tip or of a commit, and that commit.
    pub async fn checks(
        &self,
        agent: &Agent,
        repository: &str,
        revision: &str,
    ) -> Result<(Oid, Checks)> {
        let (_, remote) = self.reach(agent, repository)?;
        let commit = match revision.trim().parse() {
            Ok(id) => id,
            Err(_) => {
                let name = full_name(revision)?;
                match remote.refs(&[&name]).await?.tip(&name) {
                    Some(tip) => tip,
                    None => return Err(self.no_branch(agent, repository, &name).await),
                }
            }
        };
        let api = remote.api()?;
        let mut all = self.charged(agent, &api, 2, api.checks(commit)).await?;
        // The gateway's own status is there before CI starts, and alone would read as "CI has passed".
        let links_here = |url: &str| url.starts_with(&format!("{}/", self.urls.base()));
        all.checks.retain(|it| {
            !(it.name == commit_status::CONTEXT && it.url.as_deref().is_some_and(links_here))
        });
        Ok((commit, all))
    }
}

async fn find(api: &Api, number: Option<u64>, branch: Option<&str>) -> Result<PullRequest> {
    match (number, branch) {
        (Some(number), None) => api.pull_request(number).await,
        (None, Some(branch)) => {
            (api.pull_request_from(&full_name(branch)?).await?).ok_or_else(|| {
                Kind::NotFound.error("That branch has no pull request. Open one first.")
            })
        }
        _ => Err(Kind::Invalid.error("Give either number or branch.")),
    }
}

/// Makes a pull request that the gateway has just created the mission's own.
pub(super) async fn record(
    tx: &mut Tx,
    mission: &MissionName,
    repository: &RepoName,
    pull: &PullRequest,
    warnings: Vec<Warning>,
) -> Result<()> {
    let (mission, repository, number) = (mission.clone(), repository.clone(), pull.number);
    let branch = format!("{BRANCHES}{}", pull.head);
    store::content_writes::add(tx).await?;
    store::pull_requests::save(tx, &Opened { repository, number, mission, branch, warnings }).await
}

/// What the mission's landed pushes were warned of, as far as the branch has their work.
pub(super) async fn warnings(
    conn: &mut Conn,
    mission: &MissionName,
    repository: &RepoName,
    mut work: BranchWork,
) -> Result<Vec<Warning>> {
    let ids = store::ref_moves::latest_pushes(conn, mission, repository, work.branch(), MAX_PUSHES)
        .await?;
    let undone = store::ref_moves::undone(conn, &Vec::from_iter(&ids)).await?;
    for id in &ids {
        let is_undone = undone.refs_of(id).any(|(name, _)| name == work.branch());
        work.add(id, &store::reports::get(conn, id).await?, is_undone);
    }
    Ok(work.warnings())
}

fn full_name(branch: &str) -> Result<String> {
    let branch = branch.trim();
    let name = format!("{BRANCHES}{}", branch.strip_prefix(BRANCHES).unwrap_or(branch));
    pack_review::check_ref_name(&name).map_err(|why| Kind::Invalid.error(why))?;
    Ok(name)
}

/// What the agent asked for and the pull request lacks.
pub(super) fn not_applied(
    asked: &NewPullRequest,
    found: &PullRequest,
    is_new: bool,
) -> Option<String> {
    match is_new {
        true => notes::not_a_draft(asked, found.draft),
        false => notes::not_applied(asked, &found.title, &found.body, found.draft),
    }
}

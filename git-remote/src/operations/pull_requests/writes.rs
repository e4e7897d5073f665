//! Writing to a mission's own pull requests.

use serde_json::{Value, json};

use super::{Comment, PullRequest, PullRequests, find, full_name, warnings};
use crate::{
    domain::{
        Agent, Kind, RepoName, Result,
        meter::Meter,
        pull_request::{self, BranchWork, Opened, own},
        refs::short_name,
    },
    forge::{Api, PullRequestEdit, PullRequestState},
    store,
};

/// A pull request, by its number or by its branch.
#[derive(Clone, Copy)]
pub(crate) struct Which<'a> {
    pub repository: &'a str,
    pub number: Option<u64>,
    pub branch: Option<&'a str>,
}

/// What an agent asks to change. `None` keeps what the pull request has.
pub(crate) struct Changes {
    pub title: Option<String>,
    pub body: Option<String>,
    pub base: Option<String>,
    pub close: bool,
}

impl PullRequests {
    /// The record of a pull request, if it is the mission's own.
    pub(super) async fn opened_for(
        &self,
        agent: &Agent,
        repository: &RepoName,
        pull: &PullRequest,
    ) -> Result<Option<Opened>> {
        let (mut conn, mission) = (self.store.read().await?, &agent.mission.name);
        let opened = store::pull_requests::of_mission(&mut conn, mission, repository, pull.number);
        Ok(opened.await?.filter(|it| !pull.is_from_fork && short_name(&it.branch) == pull.head))
    }

    pub async fn is_own(
        &self,
        agent: &Agent,
        repository: &str,
        pull: &PullRequest,
    ) -> Result<bool> {
        Ok(self.opened_for(agent, &self.reach(agent, repository)?.0, pull).await?.is_some())
    }

    async fn find_own(
        &self,
        agent: &Agent,
        repository: &RepoName,
        api: &Api,
        which: Which<'_>,
    ) -> Result<(PullRequest, Opened)> {
        let pull = find(api, which.number, which.branch).await?;
        let opened = self.opened_for(agent, repository, &pull).await?.ok_or_else(|| {
            Kind::Forbidden.error(format!(
                "Pull request {} was not opened by mission {}, which may write only to those that it \
                 opened with open_pull_request or `git push -o pr`. Open your own, or ask a person.",
                pull.number, agent.mission.name
            ))
        })?;
        Ok((pull, opened))
    }

    /// Fails during a pause, and otherwise counts one write, and one of `more`. It is the last step before a write.
    pub(super) async fn count_write(&self, agent: &Agent, more: Option<Meter>) -> Result<()> {
        let mut tx = self.store.write().await?;
        store::shared::pause(&mut tx).await?.check()?;
        for meter in Meter::WRITES.into_iter().chain(more) {
            store::meters::spend(&mut tx, &agent.mission.name, meter, 1).await?;
        }
        store::content_writes::add(&mut tx).await?;
        tx.commit().await
    }

    pub(super) async fn audit(
        &self,
        agent: &Agent,
        action: &str,
        repository: &RepoName,
        detail: Value,
    ) -> Result<()> {
        let mut tx = self.store.write().await?;
        let entry = agent.audit(action).repository(repository).detail(detail);
        store::audit::record(&mut tx, entry).await?;
        tx.commit().await
    }

    /// Comments in the conversation, or in the thread of the review comment `reply_to`.
    pub async fn comment(
        &self,
        agent: &Agent,
        which: Which<'_>,
        reply_to: Option<u64>,
        body: &str,
    ) -> Result<(u64, Comment)> {
        let (repository, remote) = self.reach(agent, which.repository)?;
        let (api, body) = (remote.api()?, own::comment(&self.scanner, &agent.mission.name, body)?);
        let call = async {
            let number = self.find_own(agent, &repository, &api, which).await?.0.number;
            self.count_write(agent, None).await?;
            let posted = api.comment(number, reply_to, &body).await?;
            let detail = json!({ "number": number, "url": posted.url, "reply_to": reply_to });
            self.audit(agent, "mcp.comment", &repository, detail).await?;
            Ok((number, posted))
        };
        self.charged(agent, &api, 2 + u64::from(reply_to.is_some()), call).await
    }

    /// Edits or closes an open pull request. Its description keeps its warnings, and gains those of later pushes.
    pub async fn update(
        &self,
        agent: &Agent,
        which: Which<'_>,
        changes: Changes,
    ) -> Result<PullRequest> {
        let (repository, remote) = self.reach(agent, which.repository)?;
        let (api, mut edit) = (remote.api()?, self.checked(changes)?);
        let call = async {
            let (pull, mut opened) = self.find_own(agent, &repository, &api, which).await?;
            if pull.state != PullRequestState::Open {
                return Err(Kind::Conflict.error(format!(
                    "Pull request {} is no longer open. Open another with open_pull_request.",
                    pull.number
                )));
            }
            edit.base.take_if(|base| *base == pull.base);
            let base = full_name(edit.base.as_ref().unwrap_or(&pull.base))?;
            let refs = remote.refs(&["HEAD", &base]).await?;
            if edit.base.as_ref() == Some(&pull.head) {
                return Err(Kind::Invalid
                    .error("A pull request's base must be another branch than its own."));
            }
            if edit.base.is_some() {
                own::check_base(
                    &agent.policy,
                    &refs,
                    &base,
                    api.merges_automatically(&pull).await?,
                )?;
            }
            let work = BranchWork::new(
                &opened.branch,
                pull.head_id.into(),
                Some(&base),
                refs.head.as_deref(),
            );
            let mut conn = self.store.read().await?;
            let found = warnings(&mut conn, &opened.mission, &repository, work).await?;
            drop(conn);
            let all = pull_request::joined(opened.warnings.clone(), found);
            if edit.body.is_some() || all != opened.warnings {
                let own = edit.body.as_ref().unwrap_or(&pull.body);
                let own = pull_request::without_warnings(&opened.warnings, own);
                edit.body = pull_request::body(&all, Some(own));
            }
            self.count_write(agent, None).await?;
            // They are stored first, so that a lost answer leaves none in the description alone.
            if all != opened.warnings {
                opened.warnings = all;
                let mut tx = self.store.write().await?;
                store::pull_requests::save(&mut tx, &opened).await?;
                tx.commit().await?;
            }
            let edited = api.edit_pull_request(&pull, &edit).await?;
            let detail = json!({
                "number": pull.number, "url": pull.url, "title": edit.title, "base": edit.base,
                "body_changed": edit.body.is_some(), "closed": edit.close,
            });
            self.audit(agent, "mcp.pull_request_updated", &repository, detail).await?;
            Ok(edited)
        };
        self.charged(agent, &api, 2, call).await
    }

    fn checked(&self, Changes { title, body, base, close }: Changes) -> Result<PullRequestEdit> {
        let mut edit = PullRequestEdit::default();
        edit.title = title.map(|title| title.trim().to_owned());
        edit.base = base.map(|base| full_name(&base)).transpose()?.map(|it| short_name(&it).into());
        (edit.body, edit.close) = (body, close);
        if edit == PullRequestEdit::default() {
            return Err(Kind::Invalid.error("Give what to change: title, body, base or state."));
        }
        edit.title.iter().try_for_each(|title| own::check_title(&self.scanner, title))?;
        edit.body.iter().try_for_each(|body| own::check_description(&self.scanner, body))?;
        Ok(edit)
    }
}

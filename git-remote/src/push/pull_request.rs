//! The pull request that `-o pr` asks for, opened once the push has landed.

use github_client::{NewPullRequest, RepoName};
use pack_review::Command;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{BRANCHES, Code, Push, Refusal, short_name};
use crate::{
    audit::Actor,
    error::{Kind, Result},
    gateway::Gateway,
    settings::CompareMode,
    store::{self, Tx},
    text,
    time::DAY,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Wish {
    /// Default: the subject of the branch's newest commit.
    pub title: Option<String>,
    pub body: Option<String>,
    /// Default: the default branch.
    pub base: Option<String>,
    pub draft: bool,
}

/// The pull request that was opened or found, or why there is none.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = PullRequest)]
pub(crate) struct Outcome {
    pub number: Option<u64>,
    pub url: Option<String>,
    pub error: Option<String>,
}

impl Wish {
    pub(super) fn check(&self, commands: &[Command]) -> Result<(), Refusal> {
        match commands
            .iter()
            .filter(|command| command.new.is_some() && command.name.starts_with(BRANCHES))
            .count()
        {
            1 => Ok(()),
            n => Err(Code::Invalid.because(format!(
                "-o pr needs exactly one branch, and this push has {n}. Push one."
            ))),
        }
    }
}

/// Opens the pull request from the branch `head`, or finds the one that is open.
pub(crate) async fn open(
    gateway: &Gateway,
    repository: &RepoName,
    head: &str,
    wish: Wish,
) -> Result<github_client::PullRequest> {
    if gateway.settings.compare == CompareMode::Off {
        return Err(Kind::Upstream
            .error("This gateway makes no REST calls. Ask a person to open the pull request."));
    }
    let repository = gateway.github.repository(repository);
    let base = match wish.base {
        Some(base) => base,
        None => repository
            .refs(&["HEAD"])
            .await?
            .head
            .ok_or_else(|| Kind::Invalid.error("Name a base branch."))?,
    };
    let mask = |text: &str| gateway.scanner.mask(text);
    let new = NewPullRequest {
        head: short_name(head).to_owned(),
        base: short_name(&base).to_owned(),
        title: text::cut(&mask(wish.title.as_deref().unwrap_or(short_name(head))), 250),
        body: mask(&wish.body.unwrap_or_default()),
        draft: wish.draft,
    };
    Ok(repository.open_pull_request(&new).await?)
}

/// `None` if it is worth trying again.
pub(super) async fn for_landed(gateway: &Gateway, push: &Push) -> Option<Outcome> {
    match open_for(gateway, push).await {
        Ok(opened) => {
            Some(Outcome { number: Some(opened.number), url: Some(opened.url), error: None })
        }
        Err(error) if error.kind == Kind::Unavailable && !(push.updated_at + DAY).has_passed() => {
            None
        }
        Err(error) => Some(Outcome { number: None, url: None, error: Some(error.message) }),
    }
}

async fn open_for(gateway: &Gateway, push: &Push) -> Result<github_client::PullRequest> {
    let mut wish = push.details.pull_request_wish.clone().unwrap_or_default();
    let branch = push
        .details
        .updates
        .iter()
        .find(|update| update.new.is_some() && update.name.starts_with(BRANCHES));
    let branch = branch.ok_or_else(|| Kind::Invalid.error("The push has no branch."))?;
    if wish.title.is_none() {
        let report = store::pushes::report(&mut *gateway.store.read().await?, &push.id)
            .await?
            .unwrap_or_default();
        let tip = report.commits.iter().find(|commit| Some(commit.id) == branch.new);
        wish.title = tip
            .and_then(|commit| commit.message.lines().find(|line| !line.trim().is_empty()))
            .map(str::to_owned);
    }
    open(gateway, &push.repository, &branch.name, wish).await
}

pub(super) async fn record(tx: &mut Tx, push: &mut Push, outcome: Outcome) -> Result<()> {
    push.audit(Actor::Gateway, "push.pull_request").detail(json!(outcome)).record(tx).await?;
    push.details.pull_request = Some(outcome);
    Ok(())
}

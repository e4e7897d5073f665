//! What the watcher reads at the forge.

use std::time::Duration;

use pack_review::Oid;

use super::{Forge, Remote, api::COMPARE_RESERVE};
use crate::domain::{
    Kind, RepoName, Result, Time,
    refs::{Refs, short_name},
    watch::{Activity, ActivityPage},
};

/// How long a request may take, with its retries and its token.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// A read-only handle on one repository. It gives up early, and stays out of the reserve for compare.
/// Ask it for activity only if the forge has an activity log.
#[derive(Clone)]
pub(crate) struct Watched(Remote);

impl Forge {
    pub fn watched(&self, name: &RepoName) -> Watched {
        let repository = self.client.repository(name).watching(COMPARE_RESERVE);
        Watched(Remote { repository, forge: self.clone() })
    }

    /// Whether the forge can tell who moved a branch, and when.
    pub fn has_activity_log(&self) -> bool {
        self.has_api() && self.kind().traits().has_activity_log
    }

    /// Whether the gateway acts under a name of its own, which no person uses.
    pub fn is_app(&self) -> bool {
        self.client.is_app()
    }
}

impl Watched {
    /// The refs whose names start with one of `prefixes`, and the default branch, in one request.
    pub async fn refs(&self, prefixes: &[&str]) -> Result<Refs> {
        Ok(self.in_time(self.0.repository.refs_and_default_branch(prefixes)).await?.into())
    }

    /// Whether the forge has sent this handle to another address, and its API can say to which name.
    pub fn may_be_renamed(&self) -> bool {
        self.0.forge.has_api() && self.0.repository.was_redirected()
    }

    pub async fn current_name(&self) -> Result<RepoName> {
        self.in_time(self.0.repository.current_name()).await
    }

    /// The newest moves of branches, or those that `cursor` leads to. `None` if the forge keeps no such record.
    pub async fn activity(&self, cursor: Option<&str>) -> Result<Option<ActivityPage>> {
        let page = self.in_time(self.0.repository.activity(cursor)).await?;
        Ok(page.map(|page| ActivityPage {
            entries: page.entries.into_iter().map(activity).collect(),
            next: page.next,
        }))
    }

    /// Whether the default branch, as `refs` lists it, holds `tip`. False if the forge no longer has that commit.
    pub async fn is_in_default_branch(&self, tip: Oid, refs: &Refs) -> Result<bool> {
        match refs.head.as_deref().and_then(|head| refs.tip(head)) {
            Some(head) => Ok(head == tip || self.0.is_ancestor(tip, head).await?),
            None => Ok(false),
        }
    }

    /// Whether a pull request was merged while its head was `branch`, by its full or short name, at `tip`.
    pub async fn has_merged_pull_request(&self, branch: &str, tip: Oid) -> Result<bool> {
        let Some(api) = self.0.api_of(&self.0.repository) else { return Ok(false) };
        self.in_time(api.has_merged_pull_request(short_name(branch), tip.into())).await
    }

    /// How many API requests the forge allows in an hour for this repository's owner.
    pub fn hourly_quota(&self) -> u32 {
        self.0.quota().try_into().unwrap_or(u32::MAX)
    }

    async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, github_client::Error>>,
    ) -> Result<T> {
        let late = |_| {
            Kind::Unavailable.error(format!(
                "{:#} did not answer in time. Try again in a minute.",
                self.0.kind()
            ))
        };
        Ok(tokio::time::timeout(ANSWER_WITHIN, call).await.map_err(late)??)
    }
}

fn activity(entry: github_client::Activity) -> Activity {
    Activity {
        id: entry.id,
        name: entry.name,
        old: entry.old.map(Into::into),
        new: entry.new.map(Into::into),
        actor: entry.actor,
        by_app: entry.by_app,
        at: Time::from_millis(entry.at.as_millisecond()),
    }
}

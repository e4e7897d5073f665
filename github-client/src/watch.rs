//! Looking at a repository again and again: its refs, and who moved them.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::app::{Access, App};
use crate::client::Identity;
use crate::http::{Answer, Call, Failure, printable};
use crate::{Client, Error, ObjectId, Refs, RepoName, Repository, wire};

/// The most time that a watching handle spends on retries.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// GitHub's own limits are 39 characters and `[bot]`, and 255 bytes.
const MAX_LOGIN: usize = 100;
const MAX_REF: usize = 1024;
const MAX_CURSOR: usize = 1024;

/// One move of a branch, as GitHub recorded it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// GitHub's id for the entry.
    pub id: i64,
    /// The full name of the ref.
    pub name: String,
    /// `None` if the branch was created.
    pub old: Option<ObjectId>,
    /// `None` if the branch was deleted.
    pub new: Option<ObjectId>,
    /// The login of who moved it, if GitHub says.
    pub actor: Option<String>,
    /// Whether the actor is the client's own App.
    pub by_app: bool,
    /// When it moved, by GitHub's clock.
    pub at: Timestamp,
}

/// Up to 100 moves, the newest first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ActivityPage {
    /// Entries that cannot be read are left out.
    pub entries: Vec<Activity>,
    /// The cursor for the page of older moves, if there is one.
    pub next: Option<String>,
}

#[derive(Deserialize)]
struct ApiActivity {
    id: i64,
    #[serde(rename = "ref")]
    name: String,
    before: String,
    after: String,
    timestamp: Timestamp,
    #[serde(default)]
    actor: Value,
}

#[derive(Deserialize)]
struct ApiRepository {
    full_name: RepoName,
}

impl Client {
    /// Whether the client acts as a GitHub App, and so under a name that no person uses.
    pub fn is_app(&self) -> bool {
        matches!(self.0.identity, Identity::App(_))
    }
}

impl Repository {
    /// Like [`Self::leaving_reserve`], for reads that are repeated anyway. The handle retries only
    /// briefly, and a repository that it cannot see is no [`Trouble`](crate::Trouble). With an App,
    /// all such handles on one owner's repositories share one read-only token.
    pub fn watching(&self, reserve_percent: u8) -> Repository {
        let mut handle = self.leaving_reserve(reserve_percent);
        handle.is_watching = true;
        handle
    }

    /// Like [`Self::refs`], but always with the default branch, if that has a commit.
    pub async fn refs_and_default_branch(&self, prefixes: &[&str]) -> Result<Refs, Error> {
        let parse = |body: &[u8]| wire::ls_refs::parse_with_default_branch(body, prefixes);
        self.run_command(wire::ls_refs::request(prefixes), parse).await
    }

    /// The repository's name now. After a rename or a transfer it differs from [`Self::name`].
    pub async fn current_name(&self) -> Result<RepoName, Error> {
        let answer = self.read(Access::Read, &self.record_call()).await;
        let answer = answer.map_err(|failure| self.explain(Access::Read, failure))?;
        Ok(answer.json::<ApiRepository>()?.full_name)
    }

    /// One page of the moves of branches: the newest, or those that `cursor` leads to. `None` if
    /// the host has no activity API, or closes it to this credential.
    pub async fn activity(&self, cursor: Option<&str>) -> Result<Option<ActivityPage>, Error> {
        let mut url = self.api_url("activity");
        url.query_pairs_mut()
            .append_pair("per_page", "100")
            .extend_pairs(cursor.map(|cursor| ("after", cursor)));
        let Some(answer) = self.read_if_offered(Access::Read, url).await? else { return Ok(None) };
        let is_app = |login: &str| self.app().is_some_and(|app| app.acts_as(login));
        let entries = answer.json::<Vec<Value>>()?.into_iter();
        Ok(Some(ActivityPage {
            entries: entries.filter_map(|entry| activity(entry, is_app)).collect(),
            next: answer.header("link").and_then(next_cursor),
        }))
    }

    /// Whether a pull request was merged while its head was `branch`, a short name, at `tip`. False
    /// if the credential may not read pull requests.
    pub async fn has_merged_pull_request(
        &self,
        branch: &str,
        tip: ObjectId,
    ) -> Result<bool, Error> {
        let mut url = self.api_url("pulls");
        url.query_pairs_mut()
            .append_pair("head", &format!("{}:{branch}", self.name.owner()))
            .append_pair("state", "closed")
            .append_pair("per_page", "100");
        let Some(answer) = self.read_if_offered(Access::ReadPulls, url).await? else {
            return Ok(false);
        };
        let tip = tip.to_string();
        Ok(answer.json::<Vec<Value>>()?.iter().any(|pull| {
            pull["merged_at"].is_string()
                && pull["head"]["ref"] == branch
                && pull["head"]["sha"] == tip
        }))
    }

    /// `None` if GitHub refuses the route, though git serves the repository with the same token.
    async fn read_if_offered(
        &self,
        access: Access,
        url: Url,
    ) -> Result<Option<Answer<Bytes>>, Error> {
        let has_own_token = || self.app().is_some_and(|app| app.watches_with_own_token(&self.name));
        let (call, had_own_token) = (Call::rest(url), has_own_token());
        let mut answer = self.read(access, &call).await;
        if answer.as_ref().is_err_and(is_refusal) {
            self.refs(&[]).await?;
            if has_own_token() && !had_own_token {
                answer = self.read(access, &call).await;
            }
        }
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(failure) if is_refusal(&failure) => Ok(None),
            Err(failure) => Err(self.explain(access, failure)),
        }
    }

    /// After `failure` of a git call: whether this handle now has another token to try.
    pub(crate) async fn has_other_token(&self, failure: &Failure) -> Result<bool, Error> {
        match self.app().filter(|_| self.is_watching && is_refusal(failure)) {
            Some(app) => app.watch_with_own_token(&self.state, &self.name).await,
            None => Ok(false),
        }
    }

    fn app(&self) -> Option<&App> {
        match &self.state.identity {
            Identity::App(app) => Some(app),
            Identity::Token(_) => None,
        }
    }
}

/// A rate limit is never a `Rejected`, whatever its status.
fn is_refusal(failure: &Failure) -> bool {
    matches!(failure, Failure::Rejected(rejection) if matches!(rejection.status, 403 | 404))
}

/// The kind of activity is not read: the two ids say what happened.
fn activity(entry: Value, is_app: impl Fn(&str) -> bool) -> Option<Activity> {
    let ApiActivity { id, name, before, after, timestamp, actor } =
        serde_json::from_value(entry).ok()?;
    let tip = |hex: &str| {
        let id = ObjectId::from_hex(hex.as_bytes()).ok().filter(|_| hex.len() == 40)?;
        Some((!id.is_null()).then_some(id))
    };
    let (old, new) = (tip(&before)?, tip(&after)?);
    if old == new || name.len() > MAX_REF || name.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let login = actor["login"].as_str().filter(|login| !login.is_empty());
    Some(Activity {
        id,
        name: if name.starts_with("refs/") { name } else { format!("refs/heads/{name}") },
        old,
        new,
        actor: login.map(|login| printable(login).chars().take(MAX_LOGIN).collect()),
        by_app: login.is_some_and(is_app),
        at: timestamp,
    })
}

/// Only the cursor is taken from the link, so that the credential is never sent to an address that
/// an answer supplied.
fn next_cursor(links: &str) -> Option<String> {
    let next = links.split('<').find(|link| link.contains(r#"rel="next""#))?;
    let (_, query) = next.split_once('>')?.0.split_once('?')?;
    let (_, cursor) = url::form_urlencoded::parse(query.as_bytes()).find(|it| it.0 == "after")?;
    (cursor.len() <= MAX_CURSOR).then(|| cursor.into_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(field: &str, value: Value) -> Option<Activity> {
        let mut entry = json!({
            "id": 7, "ref": "refs/heads/a", "before": "0".repeat(40), "after": "a".repeat(40),
            "timestamp": "2026-01-02T03:04:05Z", "activity_type": "branch_creation",
            "actor": { "login": "gate[bot]" },
        });
        entry[field] = value;
        activity(entry, |login| login == "gate[bot]")
    }

    #[test]
    fn an_entry_needs_its_ref_and_ids_but_no_known_kind_or_actor() {
        let entry = read("activity_type", json!("not_yet_invented")).unwrap();
        assert_eq!((entry.old, entry.new), (None, Some(ObjectId::from([0xaa; 20]))));
        assert!(entry.by_app);
        for actor in [json!(null), json!(3), json!({ "login": null })] {
            let entry = read("actor", actor).unwrap();
            assert_eq!((entry.actor, entry.by_app), (None, false));
        }
        assert_eq!(read("ref", json!("a")).unwrap().name, "refs/heads/a");
        for (field, value) in [("after", json!("zz")), ("id", json!("x")), ("ref", json!("a\0"))] {
            assert_eq!(read(field, value), None, "{field}");
        }
    }

    #[test]
    fn an_actor_is_one_short_line() {
        let actor = read("actor", json!({ "login": "é\n".repeat(999) })).unwrap().actor.unwrap();
        assert_eq!(actor, "é ".repeat(MAX_LOGIN / 2));
    }

    #[test]
    fn only_the_cursor_is_taken_from_a_link() {
        let links = r#"<https://a.example/x?before=p>; rel="prev", <https://b.example/y?per_page=1&after=n%3D,1>; rel="next""#;
        assert_eq!(next_cursor(links).as_deref(), Some("n=,1"));
        assert_eq!(next_cursor(r#"<https://a.example/x?after=p>; rel="prev""#), None);
    }
}

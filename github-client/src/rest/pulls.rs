//! Opening and finding pull requests.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use super::{Id, Sha, comments::User};
use crate::app::Access;
use crate::http::{Call, Failure, Rejection, printable};
use crate::{Error, ObjectId, Repository};

/// How far the clocks of GitHub and the gateway may differ.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

/// A pull request to open, between two branches of one repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NewPullRequest {
    /// The short name of the branch with the changes.
    pub head: String,
    /// The short name of the branch to merge into.
    pub base: String,
    /// The title.
    pub title: String,
    /// The description, in Markdown.
    pub body: String,
    /// Whether to open it as a draft.
    pub draft: bool,
}

impl NewPullRequest {
    /// The forge would read `owner:branch` as a branch of another repository.
    pub(crate) fn check_head(&self) -> Result<(), Error> {
        let why = "A pull request's head must be a branch of this repository. Give its name without an owner.";
        if self.head.contains(':') { Err(Error::Refused(why.into())) } else { Ok(()) }
    }
}

/// A pull request as the forge has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its number in the repository.
    pub number: u64,
    /// The address of the pull request's web page.
    pub url: String,
    /// Whether the pull request is open, closed or merged.
    pub state: PullRequestState,
    /// The title.
    pub title: String,
    /// Whether it is a draft.
    pub draft: bool,
    /// The short name of the branch with the changes.
    pub head: String,
    /// The tip of the `head` branch.
    #[serde(serialize_with = "as_hex")]
    pub head_id: ObjectId,
    /// The short name of the branch to merge into.
    pub base: String,
    /// The description, in Markdown.
    #[serde(skip)]
    pub body: String,
    /// The author's login; `None` if the account was deleted.
    #[serde(skip)]
    pub author: Option<String>,
    /// The author's association with the repository, such as `MEMBER` or `NONE`.
    #[serde(skip)]
    pub author_association: Option<String>,
    /// Whether `head` is a branch of another repository.
    #[serde(skip)]
    pub is_from_fork: bool,
    /// Whether GitHub says that it is to be merged as soon as its requirements are met. For any
    /// forge, ask [`Api::merges_automatically`](crate::Api::merges_automatically).
    #[serde(skip)]
    pub merges_automatically: bool,
}

/// The state of a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PullRequestState {
    /// Not yet merged or closed.
    Open,
    /// Closed without being merged.
    Closed,
    /// Merged.
    Merged,
}

fn as_hex<S: serde::Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

#[derive(Deserialize)]
pub(crate) struct ApiPullRequest {
    user: Option<User>,
    author_association: Option<String>,
    auto_merge: Option<IgnoredAny>,
    created_at: Option<Timestamp>,
    number: u64,
    html_url: String,
    state: PullRequestState,
    pub merged_at: Option<String>,
    pub title: String,
    body: Option<String>,
    #[serde(default)]
    pub draft: bool,
    pub head: ApiBranch,
    pub base: ApiBranch,
}

#[derive(Deserialize)]
pub(crate) struct ApiBranch {
    #[serde(rename = "ref")]
    pub name: String,
    pub label: Option<String>,
    #[serde(flatten)]
    pub tip: Sha,
    /// `None` for a fork that was deleted.
    repo: Option<Id>,
}

impl ApiPullRequest {
    pub fn is_from_fork(&self) -> bool {
        self.head.repo != self.base.repo
    }

    /// Whether it has the very text of `new`, and was opened after `time`.
    fn was_made_from(&self, new: &NewPullRequest, time: Timestamp) -> bool {
        self.created_at.is_some_and(|created_at| time.duration_since(created_at) < CLOCK_SKEW)
            && self.title.trim() == new.title.trim()
            && self.body.as_deref().unwrap_or_default().trim() == new.body.trim()
    }
}

/// The attempts of one call to open a pull request.
pub(crate) struct Attempts {
    started: Timestamp,
    count: AtomicU32,
}

impl Attempts {
    pub fn start() -> Self {
        Self { started: Timestamp::now(), count: AtomicU32::new(0) }
    }

    /// For the call's `still_wanted`, so it returns true.
    pub fn add_one(&self) -> bool {
        self.count.fetch_add(1, Relaxed);
        true
    }

    /// Whether an earlier attempt, whose answer was lost, opened the `duplicate` that the last one met.
    pub fn have_opened(&self, duplicate: &ApiPullRequest, sent: &NewPullRequest) -> bool {
        self.count.load(Relaxed) > 1 && duplicate.was_made_from(sent, self.started)
    }
}

impl TryFrom<ApiPullRequest> for PullRequest {
    type Error = Error;

    fn try_from(pull: ApiPullRequest) -> Result<Self, Error> {
        Ok(Self {
            is_from_fork: pull.is_from_fork(),
            merges_automatically: pull.auto_merge.is_some(),
            author: pull.user.map(|user| user.login),
            author_association: pull.author_association,
            number: pull.number,
            url: printable(&pull.html_url),
            state: if pull.merged_at.is_some() { PullRequestState::Merged } else { pull.state },
            title: pull.title,
            draft: pull.draft,
            head_id: pull.head.tip.id()?,
            head: pull.head.name,
            base: pull.base.name,
            body: pull.body.unwrap_or_default(),
        })
    }
}

/// Whether the API says that the head or the base of a new pull request is no branch.
fn is_unknown_branch(rejection: &Rejection) -> bool {
    let phrases = ["head is invalid", "base is invalid", "_sha is missing", "must be a branch"];
    rejection.status == 422 && phrases.iter().any(|phrase| rejection.mentions(phrase))
}

impl Repository {
    /// Opens a pull request, or returns the open one between the same branches. Retries while the
    /// API does not know a branch that git lists, as happens just after a push.
    pub async fn open_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest, Error> {
        self.open_or_find_pull_request(new).await.map(|(pull, _)| pull)
    }

    /// Like [`Self::open_pull_request`], and also says whether this call created the pull request.
    pub async fn open_or_find_pull_request(
        &self,
        new: &NewPullRequest,
    ) -> Result<(PullRequest, bool), Error> {
        new.check_head()?;
        // This is safe to retry: GitHub refuses a duplicate, and the existing pull request is then
        // looked up below.
        let attempts = Attempts::start();
        let count_attempt = || attempts.add_one();
        let call = Call::rest(self.api_url("pulls")).json(&json!(new));
        let call = Call { still_wanted: &count_attempt, ..call };
        let mut answer = self.read(Access::WritePulls, &call).await;
        if let Err(Failure::Rejected(rejection)) = &answer
            && is_unknown_branch(rejection)
        {
            self.check_branches_exist(new, rejection).await?;
            let transient = |rejection: &Rejection| is_unknown_branch(rejection).then_some(true);
            answer = self.read(Access::WritePulls, &Call { transient, ..call }).await;
        }
        let failure = match answer {
            Ok(answer) => return Ok((answer.json::<ApiPullRequest>()?.try_into()?, true)),
            Err(failure) => failure,
        };
        if matches!(&failure, Failure::Rejected(rejection) if rejection.mentions("already exists"))
        {
            let open = self.pulls_from(Access::WritePulls, &new.head, "open").await?;
            if let Some(pull) = open.into_iter().find(|pull| pull.base.name == new.base) {
                let is_new = attempts.have_opened(&pull, new);
                return Ok((pull.try_into()?, is_new));
            }
        }
        Err(self.explain(Access::WritePulls, failure))
    }

    pub(crate) async fn check_branches_exist(
        &self,
        new: &NewPullRequest,
        rejection: &Rejection,
    ) -> Result<(), Error> {
        let full_name = |branch: &str| format!("refs/heads/{branch}");
        let listed = self.refs(&["refs/heads/"]).await?.refs;
        match [&new.head, &new.base].into_iter().find(|it| !listed.contains_key(&full_name(it))) {
            None => Ok(()),
            Some(branch) => Err(Error::Refused(format!(
                "{:#} has no branch {} in {} ({rejection}). Check the name, or push it first.",
                self.forge(),
                printable(branch),
                self.name
            ))),
        }
    }

    /// One pull request; [`Error::Missing`] if there is none of that number.
    pub async fn pull_request(&self, number: u64) -> Result<PullRequest, Error> {
        let call = Call::rest(self.api_url(&format!("pulls/{number}")));
        let answer = self.read(Access::ReadPulls, &call).await;
        answer
            .map_err(|failure| self.explain_pull(number, failure))?
            .json::<ApiPullRequest>()?
            .try_into()
    }

    /// The newest open pull request from the branch `head`, or else the newest of any state.
    pub async fn find_pull_request(&self, head: &str) -> Result<Option<PullRequest>, Error> {
        let pulls = self.pulls_from(Access::ReadPulls, head, "all").await?.into_iter();
        let best = pulls.max_by_key(|pull| (pull.state == PullRequestState::Open, pull.number));
        best.map(PullRequest::try_from).transpose()
    }

    async fn pulls_from(
        &self,
        access: Access,
        head: &str,
        state: &str,
    ) -> Result<Vec<ApiPullRequest>, Error> {
        let mut url = self.api_url("pulls");
        url.query_pairs_mut()
            .append_pair("head", &format!("{}:{head}", self.name.owner()))
            .append_pair("state", state)
            .append_pair("per_page", super::PAGE_SIZE);
        let answer = self.read(access, &Call::rest(url)).await;
        let mut pulls: Vec<ApiPullRequest> =
            answer.map_err(|failure| self.explain(access, failure))?.json()?;
        pulls.retain(|pull| pull.head.name == head && !pull.is_from_fork());
        Ok(pulls)
    }

    pub(crate) fn explain_pull(&self, number: u64, failure: Failure) -> Error {
        match failure {
            Failure::Rejected(rejection) if rejection.status == 404 => Error::Missing(format!(
                "{:#} has no pull request {number} in {} ({rejection}). Check the number.",
                self.forge(),
                self.name
            )),
            failure => self.explain(Access::ReadPulls, failure),
        }
    }
}

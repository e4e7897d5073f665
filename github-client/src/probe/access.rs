//! What the credential may do in a repository, found without changing anything.

use super::{Finding, Probe, ProbeResult, ensure};
use crate::app::Access;
use crate::client::Identity;
use crate::http::{Call, printable};
use crate::{ObjectId, Repository};

pub(super) const GRANT_WORKFLOWS: &str = "Grant write access to Workflows (for a classic token, \
    the `workflow` scope). Without it GitHub refuses every push that changes a workflow, and \
    every new ref that is behind the default branch's workflows.";
pub(super) const NEEDS_GITHUB: &str =
    "The gateway needs this of its upstream. Use GitHub, or a host that behaves like it.";

impl Repository {
    /// Checks permissions and capabilities, writing nothing. With `api` false, only git is tried.
    pub async fn probe_access(&self, api: bool) -> Vec<Probe> {
        let found = match self.refs(&["refs/heads/"]).await {
            Ok(found) => found,
            Err(error) => {
                let fix = "Check the name, and give the credential read access to its Contents.";
                return vec![Probe::required("read", Err(error.into())).or_fix(fix)];
            }
        };
        let head = found.head.as_deref().unwrap_or_default();
        let branch = printable(head.strip_prefix("refs/heads/").unwrap_or("not set"));
        let listed = format!("The default branch of {} is {branch}.", self.name);
        let mut probes =
            vec![Probe::required("read", Ok(listed)), self.probe_fetch_capabilities().await];
        probes.extend(self.probe_write_access().await);
        match found.refs.get(head) {
            _ if let Some(skipped) = self.skip_without_api("api", api) => probes.push(skipped),
            Some(tip) => probes.extend(self.probe_api(&branch, tip.id).await),
            None => probes.push(Probe::new("api", ProbeResult::Skipped, "There is no commit yet.")),
        }
        probes
    }

    /// The result of a check that needs the REST API, if the gateway does not use that here.
    pub(super) fn skip_without_api(&self, check: &'static str, api: bool) -> Option<Probe> {
        let why = "A wiki has no REST API, so the gateway's own review stands.";
        match self.name.is_wiki() {
            true => Some(Probe::new(check, ProbeResult::Skipped, why)),
            false => (!api).then(|| Probe::without_api(check)),
        }
    }

    async fn advertisement(&self, access: Access) -> Result<String, String> {
        let call = match access {
            Access::Write => self.advertisement_call("git-receive-pack", false),
            _ => self.advertisement_call("git-upload-pack", true),
        };
        let answer = self.read(access, &call).await.map_err(|why| self.explain(access, why))?;
        Ok(String::from_utf8_lossy(&answer.body).into_owned())
    }

    async fn probe_fetch_capabilities(&self) -> Probe {
        let finding = self.advertisement(Access::Read).await.and_then(|advertisement| {
            let fetch = advertisement.split_once("fetch=").map_or("", |(_, rest)| rest);
            check_capabilities(fetch, &["shallow", "filter", "wait-for-done"])
        });
        Probe::required("fetch-capabilities", finding).or_fix(NEEDS_GITHUB)
    }

    async fn probe_write_access(&self) -> Vec<Probe> {
        let advertisement = match self.advertisement(Access::Write).await {
            Ok(advertisement) => advertisement,
            Err(why) => {
                let fix = "Grant write access to Contents (for a classic token, the `repo` scope).";
                return vec![Probe::required("write", Err(why)).or_fix(fix)];
            }
        };
        let offered = advertisement.split_once('\0').map_or("", |(_, rest)| rest);
        let required = ["atomic", "delete-refs", "report-status", "side-band-64k"];
        vec![
            Probe::required("write", Ok("The credential may push.".into())),
            Probe::required("push-capabilities", check_capabilities(offered, &required))
                .or_fix(NEEDS_GITHUB),
            Probe::optional("push-options", check_capabilities(offered, &["push-options"])).or_fix(
                "Set receive.advertisePushOptions upstream, or use only the gateway's own.",
            ),
            self.probe_lfs().await,
        ]
    }

    async fn probe_api(&self, branch: &str, tip: ObjectId) -> Vec<Probe> {
        let readable = |what: &str| format!("The credential may read {what}.");
        let (compare, pulls, checks, workflows, tools) = tokio::join!(
            self.compare(tip, tip),
            self.find_pull_request(branch),
            self.checks(tip),
            self.may_write("workflows", "workflow"),
            self.probe_tools(),
        );
        let compare = compare.map(|_| "The compare API answers.".to_owned());
        let pulls = pulls.map(|_| readable("pull requests"));
        let checks = checks.map_err(String::from).and_then(|checks| {
            ensure(checks.unread.is_empty(), checks.unread.join(" "))?;
            Ok(readable("checks and statuses"))
        });
        let workflows = match workflows {
            Some(true) => {
                Probe::required("workflows", Ok("The credential may change workflows.".into()))
            }
            Some(false) => {
                Probe::required("workflows", Err("The credential may not change workflows.".into()))
            }
            None => Probe::new(
                "workflows",
                ProbeResult::Skipped,
                "GitHub does not list this token's permissions; --write tries it.",
            ),
        };
        let probes = [
            Probe::required("compare", compare.map_err(String::from))
                .or_fix("Check VAUBAAN_GITHUB_API_URL, or set VAUBAAN_COMPARE=off."),
            workflows.or_fix(GRANT_WORKFLOWS),
            Probe::optional("pull-requests", pulls.map_err(String::from))
                .or_fix("Grant write access to Pull requests, for `-o pr` and the MCP tools."),
            Probe::optional("checks", checks).or_fix(
                "Grant read access to Checks and Commit statuses, for the MCP tools. A \
                 fine-grained token has no Checks permission: grant it Actions, or use an App.",
            ),
        ];
        probes.into_iter().chain(tools).collect()
    }

    /// Whether an App has write access to `permission`, or a classic token has `scope`. `None` if
    /// that is unknown: GitHub does not list the permissions of a fine-grained token.
    pub(super) async fn may_write(&self, permission: &str, scope: &str) -> Option<bool> {
        if let Identity::App(app) = &self.state.identity {
            let installation = app.installation(&self.state, &self.name).await.ok()?;
            return Some(installation.permissions.get(permission).is_some_and(|it| it == "write"));
        }
        let call = Call::rest(self.state.urls.api(&format!("repos/{}", self.name)));
        let answer = self.read(Access::Read, &call).await.ok()?;
        Some(answer.header("x-oauth-scopes")?.split(',').any(|it| it.trim() == scope))
    }
}

/// Looks for `required` among the words on the first line of `advertisement`.
fn check_capabilities(advertisement: &str, required: &[&str]) -> Finding {
    let offered: Vec<_> = advertisement.lines().next().unwrap_or_default().split(' ').collect();
    let missing: Vec<_> = required.iter().copied().filter(|word| !offered.contains(word)).collect();
    ensure(missing.is_empty(), format!("Not offered: {}.", missing.join(", ")))?;
    Ok(format!("Offered: {}.", required.join(", ")))
}

//! What the credential may do in a repository, found without changing anything.

use super::{Finding, Probe, ProbeResult, Uses, ensure};
use crate::app::Access;
use crate::http::{IS_ARCHIVED, IS_MIRROR, printable};
use crate::{Api, Repository};

pub(super) const UPSTREAM_MUST: &str =
    "The gateway needs this of its upstream. Turn it on there, or use a host that has it.";

impl Repository {
    /// Checks permissions and capabilities, writing nothing. With `api` false, only git is tried.
    pub async fn probe_access(&self, api: bool) -> Vec<Probe> {
        self.probe_access_for(Uses { api, compare: api, staging: true }).await
    }

    /// Like [`Self::probe_access`], for what the gateway `uses`.
    pub async fn probe_access_for(&self, uses: Uses) -> Vec<Probe> {
        let found = match self.refs(&["refs/heads/"]).await {
            Ok(found) => found,
            Err(error) => {
                let fix = format!(
                    "Check the name, and grant the credential {}.",
                    self.grant(Access::Read)
                );
                return vec![Probe::required("read", Err(error.into())).or_fix(fix)];
            }
        };
        let head = found.head.as_deref().unwrap_or_default();
        let branch = printable(head.strip_prefix("refs/heads/").unwrap_or("not set"));
        let listed = format!("The default branch of {} is {branch}.", self.name);
        let mut probes =
            vec![Probe::required("read", Ok(listed)), self.probe_fetch_capabilities().await];
        probes.extend(self.probe_write_access().await);
        match (self.api_for_probe("api", uses.api), found.refs.get(head)) {
            (Err(skipped), _) => probes.push(skipped),
            (Ok(api), Some(tip)) => probes.extend(api.probe(&branch, tip.id, uses.compare).await),
            (_, None) => {
                probes.push(Probe::new("api", ProbeResult::Skipped, "There is no commit yet."))
            }
        }
        probes
    }

    /// The REST API. If the gateway does not use it here, the result of the check that needs it.
    pub(super) fn api_for_probe(
        &self,
        check: &'static str,
        api: bool,
    ) -> Result<Box<dyn Api>, Probe> {
        let why = "A wiki has no REST API, so the gateway's own review stands.";
        match self.name.is_wiki() {
            true => Err(Probe::new(check, ProbeResult::Skipped, why)),
            false => {
                self.api().filter(|_| api).ok_or_else(|| Probe::without_api(check, self.forge()))
            }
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
        Probe::required("fetch-capabilities", finding).or_fix(UPSTREAM_MUST)
    }

    async fn probe_write_access(&self) -> Vec<Probe> {
        let advertisement = match self.advertisement(Access::Write).await {
            Ok(advertisement) => advertisement,
            Err(why) if [IS_ARCHIVED, IS_MIRROR].iter().any(|it| why.ends_with(it)) => {
                return vec![Probe::required("write", Err(why))];
            }
            Err(why) => {
                let fix = format!("Grant {}.", self.forge().traits().push_permission);
                return vec![Probe::required("write", Err(why)).or_fix(fix)];
            }
        };
        let offered = advertisement.split_once('\0').map_or("", |(_, rest)| rest);
        let required = ["atomic", "delete-refs", "report-status", "side-band-64k"];
        vec![
            Probe::required("write", Ok("The credential may push.".into())),
            Probe::required("push-capabilities", check_capabilities(offered, &required))
                .or_fix(UPSTREAM_MUST),
            Probe::optional("push-options", check_capabilities(offered, &["push-options"])).or_fix(
                "Set receive.advertisePushOptions upstream, or use only the gateway's own.",
            ),
            self.probe_lfs().await,
        ]
    }
}

/// Looks for `required` among the words on the first line of `advertisement`.
fn check_capabilities(advertisement: &str, required: &[&str]) -> Finding {
    let offered: Vec<_> = advertisement.lines().next().unwrap_or_default().split(' ').collect();
    let missing: Vec<_> = required.iter().copied().filter(|word| !offered.contains(word)).collect();
    ensure(missing.is_empty(), format!("Not offered: {}.", missing.join(", ")))?;
    Ok(format!("Offered: {}.", required.join(", ")))
}

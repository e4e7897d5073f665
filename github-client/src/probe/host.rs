//! Whether the host is the kind of forge that the settings name.

use super::{Probe, ProbeResult, says_rate_limits_are_off};
use crate::client::Identity;
use crate::http::{Call, Credential, join_path};
use crate::{Client, ForgeKind, gitea, github};

/// What a host has shown itself to be.
struct Found {
    kind: ForgeKind,
    /// Its name, with its version if it tells that.
    description: String,
}

impl Client {
    /// Asks the host what it is. `api` says whether the gateway uses the forge's API.
    pub async fn probe_forge(&self, api: bool) -> Probe {
        let (named, host) = (self.forge(), self.0.urls.web(""));
        let probe = |result, detail: String| Probe::new("forge", result, detail);
        let Some(Found { kind, description }) = self.identify(api).await else {
            return probe(ProbeResult::Skipped, format!("{host} does not say what it is."));
        };
        let (is, fix) =
            (format!("{host} is {description}"), format!("Set VAUBAAN_FORGE={}", kind.as_str()));
        match (api, kind.has_api_of(named)) {
            (true, false) => {
                let detail = format!("{is}, but the gateway is set up for {named}.");
                probe(ProbeResult::Failed, detail).or_fix(format!("{fix}."))
            }
            (false, false) => {
                probe(ProbeResult::Warning, format!("{is}, and the gateway uses none of its API."))
                    .or_fix(format!("{fix}, for pull requests, statuses and the lock."))
            }
            (_, true) => probe(ProbeResult::Ok, format!("{is}.")),
        }
    }

    /// An API that the settings name and have turned off is not asked.
    async fn identify(&self, api: bool) -> Option<Found> {
        let (urls, http) = (&self.0.urls, &self.0.http);
        let github = Found { kind: ForgeKind::GitHub, description: ForgeKind::GitHub.to_string() };
        if github::is_hosted(&urls.web("")) {
            return Some(github);
        }
        let token = match &self.0.identity {
            Identity::Token(token) => Some(Credential::clone(&token.load())),
            Identity::App(_) if self.probe_credential(api).await.result == ProbeResult::Ok => {
                return Some(github);
            }
            Identity::App(_) => None,
        };
        let ask = async |kind: ForgeKind| {
            let (traits, is_named) = (kind.traits(), kind.has_api_of(urls.forge));
            let url = match is_named {
                true => api.then(|| urls.api(traits.token_route))?,
                false => join_path(&(traits.api_url)(&urls.web("")), traits.token_route),
            };
            let call = Call { repeatable: false, expected: |_| true, ..Call::rest(url) };
            Some(http.read(&call, &token).await)
        };
        let (version, rate_limit) = tokio::join!(ask(ForgeKind::Gitea), ask(ForgeKind::GitHub));
        if let Some(Ok(version)) =
            version.and_then(Result::ok).map(|it| it.json::<gitea::Version>())
        {
            return Some(Found { kind: version.kind(), description: version.to_string() });
        }
        let is_github = match rate_limit? {
            Ok(answer) => {
                answer.json::<serde_json::Value>().is_ok_and(|it| it["resources"].is_object())
            }
            Err(failure) => says_rate_limits_are_off(&failure),
        };
        is_github.then_some(github)
    }
}

//! Whether the host is the kind of forge that the settings name.

use super::{Probe, ProbeResult};
use crate::client::Identity;
use crate::http::{Call, Credential};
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
        let Some(Found { kind, description }) = self.identify().await else {
            return match api {
                // The probe `credential` tells why the API does not answer.
                true => probe(ProbeResult::Skipped, format!("{host} does not say what it is.")),
                false => probe(
                    ProbeResult::Ok,
                    format!("{host} shows no API that the gateway could use."),
                ),
            };
        };
        let (is, fix) =
            (format!("{host} is {description}"), format!("Set VAUBAAN_FORGE={}", kind.as_str()));
        // Gitea and Forgejo have one address for one API.
        let speaks_alike = (kind.traits().api_url)(&host) == (named.traits().api_url)(&host);
        match (api, speaks_alike) {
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

    async fn identify(&self) -> Option<Found> {
        let (urls, http) = (&self.0.urls, &self.0.http);
        let github = Found { kind: ForgeKind::GitHub, description: ForgeKind::GitHub.to_string() };
        if github::is_hosted(&urls.web("")) {
            return Some(github);
        }
        let token = match &self.0.identity {
            Identity::Token(token) => Some(Credential::clone(&token.load())),
            Identity::App(_) => None,
        };
        let ask = async |kind: ForgeKind, route: &str| {
            let url = match kind == urls.forge {
                true => urls.api(route),
                false => crate::http::join_path(&(kind.traits().api_url)(&urls.web("")), route),
            };
            let call = Call { repeatable: false, expected: |_| true, ..Call::rest(url) };
            http.read(&call, &token).await.ok()
        };
        let as_gitea = if urls.forge == ForgeKind::Forgejo { urls.forge } else { ForgeKind::Gitea };
        let (version, meta) =
            tokio::join!(ask(as_gitea, "version"), ask(ForgeKind::GitHub, "meta"));
        if let Some(version) = version.and_then(|answer| answer.json::<gitea::Version>().ok()) {
            return Some(Found { kind: version.kind(), description: version.to_string() });
        }
        let meta = meta?.json::<serde_json::Value>().ok()?;
        meta.get("verifiable_password_authentication").map(|_| github)
    }
}

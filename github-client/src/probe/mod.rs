//! Trying what the gateway assumes of GitHub, for `vaubaan doctor`.

mod access;
mod objects;
mod protection;
mod scratch;

use std::fmt::Display;

use serde::Serialize;

use crate::client::Identity;
use crate::http::{Call, Failure};
use crate::{Client, Error};

/// One thing tried, and how it went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// A short name that stays the same.
    pub check: &'static str,
    /// The verdict.
    pub result: ProbeResult,
    /// What was seen.
    pub detail: String,
    /// What to do about it, unless `detail` says so or nothing is needed.
    pub fix: Option<String>,
}

/// The verdict of a [`Probe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProbeResult {
    /// As the gateway expects.
    Ok,
    /// The gateway works, but something is lost.
    Warning,
    /// The gateway cannot work like this.
    Failed,
    /// Not tried, or tried with nothing learnt.
    Skipped,
}

impl Probe {
    /// A probe with no fix.
    pub fn new(check: &'static str, result: ProbeResult, detail: impl Display) -> Self {
        Self { check, result, detail: detail.to_string(), fix: None }
    }

    /// Adds the fix, if anything went wrong.
    fn or_fix(self, fix: impl Display) -> Self {
        let wrong = matches!(self.result, ProbeResult::Warning | ProbeResult::Failed);
        Self { fix: wrong.then(|| fix.to_string()), ..self }
    }

    /// A probe of something that the gateway cannot do without.
    fn needed(check: &'static str, seen: Seen) -> Self {
        Self::judge(check, seen, ProbeResult::Failed)
    }

    /// A probe of something that only some features use.
    fn useful(check: &'static str, seen: Seen) -> Self {
        Self::judge(check, seen, ProbeResult::Warning)
    }

    fn judge(check: &'static str, seen: Seen, otherwise: ProbeResult) -> Self {
        match seen {
            Ok(detail) => Self::new(check, ProbeResult::Ok, detail),
            Err(detail) => Self::new(check, otherwise, detail),
        }
    }

    fn without_api(check: &'static str) -> Self {
        Self::new(check, ProbeResult::Skipped, "VAUBAAN_COMPARE is off, so the API is not used.")
    }
}

/// What a probe saw, good or bad, in a sentence.
type Seen = Result<String, String>;

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

fn expect(holds: bool, otherwise: impl Display) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| otherwise.to_string())
}

impl Client {
    /// Asks the API whether it knows the credential. With `api` false, only an App asks, as it
    /// cannot work without.
    pub async fn probe_credential(&self, api: bool) -> Probe {
        let (site, http) = (&self.0.site, &self.0.http);
        let (kind, answer, fix) = match &self.0.identity {
            Identity::Token(_) if !api => return Probe::without_api("credential"),
            Identity::Token(token) => (
                "token",
                http.read(&Call::rest(site.api("rate_limit")), &Some(token.clone())).await,
                "Put a current token in VAUBAAN_GITHUB_TOKEN.",
            ),
            Identity::App(app) => (
                "App's key",
                http.read(&Call::rest(site.api("app")), app).await,
                "Check VAUBAAN_GITHUB_APP_ID, VAUBAAN_GITHUB_APP_KEY_FILE and this machine's clock.",
            ),
        };
        let api = site.api("");
        let bad_credential = matches!(&answer, Err(Failure::Rejected(no)) if no.status == 401);
        let accepted = format!("{api} accepts the {kind}.");
        let seen = match answer {
            Ok(_) => Ok(accepted),
            // Enterprise Server, with rate limits off as they are by default.
            Err(Failure::Rejected(no)) if no.status == 404 && no.says("rate limit") => Ok(accepted),
            Err(failure) => Err(failure.into_error(|no| format!("{api} answers {no}.")).into()),
        };
        Probe::needed("credential", seen).or_fix(if bad_credential {
            fix
        } else {
            "Check VAUBAAN_GITHUB_URL, VAUBAAN_GITHUB_API_URL, HTTPS_PROXY and \
             VAUBAAN_EXTRA_ROOTS. For a host without GitHub's API, set VAUBAAN_COMPARE=off."
        })
    }
}

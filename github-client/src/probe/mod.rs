//! Probes that check the gateway's assumptions about the forge, for `vaubaan doctor`.

mod access;
mod github;
mod host;
mod lfs;
mod objects;
mod paths_filter;
mod protection;
mod rules;
mod scratch;

use std::fmt::Display;

use serde::Serialize;

use crate::client::Identity;
use crate::http::{Call, Credential, Failure};
use crate::{Client, Error, ForgeKind};

/// One check and its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// The check's short name, which does not change between releases.
    pub check: &'static str,
    /// The verdict.
    pub result: ProbeResult,
    /// What the check found.
    pub detail: String,
    /// How to fix the problem; `None` if there is no problem, or if `detail` already says how.
    pub fix: Option<String>,
}

/// Which parts of the forge a gateway uses, and so which are probed.
#[derive(Clone, Copy, Debug)]
pub struct Uses {
    /// The REST API.
    pub api: bool,
    /// That API's compare.
    pub compare: bool,
    /// Refs under `refs/vaubaan/`, for commits that have not landed.
    pub staging: bool,
}

/// The verdict of a [`Probe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProbeResult {
    /// As the gateway expects.
    Ok,
    /// The gateway works, but a feature or a protection is missing.
    Warning,
    /// The gateway cannot work like this.
    Failed,
    /// The check was not run, or was inconclusive.
    Skipped,
}

impl Probe {
    /// A probe with no fix.
    pub fn new(check: &'static str, result: ProbeResult, detail: impl Display) -> Self {
        Self { check, result, detail: detail.to_string(), fix: None }
    }

    /// Adds the fix, if the result is a warning or a failure.
    pub(crate) fn or_fix(self, fix: impl Display) -> Self {
        let wrong = matches!(self.result, ProbeResult::Warning | ProbeResult::Failed);
        Self { fix: wrong.then(|| fix.to_string()), ..self }
    }

    /// A probe of something that the gateway cannot do without.
    pub(crate) fn required(check: &'static str, finding: Finding) -> Self {
        Self::from_finding(check, finding, ProbeResult::Failed)
    }

    /// A probe of something that only some features use.
    pub(crate) fn optional(check: &'static str, finding: Finding) -> Self {
        Self::from_finding(check, finding, ProbeResult::Warning)
    }

    fn from_finding(check: &'static str, finding: Finding, otherwise: ProbeResult) -> Self {
        match finding {
            Ok(detail) => Self::new(check, ProbeResult::Ok, detail),
            Err(detail) => Self::new(check, otherwise, detail),
        }
    }

    fn without_api(check: &'static str, forge: ForgeKind) -> Self {
        let why = if forge.has_api() { "VAUBAAN_COMPARE is off" } else { "VAUBAAN_FORGE is git" };
        Self::new(check, ProbeResult::Skipped, format!("{why}, so the API is not used."))
    }

    fn without_compare(check: &'static str) -> Self {
        Self::new(check, ProbeResult::Skipped, "VAUBAAN_COMPARE is off, so no push is compared.")
    }

    /// The probe `compare`, which runs `ask` only if the gateway `compares`.
    pub(crate) async fn of_compare(
        compares: bool,
        ask: impl Future<Output = Result<(), String>>,
    ) -> Self {
        if !compares {
            return Self::without_compare("compare");
        }
        Self::required("compare", ask.await.map(|()| "The compare API answers.".to_owned()))
            .or_fix("Check VAUBAAN_GITHUB_API_URL, or set VAUBAAN_COMPARE=off.")
    }

    fn without_staging(check: &'static str) -> Self {
        Self::new(check, ProbeResult::Skipped, "VAUBAAN_STAGING is off, so nothing is staged.")
    }
}

/// A sentence that says what a probe found: `Ok` if the probe passed, `Err` if it did not.
pub(crate) type Finding = Result<String, String>;

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

pub(crate) fn ensure(condition: bool, otherwise: impl Display) -> Result<(), String> {
    condition.then_some(()).ok_or_else(|| otherwise.to_string())
}

/// GitHub Enterprise Server answers the route `rate_limit` in this way by default.
fn says_rate_limits_are_off(failure: &Failure) -> bool {
    matches!(failure, Failure::Rejected(it) if it.status == 404 && it.mentions("rate limit"))
}

impl Client {
    /// Checks that the REST API accepts the credential. With `api` false, a token is not checked.
    /// An App is always checked, because an App needs the REST API to mint its tokens.
    pub async fn probe_credential(&self, api: bool) -> Probe {
        let (urls, http) = (&self.0.urls, &self.0.http);
        let (kind, answer, fix) = match &self.0.identity {
            Identity::Token(_) if !api => return Probe::without_api("credential", self.forge()),
            Identity::Token(token) => (
                "token",
                http.read(
                    &Call::rest(urls.api(self.forge().traits().token_route)),
                    &Some(Credential::clone(&token.load_full())),
                )
                .await,
                "Put a current token in VAUBAAN_GITHUB_TOKEN, or in the file that holds it.",
            ),
            Identity::App(app) => (
                "App's key",
                http.read(&Call::rest(urls.api("app")), &**app).await,
                "Check VAUBAAN_GITHUB_APP_ID and VAUBAAN_GITHUB_APP_KEY_FILE, or else github-app/key.pem in the data folder, and this machine's clock.",
            ),
        };
        let api = urls.api("");
        let bad_credential =
            matches!(&answer, Err(Failure::Rejected(rejection)) if rejection.status == 401);
        let accepted = format!("{api} accepts the {kind}.");
        let finding = match answer {
            Ok(_) => Ok(accepted),
            Err(failure) if says_rate_limits_are_off(&failure) => Ok(accepted),
            Err(failure) => {
                Err(failure.into_error(|rejection| format!("{api} answers {rejection}.")).into())
            }
        };
        Probe::required("credential", finding).or_fix(if bad_credential {
            fix
        } else {
            "Check VAUBAAN_GITHUB_URL, VAUBAAN_GITHUB_API_URL, HTTPS_PROXY and \
             VAUBAAN_EXTRA_ROOTS. For another kind of host, set VAUBAAN_FORGE."
        })
    }
}

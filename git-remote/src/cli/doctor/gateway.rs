//! What the running gateway says of itself. It may use another credential than the settings now give.

use std::{io::ErrorKind, time::Duration};

use anyhow::Result;
use reqwest::Method;
use serde_json::json;
use tokio::{net::TcpStream, time::timeout};
use url::{Position, Url};

use super::{PATIENCE, Probe, ProbeResult};
use crate::{
    cli::client::{Client, gateway_url},
    domain::{
        RepoName, Time,
        bypass::{OpenBypasses, REPLACE_THE_KEY},
        status::{GatewayStatus, Trouble, TroubledPart},
    },
    settings::{self, Values},
};

/// Longer than the gateway takes to give up on its files and on GitHub.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

pub(super) async fn probe(values: &Values, repository: Option<&RepoName>) -> Vec<Probe> {
    let only = |result, detail: String| vec![Probe::new("gateway", result, detail)];
    let url = match gateway_url(values) {
        Ok(url) => url,
        Err(error) if values.is_set(&settings::URL) => {
            return only(ProbeResult::Failed, format!("{error:#}"));
        }
        Err(_) => {
            let detail =
                "No gateway is running with this data folder. To ask another, set VAUBAAN_URL.";
            return only(ProbeResult::Skipped, detail.to_owned());
        }
    };
    match ask(values, repository).await {
        Ok(status) => {
            let bypasses = status.open_bypasses.and_then(of_bypasses);
            judge(&url, status).into_iter().chain(bypasses).collect()
        }
        Err(_) if nothing_listens(&url).await => {
            only(ProbeResult::Warning, format!("No gateway is running at {url}"))
        }
        Err(error) => only(ProbeResult::Failed, format!("It cannot be asked. {error:#}")),
    }
}

async fn ask(values: &Values, repository: Option<&RepoName>) -> Result<GatewayStatus> {
    let (client, body) = (Client::new(values)?, json!({ "repository": repository }));
    client
        .send(client.request(Method::POST, "/status/check").json(&body).timeout(ANSWER_WITHIN))
        .await
}

async fn nothing_listens(url: &Url) -> bool {
    let host = &url[Position::BeforeHost..Position::AfterHost];
    let address = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    let connected = timeout(PATIENCE, TcpStream::connect(address)).await;
    matches!(connected, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
}

fn judge(
    url: &Url,
    GatewayStatus { forge, troubles, github_tried_at, .. }: GatewayStatus,
) -> Vec<Probe> {
    let (result, detail) = match github_tried_at {
        _ if !troubles.is_empty() => {
            return troubles.into_iter().map(|it| of_trouble(it, github_tried_at)).collect();
        }
        Some(_) => (ProbeResult::Ok, format!("runs, and {forge} accepts its credential")),
        None => (ProbeResult::Skipped, "runs, and needs --repo to try its credential".to_owned()),
    };
    vec![Probe::new("gateway", result, format!("The gateway at {url} {detail}."))]
}

/// A failure at GitHub that this check did not repeat may be over, and is only a warning.
fn of_trouble(trouble: Trouble, github_tried_at: Option<Time>) -> Probe {
    let Trouble { part, message, detail, fix, last_at, .. } = trouble;
    let is_earlier = part == TroubledPart::Github && github_tried_at.is_none_or(|at| last_at < at);
    let (result, when) = match is_earlier {
        true => (ProbeResult::Warning, Some(format!("(last at {last_at})"))),
        false => (ProbeResult::Failed, None),
    };
    let words = Vec::from_iter([Some(message), detail, when].into_iter().flatten());
    let mut probe = Probe::new("gateway", result, words.join(" "));
    probe.fix = Some(fix);
    probe
}

/// Open bypasses are a warning, and a leaked credential is a failure.
fn of_bypasses(open: OpenBypasses) -> Option<Probe> {
    let look =
        "See `vaubaan bypass list --state open`, and acknowledge each when it has been dealt with.";
    let (result, fix) = match open.leaked_credential_count {
        0 => (ProbeResult::Warning, look.to_owned()),
        _ => (ProbeResult::Failed, format!("{REPLACE_THE_KEY} {look}")),
    };
    let mut probe = Probe::new("bypasses", result, open.message()?);
    probe.fix = Some(fix);
    Some(probe)
}

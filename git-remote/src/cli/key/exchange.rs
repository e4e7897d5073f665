//! `vaubaan key exchange`, by which a workload starts a mission with its OIDC token.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use url::Url;

use crate::{
    cli::{
        Client, Output, client,
        mission::{checked_duration, checked_idempotency_key, print_created},
    },
    domain::{Labels, TemplateName, labels::Label, token},
    fronts::http::oidc,
    operations::missions::{CreatedMission, Exchange},
    settings::{self, Values},
};

/// The waits before each further attempt, after one that got no answer or a server's error.
const RETRY_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
const ANSWER_WITHIN: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  vaubaan key exchange agents --json      # in GitHub Actions\n  \
    vaubaan key exchange cluster --repo acme/app --token-file /token/jwt\n\n\
    It needs the gateway's address, and no API token."
)]
pub(in crate::cli) struct Args {
    #[arg(value_name = "TEMPLATE")]
    name: TemplateName,
    /// A repository that the mission may reach. Default: all that the template allows
    #[arg(long = "repo", value_name = "OWNER/REPO", num_args = 1.., value_delimiter = ',')]
    repositories: Vec<String>,
    /// A label to add to those from the token's claims; repeat it to give several
    #[arg(long = "label", value_name = "NAME=VALUE")]
    labels: Vec<Label>,
    /// How long the mission lasts. Default: as long as the template allows
    #[arg(long, value_name = "DURATION", value_parser = checked_duration)]
    expires: Option<String>,
    /// The file with the token. Default: a new token from GitHub Actions
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The audience to ask GitHub Actions for. Default: the gateway's address
    #[arg(long, conflicts_with = "token_file")]
    audience: Option<String>,
    /// With the same token file and this text, a rerun prints the same mission with a fresh key
    #[arg(long, value_name = "TEXT", requires = "token_file", value_parser = checked_idempotency_key)]
    idempotency_key: Option<String>,
}

pub(super) async fn run(args: Args, values: &Values, out: Output) -> Result<()> {
    let Args { name, repositories, labels, expires, token_file, audience, idempotency_key } = args;
    let exchange = Exchange { repositories, labels: Labels::new(labels)?, expires };
    let url = client::gateway_url(values)?;
    let token = match token_file {
        Some(file) => from_file(&file)?,
        None => {
            let audience = audience.as_deref().unwrap_or(url.as_str().trim_end_matches('/'));
            from_actions(values, audience).await?
        }
    };
    let client = Client::with_token(values, url, token.into())?;
    let (path, key) = (format!("/templates/{name}/exchange"), idempotency_key);
    let key = key.unwrap_or_else(|| token::generate(""));
    let mut waits = RETRY_AFTER.into_iter();
    let response = loop {
        let request = client.post_once(&path, Some(&key), &exchange).timeout(ANSWER_WITHIN);
        let response = client.any_response(request).await;
        match waits.next() {
            Some(wait) if response.as_ref().map_or(true, |it| it.status().is_server_error()) => {
                tokio::time::sleep(wait).await
            }
            _ => break response?,
        }
    };
    let created: CreatedMission = client.read(response).await?;
    out.print(&created, print_created)
}

fn from_file(file: &Path) -> Result<String> {
    let token = settings::read_text(file)?.trim().to_owned();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{} does not hold a token. Give a file with only the JWT, on one line.",
        file.display()
    );
    Ok(token)
}

async fn from_actions(values: &Values, audience: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Answer {
        value: String,
    }
    let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let (Some(url), Some(bearer)) =
        (variable("ACTIONS_ID_TOKEN_REQUEST_URL"), variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
    else {
        bail!(
            "There is no OIDC token. In GitHub Actions, give the job `permissions: id-token: write`. \
             Elsewhere, add --token-file FILE."
        );
    };
    let url: Url = url.parse().context("ACTIONS_ID_TOKEN_REQUEST_URL is not an address")?;
    let request =
        oidc::client(values)?.get(url).query(&[("audience", audience)]).bearer_auth(bearer.trim());
    let answer: Answer = oidc::fetch(request)
        .await
        .context("GitHub Actions gave no OIDC token; run the job again")?;
    Ok(answer.value)
}

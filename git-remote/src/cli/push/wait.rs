//! `vaubaan push wait`: asks the gateway again and again, until the push has ended or the time is up.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Error, Result};
use reqwest::{Method, StatusCode};
use tokio::time::{Instant, sleep};

use super::show;
use crate::{
    cli::{Client, Output, client::Misconfigured, say},
    domain::{
        PushId,
        push::{PushView, Status},
        text, time,
    },
};

const EXIT_NOT_LANDED: u8 = 3;
const EXIT_TIMED_OUT: u8 = 4;

/// How long the gateway is asked to wait in one request. Proxies close requests that stay silent.
const WAIT_PER_REQUEST: Duration = Duration::from_secs(20);
/// How much later than that an answer may come.
const GRACE: Duration = Duration::from_secs(10);
const BETWEEN_REQUESTS: Duration = Duration::from_millis(500);
/// Longer than a gateway takes to finish its work, stop and start.
const LONGEST_OUTAGE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan push wait 4kq0c8x1m2vb7t9d --timeout 10m\n\n\
    Exit codes: 0 it landed, 3 it ended in another state, 4 the time was up first,\n\
    1 the push could not be read. The wait outlasts two minutes without the gateway.")]
pub(in crate::cli) struct Args {
    id: PushId,
    /// Give up after this long, such as 90s or 10m. Default: wait until it ends
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    timeout: Option<Duration>,
}

enum Answer {
    Push(Box<PushView>),
    /// The gateway cannot answer now, and may later.
    Outage(Error),
}

pub(super) async fn run(args: &Args, client: &Client, out: Output) -> Result<ExitCode> {
    let push = follow(args, client).await?;
    out.print(&push, print_result)?;
    Ok(match push.state {
        Status::Landed => ExitCode::SUCCESS,
        state if state.is_final() => EXIT_NOT_LANDED.into(),
        _ => EXIT_TIMED_OUT.into(),
    })
}

/// The push once it is done, or as it was last seen when the time is up.
async fn follow(args: &Args, client: &Client) -> Result<PushView> {
    let start = Instant::now();
    let time_left = || args.timeout.map_or(Duration::MAX, |it| it.saturating_sub(start.elapsed()));
    let (mut seen, mut outage_start): (Option<PushView>, Option<Instant>) = (None, None);
    loop {
        // A first answer comes at once, to show that the gateway is there and what is awaited.
        let is_first = seen.is_none() || outage_start.is_some();
        let wait = if is_first { Duration::ZERO } else { time_left().min(WAIT_PER_REQUEST) };
        match ask(client, &args.id, wait).await? {
            Answer::Push(push) if push.is_done() || time_left().is_zero() => return Ok(*push),
            Answer::Push(push) => {
                if is_first {
                    eprintln!("Waiting for push {}, which is {}.", push.id, push.state);
                }
                (seen, outage_start) = (Some(*push), None);
            }
            Answer::Outage(cause) => {
                if outage_start.is_none() {
                    eprintln!("warning: {} Trying again.", text::plain(&cause));
                }
                if time_left().is_zero() {
                    return seen.ok_or(cause);
                }
                if outage_start.get_or_insert_with(Instant::now).elapsed() > LONGEST_OUTAGE {
                    return Err(cause.context("gave up after two minutes without an answer"));
                }
            }
        }
        sleep(BETWEEN_REQUESTS.min(time_left())).await;
    }
}

/// Fails for an answer that asking again would not change, such as an unknown push or a revoked token.
async fn ask(client: &Client, id: &PushId, wait: Duration) -> Result<Answer> {
    let request = client
        .request(Method::GET, &format!("/pushes/{id}/wait"))
        .query(&[("seconds", wait.as_secs())])
        .timeout(wait + GRACE);
    let response = match client.any_response(request).await {
        Ok(response) => response,
        Err(cause) if cause.is::<Misconfigured>() => return Err(cause),
        Err(cause) => return Ok(Answer::Outage(cause)),
    };
    let status = response.status();
    let may_pass = status.is_server_error()
        || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
    let body = match client.successful(response).await {
        Ok(response) => response.bytes().await.context("The gateway's answer broke off."),
        Err(cause) if may_pass => Err(cause),
        Err(cause) => return Err(cause),
    };
    match body {
        Ok(body) => serde_json::from_slice(&body)
            .map(Answer::Push)
            .context("the gateway's answer cannot be read"),
        Err(cause) => Ok(Answer::Outage(cause)),
    }
}

fn print_result(push: &PushView) {
    let PushView { id, state, repository, url, .. } = push;
    if *state == Status::Landed {
        say!("Push {id} has landed in {repository}.");
        show::print_updates(push);
        show::print_pull_request(push);
        if !push.undone_by.is_empty() {
            say!("It has been {} since.", push.shown_state());
        }
        return;
    }
    match state.is_final() {
        true => say!("Push {id} did not land ({state}): {url}"),
        false => say!("The time is up. Push {id} was last seen {state}, and may still land: {url}"),
    }
    if *state == Status::Held {
        return show::print_requirements(push);
    }
    let why = push.reason.iter().chain(&push.messages);
    why.flat_map(|text| text.lines()).for_each(|line| say!("  {line}"));
    push.superseded_by
        .iter()
        .for_each(|later| say!("To follow the later push: vaubaan push wait {later}"));
}

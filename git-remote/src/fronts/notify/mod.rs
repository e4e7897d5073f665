//! Telling people and other systems about pushes and bypasses, and taking decisions from Slack.

mod bypasses;
mod card;
mod click;
mod slack;
mod socket;
mod webhook;

use std::time::Duration;

use reqwest::{Response, header::RETRY_AFTER};

pub(crate) use click::{Clicks, routes};
pub(crate) use slack::Slack;
pub(crate) use socket::listen;
pub(crate) use webhook::Webhook;

use crate::operations::notifications::Undelivered;

/// How long a receiver has to answer.
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

impl Undelivered {
    fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry_after: None }
    }

    /// Passes on a successful response.
    fn check(response: Response) -> Result<Response, Self> {
        if response.status().is_success() {
            return Ok(response);
        }
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Self {
            why: format!("the answer was {}", response.status()),
            retry_after: seconds.map(Duration::from_secs),
        })
    }
}

impl From<reqwest::Error> for Undelivered {
    fn from(cause: reqwest::Error) -> Self {
        Self::new(format!("{:#}", anyhow::Error::new(cause.without_url())))
    }
}

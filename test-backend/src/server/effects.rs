//! Applies a fault's effect before, after or instead of `work`, the normal handling of a request.

use std::{io, time::Duration};

use axum::{body::Body, response::Response};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{Call, work};
use crate::{Effect, FaultHandle, reply::Reply, request_body::RequestBody, state::lock};

/// Answers a request under `effect`. Returns `None` to close the connection without an answer.
pub(super) async fn apply(
    effect: Effect,
    fault: &FaultHandle,
    mut call: Call,
    body: &mut RequestBody,
) -> Option<Response> {
    if matches!(
        effect,
        Effect::StatusAfterWork(_) | Effect::DropAnswer | Effect::CutAnswer(_) | Effect::PauseAfter
    ) {
        let response = work(call, body).await;
        fault.count_hit();
        return after_work(effect, fault, response).await;
    }
    fault.count_hit();
    if let Some(reply) = instead_of_work(&effect, &call) {
        return Some(reply.into());
    }
    match effect {
        Effect::DropRequest => return None,
        Effect::Delay(delay) => tokio::time::sleep(delay).await,
        Effect::PauseBefore => fault.released().await,
        within_work => call.effect = Some(within_work),
    }
    Some(work(call, body).await)
}

fn instead_of_work(effect: &Effect, call: &Call) -> Option<Reply> {
    let no_diff = |status, message| {
        let detail = json!({ "resource": "Comparison", "field": "diff", "code": "not_available" });
        Reply::detailed_error(
            status,
            &format!("Server Error: Sorry, this diff is {message}."),
            detail,
        )
    };
    Some(match effect {
        Effect::Answer { status, headers, body } => Reply {
            status: *status,
            headers: headers.clone().into_iter().collect(),
            body: body.clone().into(),
        },
        Effect::RateLimit(reset_in) => {
            let account = call.account();
            lock(&call.state.quotas).rate_limit(&account).spent(*reset_in).refusal()
        }
        Effect::SecondaryRateLimit(wait) => {
            Reply::error(429, "You have exceeded a secondary rate limit.")
                .header("retry-after", wait.as_secs())
        }
        Effect::DiffTooSlow => no_diff(422, "taking too long to generate"),
        Effect::DiffTooSlowWith(status) => no_diff(*status, "taking too long to generate"),
        Effect::DiffUnavailable => no_diff(500, "temporarily unavailable due to heavy server load"),
        _ => return None,
    })
}

async fn after_work(effect: Effect, fault: &FaultHandle, response: Response) -> Option<Response> {
    match effect {
        Effect::StatusAfterWork(status) => Some(Reply::error(status, "Server Error").into()),
        Effect::CutAnswer(length) => Some(response.map(|body| cut(body, length))),
        Effect::PauseAfter => {
            fault.released().await;
            Some(response)
        }
        _ => None,
    }
}

fn cut(body: Body, length: usize) -> Body {
    let start = body.into_data_stream().scan(length, |left, chunk| {
        let chunk = chunk.ok().filter(|_| *left > 0).map(|mut chunk| {
            chunk.truncate(*left);
            *left -= chunk.len();
            Ok(chunk)
        });
        std::future::ready(chunk)
    });
    Body::from_stream(start.chain(stream::once(async {
        // The server flushes its buffer only when the body has no chunk ready, so wait before
        // failing.
        tokio::time::sleep(Duration::from_millis(10)).await;
        Err(io::Error::other("cut"))
    })))
}

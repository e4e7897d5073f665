//! The push request: read it, hand it to `push`, and tell git what came of it.

use std::{io::ErrorKind, sync::Arc, time::Duration};

use axum::{body::Body, extract::State, response::Response};
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tracing::Instrument;

use super::{Turned, Visit, advertise, answer, commands::Head, pkt, reply::Reply, wording};
use crate::{
    error::{Error, Kind, Result},
    gateway::Gateway,
    push::{self, Admission, Code, Options, Push, Refusal, Request},
};

/// GitHub itself fails at about this many.
const MAX_REFS: usize = 10_000;
/// Room for a request that is well over `MAX_REFS` to be told so, and for a shallow clone's edges.
const MAX_HEAD_PACKETS: usize = 100_000;
const MAX_HEAD_BYTES: usize = 16 << 20;
const MAX_OPTIONS: usize = 100;
const MAX_OPTION_BYTES: usize = 128 << 10;
/// How long git waits, after a landing, for its pull request.
const PULL_REQUEST_PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn receive_pack(
    State(gateway): State<Arc<Gateway>>,
    visit: Visit,
    body: Body,
) -> Result<Response, Turned> {
    let mut body = pkt::reader(body);
    let packets =
        pkt::read_section(&mut body, MAX_HEAD_PACKETS, MAX_HEAD_BYTES).await.map_err(unreadable)?;
    let head = Head::parse(&packets);
    drop(packets);
    if head.names.is_empty() || !head.wants("report-status") {
        // git sends a lone flush to try its credentials before a large request.
        return match head.fault {
            None if head.names.is_empty() => Ok(answer("receive-pack-result", Body::empty())),
            None => Err(Kind::Invalid
                .error("The client did not ask for report-status. Push with a standard git.")
                .into()),
            Some(fault) => Err(Kind::Invalid.error(fault).into()),
        };
    }
    let (reply, answer_body) = Reply::new(&head);
    let request = request(&gateway, &visit, head, &mut body).await;
    let wait = request.options.wait;
    let admission =
        match push::admit(&gateway, visit.agent, visit.repository.clone(), request).await {
            Ok(Admission::New(intake)) => {
                Ok(Admitted::Received { spool: intake.receive(&mut body).await, intake })
            }
            Ok(Admission::Known(push)) => Ok(Admitted::Known(push)),
            Err(refusal) => Err(refusal),
        };
    // git reads no answer until it has sent everything, and shows nothing of one that is not a 200.
    let mut rest = body.take(gateway.settings.max_discarded());
    let _ = tokio::io::copy(&mut rest, &mut tokio::io::sink()).await;
    gateway.clone().tasks.spawn(async move {
        let outcome = match admission {
            Ok(Admitted::Received { intake, spool }) => {
                let span = tracing::info_span!("push", push = %intake.id());
                let listed = advertise::recent(&gateway, &visit.repository).await;
                let work = gateway.tasks.spawn(intake.run(spool, listed).instrument(span));
                let Some(outcome) = reply.during("reviewing", work).await else { return };
                outcome.unwrap_or_else(|panic| Err(panic.into())).map_err(Refusal::from)
            }
            Ok(Admitted::Known(push)) => Ok(*push),
            Err(refusal) => Err(refusal),
        };
        conclude(&gateway, reply, outcome, wait).await;
    });
    Ok(answer("receive-pack-result", answer_body))
}

enum Admitted {
    Received { intake: Box<push::Intake>, spool: Result<push::Spool> },
    Known(Box<Push>),
}

fn unreadable(cause: std::io::Error) -> Error {
    match cause.kind() {
        ErrorKind::QuotaExceeded => Kind::Limit
            .error(format!("The push request is too large: {cause}. Send less at a time.")),
        _ => Kind::Invalid
            .error(format!("The push request is malformed: {cause}. Push with a standard git.")),
    }
}

/// Reads the push options, and checks them and the certificate.
async fn request(
    gateway: &Gateway,
    visit: &Visit,
    mut head: Head,
    body: &mut (impl AsyncBufRead + Unpin),
) -> Request {
    let mut request =
        Request { commands: std::mem::take(&mut head.commands), ..Request::default() };
    let check = async {
        let mut sent = Vec::new();
        if head.wants("push-options") {
            let packets =
                pkt::read_section(body, MAX_OPTIONS, MAX_OPTION_BYTES).await.map_err(unreadable)?;
            sent.extend(
                packets.iter().map(|option| {
                    String::from_utf8_lossy(option).trim_end_matches('\n').to_owned()
                }),
            );
        }
        if head.names.len() > MAX_REFS {
            request.commands.truncate(MAX_REFS);
            let count = head.names.len();
            return Err(Code::Limit.because(format!(
                "The push has {count} refs and the limit is {MAX_REFS}. Push fewer at a time."
            )));
        }
        if let Some(fault) = &head.fault {
            return Err(Code::Invalid.because(fault));
        }
        request.options = Options::parse(
            &sent.iter().map(|option| gateway.scanner.mask(option)).collect::<Vec<_>>(),
        )?;
        request.signed = head
            .certificate
            .as_ref()
            .map(|raw| gateway.git.nonces.verify(visit, raw, &sent))
            .transpose()?;
        Ok(())
    };
    request.fault = check.await.err();
    request
}

async fn conclude(
    gateway: &Gateway,
    reply: Reply,
    outcome: Result<Push, Refusal>,
    wait: Option<Duration>,
) {
    let push = match outcome {
        Ok(push) => follow(gateway, &reply, push, wait).await,
        Err(refusal) => {
            let reason = gateway.scanner.mask(&format!("{}: {}", refusal.code, refusal.reason));
            reply.say(&[format!("vaubaan: {reason}")]).await;
            return reply.finish(Some(reason)).await;
        }
    };
    reply.say(&wording::explain(gateway, &push)).await;
    reply.finish(wording::status(gateway, &push)).await;
}

/// Stays with a push that has not ended: a held one if the agent asked to wait, and a landing one for a while.
async fn follow(gateway: &Gateway, reply: &Reply, mut push: Push, wait: Option<Duration>) -> Push {
    let until = async |push: Push, activity: &str, at_most: Duration, done: fn(&Push) -> bool| {
        if done(&push) {
            return push;
        }
        let later =
            reply.during(activity, push::wait_until(gateway, &push.id, at_most, done)).await;
        later.and_then(Result::ok).unwrap_or(push)
    };
    if let Some(wait) = wait.filter(|_| push.state == push::State::Held) {
        reply.say(&wording::waiting(gateway, &push, wait)).await;
        push = until(push, "waiting for a reviewer", wait, |push| push.state.is_final()).await;
    }
    push = until(push, "landing", gateway.settings.patience, |push| {
        push.state != push::State::Landing
    })
    .await;
    until(push, "opening the pull request", PULL_REQUEST_PATIENCE, |push| {
        push.state != push::State::Landed || push.is_done()
    })
    .await
}

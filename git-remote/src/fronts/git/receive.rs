//! The push request: read it, hand it to the intake, and tell git what came of it.

use std::{sync::Arc, time::Duration};

use axum::{body::Body, extract::State, response::Response};
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tracing::Instrument;

use super::{GitClient, GitFront, PlainError, answer, commands::Head, pkt, reply::Reply, wording};
use crate::{
    domain::{
        Kind, Result,
        push::{Cause, NewPullRequest, Options, PushView, Refusal, Status},
    },
    fronts::http::Reservation,
    operations::push::{Admission, Admitted, Request, Spool},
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
    State(front): State<Arc<GitFront>>,
    client: GitClient,
    body: Body,
) -> Result<Response, PlainError> {
    let (mut body, mut reservation) = (pkt::reader(body), client.reservation());
    let packets =
        pkt::read_section(&mut body, &mut reservation, MAX_HEAD_PACKETS, MAX_HEAD_BYTES).await?;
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
    let mut request = request(&front, &client, head, &mut body, &mut reservation).await;
    if request.fault.is_none() {
        let (GitClient { agent, repository, .. }, commands) = (&client, &mut request.commands);
        request.fault =
            front.listings.skip_up_to_date(agent, repository, commands).await.err().map(Into::into);
    }
    let is_up_to_date = request.fault.is_none() && request.commands.is_empty();
    let (wait, pull_request) = (request.options.wait, request.options.pull_request.clone());
    let admission = match is_up_to_date {
        true => Ok(Received::UpToDate),
        false => match front.intake.admit(client.agent, client.repository, request).await {
            Ok(Admission::New(admitted)) => {
                Ok(Received::New(admitted.receive(&mut body).await, admitted))
            }
            Ok(Admission::Known(push)) => Ok(Received::Known(push)),
            Err(refusal) => Err(refusal),
        },
    };
    // git reads no answer until it has sent everything, and shows nothing of one that is not a 200.
    let mut rest = body.take(front.settings.max_discarded());
    let _ = tokio::io::copy(&mut rest, &mut tokio::io::sink()).await;
    front.clone().tasks.spawn(async move {
        let outcome = match admission {
            Ok(Received::New(spool, admitted)) => {
                let span = tracing::info_span!("push", push = %admitted.id());
                let url = front.urls.push(admitted.id());
                let work = front.tasks.spawn(admitted.run(spool).instrument(span));
                let Some(outcome) = reply.during("reviewing", work).await else { return };
                let outcome = outcome.unwrap_or_else(|panic| Err(panic.into()));
                outcome.map_err(|error| error.leaving_unknown(&url).into())
            }
            Ok(Received::Known(push)) => Ok(*push),
            Ok(Received::UpToDate) => return reply.finish(None).await,
            Err(refusal) => Err(refusal),
        };
        drop(reservation);
        conclude(&front, reply, outcome, wait, pull_request).await;
    });
    Ok(answer("receive-pack-result", answer_body))
}

enum Received {
    New(Result<Spool>, Box<Admitted>),
    Known(Box<PushView>),
    /// Every ref is already where the push wants it.
    UpToDate,
}

/// Reads the push options, and checks them and the certificate.
async fn request(
    front: &GitFront,
    client: &GitClient,
    mut head: Head,
    body: &mut (impl AsyncBufRead + Unpin),
    reservation: &mut Reservation,
) -> Request {
    let mut request =
        Request { commands: std::mem::take(&mut head.commands), ..Request::default() };
    let check =
        async {
            let mut sent = Vec::new();
            if head.wants("push-options") {
                let packets =
                    pkt::read_section(body, reservation, MAX_OPTIONS, MAX_OPTION_BYTES).await?;
                sent.extend(packets.iter().map(|option| {
                    String::from_utf8_lossy(option).trim_end_matches('\n').to_owned()
                }));
            }
            if head.names.len() > MAX_REFS {
                request.commands.truncate(MAX_REFS);
                let count = head.names.len();
                return Err(Cause::Limit.because(format!(
                    "The push has {count} refs and the limit is {MAX_REFS}. Push fewer at a time."
                )));
            }
            if let Some(fault) = &head.fault {
                return Err(Cause::Invalid.because(fault));
            }
            request.options = Options::parse(
                &sent.iter().map(|option| front.scanner.mask(option)).collect::<Vec<_>>(),
            )?;
            request.signed = head
                .certificate
                .as_ref()
                .map(|raw| front.nonces.verify(client, raw, &sent))
                .transpose()?;
            Ok(())
        };
    request.fault = check.await.err();
    request
}

async fn conclude(
    front: &GitFront,
    reply: Reply,
    outcome: Result<PushView, Refusal>,
    wait: Option<Duration>,
    pull_request: Option<NewPullRequest>,
) {
    let push = match outcome {
        Ok(push) => follow(front, &reply, push, wait).await,
        Err(refusal) => {
            let reason =
                front.scanner.mask(&format!("{}: {}", refusal.cause.code(), refusal.reason));
            reply.say(&[format!("vaubaan: {reason}")]).await;
            return reply.finish(Some(reason)).await;
        }
    };
    reply.say(&wording::explain(&push)).await;
    reply.say(wording::ignored_pull_request(&push, pull_request.as_ref()).as_slice()).await;
    reply.finish(wording::status(&push)).await;
}

/// Stays with a push that has not ended: a held one if the agent asked to wait, and a landing one for a while.
async fn follow(
    front: &GitFront,
    reply: &Reply,
    mut push: PushView,
    wait: Option<Duration>,
) -> PushView {
    let until =
        async |push: PushView, activity: &str, at_most: Duration, done: fn(&PushView) -> bool| {
            let later =
                reply.during(activity, front.pushes.wait_until(push.clone(), at_most, done));
            later.await.unwrap_or(push)
        };
    if let Some(wait) = wait.filter(|_| push.state == Status::Held) {
        reply.say(&wording::waiting(&push, wait)).await;
        push = until(push, "waiting for a reviewer", wait, |push| push.state.is_final()).await;
    }
    push = until(push, "landing", front.settings.github_patience, |push| {
        push.state != Status::Landing
    })
    .await;
    let has_pull_request = |push: &PushView| push.state != Status::Landed || push.is_done();
    until(push, "opening the pull request", PULL_REQUEST_PATIENCE, has_pull_request).await
}

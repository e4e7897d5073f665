//! Moving refs: one atomic `receive-pack` request, and what its report means.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io,
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

use crate::app::Access;
use crate::forge::HookLine;
use crate::http::{Call, Failure, Payload, printable, read_at};
use crate::wire::{EMPTY_PACK, WireError, decline::Decline, pack, receive, receive::Report};
use crate::{Error, ForgeKind, ObjectId, Repository, TroubleKind};

/// GitHub's checks on a large pack can run for minutes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REPORT: usize = 32 << 20;
/// The `ng` reason of git and of GitHub for a new id that reaches an object which the repository lacks.
const MISSING_OBJECTS: &str = "missing necessary objects";

/// Ref updates that happen together or not at all.
#[derive(Clone, Debug, Default)]
pub struct PushRequest {
    /// The updates.
    pub commands: Vec<RefCommand>,
    /// The objects that the updates need; `None` if GitHub has them all. The file is read from its
    /// start, and its cursor is not used.
    pub pack: Option<Arc<File>>,
    /// Push options to pass on.
    pub options: Vec<String>,
}

/// Another name for [`PushRequest`].
pub type Push = PushRequest;

/// A compare-and-swap on one ref.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefCommand {
    /// The full name.
    pub name: String,
    /// The id that GitHub listed for the ref; `None` to create the ref.
    pub old: Option<ObjectId>,
    /// The new id; `None` to delete the ref.
    pub new: Option<ObjectId>,
}

/// GitHub's answer to a push.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PushReport {
    /// Every ref moved.
    Accepted {
        /// GitHub's `remote:` lines; none if the push shared a request with others.
        messages: Vec<String>,
    },
    /// No ref moved.
    Declined {
        /// The `ng` reason of each ref.
        reasons: BTreeMap<String, String>,
        /// GitHub's `remote:` lines, which usually hold the real cause.
        messages: Vec<String>,
        /// Whether GitHub declined only because it was busy. If so, read the refs, then try again.
        transient: bool,
    },
}

impl Repository {
    /// Queues `push` behind this repository's earlier pushes, and sends it.
    ///
    /// The push is sent again only when it certainly was not applied. Once the future is dropped,
    /// no new attempt begins, but GitHub may still apply an attempt that was already sent.
    pub async fn push(&self, push: PushRequest) -> Result<PushReport, Error> {
        receive::check(&push.commands, &push.options).map_err(|why| {
            let why = printable(&why);
            Error::Refused(format!("The push was not sent: {why}. Correct it and push again."))
        })?;
        if push.commands.is_empty() {
            return Ok(PushReport::Accepted { messages: Vec::new() });
        }
        let metadata = push.pack.as_ref().map(|pack| pack.metadata()).transpose();
        let metadata = metadata.map_err(|error| {
            Error::unavailable(format!("The gateway could not read its copy of the pack ({error})"))
        })?;
        self.enqueue_push(push, metadata.map_or(0, |metadata| metadata.len()), true).await
    }

    /// The first of `tips` of which GitHub lacks an object. git leaves a command with such a new id out
    /// of an atomic push, and applies the other commands.
    ///
    /// This asks with a push that cannot succeed: it updates refs that start with `unused_prefix`, and
    /// that do not exist. git looks for missing objects before it looks at the refs.
    pub async fn first_incomplete(
        &self,
        tips: &[ObjectId],
        unused_prefix: &str,
    ) -> Result<Option<ObjectId>, Error> {
        if tips.is_empty() {
            return Ok(None);
        }
        let name = |tip: &ObjectId| format!("{unused_prefix}{tip}");
        let command = |tip| RefCommand { name: name(tip), old: Some(*tip), new: Some(*tip) };
        let commands = BTreeSet::from_iter(tips).into_iter().map(command).collect();
        let push = PushRequest { commands, pack: None, options: Vec::new() };
        // It would make every push fail that it was combined with.
        match self.enqueue_push(push, 0, false).await? {
            PushReport::Declined { transient: true, .. } => Err(Error::unavailable(format!(
                "{:#} was too busy to say whether it has the push's objects",
                self.forge()
            ))),
            PushReport::Declined { reasons, .. } => Ok(tips.iter().copied().find(|tip| {
                reasons.get(&name(tip)).is_some_and(|why| why.contains(MISSING_OBJECTS))
            })),
            PushReport::Accepted { .. } => Ok(None),
        }
    }

    /// Sends one request.
    pub(crate) async fn receive_pack(
        &self,
        payload: Payload,
        since: Instant,
        still_wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Report, Failure> {
        let call = Call::git(self.git_url("git-receive-pack"))
            .header("accept", "application/x-git-receive-pack-result")
            .post("application/x-git-receive-pack-request", "");
        let payload = Some(payload);
        let call =
            Call { payload, repeatable: false, idle_timeout: IDLE_TIMEOUT, still_wanted, ..call };
        let mut answer =
            self.send(Access::Write, &call, &mut self.state.http.backoff(since)).await?;

        let (forge, mut body) = (self.forge(), Vec::new());
        let arrival = answer.collect(&mut body, MAX_REPORT).await;
        let report = receive::parse(&body, |text| answer.sanitize(text)).map_err(|error| {
            // An answer that broke off has been reported already.
            if arrival.is_ok() {
                answer.report(
                    TroubleKind::BadAnswer,
                    format!("{forge:#}'s report on a push is not whole"),
                );
            }
            let why = match (error, arrival) {
                (_, Err(error)) => error.to_string(),
                (WireError::Remote(message), _) => answer.sanitize(&message),
                (WireError::Malformed(why), _) => why.to_owned(),
                _ => "it ends early".to_owned(),
            };
            Error::lost(format!("{forge:#}'s report on the push did not arrive whole ({why})"))
        })?;
        if report.decline(forge) == Some(Decline::ServerError) {
            let mut reasons = report.statuses.values().flatten().chain(&report.unpack_error);
            answer.report(TroubleKind::Server, reasons.next().map_or("", String::as_str));
        }
        if report.statuses.values().flatten().any(|why| why.contains("`workflows` permission")) {
            self.forget_token(Access::Write);
        }
        Ok(report)
    }
}

fn needs_pack(commands: &[&RefCommand]) -> bool {
    commands.iter().any(|command| command.new.is_some_and(|id| !id.is_null()))
}

/// The request for one push, whose pack is read as it is sent.
pub(crate) fn payload(push: &PushRequest, pack_size: u64) -> Payload {
    let commands = Vec::from_iter(&push.commands);
    let mut head = receive::request(&commands, &push.options);
    let pack = push.pack.clone().filter(|_| needs_pack(&commands) && pack_size > 0);
    if needs_pack(&commands) && pack.is_none() {
        head.extend_from_slice(EMPTY_PACK);
    }
    Payload { head: head.into(), tail: pack.map(|pack| (pack, pack_size)) }
}

/// One request for several pushes without options, each with the size of its small pack.
pub(crate) fn combined_payload(pushes: &[(&PushRequest, u64)]) -> io::Result<Payload> {
    let commands = Vec::from_iter(pushes.iter().flat_map(|(push, _)| &push.commands));
    let (mut head, mut packs) = (receive::request(&commands, &[]), Vec::new());
    for (push, size) in pushes {
        if let Some(file) = push.pack.as_ref().filter(|_| *size > 0) {
            packs.push(read_at(file, 0, *size as usize)?);
        }
    }
    if needs_pack(&commands) {
        head.extend(pack::join(&packs)?);
    }
    Ok(Payload { head: head.into(), tail: None })
}

/// What `report` says of one push. If the report leaves a ref out, moves only some of the refs of
/// an atomic push, or tells of a server error, the result is unknown and is returned as
/// [`Error::Lost`].
pub(crate) fn outcome(
    forge: ForgeKind,
    push: &PushRequest,
    report: &Report,
) -> Result<PushReport, Error> {
    let unpack = report.unpack_error.as_ref().map(|why| format!("unpack failed: {why}"));
    let mut reasons = BTreeMap::new();
    let mut moved = false;
    for RefCommand { name, .. } in &push.commands {
        match (report.statuses.get(name), &unpack) {
            (Some(None), _) => moved = true,
            (Some(Some(why)), _) | (None, Some(why)) => {
                _ = reasons.insert(name.clone(), why.clone())
            }
            (None, None) => {
                return Err(Error::lost(format!("{forge:#}'s report leaves out {name}")));
            }
        }
    }
    let read_hook_line = forge.traits().read_hook_line;
    let said = report.messages.iter().filter(|line| read_hook_line(line) != HookLine::Noise);
    let messages: Vec<_> = said.cloned().chain(unpack).collect();
    let decline = report.decline(forge);
    match reasons.first_key_value() {
        None => Ok(PushReport::Accepted { messages }),
        Some((name, why)) if moved && decline == Some(Decline::Refusal) => {
            Err(Error::partial_push(format!("{forge:#} refused {name} ({why})")))
        }
        Some((name, why)) if moved => {
            Err(Error::lost(format!("{forge:#} declined {name} ({why}) but not every other ref")))
        }
        Some((_, why)) if decline == Some(Decline::ServerError) => {
            let details = messages.iter().filter(|line| *line != why);
            let words = Vec::from_iter([why].into_iter().chain(details).map(String::as_str));
            let words = printable(&words.join("; "));
            Err(Error::lost(format!("{forge:#} failed while it handled the push ({words})")))
        }
        Some(_) => {
            let transient = decline == Some(Decline::Overload);
            let advice = messages.iter().find_map(|line| match read_hook_line(line) {
                HookLine::Refusal(advice) => Some(format!(". {advice}")),
                _ => None,
            });
            reasons.values_mut().for_each(|reason| reason.extend(advice.as_deref()));
            Ok(PushReport::Declined { reasons, messages, transient })
        }
    }
}

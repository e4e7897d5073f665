//! Handles a push: reads its commands, applies GitHub's rules, and passes the commands that were
//! not refused to git.

use std::{io::Seek, sync::Arc};

use bytes::{Buf, Bytes};
use tokio::{fs::File, io::AsyncReadExt};

use super::{authorize, cgi::Cgi, contents, pkt_line, report::Report, rules};
use crate::{
    Effect, Kind, RefCommand, Request,
    access::{Level, Token},
    git::is_object_id,
    reply::{Outcome, Reply, blocking},
    repository::{Repository, Tips},
    request_body::{MAX_BUFFERED, RequestBody},
    route::Service,
    server::Call,
};

const NO_ID: &str = "0000000000000000000000000000000000000000";

/// This much of a pack is read before faults apply, so a small push has arrived in full before a
/// fault can pause it.
const PACK_READ_AHEAD: usize = 1 << 16;

/// Reads the commands and options that precede the pack. `shallow` lines are dropped, as GitHub
/// ignores them.
pub(crate) async fn read_push(call: &mut Call, body: &mut RequestBody) -> Outcome<()> {
    if call.header("content-encoding").is_some() && !call.switches.gzipped_pushes {
        body.discard().await;
        return Err(Reply::text(415, "A push must not be compressed."));
    }
    let push = &mut call.request;
    for line in read_section(body).await?.iter().filter(|line| !line.starts_with("shallow ")) {
        let (command, capabilities) = line.split_once('\0').unwrap_or((line, ""));
        push.capabilities.extend(capabilities.split_whitespace().map(Into::into));
        push.commands.push(parse_command(command).ok_or_else(malformed)?);
        push.kind = Kind::Push;
    }
    if asks_for(push, "push-options") {
        push.push_options = read_section(body).await?;
    }
    body.read_ahead(PACK_READ_AHEAD).await?;
    push.pack_objects = body.buffer.get(8..12).map(|mut count| count.get_u32());
    Ok(())
}

async fn read_section(body: &mut RequestBody) -> Outcome<Vec<String>> {
    let (mut lines, mut total) = (Vec::new(), 0);
    while total < MAX_BUFFERED {
        body.read_ahead(4).await?;
        let length = pkt_line::declared_length(&body.buffer).ok_or_else(malformed)?;
        if length == 0 {
            body.buffer.advance(4);
            return Ok(lines);
        }
        if length < 4 || !body.read_ahead(length).await? {
            return Err(malformed());
        }
        lines.push(pkt_line::text(&body.buffer.split_to(length)[4..]));
        total += length;
    }
    Err(RequestBody::too_large())
}

fn parse_command(line: &str) -> Option<RefCommand> {
    let mut fields = line.splitn(3, ' ');
    let mut id = || {
        fields.next().filter(|id| is_object_id(id)).map(|id| (id != NO_ID).then(|| id.to_string()))
    };
    Some(RefCommand { old: id()?, new: id()?, name: fields.next()?.into() })
}

fn malformed() -> Reply {
    Reply::text(400, "The push is not a list of ref commands in pkt-line framing.")
}

fn asks_for(push: &Request, capability: &str) -> bool {
    push.capabilities.iter().any(|asked| asked == capability)
}

pub(crate) async fn push(call: Call, body: &mut RequestBody) -> Outcome {
    let (repository, token) = authorize(&call, Level::Write)?;
    let call = Arc::new(call);
    let mut report = rules::check_commands(&call, &repository);
    rules::check_rulesets(&call, &repository, &token, &mut report);
    let mut pack = Pack::Arriving(body);
    if contents::needs_checking(&call, &token) && !remaining(&call.request, &mut report).is_empty()
    {
        let mut spool = File::from_std(tempfile::tempfile()?);
        body.copy_to(&mut spool).await?;
        let mut spool = spool.into_std().await;
        let (call, repository, token) = (call.clone(), repository.clone(), token.clone());
        (report, spool) = blocking(move || {
            spool.rewind()?;
            contents::check(&call, &repository, &token, spool.try_clone()?, &mut report)?;
            spool.rewind()?;
            Ok((report, spool))
        })
        .await?;
        pack = Pack::Spooled(File::from_std(spool));
    }
    let commands = remaining(&call.request, &mut report);
    if !commands.is_empty() {
        receive(&call, &repository, &token, &commands, pack, &mut report).await?;
    }
    if let Some(Effect::RefusePushAfterWork(reason)) = &call.effect {
        report.refuse_all(&call.request, reason, "");
    }
    Ok(report.reply(&call.request))
}

/// The commands that have not been refused. In an atomic push, one refusal refuses every command.
fn remaining<'a>(push: &'a Request, report: &mut Report) -> Vec<&'a RefCommand> {
    if asks_for(push, "atomic") && !report.refused.is_empty() {
        report.refuse_all(push, "atomic push failure", "");
    }
    push.commands.iter().filter(|command| !report.refused.contains_key(&command.name)).collect()
}

enum Pack<'a> {
    Arriving(&'a mut RequestBody),
    Spooled(File),
}

impl Pack<'_> {
    async fn next(&mut self) -> Outcome<Option<Bytes>> {
        match self {
            Self::Arriving(body) => body.next().await,
            Self::Spooled(file) => {
                let mut chunk = Vec::with_capacity(1 << 16);
                Ok((file.read_buf(&mut chunk).await? > 0).then(|| chunk.into()))
            }
        }
    }
}

async fn receive(
    call: &Call,
    repository: &Repository,
    token: &Token,
    commands: &[&RefCommand],
    mut pack: Pack<'_>,
    report: &mut Report,
) -> Outcome<()> {
    let mut cgi = Cgi::start(call, repository, Service::ReceivePack)?;
    // Git moves no ref until it has the whole request, so the last chunk is withheld until the
    // repository is locked.
    let mut last = Bytes::from(encode(&call.request, commands));
    let has_pack = commands.iter().any(|command| command.new.is_some());
    while has_pack && let Some(chunk) = pack.next().await? {
        cgi.send(&std::mem::replace(&mut last, chunk)).await;
    }
    let names: Vec<_> = commands.iter().map(|command| command.name.as_str()).collect();
    let _writing = repository.writing.lock().await;
    let before = repository.tips(names.iter().copied());
    cgi.send(&last).await;
    let answer = cgi.finish().await;
    repository.record_moves(&names, &before, token, call.request.number);
    let answer = answer?;
    if answer.status != 200 {
        return Err(answer);
    }
    if !report.add_answer(&answer.body) {
        return Err(Reply::text(
            500,
            &format!("git receive-pack gave no report. {}", report.messages),
        ));
    }
    reword(report, commands, &before);
    Ok(())
}

/// The request for git, which is always asked for a report with side bands.
fn encode(push: &Request, commands: &[&RefCommand]) -> Vec<u8> {
    let passed_on = ["atomic", "quiet"].into_iter().filter(|capability| asks_for(push, capability));
    let mut capabilities =
        format!("\0report-status side-band-64k {}", passed_on.collect::<Vec<_>>().join(" "));
    pkt_line::section(commands.iter().map(|RefCommand { name, old, new }| {
        let (old, new) = (old.as_deref().unwrap_or(NO_ID), new.as_deref().unwrap_or(NO_ID));
        format!("{old} {new} {name}{}", std::mem::take(&mut capabilities))
    }))
}

/// Replaces stock git's refusal reasons with GitHub's.
fn reword(report: &mut Report, commands: &[&RefCommand], before: &Tips) {
    let unpack_failed = report.unpack != "ok";
    if unpack_failed {
        report.unpack = "index-pack failed".into();
    }
    for RefCommand { name, old, .. } in commands {
        let Some(reason) = report.refused.get_mut(name) else { continue };
        *reason = match (before.get(name), old) {
            _ if unpack_failed => "failed".into(),
            _ if reason.contains("hidden ref") || reason == "missing necessary objects" => continue,
            (Some(actual), Some(old)) if actual != old => {
                format!("cannot lock ref '{name}': is at {actual} but expected {old}")
            }
            (Some(_), None) => format!("cannot lock ref '{name}': reference already exists"),
            (None, Some(_)) => {
                format!("cannot lock ref '{name}': unable to resolve reference '{name}'")
            }
            _ => continue,
        };
    }
}

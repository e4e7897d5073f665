//! `receive-pack`: the commands, and the report that answers them.

use std::collections::BTreeMap;

use gix_packetline::PacketLineRef;

use super::{MAX_DATA, Request, WireError, line, packet, remote};
use crate::{ObjectId, RefCommand};

/// GitHub and stock git both offer these capabilities, so a push does not read the advertisement
/// first.
const CAPABILITIES: &str = "report-status side-band-64k atomic quiet";
/// Leaves room on a line for two ids and the capabilities.
const MAX_NAME: usize = MAX_DATA - 256;
const MAX_MESSAGES: usize = 200;

/// Checks that every command is a valid compare-and-swap, and that every command and option fits
/// one pkt-line. The error says what is wrong.
pub(crate) fn check(commands: &[RefCommand], options: &[String]) -> Result<(), String> {
    for RefCommand { name, old, new } in commands {
        let valid = gix::validate::reference::name(name.as_str().into()).is_ok();
        if !valid || !name.starts_with("refs/") || name.len() > MAX_NAME {
            return Err(format!("{name:?} is not a full ref name"));
        }
        // With both ids null, stock git deletes the ref whatever its value is.
        if [old, new].iter().all(|id| id.is_none_or(|id| id.is_null())) {
            return Err(format!("the deletion of {name} names no old id"));
        }
    }
    if options.iter().any(|option| option.len() > MAX_DATA || option.contains(['\0', '\n'])) {
        return Err(format!("a push option is not one line of at most {MAX_DATA} bytes"));
    }
    Ok(())
}

/// Everything before the pack, for commands and options that passed [`check`].
pub(crate) fn request(commands: &[&RefCommand], options: &[String]) -> Vec<u8> {
    let null = ObjectId::null(gix::hash::Kind::Sha1);
    let with_options = if options.is_empty() { "" } else { " push-options" };
    let mut capabilities = format!("\0 {CAPABILITIES}{with_options}");
    let mut request = Request::default();
    for RefCommand { name, old, new } in commands {
        let (old, new) = (old.unwrap_or(null), new.unwrap_or(null));
        request.line(&format!("{old} {new} {name}{}", std::mem::take(&mut capabilities)));
    }
    if !options.is_empty() {
        request.flush();
        for option in options {
            request.line(if option.is_empty() { "\n" } else { option });
        }
    }
    request.finish()
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Report {
    /// Why the server could not unpack the pack.
    pub unpack_error: Option<String>,
    /// Each ref, with the reason if it was declined.
    pub statuses: BTreeMap<String, Option<String>>,
    pub messages: Vec<String>,
}

/// Reads an answer, passing all of the server's own text through `sanitize`.
///
/// The report ends with a flush packet of its own, so a complete report is accepted even if the
/// rest of the answer is truncated.
pub(crate) fn parse(
    mut input: &[u8],
    sanitize: impl Fn(&str) -> String,
) -> Result<Report, WireError> {
    let (mut statuses, mut progress) = (Vec::new(), Vec::new());
    let end = loop {
        match packet(&mut input) {
            Ok(PacketLineRef::Data([1, data @ ..])) => statuses.extend_from_slice(data),
            Ok(PacketLineRef::Data([2, data @ ..])) => progress.extend_from_slice(data),
            Ok(PacketLineRef::Data([3, message @ ..])) => break remote(message),
            Ok(PacketLineRef::Flush) => break WireError::Truncated,
            Ok(_) => break WireError::Malformed("an unknown sideband"),
            Err(error) => break error,
        }
    };
    let messages = messages(&String::from_utf8_lossy(&progress), &sanitize);
    match parse_statuses(&statuses, &sanitize) {
        Ok(report) => Ok(Report { messages, ..report }),
        Err(WireError::Truncated) if end == WireError::Truncated && !messages.is_empty() => {
            Err(WireError::Remote(messages.join(" ")))
        }
        Err(WireError::Truncated) => Err(end),
        Err(error) => Err(error),
    }
}

fn parse_statuses(
    mut input: &[u8],
    sanitize: impl Fn(&str) -> String,
) -> Result<Report, WireError> {
    let unpack = line(&mut input)?.and_then(|line| line.strip_prefix(b"unpack "));
    let unpack = String::from_utf8_lossy(unpack.ok_or(WireError::Malformed("no unpack status"))?);
    let unpack_error = (unpack != "ok").then(|| sanitize(&unpack));
    let mut report = Report { unpack_error, ..Report::default() };
    while let Some(line) = line(&mut input)? {
        let line = String::from_utf8_lossy(line);
        let (name, reason) = match line.split_once(' ') {
            Some(("ok", name)) => (name, None),
            Some(("ng", rest)) => {
                let (name, reason) = rest.split_once(' ').unwrap_or((rest, "declined"));
                (name, Some(sanitize(reason)))
            }
            _ => return Err(WireError::Malformed("a status that is neither ok nor ng")),
        };
        report.statuses.insert(name.to_owned(), reason);
    }
    Ok(report)
}

/// The `remote:` lines worth showing. Text that a carriage return would overwrite, blank lines and
/// progress meters are left out.
fn messages(progress: &str, sanitize: impl Fn(&str) -> String) -> Vec<String> {
    let visible = progress.lines().filter_map(|line| line.rsplit('\r').next());
    let is_progress_meter =
        |line: &str| line.contains("% (") || line.trim_end().ends_with(", done.");
    let worth_showing = visible.filter(|line| !line.trim().is_empty() && !is_progress_meter(line));
    without_lock_notices(worth_showing.collect())
        .into_iter()
        .take(MAX_MESSAGES)
        .map(sanitize)
        .collect()
}

/// GitHub tells each push past the gateway's lock that it "cannot" do what it just did. An agent would take
/// that for a refusal. A notice that names any other rule is kept.
fn without_lock_notices(lines: Vec<&str>) -> Vec<&str> {
    let of_lock = [
        "- Cannot create ref due to",
        "- Cannot update this protected ref",
        "- Cannot delete this",
    ];
    let is_notice = |block: &&[&str]| {
        block[0].starts_with("Bypassed rule violations for ")
            && block[1..].iter().all(|line| of_lock.iter().any(|it| line.starts_with(it)))
    };
    let blocks = lines.chunk_by(|_, next| next.starts_with("- "));
    blocks.filter(|block| !is_notice(block)).flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::{super::*, *};

    #[test]
    fn only_the_notice_of_passing_the_lock_is_left_out() {
        let of_lock =
            "Bypassed rule violations for refs/heads/a:\n\n- Cannot update this protected ref.\n";
        let of_more = format!("{of_lock}- Commits must have verified signatures.\n");
        let refusal =
            "error: GH013: Repository rule violations found\n- Cannot delete this branch\n";
        let shown = |text: &str| messages(text, str::to_owned).len();
        assert_eq!(
            [shown(&format!("{of_lock}Hello\n")), shown(&of_more), shown(refusal)],
            [1, 3, 2]
        );
    }

    fn answer(progress: &str, statuses: &[&str]) -> String {
        let report = framed(statuses) + "0000";
        let (first, second) = report.split_at(9);
        framed(&[
            &format!("\x02{progress}"),
            &format!("\x01{first}"),
            &format!("\x01{second}"),
            "0000",
        ])
    }

    fn report(progress: &str, statuses: &[&str]) -> Report {
        parse(answer(progress, statuses).as_bytes(), str::to_owned).unwrap()
    }

    #[test]
    fn statuses_and_words_are_kept_and_meters_dropped() {
        let progress =
            "Resolving deltas:  50% (1/2)\rResolving deltas: 100% (2/2), done.\n\nerror: GH006\r\n";
        let report = report(progress, &["unpack ok\n", "ok refs/a\n", "ng refs/b hook declined\n"]);
        assert_eq!(report.messages, ["error: GH006"]);
        assert_eq!(report.statuses["refs/a"], None);
        assert_eq!(report.statuses["refs/b"].as_deref(), Some("hook declined"));
    }

    #[test]
    fn a_report_counts_only_once_it_is_whole() {
        let answer = answer("", &["unpack ok\n", "ok refs/a\n"]);
        for end in 0..=answer.len() {
            let parsed = parse(&answer.as_bytes()[..end], str::to_owned);
            assert_eq!(parsed.is_ok(), end >= answer.len() - 4, "cut at {end}");
        }
    }

    #[test]
    fn nothing_unframeable_or_unconditional_is_sent() {
        let id = Some(ObjectId::from([1; 20]));
        let one = |name: &str, new| [RefCommand { name: name.into(), old: None, new }];
        assert_eq!(check(&one("refs/heads/é", id), &["a=b c".into()]), Ok(()));
        for name in ["HEAD", "refs/heads/a b", "refs/heads/a\0atomic", "refs/heads/a\n"] {
            assert!(check(&one(name, id), &[]).is_err(), "{name:?}");
        }
        assert!(check(&one("refs/heads/a", None), &[]).is_err());
        assert!(check(&one("refs/heads/a", id), &["x".repeat(70_000)]).is_err());
    }
}

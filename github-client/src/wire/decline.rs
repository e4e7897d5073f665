//! Why GitHub declined a push, as far as its words tell.

use super::receive::Report;
use crate::{ForgeKind, forge::HookLine};

/// In an `ng` reason, these show that a rule, a hook or the old id was checked and failed. The rest
/// of the report can then quote a path or a hook, so it is not searched.
const VERDICTS: [&str; 6] =
    ["declined", "refusing to", "deny ", "but expected", "already exists", "unable to resolve"];
/// The words of a failure inside GitHub, which can come after the refs have moved.
const SERVER_ERRORS: [&str; 9] = [
    "server error",
    "internal error",
    "bad gateway",
    "service unavailable",
    "temporarily unavailable",
    "gateway timeout",
    "gateway time-out",
    "something went wrong",
    "error in commit_refs",
];
/// The words of a failure that passes, and that comes before any ref moves.
const OVERLOADS: [&str; 7] = [
    "due to timeout",
    ".lock': file exists",
    "too many requests",
    "no space left on device",
    "unable to create temporary",
    "unable to migrate objects",
    "early eof",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decline {
    /// No ref moved, and the same push would be declined again.
    Refusal,
    /// No ref moved, and the same push may well be accepted later.
    Overload,
    /// GitHub failed while it handled the push, so the refs may have moved.
    ServerError,
}

pub(super) fn is_server_error(text: &str) -> bool {
    mentions(text, &SERVER_ERRORS)
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

impl Report {
    /// `None` if nothing was declined.
    pub fn decline(&self, forge: ForgeKind) -> Option<Decline> {
        let reasons = || self.statuses.values().flatten();
        let texts = || reasons().chain(&self.unpack_error).chain(&self.messages);
        let is_unexplained = self.messages.is_empty();
        let only_failed = || reasons().any(|reason| matches!(&**reason, "failed" | "failure"));
        Some(if reasons().next().is_none() && self.unpack_error.is_none() {
            return None;
        } else if self
            .messages
            .iter()
            .any(|line| (forge.traits().read_hook_line)(line) == HookLine::Fault)
        {
            Decline::Overload
        } else if reasons().any(|reason| mentions(reason, &VERDICTS)) {
            Decline::Refusal
        } else if texts().any(|text| is_server_error(text)) {
            Decline::ServerError
        } else if texts().any(|text| mentions(text, &OVERLOADS)) {
            Decline::Overload
        } else if is_unexplained && self.unpack_error.is_some() {
            // When the pack itself is at fault, git prints what is wrong with it.
            Decline::Overload
        } else if is_unexplained && only_failed() {
            Decline::ServerError
        } else {
            Decline::Refusal
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Decline::*, *};

    #[test]
    fn incidents_are_told_from_refusals() {
        let workflow =
            "refusing to allow a GitHub App to create or update workflow `Bad Gateway.yml`";
        let stale = "cannot lock ref 'refs/heads/commit_refs': is at 1 but expected 2";
        for (message, unpack, reason, expected) in [
            ("Request ID 65EF", "ok", "Internal Server Error", ServerError),
            ("", "ok", "502 Bad Gateway", ServerError),
            ("", "ok", "Service Unavailable", ServerError),
            ("", "ok", "Gateway Timeout", ServerError),
            ("Internal Server Error", "ok", "failed", ServerError),
            ("", "Internal Server Error", "unpacker error", ServerError),
            ("fatal error in commit_refs", "ok", "failure", ServerError),
            ("", "ok", "failed", ServerError),
            ("", "ok", "failure", ServerError),
            ("", "ok", "Unable to determine if workflow can be created due to timeout", Overload),
            (
                "error: Unable to create 'a.lock': File exists.",
                "ok",
                "failed to update ref",
                Overload,
            ),
            (
                "fatal: write error: No space left on device",
                "index-pack failed",
                "failed",
                Overload,
            ),
            ("", "index-pack failed", "failed", Overload),
            ("fatal: fsck error in packed object", "index-pack failed", "failed", Refusal),
            ("fatal: pack exceeds maximum allowed size", "index-pack failed", "failed", Refusal),
            ("error: GH006", "ok", "protected branch hook declined", Refusal),
            ("error: GH013", "ok", "push declined due to repository rule violations", Refusal),
            ("The tracker says: Internal Server Error", "ok", "pre-receive hook declined", Refusal),
            ("", "ok", "missing necessary objects", Refusal),
            ("", "ok", workflow, Refusal),
            ("", "ok", stale, Refusal),
        ] {
            let report = Report {
                unpack_error: (unpack != "ok").then(|| unpack.into()),
                statuses: [("refs/a".into(), Some(reason.into()))].into(),
                messages: message.lines().map(Into::into).collect(),
            };
            assert_eq!(report.decline(ForgeKind::GitHub), Some(expected), "{report:?}");
        }
    }

    #[test]
    fn a_fault_of_giteas_own_hook_passes() {
        let statuses = [("refs/a".into(), Some("pre-receive hook declined".into()))].into();
        let report = Report {
            unpack_error: None,
            statuses,
            messages: vec!["error: Internal Server Connection Error  ".into()],
        };
        assert_eq!(
            [ForgeKind::Gitea, ForgeKind::GitHub].map(|it| report.decline(it)),
            [Some(Overload), Some(Refusal)]
        );
    }

    #[test]
    fn an_accepted_push_is_no_incident_whatever_a_hook_prints() {
        let (statuses, messages) = ([("refs/a".into(), None)].into(), vec!["Bad Gateway".into()]);
        assert_eq!(
            Report { unpack_error: None, statuses, messages }.decline(ForgeKind::GitHub),
            None
        );
    }
}

//! The answer to a push.

use std::collections::HashMap;

use super::pkt_line::{self, FLUSH, MAX_PAYLOAD};
use crate::{Request, reply::Reply};

pub(super) struct Report {
    /// `ok`, or why the pack could not be unpacked.
    pub unpack: String,
    /// The `ng` reason of each ref that was refused.
    pub refused: HashMap<String, String>,
    /// What git shows after `remote:`.
    pub messages: String,
}

impl Default for Report {
    fn default() -> Self {
        Self { unpack: "ok".into(), refused: HashMap::new(), messages: String::new() }
    }
}

impl Report {
    /// Refuses a ref, unless it already has been. `message` may be empty.
    pub fn refuse(&mut self, name: &str, reason: &str, message: &str) {
        if !self.refused.contains_key(name) {
            self.refused.insert(name.into(), reason.into());
            self.add_message(message);
        }
    }

    pub fn refuse_all(&mut self, push: &Request, reason: &str, message: &str) {
        push.commands.iter().for_each(|command| self.refuse(&command.name, reason, ""));
        self.add_message(message);
    }

    pub fn add_message(&mut self, message: &str) {
        self.messages.extend(message.lines().flat_map(|line| [line, "\n"]));
    }

    /// Adds the statuses and messages from git's sideband answer. Returns `false` if git exited
    /// without a report.
    pub fn add_answer(&mut self, answer: &[u8]) -> bool {
        let mut report = Vec::new();
        for payload in pkt_line::payloads(answer) {
            match payload {
                [1, data @ ..] => report.extend_from_slice(data),
                _ => self.messages.push_str(&String::from_utf8_lossy(&payload[1..])),
            }
        }
        for line in pkt_line::payloads(&report).map(pkt_line::text) {
            if let Some(status) = line.strip_prefix("unpack ") {
                self.unpack = status.into();
            } else if let Some((name, reason)) =
                line.strip_prefix("ng ").and_then(|rest| rest.split_once(' '))
            {
                self.refuse(name, reason, "");
            }
        }
        !report.is_empty()
    }

    /// The answer, in the form that the push asked for.
    pub fn reply(&self, push: &Request) -> Reply {
        let asked =
            |prefix| push.capabilities.iter().any(|capability| capability.starts_with(prefix));
        let statuses = push.commands.iter().map(|command| match self.refused.get(&command.name) {
            Some(reason) => format!("ng {} {reason}", command.name),
            None => format!("ok {}", command.name),
        });
        let mut body = Vec::new();
        if asked("report-status") {
            body =
                pkt_line::section([format!("unpack {}", self.unpack)].into_iter().chain(statuses));
        }
        if asked("side-band-64k") {
            body = [band(2, self.messages.as_bytes()), band(1, &body), FLUSH.into()].concat();
        }
        Reply::new(200, "application/x-git-receive-pack-result", body)
    }
}

fn band(number: u8, data: &[u8]) -> Vec<u8> {
    data.chunks(MAX_PAYLOAD - 1)
        .flat_map(|chunk| pkt_line::packet(&[&[number], chunk].concat()))
        .collect()
}

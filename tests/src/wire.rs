//! Git's wire format, for requests that git itself would not send.

use crate::Response;

/// The id that stands for "no such ref".
pub const NO_ID: &str = "0000000000000000000000000000000000000000";

/// A pack with no objects.
pub const EMPTY_PACK: &[u8] =
    b"PACK\0\0\0\x02\0\0\0\0\x02\x9d\x08\x82\x3b\xd8\xa8\xea\xb5\x10\xad\x6a\xc7\x5c\x82\x3c\xfd\x3e\xd3\x1e";

/// One packet. A flush is `b"0000"`, and a delimiter `b"0001"`.
pub fn pkt_line(payload: impl AsRef<[u8]>) -> Vec<u8> {
    let payload = payload.as_ref();
    [format!("{:04x}", payload.len() + 4).as_bytes(), payload].concat()
}

/// The contents of the data packets in `bytes`; panics if the framing is wrong or a packet is too long.
#[track_caller]
pub fn packets(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut payloads = Vec::new();
    while !bytes.is_empty() {
        let length = bytes
            .get(..4)
            .and_then(|digits| usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let split = length
            .filter(|length| *length <= 65520)
            .and_then(|length| bytes.split_at_checked(length.max(4)));
        let Some((packet, rest)) = split else {
            panic!("not a pkt-line: {}", String::from_utf8_lossy(bytes))
        };
        payloads.extend(Some(&packet[4..]).filter(|payload| !payload.is_empty()));
        bytes = rest;
    }
    payloads
}

/// The body of a receive-pack request.
#[derive(Clone)]
pub struct RawPush {
    commands: Vec<String>,
    capabilities: String,
    options: Vec<String>,
    pack: Vec<u8>,
}

impl RawPush {
    /// One command, with an empty pack unless it deletes, asking for a report with side bands.
    pub fn new(old: &str, new: &str, name: &str) -> Self {
        let capabilities = "report-status side-band-64k".into();
        Self { commands: Vec::new(), capabilities, options: Vec::new(), pack: Vec::new() }
            .command(old, new, name)
    }

    /// Adds a command.
    pub fn command(mut self, old: &str, new: &str, name: &str) -> Self {
        self.commands.push(format!("{old} {new} {name}"));
        if new != NO_ID && self.pack.is_empty() {
            self.pack = EMPTY_PACK.into();
        }
        self
    }

    /// Replaces the space-separated capabilities.
    pub fn capabilities(self, capabilities: &str) -> Self {
        Self { capabilities: capabilities.into(), ..self }
    }

    /// Adds a push option, and the capability for it.
    pub fn option(mut self, option: &str) -> Self {
        self.options.push(option.into());
        self
    }

    /// Replaces the pack.
    pub fn pack(self, pack: impl Into<Vec<u8>>) -> Self {
        Self { pack: pack.into(), ..self }
    }

    /// The bytes to send.
    pub fn to_bytes(&self) -> Vec<u8> {
        let section =
            |lines: &[String]| lines.iter().flat_map(pkt_line).chain(*b"0000").collect::<Vec<_>>();
        let mut commands = self.commands.clone();
        commands[0] += &format!("\0{}", self.capabilities);
        let mut options = Vec::new();
        if !self.options.is_empty() {
            commands[0] += " push-options";
            options = section(&self.options);
        }
        [section(&commands), options, self.pack.clone()].concat()
    }
}

impl Response {
    /// The lines of a push's report, with or without side bands: `unpack ok`, then `ok REF` or `ng REF REASON`.
    #[track_caller]
    pub fn push_report(&self) -> Vec<String> {
        let banded = self.band(1);
        let lines = packets(if banded.is_empty() { &self.body } else { &banded });
        lines.into_iter().map(|line| String::from_utf8_lossy(line).trim_end().into()).collect()
    }

    /// What git would show after `remote:`.
    #[track_caller]
    pub fn remote_text(&self) -> String {
        String::from_utf8_lossy(&self.band(2)).into()
    }

    #[track_caller]
    fn band(&self, number: u8) -> Vec<u8> {
        packets(&self.body)
            .into_iter()
            .filter_map(|packet| packet.strip_prefix(&[number]))
            .flatten()
            .copied()
            .collect()
    }
}

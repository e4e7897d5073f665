//! Encoding and parsing of git's wire formats. Nothing here does I/O.

pub(crate) mod decline;
pub(crate) mod fetch;
pub(crate) mod ls_refs;
pub(crate) mod pack;
pub(crate) mod receive;

use gix_packetline::{PacketLineRef, decode};

use crate::ObjectId;

/// The most bytes that one pkt-line carries.
const MAX_DATA: usize = 65_516;

/// A pack of no objects: the signature, version 2, a count of 0, and the SHA-1 of those.
pub(crate) const EMPTY_PACK: &[u8; 32] = b"PACK\0\0\0\x02\0\0\0\0\
    \x02\x9d\x08\x82\x3b\xd8\xa8\xea\xb5\x10\xad\x6a\xc7\x5c\x82\x3c\xfd\x3e\xd3\x1e";

/// Why an answer could not be used.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum WireError {
    /// The answer ends early.
    Truncated,
    /// The answer does not follow the protocol.
    Malformed(&'static str),
    /// The server sent an error message. Credentials are not yet redacted from the text.
    Remote(String),
    Sha256,
}

impl WireError {
    /// Whether the same read may well succeed if it is sent again.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Truncated => true,
            Self::Remote(message) => decline::is_server_error(message),
            Self::Malformed(_) | Self::Sha256 => false,
        }
    }
}

/// A request being written. Callers check that text from outside fits one line.
#[derive(Default)]
struct Request(Vec<u8>);

impl Request {
    /// The start of a protocol v2 request, up to its arguments.
    fn command(name: &str) -> Self {
        let mut request = Self::default();
        request.line(&format!("command={name}\n"));
        request.0.extend_from_slice(b"0001");
        request
    }

    fn line(&mut self, text: &str) {
        self.0.extend_from_slice(format!("{:04x}{text}", text.len() + 4).as_bytes());
    }

    fn ids(&mut self, word: &str, ids: &[ObjectId]) {
        ids.iter().for_each(|id| self.line(&format!("{word} {id}\n")));
    }

    fn flush(&mut self) {
        self.0.extend_from_slice(b"0000");
    }

    fn finish(mut self) -> Vec<u8> {
        self.flush();
        self.0
    }
}

/// Takes one packet from the front of `input`. On `Truncated`, `input` is unchanged.
fn packet<'a>(input: &mut &'a [u8]) -> Result<PacketLineRef<'a>, WireError> {
    let decoded = decode::streaming(input).map_err(|_| WireError::Malformed("not git's protocol"));
    let decode::Stream::Complete { line, bytes_consumed } = decoded? else {
        return Err(WireError::Truncated);
    };
    *input = &input[bytes_consumed..];
    match line {
        PacketLineRef::Data([b'E', b'R', b'R', b' ', message @ ..]) => Err(remote(message)),
        line => Ok(line),
    }
}

/// The next line without its newline, or `None` at the flush that ends the answer.
fn line<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, WireError> {
    match packet(input)? {
        PacketLineRef::Data(data) => Ok(Some(data.strip_suffix(b"\n").unwrap_or(data))),
        PacketLineRef::Flush => Ok(None),
        _ => Err(WireError::Malformed("an unexpected delimiter")),
    }
}

fn remote(message: &[u8]) -> WireError {
    WireError::Remote(String::from_utf8_lossy(message).trim().to_owned())
}

fn object_id(hex: &[u8]) -> Result<ObjectId, WireError> {
    if hex.len() == 64 {
        return Err(WireError::Sha256);
    }
    ObjectId::from_hex(hex).map_err(|_| WireError::Malformed("a bad object id"))
}

/// Encodes test input as pkt-lines. `0000` (flush) and `0001` (delimiter) are copied unchanged.
#[cfg(test)]
fn framed(lines: &[&str]) -> String {
    let frame = |line: &&str| match *line {
        "0000" | "0001" => (*line).to_owned(),
        _ => format!("{:04x}{line}", line.len() + 4),
    };
    lines.iter().map(frame).collect()
}

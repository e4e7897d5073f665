//! Protocol v2's `fetch`: asking for a pack, and asking which commits the server has.

use bytes::{Buf, Bytes, BytesMut};
use gix_packetline::PacketLineRef;

use super::{Request, WireError, line, object_id, packet, remote};
use crate::{Fetch, Filter, ObjectId};

pub(crate) fn request(fetch: &Fetch) -> Vec<u8> {
    let mut request = Request::command("fetch");
    request.line("ofs-delta\n");
    request.line("no-progress\n");
    request.line(match fetch.filter {
        Filter::NoBlobs => "filter blob:none\n",
        Filter::NoTrees => "filter tree:0\n",
    });
    if let Some(depth) = fetch.depth {
        request.line(&format!("deepen {depth}\n"));
    }
    request.ids("want", &fetch.wants);
    request.ids("have", &fetch.haves);
    request.line("done\n");
    request.finish()
}

pub(crate) fn has_request(commits: &[ObjectId]) -> Vec<u8> {
    let mut request = Request::command("fetch");
    request.line("wait-for-done\n");
    request.ids("have", commits);
    request.finish()
}

pub(crate) fn parse_acks(mut input: &[u8]) -> Result<Vec<ObjectId>, WireError> {
    if line(&mut input)? != Some(b"acknowledgments") {
        return Err(WireError::Malformed("no acknowledgments"));
    }
    let mut acked = Vec::new();
    while let Some(line) = line(&mut input)? {
        acked.extend(line.strip_prefix(b"ACK ").map(object_id).transpose()?);
    }
    Ok(acked)
}

/// Takes the pack out of a `fetch` answer as it arrives.
#[derive(Default)]
pub(crate) struct PackReader {
    buffer: BytesMut,
    in_pack: bool,
}

impl PackReader {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next piece of the pack, or `None` at the pack's end. After `Truncated`, call `feed` with
    /// more bytes, and then call this again.
    pub fn next(&mut self) -> Result<Option<Bytes>, WireError> {
        loop {
            let mut rest = &self.buffer[..];
            let packet = packet(&mut rest)?;
            let used = self.buffer.len() - rest.len();
            match (self.in_pack, packet) {
                (false, PacketLineRef::Data(b"packfile\n" | b"packfile")) => self.in_pack = true,
                (false, PacketLineRef::Flush) => return Err(WireError::Malformed("no pack")),
                (false, _) | (true, PacketLineRef::Data([1] | [2, ..])) => {}
                (true, PacketLineRef::Data([1, ..])) => {
                    // Skips the four length digits and the sideband byte.
                    return Ok(Some(self.buffer.split_to(used).freeze().slice(5..)));
                }
                (true, PacketLineRef::Data([3, message @ ..])) => return Err(remote(message)),
                (true, PacketLineRef::Flush) => return Ok(None),
                (true, _) => return Err(WireError::Malformed("an unknown sideband")),
            }
            self.buffer.advance(used);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::framed, *};

    fn read(answer: &str, step: usize) -> Result<Vec<u8>, WireError> {
        let mut chunks = answer.as_bytes().chunks(step);
        let (mut reader, mut pack) = (PackReader::default(), Vec::new());
        loop {
            match reader.next() {
                Ok(Some(bytes)) => pack.extend(bytes),
                Ok(None) => return Ok(pack),
                Err(WireError::Truncated) => {
                    reader.feed(chunks.next().ok_or(WireError::Truncated)?)
                }
                Err(error) => return Err(error),
            }
        }
    }

    #[test]
    fn the_pack_comes_out_however_it_is_split_and_never_when_cut() {
        let sections = ["shallow-info\n", "shallow x\n", "0001", "packfile\n"];
        let bands = ["\x01", "\x01PA", "\x02Counting\r", "\x01CK", "0000"];
        let answer = framed(&sections) + &framed(&bands);
        for n in 1..answer.len() {
            assert_eq!(read(&answer, n).unwrap(), b"PACK");
            assert_eq!(read(&answer[..n], 7), Err(WireError::Truncated));
        }
    }

    #[test]
    fn the_servers_errors_are_kept() {
        for lines in [&["ERR no\n"][..], &["packfile\n", "\x01PA", "\x03no\n"]] {
            assert_eq!(read(&framed(lines), 3), Err(WireError::Remote("no".into())));
        }
    }

    #[test]
    fn acknowledgments_are_listed() {
        let id = ObjectId::from([7; 20]);
        let parse = |line| parse_acks(framed(&["acknowledgments\n", line, "0000"]).as_bytes());
        let ack = format!("ACK {id}\n");
        assert_eq!(parse(&ack), Ok(vec![id]));
        assert_eq!(parse("NAK\n"), Ok(vec![]));
    }
}

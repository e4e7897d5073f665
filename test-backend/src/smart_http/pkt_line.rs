//! Git's pkt-line framing.

pub(super) const FLUSH: &[u8] = b"0000";

/// The most that one packet holds.
pub(super) const MAX_PAYLOAD: usize = 65516;

/// The length of the packet at the start of `bytes`, as its header gives it: under 4 for a flush or delimiter.
pub(super) fn declared_length(bytes: &[u8]) -> Option<usize> {
    let mut length = [0; 2];
    hex::decode_to_slice(bytes.get(..4)?, &mut length).ok()?;
    Some(u16::from_be_bytes(length).into())
}

/// The contents of the data packets, up to the first malformed one.
pub(super) fn payloads(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (packet, rest) = bytes.split_at_checked(declared_length(bytes)?.max(4))?;
        bytes = rest;
        Some(&packet[4..])
    })
    .filter(|payload| !payload.is_empty())
}

pub(super) fn text(payload: &[u8]) -> String {
    String::from_utf8_lossy(payload.strip_suffix(b"\n").unwrap_or(payload)).into()
}

pub(super) fn packet(payload: &[u8]) -> Vec<u8> {
    [format!("{:04x}", payload.len() + 4).as_bytes(), payload].concat()
}

/// Lines of text, then a flush.
pub(super) fn section(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let packets =
        lines.into_iter().flat_map(|line| packet(format!("{}\n", line.as_ref()).as_bytes()));
    packets.chain(FLUSH.iter().copied()).collect()
}

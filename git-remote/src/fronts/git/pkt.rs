//! pkt-line framing.

use std::io::{self, ErrorKind};

use axum::body::Body;
use futures_util::TryStreamExt;
use gix_packetline::decode::{PacketLineOrWantedSize, hex_prefix};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::StreamReader;

use crate::{
    domain::{Error, Kind},
    fronts::http::Reservation,
};

pub(super) const FLUSH: &[u8] = b"0000";
const MAX_DATA: usize = 65_516;

pub(super) enum Packet {
    Data(Vec<u8>),
    /// A flush, a delimiter or a response end, as it was written.
    Mark([u8; 4]),
}

impl Packet {
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Data(data) => write(out, data),
            Self::Mark(mark) => out.extend_from_slice(mark),
        }
    }
}

/// Appends one packet. What does not fit in one is left out.
pub(super) fn write(out: &mut Vec<u8>, data: impl AsRef<[u8]>) {
    let data = data.as_ref();
    let data = &data[..data.len().min(MAX_DATA)];
    out.extend_from_slice(format!("{:04x}", data.len() + 4).as_bytes());
    out.extend_from_slice(data);
}

/// Appends `data` on a sideband, in as many packets as it takes.
pub(super) fn write_band(out: &mut Vec<u8>, band: u8, data: &[u8]) {
    for chunk in data.chunks(MAX_DATA - 1) {
        write(out, [&[band], chunk].concat());
    }
}

pub(super) fn reader(body: Body) -> impl AsyncBufRead + Unpin + Send + 'static {
    StreamReader::new(body.into_data_stream().map_err(io::Error::other))
}

/// `None` at the end of the input.
pub(super) async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Packet>> {
    if input.fill_buf().await?.is_empty() {
        return Ok(None);
    }
    let mut prefix = [0; 4];
    input.read_exact(&mut prefix).await?;
    match hex_prefix(&prefix) {
        Ok(PacketLineOrWantedSize::Line(_)) => Ok(Some(Packet::Mark(prefix))),
        Ok(PacketLineOrWantedSize::Wanted(size)) if usize::from(size) <= MAX_DATA => {
            let mut data = vec![0; size.into()];
            input.read_exact(&mut data).await?;
            Ok(Some(Packet::Data(data)))
        }
        _ => Err(io::Error::new(
            ErrorKind::InvalidData,
            format!("\"{}\" is no packet length", prefix.escape_ascii()),
        )),
    }
}

/// The packets of a push request before the next flush: at most `max_packets` of them, and `max_bytes` in all.
pub(super) async fn read_section(
    input: &mut (impl AsyncBufRead + Unpin),
    reservation: &mut Reservation,
    max_packets: usize,
    max_bytes: usize,
) -> Result<Vec<Vec<u8>>, Error> {
    let malformed = |why: String| {
        Kind::Invalid
            .error(format!("The push request is malformed: {why}. Push with a standard git."))
    };
    let (mut packets, mut bytes) = (Vec::new(), 0);
    loop {
        match read(input).await.map_err(|why| malformed(why.to_string()))? {
            Some(Packet::Mark(mark)) if mark == FLUSH => return Ok(packets),
            Some(Packet::Data(data)) => {
                // A packet is kept in about three forms while its push is under way.
                reservation.grow(3 * (data.len() + size_of_val(&data)))?;
                bytes += data.len();
                packets.push(data);
            }
            _ => return Err(malformed("a list does not end with a flush packet".to_owned())),
        }
        if packets.len() > max_packets || bytes > max_bytes {
            return Err(Kind::Limit.error(format!(
                "The push request is too large: a list has more than {max_packets} lines or {max_bytes} bytes. Send less at a time."
            )));
        }
    }
}

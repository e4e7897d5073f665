//! Reads arbitrary bytes as git's requests and as GitHub's listings, and panics if a rule is broken.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::io::BufReader;

use super::{commands::Head, fetch, listing, pkt};
use crate::{
    domain::{push::Options, refs::OWN_REFS},
    fronts::http::{Reservation, Sender},
};

/// The data of each packet, by a reader that shares no code with `pkt`. `None` if the framing is broken.
fn lines(mut input: &[u8]) -> Option<Vec<&[u8]>> {
    let mut lines = Vec::new();
    while !input.is_empty() {
        let digits = input.get(..4)?.iter().map(|&digit| char::from(digit).to_digit(16));
        let size = digits.rev().zip([1, 16, 256, 4096]).map(|(digit, place)| Some(digit? * place));
        let size = size.sum::<Option<u32>>()? as usize;
        if size > 2 {
            lines.push(input.get(4..size)?);
        }
        input = &input[size.max(4)..];
    }
    Some(lines)
}

/// The commands and options of a push, which must not depend on how the bytes arrive.
pub async fn push_request(input: &[u8]) {
    let sections = async |chunk| {
        let mut body = BufReader::with_capacity(chunk, input);
        let mut reservation = Reservation::new(Sender::Unknown);
        let head = pkt::read_section(&mut body, &mut reservation, 50, 4096).await.ok()?;
        Some((head, pkt::read_section(&mut body, &mut reservation, 10, 1024).await.ok()))
    };
    let whole = sections(4096).await;
    assert_eq!(whole, sections(7).await, "chunks do not change a request");
    let Some((packets, options)) = whole else { return };
    let size = packets.iter().map(|packet| packet.len() + 4).sum();
    assert_eq!(lines(&input[..size]), Some(packets.iter().map(Vec::as_slice).collect()));
    let head = Head::parse(&packets);
    assert!(head.fault.is_some() || head.names.len() == head.commands.len());
    let options = options.iter().flatten().map(|option| String::from_utf8_lossy(option).into());
    let _ = Options::parse(&Vec::from_iter(options));
}

/// A fetch that is passed on is well framed and uses no hidden feature. One that is shared has no `have`.
pub async fn fetch_request(input: &[u8]) {
    let Ok((request, _)) = fetch::parse(Bytes::copy_from_slice(input), true).await else { return };
    for line in lines(&request.body).expect("GitHub is sent whole packets") {
        assert!(!line.starts_with(b"want-ref ") && !line.starts_with(b"packfile-uris "));
        assert!(request.clone_digest.is_none() || !line.starts_with(b"have "));
    }
}

/// What an agent is shown of a listing is well framed, and has none of the gateway's own refs.
pub async fn listing(input: &[u8]) {
    let filtered = async |chunk| {
        let chunks = Vec::from_iter(input.chunks(chunk).map(|it| Ok(Bytes::copy_from_slice(it))));
        axum::body::to_bytes(listing::filtered(stream::iter(chunks).boxed()), usize::MAX).await.ok()
    };
    let whole = filtered(usize::MAX).await;
    assert_eq!(whole, filtered(7).await, "chunks do not change a listing");
    let Some(shown) = whole else { return };
    assert!(lines(input).is_some(), "a listing that breaks off is an error");
    for line in lines(&shown).expect("the agent is sent whole packets") {
        let Some((id, [b' ', name @ ..])) = line.split_at_checked(40) else { continue };
        assert!(!id.iter().all(u8::is_ascii_hexdigit) || !name.starts_with(OWN_REFS.as_bytes()));
    }
}

#[tokio::test]
async fn the_rules_hold_wherever_a_request_is_cut() {
    let (id, mut input) = ("a".repeat(40), Vec::new());
    pkt::write(&mut input, format!("{id} {OWN_REFS}a\0 push-options\n"));
    pkt::write(&mut input, format!("have {id}\n"));
    input.extend_from_slice(b"00000009done\n0000");
    assert_eq!(lines(&input).map(|lines| lines.len()), Some(3));
    for end in 0..=input.len() {
        push_request(&input[..end]).await;
        fetch_request(&input[..end]).await;
        listing(&input[..end]).await;
    }
}

//! Filters GitHub's lists of refs and capabilities as they stream by.

use std::io;

use axum::body::Body;
use futures_util::stream;
use tokio_util::io::StreamReader;

use super::pkt::{self, Packet};
use crate::{domain::refs::OWN_REFS, operations::fetch::ByteStream};

const CHUNK: usize = 32 * 1024;
/// Version 2 features that neither name a hidden ref nor send the agent to another host.
const V2_CAPABILITIES: &[&str] = &["agent", "ls-refs", "fetch", "server-option", "object-format"];
const FETCH_FEATURES: &[&str] = &["shallow", "wait-for-done", "filter"];

#[derive(Default)]
struct Filter {
    in_v2_capabilities: bool,
    /// Version 0 capabilities that came on a hidden ref's line, and must go on the next line that is shown.
    pending_capabilities: Option<Vec<u8>>,
}

impl Filter {
    fn pass(&mut self, packet: Packet, out: &mut Vec<u8>) {
        let Packet::Data(data) = &packet else {
            if let Some(capabilities) = self.pending_capabilities.take() {
                pkt::write(
                    out,
                    ["0".repeat(40).as_bytes(), b" capabilities^{}\0", &capabilities].concat(),
                );
            }
            return packet.write(out);
        };
        let line = data.strip_suffix(b"\n").unwrap_or(data);
        if self.in_v2_capabilities {
            return v2_capability(&String::from_utf8_lossy(line))
                .into_iter()
                .for_each(|kept| pkt::write(out, kept + "\n"));
        }
        self.in_v2_capabilities = line == b"version 2";
        let mut halves = data.splitn(2, |&byte| byte == 0);
        let name = halves
            .next()
            .unwrap_or_default()
            .split(|&byte| byte == b' ')
            .nth(1)
            .unwrap_or_default();
        if name.starts_with(OWN_REFS.as_bytes()) {
            self.pending_capabilities =
                self.pending_capabilities.take().or(halves.next().map(<[u8]>::to_vec));
        } else if let Some(capabilities) = self.pending_capabilities.take() {
            pkt::write(out, [line, b"\0", &capabilities].concat());
        } else {
            packet.write(out);
        }
    }
}

fn v2_capability(line: &str) -> Option<String> {
    match line.split_once('=').unwrap_or((line, "")) {
        ("fetch", features) if !features.is_empty() => {
            let kept: Vec<_> =
                features.split(' ').filter(|feature| FETCH_FEATURES.contains(feature)).collect();
            Some(format!("fetch={}", kept.join(" ")))
        }
        (name, _) => V2_CAPABILITIES.contains(&name).then(|| line.to_owned()),
    }
}

/// An advertisement of either version, or an answer to `ls-refs`, without the gateway's own refs.
pub(super) fn filtered(upstream: ByteStream) -> Body {
    let state = (StreamReader::new(upstream), Filter::default());
    Body::from_stream(stream::try_unfold(state, |(mut input, mut filter)| async move {
        let mut out = Vec::new();
        while out.len() < CHUNK
            && let Some(packet) = pkt::read(&mut input).await?
        {
            filter.pass(packet, &mut out);
        }
        Ok::<_, io::Error>((!out.is_empty()).then_some((out, (input, filter))))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(lines: &[&str]) -> String {
        let (mut filter, mut out) = (Filter::default(), Vec::new());
        lines.iter().for_each(|line| filter.pass(Packet::Data(line.as_bytes().to_vec()), &mut out));
        filter.pass(Packet::Mark(*b"0000"), &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn capabilities_outlive_the_hidden_ref_that_carried_them() {
        assert_eq!(
            filter(&["1 refs/vaubaan/a\0caps\n", "2 refs/vaubaan/b\n", "3 refs/x\n"]),
            "00123 refs/x\0caps\n0000"
        );
        assert!(filter(&["1 refs/vaubaan/a\0caps\n"]).ends_with(" capabilities^{}\0caps\n0000"));
    }

    #[test]
    fn features_that_reach_past_the_gateway_are_dropped() {
        let kept =
            filter(&["version 2\n", "fetch=shallow ref-in-want packfile-uris\n", "bundle-uri\n"]);
        assert_eq!(kept, "000eversion 2\n0012fetch=shallow\n0000");
    }
}

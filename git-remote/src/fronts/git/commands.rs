//! Parses the head of a receive-pack request: capabilities, ref commands and a push certificate.

use std::collections::HashSet;

use pack_review::{Command, Oid};

/// What the gateway advertises besides `agent` and `push-cert`. With `no-thin`, a pack brings its own
/// delta bases, which saves fetching them from GitHub.
pub(super) const CAPABILITIES: &str = "report-status delete-refs side-band-64k quiet atomic ofs-delta no-thin push-options object-format=sha1";

#[derive(Debug, Default)]
pub(super) struct Head {
    pub capabilities: Vec<String>,
    /// Each ref as the client wrote it, so that even a bad name gets its status.
    pub names: Vec<Vec<u8>>,
    pub commands: Vec<Command>,
    pub certificate: Option<RawCertificate>,
    /// The first thing that was wrong with it.
    pub fault: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct RawCertificate {
    /// What was signed.
    pub payload: Vec<u8>,
    pub signature: Vec<u8>,
    pub nonce: String,
    pub options: Vec<String>,
}

impl Head {
    pub fn parse(packets: &[Vec<u8>]) -> Self {
        let mut head = Self::default();
        // A shallow clone names its edges. The review finds them out for itself.
        let mut lines =
            packets.iter().map(Vec::as_slice).skip_while(|line| line.starts_with(b"shallow "));
        let Some(first) = lines.next() else { return head };
        let mut halves = first.splitn(2, |&byte| byte == 0);
        let first = halves.next().unwrap_or_default();
        head.take_capabilities(halves.next().unwrap_or_default());
        if first == b"push-cert" {
            head.take_certificate(lines);
        } else {
            [first].into_iter().chain(lines).for_each(|line| head.take_command(line));
        }
        let mut seen = HashSet::new();
        if let Some(name) = head.names.iter().find(|name| !seen.insert(*name)) {
            head.note(format!("{} is pushed twice. Name each ref once.", quote(name)));
        }
        head
    }

    pub fn wants(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|wanted| wanted == capability)
    }

    fn note(&mut self, fault: impl Into<String>) {
        self.fault.get_or_insert(fault.into());
    }

    fn take_capabilities(&mut self, list: &[u8]) {
        for capability in String::from_utf8_lossy(list).split_whitespace() {
            if capability == "object-format=sha256" {
                self.note(SHA_256);
            } else if !capability.starts_with("agent=")
                && !CAPABILITIES.split(' ').any(|ours| ours == capability)
            {
                let capability = quote(capability.as_bytes());
                self.note(format!("The client asks for {capability}, which was not advertised. Push with a standard git."));
            }
            self.capabilities.push(capability.to_owned());
        }
    }

    fn take_command(&mut self, line: &[u8]) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let malformed =
            || format!("{} is not a ref command. Push with a standard git.", quote(line));
        let mut fields = line.splitn(3, |&byte| byte == b' ');
        let (Some(old), Some(new), Some(name)) = (fields.next(), fields.next(), fields.next())
        else {
            return self.note(malformed());
        };
        self.names.push(name.to_vec());
        match (id(old), id(new), str::from_utf8(name)) {
            (Some(old), Some(new), Ok(name)) => {
                self.commands.push(Command { name: name.to_owned(), old, new })
            }
            (Some(_), Some(_), Err(_)) => {
                self.note(format!("The name {} is not UTF-8. Rename the ref.", quote(name)))
            }
            _ if new.len() == 64 => self.note(SHA_256),
            _ => self.note(malformed()),
        }
    }

    /// The commands of a signed push are those inside its certificate, and no others.
    fn take_certificate<'a>(&mut self, mut packets: impl Iterator<Item = &'a [u8]>) {
        let (mut text, mut ended) = (Vec::new(), false);
        for packet in packets.by_ref() {
            ended = packet.strip_suffix(b"\n").unwrap_or(packet) == b"push-cert-end";
            if ended {
                break;
            }
            text.extend_from_slice(packet);
        }
        let mut certificate = RawCertificate::default();
        let mut in_header = true;
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if !certificate.signature.is_empty() || (!in_header && line.starts_with(b"-----BEGIN "))
            {
                certificate.signature.extend_from_slice(line);
                continue;
            }
            certificate.payload.extend_from_slice(line);
            if !in_header {
                self.take_command(line);
                continue;
            }
            in_header = line != b"\n";
            match String::from_utf8_lossy(line).trim_end_matches('\n').split_once(' ') {
                Some(("nonce", nonce)) => certificate.nonce = nonce.to_owned(),
                Some(("push-option", option)) => certificate.options.push(option.to_owned()),
                _ => {}
            }
        }
        if !ended || packets.next().is_some() || !text.starts_with(b"certificate version 0.1\n") {
            self.note("The push certificate is malformed. Sign the push with git push --signed.");
        }
        self.certificate = Some(certificate);
    }
}

const SHA_256: &str = "This repository uses SHA-256 object ids, and the gateway takes only SHA-1. Push from a SHA-1 repository.";

/// `Some(None)` for the id of all zeros.
fn id(hex: &[u8]) -> Option<Option<Oid>> {
    let id = str::from_utf8(hex).ok()?.parse().ok()?;
    Some(hex.iter().any(|&digit| digit != b'0').then_some(id))
}

fn quote(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes[..bytes.len().min(300)].escape_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(name: &str) -> String {
        format!("{} {} {name}", "0".repeat(40), "a".repeat(40))
    }

    fn parse(packets: &[String]) -> Head {
        Head::parse(&packets.iter().map(|packet| packet.clone().into_bytes()).collect::<Vec<_>>())
    }

    #[test]
    fn reads_commands_after_shallow_lines() {
        let head = parse(&[
            format!("shallow {}", "b".repeat(40)),
            command("refs/heads/a\0 atomic agent=x"),
            command("refs/heads/é\n"),
        ]);
        assert_eq!(head.fault, None);
        assert!(head.wants("atomic"));
        assert_eq!(
            head.commands.iter().map(|c| (&*c.name, c.old)).collect::<Vec<_>>(),
            [("refs/heads/a", None), ("refs/heads/é", None)]
        );
    }

    #[test]
    fn faults_are_named_and_every_ref_is_still_known() {
        for (packets, fault) in [
            (vec![command("r\0"), command("r")], "pushed twice"),
            (vec![command("r\0 report-status-v3"), command("s")], "not advertised"),
            (vec![command("r\0"), format!("{0} {0} s", "1".repeat(64))], "SHA-256"),
            (vec![command("r\0"), "x y s".to_owned()], "not a ref command"),
        ] {
            let head = parse(&packets);
            assert!(head.fault.as_ref().unwrap().contains(fault), "{head:?}");
            assert_eq!(head.names.len(), 2);
        }
    }

    #[test]
    fn a_command_outside_the_certificate_is_a_fault() {
        let signed = format!(
            "certificate version 0.1\nnonce n\npush-option wait\n\n{}\n",
            command("refs/heads/a")
        );
        let mut packets =
            ["push-cert\0 atomic", &signed, "-----BEGIN SSH SIGNATURE-----\n", "push-cert-end\n"]
                .map(String::from)
                .to_vec();
        let head = parse(&packets);
        let certificate = head.certificate.unwrap();
        assert_eq!((head.fault, head.commands.len()), (None, 1));
        assert_eq!(
            (certificate.payload, certificate.nonce, certificate.options),
            (signed.into_bytes(), "n".into(), vec!["wait".into()])
        );
        packets.push(command("refs/heads/b"));
        assert!(parse(&packets).fault.is_some());
    }
}

//! An `Upstream` that speaks protocol v2 to `git upload-pack`, with GitHub's filter limits.

use std::{io::Write, sync::Mutex};

use pack_review::{Fetch, Filter, Oid, Upstream, UpstreamError};

use crate::world::Repo;

const SERVE: &str = "-c uploadpack.allowFilter=true -c uploadpackfilter.tree.maxDepth=0 \
                     -c uploadpackfilter.combine.allow=false upload-pack --stateless-rpc .";

#[derive(Debug, Default)]
pub struct Traffic {
    pub requests: Vec<String>,
    pub bytes: usize,
}

/// What goes wrong with a fetch.
#[derive(Clone, Copy)]
pub enum Fault {
    Down,
    CorruptPack,
}

pub struct GitUpstream {
    pub repo: Repo,
    pub traffic: Mutex<Traffic>,
    /// Strikes fetches that want this object.
    pub fault: Mutex<Option<(Oid, Fault)>>,
}

impl GitUpstream {
    /// The answer's packets.
    fn ask(&self, label: String, arguments: Vec<String>) -> Result<Vec<Vec<u8>>, UpstreamError> {
        let lines: String =
            arguments.iter().map(|line| format!("{:04x}{line}\n", line.len() + 5)).collect();
        let output =
            self.repo.try_run(SERVE, format!("0012command=fetch\n0001{lines}0000").as_bytes());
        let mut traffic = self.traffic.lock().unwrap();
        traffic.requests.push(label);
        traffic.bytes += output.stdout.len();
        if !output.status.success() {
            let why = String::from_utf8_lossy(&output.stderr).trim().to_owned();
            assert!(why.contains("not our ref"), "{why}");
            return Err(UpstreamError::Missing(why));
        }
        let (mut packets, mut rest) = (Vec::new(), output.stdout.as_slice());
        while !rest.is_empty() {
            let len =
                usize::from_str_radix(std::str::from_utf8(&rest[..4]).unwrap(), 16).unwrap().max(4);
            packets.push(rest[4..len].to_vec());
            rest = &rest[len..];
        }
        Ok(packets)
    }
}

impl Upstream for GitUpstream {
    fn fetch(&self, ask: &Fetch, pack: &mut dyn Write) -> Result<(), UpstreamError> {
        assert!(!ask.wants.is_empty());
        let filter = if ask.filter == Filter::NoBlobs { "blob:none" } else { "tree:0" };
        let mut arguments =
            vec!["ofs-delta".to_owned(), "no-progress".to_owned(), format!("filter {filter}")];
        arguments.extend(ask.depth.map(|depth| format!("deepen {depth}")));
        arguments.extend(ask.wants.iter().map(|id| format!("want {id}")));
        arguments.extend(ask.haves.iter().map(|id| format!("have {id}")));
        arguments.push("done".to_owned());
        let label = format!(
            "want {}, have {}, {filter}, depth {:?}",
            ask.wants.len(),
            ask.haves.len(),
            ask.depth
        );
        let packets = self.ask(label, arguments)?;
        let mut data = packets
            .iter()
            .filter_map(|packet| packet.strip_prefix(&[1]))
            .collect::<Vec<_>>()
            .concat();
        match self.fault.lock().unwrap().filter(|(id, _)| ask.wants.contains(id)) {
            Some((_, Fault::Down)) => {
                return Err(UpstreamError::Unavailable("upstream is down".to_owned()));
            }
            Some((_, Fault::CorruptPack)) => data[20] ^= 1,
            None => {}
        }
        pack.write_all(&data).map_err(|error| UpstreamError::Unavailable(error.to_string()))
    }

    fn has(&self, commits: &[Oid]) -> Result<Vec<Oid>, UpstreamError> {
        let haves = commits.iter().map(|id| format!("have {id}"));
        let packets = self.ask(
            format!("has {}", commits.len()),
            haves.chain(["wait-for-done".to_owned()]).collect(),
        )?;
        let acks = packets.iter().filter_map(|packet| packet.strip_prefix(b"ACK "));
        Ok(acks.map(|id| std::str::from_utf8(&id[..40]).unwrap().parse().unwrap()).collect())
    }
}

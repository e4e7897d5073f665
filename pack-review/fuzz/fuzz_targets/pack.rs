//! Reviews arbitrary bytes as a push into an empty repository.
//!
//! Input that starts with `PACK` is a pack without its trailer. Any other input is split into
//! objects and packed here, since a fuzzer seldom gets past zlib's checksum or guesses an id.

#![no_main]

use std::{
    io::Write,
    sync::{Arc, LazyLock},
};

use flate2::{Compression, write::ZlibEncoder};
use gix::{ObjectId, bstr::ByteSlice, hash::Kind::Sha1, objs::Kind};
use gix_pack::data::entry::Header;
use pack_review::{
    Cache, Command, Fetch, Oid, Policy, ReviewInput, Scanner, Source, Upstream, UpstreamError,
};

const PERSON: &str = "a <a@example.com> 1 +0000";

static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| {
    let mut policy = Policy::preset("guarded").expect("it is built in");
    policy.limits.paths = 10_000;
    Arc::new(policy)
});
static SCANNER: LazyLock<Arc<Scanner>> = LazyLock::new(|| Arc::new(Scanner::builtin()));

struct Empty;

impl Upstream for Empty {
    fn fetch(&self, _: &Fetch, _: &mut dyn Write) -> Result<(), UpstreamError> {
        Err(UpstreamError::Missing("not our ref".to_owned()))
    }

    fn has(&self, _: &[Oid]) -> Result<Vec<Oid>, UpstreamError> {
        Ok(Vec::new())
    }
}

/// Fills in `$0` to `$3` (raw) and `#0` to `#3` (hex) with the last objects' ids, and `@` with people.
fn expand(text: &[u8], ids: &[ObjectId]) -> Vec<u8> {
    let mut data = text.replace("@", format!("author {PERSON}\ncommitter {PERSON}\n"));
    for (back, id) in ids.iter().rev().take(4).enumerate() {
        data = data
            .replace(format!("#{back}"), id.to_string())
            .replace(format!("${back}"), id.as_slice());
    }
    data
}

/// `|` separates the objects, and each one's first byte picks its type. Also gives the last id.
fn build(input: &[u8]) -> Option<(Vec<u8>, ObjectId)> {
    let (mut body, mut ids, mut count) = (Vec::new(), Vec::new(), 0_u32);
    for (kind, text) in input.split_str("|").filter_map(<[u8]>::split_first) {
        let data = expand(text, &ids);
        let (header, kind) = match kind % 5 {
            0 => (Header::Blob, Some(Kind::Blob)),
            1 => (Header::Tree, Some(Kind::Tree)),
            2 => (Header::Commit, Some(Kind::Commit)),
            3 => (Header::Tag, Some(Kind::Tag)),
            _ => (Header::RefDelta { base_id: *ids.last()? }, None),
        };
        ids.extend(kind.and_then(|kind| gix::objs::compute_hash(Sha1, kind, &data).ok()));
        header.write_to(data.len() as u64, &mut body).ok()?;
        let mut encoder = ZlibEncoder::new(&mut body, Compression::none());
        encoder.write_all(&data).ok()?;
        encoder.finish().ok()?;
        count += 1;
    }
    Some(([b"PACK\0\0\0\x02".as_slice(), &count.to_be_bytes(), &body].concat(), *ids.last()?))
}

fn review(mut pack: Vec<u8>, tip: ObjectId) -> Option<()> {
    let mut hasher = gix::hash::hasher(Sha1);
    hasher.update(&pack);
    pack.extend(hasher.try_finalize().ok()?.as_slice());
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(&pack).expect("room for the pack");
    let push = ReviewInput {
        commands: vec![Command {
            name: "refs/tags/v1".to_owned(),
            old: None,
            new: Some(tip.into()),
        }],
        pack: Some(file),
        branches: Default::default(),
        default_branch: None,
        policy: POLICY.clone(),
        scanner: SCANNER.clone(),
        signers: Default::default(),
        own: Default::default(),
        distrusted: Vec::new(),
        waivers: Default::default(),
        cancel: Arc::default(),
    };
    let source = Source {
        upstream: Arc::new(Empty),
        cache: Cache::new(0),
        repository: String::new(),
        scratch: std::env::temp_dir(),
    };
    let mut review = pack_review::review(push, source.clone()).ok()?;
    let pack = review.write_pack().expect("a reviewed push can be written");
    pack_review::diffs(&review.report().files, Some(pack), &source).expect("and read back");
    Some(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let raw = input.starts_with(b"PACK").then(|| (input.to_vec(), ObjectId::empty_tree(Sha1)));
    if let Some((pack, tip)) = raw.or_else(|| build(input)) {
        review(pack, tip);
    }
});

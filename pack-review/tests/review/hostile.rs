//! Packs that git would never write.

use std::{io::Write, sync::atomic::Ordering};

use flate2::{Compression, write::ZlibEncoder};
use gix::{ObjectId, hash::Kind::Sha1, objs::Kind};
use gix_pack::data::entry::Header;
use pack_review::{Error, Oid, Review, check_ref_name};

use crate::world::{MAIN, TOPIC, World, paths, put};

const PERSON: &str = "agent <agent@example.com> 1700000000 +0000";

#[derive(Clone, Default)]
struct Pack {
    body: Vec<u8>,
    count: u32,
}

fn deflate(data: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn sealed(mut data: Vec<u8>) -> Vec<u8> {
    let mut hasher = gix::hash::hasher(Sha1);
    hasher.update(&data);
    data.extend(hasher.try_finalize().unwrap().as_slice());
    data
}

fn id_of(kind: Kind, data: &[u8]) -> Oid {
    gix::objs::compute_hash(Sha1, kind, data).unwrap().into()
}

fn delta(base_size: u64, size: u64, instructions: &[u8]) -> Vec<u8> {
    let mut delta = Vec::new();
    for mut number in [base_size, size] {
        while number >= 0x80 {
            delta.push(number as u8 | 0x80);
            number >>= 7;
        }
        delta.push(number as u8);
    }
    [&delta, instructions].concat()
}

impl Pack {
    fn entry(&mut self, header: Header, size: u64, data: &[u8]) {
        header.write_to(size, &mut self.body).unwrap();
        self.body.extend(deflate(data));
        self.count += 1;
    }

    fn add(&mut self, kind: Kind, data: &[u8]) -> Oid {
        let header = match kind {
            Kind::Blob => Header::Blob,
            Kind::Tree => Header::Tree,
            Kind::Commit => Header::Commit,
            Kind::Tag => Header::Tag,
        };
        self.entry(header, data.len() as u64, data);
        id_of(kind, data)
    }

    fn delta_on(&mut self, base: Oid, delta: &[u8]) {
        self.entry(Header::RefDelta { base_id: base.into() }, delta.len() as u64, delta);
    }

    fn tree<N: AsRef<str>>(&mut self, rows: impl IntoIterator<Item = (N, Oid)>) -> Oid {
        let row = |(name, id): (N, Oid)| {
            [name.as_ref().as_bytes(), b"\0", ObjectId::from(id).as_slice()].concat()
        };
        self.add(Kind::Tree, &rows.into_iter().flat_map(row).collect::<Vec<_>>())
    }

    fn commit(&mut self, tree: Oid, parents: &[Oid]) -> Oid {
        let parents = crate::world::lines("parent ", parents.iter().copied());
        self.add(
            Kind::Commit,
            format!("tree {tree}\n{parents}author {PERSON}\ncommitter {PERSON}\n\nChange\n")
                .as_bytes(),
        )
    }

    /// A root commit whose rows, such as `100644 name`, all point at one blob or tree.
    fn with_rows(rows: &[&str]) -> (Self, Oid) {
        let mut pack = Self::default();
        let blob = pack.add(Kind::Blob, b"text\n");
        let folder = pack.tree([("100644 inner", blob)]);
        let tree = pack
            .tree(rows.iter().map(|row| (row, if row.contains("40000") { folder } else { blob })));
        let commit = pack.commit(tree, &[]);
        (pack, commit)
    }

    fn unsealed(&self) -> Vec<u8> {
        [b"PACK\0\0\0\x02".as_slice(), &self.count.to_be_bytes(), &self.body].concat()
    }

    fn bytes(&self) -> Vec<u8> {
        sealed(self.unsealed())
    }
}

fn try_push(world: &World, tip: Oid, pack: &[u8]) -> Result<Review, Error> {
    world.try_review(world.push_of(&[(TOPIC, Some(tip))], pack))
}

/// `expected` is the kind of error, and words from its text.
#[track_caller]
fn assert_refused(result: Result<Review, Error>, (kind, words): (&str, &str)) {
    let error = format!("{:?}", result.err().expect("a refusal"));
    assert!(error.starts_with(kind) && error.contains(words), "{error}");
}

#[track_caller]
fn refuses(pack: &Pack, tip: Oid, expected: (&str, &str)) {
    assert_refused(try_push(&World::new(), tip, &pack.bytes()), expected);
}

#[test]
fn truncated_trailing_and_miscounted_data() {
    let (world, (pack, tip)) = (World::new(), Pack::with_rows(&["100644 a"]));
    let (whole, body) = (pack.bytes(), pack.unsealed());
    assert_eq!(paths(try_push(&world, tip, &whole).unwrap().report()), ["a"]);
    let cut = (0..whole.len()).map(|len| whole[..len].to_vec());
    let cut_and_sealed = (0..body.len()).map(|len| sealed(body[..len].to_vec()));
    let trailing = [[&whole[..], b"x"].concat(), sealed([&body[..], b"x"].concat())];
    let miscounted = [0, 3, 5, 1_000_000].map(|count| Pack { count, ..pack.clone() }.bytes());
    for bytes in cut.chain(cut_and_sealed).chain(trailing).chain(miscounted) {
        assert_refused(try_push(&world, tip, &bytes), ("Invalid", "The pack"));
    }
    refuses(&Pack { count: u32::MAX, ..pack }, tip, ("Limit", "objects reached 4294967295"));
}

#[test]
fn no_flipped_bit_passes_or_panics() {
    let (world, (mut pack, tip)) = (World::new(), Pack::with_rows(&["100644 a"]));
    pack.delta_on(id_of(Kind::Blob, b"text\n"), &delta(5, 4, &[0x90, 4]));
    let whole = pack.bytes();
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        assert!(try_push(&world, tip, &bytes).is_err(), "byte {at}");
    }
}

#[test]
fn sizes_that_lie_and_zlib_bombs() {
    for (header, claimed, expected) in [
        (Header::Blob, 10, ("Invalid", "size is not what it claims")),
        (Header::Blob, 2 << 20, ("Invalid", "size is not what it claims")),
        (Header::Blob, 1 << 40, ("Limit", "unpacked size")),
        (Header::Blob, u64::MAX, ("Limit", "unpacked size")),
        (Header::Tree, 17 << 20, ("Limit", "commit, tag or tree")),
    ] {
        let (mut pack, tip) = Pack::with_rows(&["100644 a"]);
        pack.entry(header, claimed, &vec![0; 1 << 20]);
        refuses(&pack, tip, expected);
    }
}

#[test]
fn delta_bombs() {
    let (mut pack, tip) = Pack::with_rows(&["100644 a"]);
    let base = pack.add(Kind::Blob, &[0; 1 << 16]);
    let copies = |count: usize| delta(1 << 16, (count as u64) << 16, &vec![0x80; count]);
    let mut one = pack.clone();
    one.delta_on(base, &copies(1 << 16));
    refuses(&one, tip, ("Limit", "unpacked in memory"));
    (0..100).for_each(|at| pack.delta_on(base, &copies(1_000 + at)));
    refuses(&pack, tip, ("Limit", "unpacked size"));
}

#[test]
fn malformed_deltas() {
    let (good, tip) = Pack::with_rows(&["100644 a"]);
    for bad in [
        delta(6, 1, &[0x90, 1]),
        delta(5, 6, &[0x90, 6]),
        delta(5, 1, &[0x9f, 0xff, 0xff, 0xff, 0xff, 1]),
        delta(5, 1, &[0x90, 2]),
        delta(5, 3, &[0x90, 2]),
        delta(5, 3, &[3, b'x']),
        delta(5, 0, &[0]),
        vec![0xff; 30],
        Vec::new(),
    ] {
        let mut pack = good.clone();
        pack.delta_on(id_of(Kind::Blob, b"text\n"), &bad);
        refuses(&pack, tip, ("Invalid", "delta"));
    }
    for base_distance in [0, 1, 1 << 40] {
        let mut pack = good.clone();
        pack.entry(Header::OfsDelta { base_distance }, 4, &delta(5, 1, &[0x90, 1]));
        refuses(&pack, tip, ("Invalid", "points at no object"));
    }
}

#[test]
fn deep_and_circular_deltas() {
    let text = |number: u32| format!("{number:05}").into_bytes();
    let step = |to: u32| delta(5, 5, &[&[5][..], &text(to)].concat());
    let (good, tip) = Pack::with_rows(&["100644 a"]);
    let mut deep = good.clone();
    deep.add(Kind::Blob, &text(0));
    (0..4_096).for_each(|at| deep.delta_on(id_of(Kind::Blob, &text(at)), &step(at + 1)));
    refuses(&deep, tip, ("Limit", "chain of deltas reached 4096"));
    let mut circle = good;
    circle.delta_on(id_of(Kind::Blob, &text(1)), &step(2));
    circle.delta_on(id_of(Kind::Blob, &text(2)), &step(1));
    refuses(&circle, tip, ("Missing", "base of a delta"));
}

/// `levels` of folders, each holding `width` copies of the next.
fn nested(leaf: &[&str], width: usize, levels: usize) -> (Pack, Oid) {
    let mut pack = Pack::default();
    let blob = pack.add(Kind::Blob, b"text\n");
    let mut tree = pack.tree(leaf.iter().map(|row| (row, blob)));
    for _ in 0..levels {
        tree = pack.tree((0..width).map(|at| (format!("40000 {at:03}"), tree)));
    }
    let commit = pack.commit(tree, &[]);
    (pack, commit)
}

#[test]
fn tree_bombs_and_deep_nesting() {
    let (pack, tip) = nested(&["100644 a", "100644 b"], 10, 30);
    refuses(&pack, tip, ("Limit", "the limit is"));
    let (pack, tip) = nested(&[], 500, 10);
    refuses(&pack, tip, ("Limit", "folders"));
    let (pack, tip) = nested(&["100644 a"], 1, 5_000);
    refuses(&pack, tip, ("Limit", "length of a path"));
}

#[test]
fn many_refs_cannot_multiply_a_report() {
    let names = Vec::from_iter((0..1_000).map(|at| format!("100644 {at:04000}")));
    let (pack, tip) = Pack::with_rows(&Vec::from_iter(names.iter().map(String::as_str)));
    let refs = Vec::from_iter((0..200).map(|at| format!("refs/heads/b{at}")));
    let (world, moves) =
        (World::new(), Vec::from_iter(refs.iter().map(|name| (name.as_str(), Some(tip)))));
    let mut push = world.push_of(&moves, &pack.bytes());
    push.default_branch = Some(MAIN.to_owned());
    assert_refused(world.try_review(push), ("Limit", "counted for each ref"));
}

#[test]
fn missing_and_mistyped_objects() {
    let absent = id_of(Kind::Blob, b"nowhere");
    let mut pack = Pack::default();
    let blob = pack.add(Kind::Blob, b"text\n");
    let tree = pack.tree([("100644 a", blob)]);
    let mut with_row = |row: &str, id| {
        let tree = pack.tree([(row, id)]);
        pack.commit(tree, &[])
    };
    let mut missing = vec![with_row("100644 a", absent), with_row("40000 a", absent), absent];
    let mut mistyped = vec![with_row("100644 a", tree), with_row("40000 a", blob), tree, blob];
    missing.extend([pack.commit(absent, &[]), pack.commit(tree, &[absent])]);
    mistyped.extend([pack.commit(blob, &[]), pack.commit(tree, &[blob])]);
    missing.into_iter().for_each(|tip| refuses(&pack, tip, ("Missing", &absent.to_string())));
    mistyped.into_iter().for_each(|tip| refuses(&pack, tip, ("Invalid", "")));
}

#[test]
fn ambiguous_trees_and_forbidden_names() {
    for (rows, words) in [
        (&["100644 a", "100644 a"][..], "duplicate or unsorted"),
        (&["100644 b", "100644 a"], "duplicate or unsorted"),
        (&["100644 a", "100644 a.txt", "40000 a"], "duplicate or unsorted"),
        (&["40000 .git"], "forbidden name"),
        (&["40000 .GiT"], "forbidden name"),
        (&["40000 git~1"], "forbidden name"),
        (&["40000 .g\u{200c}it"], "forbidden name"),
        (&["40000 .."], "forbidden name"),
        (&["100644 ."], "forbidden name"),
        (&["100644 "], "forbidden name"),
        (&["120000 .gitmodules"], "forbidden name"),
        (&["100644 .github/workflows"], "malformed entry"),
        (&["10064x a"], "malformed entry"),
        (&["644 a"], "malformed entry"),
        (&[" a"], "malformed entry"),
        (&["100666 a"], "malformed mode"),
        (&["040000 a"], "malformed mode"),
    ] {
        let (pack, tip) = Pack::with_rows(rows);
        refuses(&pack, tip, ("Invalid", words));
    }
    let (pack, tip) = Pack::with_rows(&["100644 aux", "100644 what?"]);
    assert_eq!(
        paths(try_push(&World::new(), tip, &pack.bytes()).unwrap().report()),
        ["aux", "what?"]
    );
}

#[test]
fn malformed_commits() {
    let (mut pack, root) = Pack::with_rows(&["100644 a"]);
    let tree = pack.tree::<&str>([]);
    for headers in [
        format!("author {PERSON}\ncommitter {PERSON}"),
        format!("tree {tree}\nparent 123\nauthor {PERSON}\ncommitter {PERSON}"),
        format!("tree {tree}\nauthor {PERSON}"),
        format!("tree {tree}\nauthor nobody\ncommitter {PERSON}"),
        format!("tree {tree}\nauthor {PERSON}\ncommitter {PERSON}\nparent {root}"),
        format!("tree {tree}\nauthor {PERSON}\ncommitter {PERSON}\nnote a\0b"),
    ] {
        let tip = pack.add(Kind::Commit, format!("{headers}\n\nChange\n").as_bytes());
        refuses(&pack, tip, ("Invalid", "Commit"));
    }
    let tip = pack.commit(tree, &[root; 129]);
    refuses(&pack, tip, ("Limit", "parents reached 129"));
}

#[test]
fn an_old_oddity_passes_when_resent_or_moved() {
    let mut pack = Pack::default();
    let blob = pack.add(Kind::Blob, b"text\n");
    let odd = pack.tree([("100664 b", blob), ("100644 a", blob)]);
    let tree = pack.tree([("040000 old", odd)]);
    let root = pack.add(
        Kind::Commit,
        format!("tree {tree}\nauthor nobody\ncommitter {PERSON}\n\nOld\n").as_bytes(),
    );
    let mut world = World::new();
    world.clone.run("index-pack --stdin", &pack.bytes());
    world.publish(&[(MAIN, root)]);
    let tree = pack.tree([("40000 new", odd)]);
    let tip = pack.commit(tree, &[root]);
    assert_eq!(
        paths(try_push(&world, tip, &pack.bytes()).unwrap().report()),
        ["new/a", "new/b", "old/a", "old/b"]
    );
}

#[test]
fn refs_lead_to_commits() {
    let (world, root) = World::with_main("");
    let (tree, tag) =
        (world.clone.id(&format!("{root}^{{tree}}")), world.tag(root, "commit", "Release"));
    let chain = (0..16).fold(tag, |inner, _| world.tag(inner, "tag", "Again"));
    for (name, id, expected) in [
        ("refs/tags/v1", world.tag(tree, "tree", "A tree"), ("Invalid", "leads to the tree")),
        ("refs/tags/v1", tree, ("Invalid", "leads to the tree")),
        ("refs/tags/v1", chain, ("Limit", "chain of tags")),
        (TOPIC, tag, ("Invalid", "points at a tag")),
    ] {
        assert_refused(world.try_review(world.push(&[(name, id)])), expected);
    }
    assert_refused(
        world.try_review(world.push(&[(TOPIC, root), (TOPIC, root)])),
        ("Invalid", "twice"),
    );
    assert_refused(
        world.try_review(world.push(&[("refs/replace/a", root)])),
        ("Invalid", "neither a branch nor a tag"),
    );
}

#[test]
fn ref_names() {
    let (hex, long) = ("aB".repeat(20), "x".repeat(245));
    let bad = [
        "", "a..b", "a b", "a.lock", "a/", "a//b", ".a", "a.", "a@{1}", "a\n", "a\\b", "a~",
        "HEAD", "refs/a",
    ];
    for short in bad.into_iter().chain([hex.as_str(), &long]) {
        assert!(check_ref_name(&format!("refs/heads/{short}")).is_err(), "{short:?}");
    }
    for name in ["HEAD", "main", "refs/pull/1/head", "refs/vaubaan/a", "refs/tags/HEAD"] {
        assert!(check_ref_name(name).is_err(), "{name:?}");
    }
    for short in ["a", "fix/größe", "a/HEAD", "v1.0+b", &hex[1..], &long[1..]] {
        assert_eq!(check_ref_name(&format!("refs/heads/{short}")), Ok(()));
    }
}

#[test]
fn a_stray_delta_base_stays_behind() {
    let mut pack = Pack::default();
    let stray = pack.add(Kind::Blob, b"public, and then private");
    pack.delta_on(stray, &delta(24, 6, &[0x90, 6]));
    let blob = id_of(Kind::Blob, b"public");
    let tree = pack.tree([("100644 a", blob)]);
    let tip = pack.commit(tree, &[]);
    pack.commit(tree, &[]);
    let world = World::new();
    assert_eq!(
        world.stage(&mut try_push(&world, tip, &pack.bytes()).unwrap()),
        [blob, tree, tip].into()
    );
}

#[test]
fn a_cancelled_review_is_unavailable() {
    let (mut world, root) = World::with_main("");
    let tip = world.commit(&[root], &put("a", "1"));
    let push = world.push(&[(TOPIC, tip)]);
    push.cancel.store(true, Ordering::Relaxed);
    assert_refused(world.try_review(push), ("Unavailable", "cancelled"));
}

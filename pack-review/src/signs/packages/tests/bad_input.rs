//! Files that cannot be read.

use super::{ADDED, cargo_and_go, content, hits_of, npm_locks, python};
use crate::signs::{
    Basis,
    packages::{hits, package_changes, signs_of},
};

#[test]
fn each_sign_that_reads_a_bad_file_says_so() {
    let deep = |open: &str| open.repeat(100_000);
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let copy = |n| format!("[[package]]\nname = 'a'\nsource = 'registry+https://{n}.example'\n");
    let cases = [
        ("package.json", "{".to_owned(), "not valid JSON"),
        ("package.json", "[]".to_owned(), "not a JSON object"),
        ("package.json", "{} {}".to_owned(), "not valid JSON"),
        ("package.json", r#"{"scripts": {}, "scr\u0069pts": {}}"#.to_owned(), "`scripts` twice"),
        ("package.json", r#"{"a": {"b": 1, "b": 2}}"#.to_owned(), "`b` twice"),
        ("package.json", deep(r#"{"a":"#), "nests or repeats"),
        ("package.json", " ".repeat(2 << 20), "larger than 1 MiB"),
        ("package-lock.json", r#"{"packages": {"a": {}, "a": {}}}"#.to_owned(), "`a` twice"),
        ("bun.lock", r#"{"packages": {"a": []}}"#.to_owned(), "without a name"),
        (
            "package.json",
            format!(r#"{{"a": [{{"{}": 1}}]}}"#, "k".repeat(2000)),
            "longer than 1 KiB",
        ),
        ("bun.lockb", "#!/usr/bin/env bun\n".to_owned(), "binary format"),
        (".npmrc", "registry=a\nregistry=b".to_owned(), "`registry` twice"),
        ("pnpm-workspace.yaml", format!("a0: &a0 x\n{laughs}"), "nests or repeats"),
        ("pnpm-lock.yaml", format!("a0: &a0 x\n{laughs}"), "unknown anchor"),
        ("pnpm-lock.yaml", "a: 'b\nc: d'".to_owned(), "not valid YAML"),
        ("pnpm-lock.yaml", "a: b # c\rd: e".to_owned(), "unusual line end"),
        ("pnpm-lock.yaml", "packages:\n    a: {}\n  b: {}".to_owned(), "malformed at line 3"),
        (
            "yarn.lock",
            "__metadata:\n  version 1\na@1:\n  resolved x".to_owned(),
            "no fields for `a@1`",
        ),
        ("pnpm-lock.yaml", "packages:\n  a: {}\n  a: {}".to_owned(), "`a` twice"),
        ("pnpm-lock.yaml", format!("a:\n {}", deep("- ")), "nests or repeats"),
        ("pnpm-lock.yaml", format!("{{a: [{}]}}", deep("a, b, c, d, ")), "larger than 1 MiB"),
        ("yarn.lock", "a@1:\n  version 1\n<<<<<<< HEAD\n".to_owned(), "malformed at line 3"),
        ("yarn.lock", "a@1:\n  version 1\nb@1, a@1:\n  version 2".to_owned(), "`a@1` twice"),
        ("Cargo.toml", "a = 1\na = 2".to_owned(), "line 2: duplicate key"),
        ("Cargo.toml", format!("a = {}", "[".repeat(1000)), "not valid TOML"),
        ("Cargo.toml", format!("a = [{}]", deep("{},")), "nests or repeats"),
        ("Cargo.lock", "[[package]]\nname = 'a'\n[[package]]\nname =".to_owned(), "line 4"),
        ("Cargo.lock", (0..40).map(copy).collect(), "too many packages"),
        ("uv.lock", "a = '''\n[[package]]\n'''".to_owned(), "not valid TOML"),
        ("requirements.txt", "a\nnot a requirement".to_owned(), "malformed at line 2"),
        ("pip.conf", "index-url = a".to_owned(), "malformed at line 1"),
        ("go.mod", "require (\na v1".to_owned(), "does not end"),
        ("go.mod", "replace a=>b v1".to_owned(), "malformed at line 1"),
        ("go.sum", "a v1".to_owned(), "malformed at line 1"),
    ];
    for (path, text, why) in cases {
        for (old, basis) in [(ADDED, Basis::Unreadable), (&text, Basis::StillUnreadable)] {
            let hits = hits_of(path, old, &text);
            assert!(hits.iter().map(|hit| &hit.sign).eq(signs_of(path)), "{path}, {why}: {hits:?}");
            for hit in hits {
                assert!(
                    hit.text.contains("could not be read") && hit.text.contains(why),
                    "{why}: {hit:?}"
                );
                assert_eq!(hit.basis, basis);
            }
        }
    }
}

#[test]
fn a_file_that_was_not_fetched_is_unreadable_and_an_unreadable_old_version_is_empty() {
    let link = Err("is a symbolic link".to_owned());
    for path in ["package.json", "a.pth"] {
        let found = hits(path, Some(&content("{}")), &link, &[]);
        assert_eq!(found[0].text, format!("{path} could not be read: it is a symbolic link."));
    }
    let hook = r#"{"scripts": {"install": "x"}}"#;
    assert_eq!(hits_of("package.json", "{", hook), hits_of("package.json", ADDED, hook));
}

#[test]
fn a_lock_file_that_is_cut_anywhere_gives_hits_and_a_table_that_agree() {
    let others = [
        ("Cargo.lock", cargo_and_go::CARGO_LOCK),
        ("go.sum", cargo_and_go::GO_SUM),
        ("uv.lock", python::UV_LOCK),
        ("poetry.lock", python::POETRY_LOCK),
    ];
    for (path, whole) in npm_locks::LOCKS.into_iter().chain(others) {
        for end in (0..whole.len()).step_by(3) {
            let cut = format!("{}é", &whole[..end]);
            let is_unreadable =
                hits_of(path, whole, &cut).iter().any(|it| it.basis == Basis::Unreadable);
            let table = package_changes(path, Some(whole.as_bytes()), Some(cut.as_bytes()));
            assert_eq!(table.is_err(), is_unreadable, "{cut}");
        }
    }
}

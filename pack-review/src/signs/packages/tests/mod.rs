//! Tables of changes, and the sentences that each must give.

mod bad_input;
mod cargo_and_go;
mod evidence;
mod npm;
mod npm_locks;
mod python;

use std::sync::Arc;

use super::hits;
use crate::signs::{Content, Hit, Sign, Tree};

/// The old version, the new one, and a part of each sentence, after a letter for its sign: `H` for
/// `install-hook`, `S` for `package-source` and `N` for `new-package`.
type Case<'a> = (&'a str, &'a str, &'a [&'a str]);

/// In place of an old version, for a file that is added.
const ADDED: &str = "(added)";

fn content(text: &str) -> Content {
    Ok(Arc::new(text.into()))
}

fn hits_in(tree: &dyn Tree, path: &str, old: &str, new: &str) -> Vec<Hit> {
    hits(path, (old != ADDED).then(|| content(old)).as_ref(), &content(new), tree)
}

fn hits_of(path: &str, old: &str, new: &str) -> Vec<Hit> {
    hits_in(&[], path, old, new)
}

fn check(path: &str, cases: &[Case]) {
    check_in(&[], path, cases);
}

/// Each case must give the same with a byte order mark and CRLF, and with a name in upper case.
#[track_caller]
fn check_in(tree: &dyn Tree, path: &str, cases: &[Case]) {
    let (folder, name) = super::paths::split(path);
    let upper = super::paths::join(folder, &name.to_uppercase());
    for (old, new, expected) in cases {
        let hits = hits_in(tree, path, old, new);
        let found = Vec::from_iter(hits.iter().map(|hit| (letter(hit.sign), hit.text.as_str())));
        let matches = |((letter, text), expected): (&(&str, &str), &&str)| {
            expected.starts_with(letter) && text.contains(&expected[2..])
        };
        assert!(
            found.len() == expected.len() && found.iter().zip(*expected).all(matches),
            "{path}\n{old}\n→\n{new}\ngives {found:#?}\nand not {expected:#?}"
        );
        let windows = format!("\u{feff}{}", new.replace('\n', "\r\n"));
        assert_eq!(hits_in(tree, path, old, &windows), hits, "with CRLF: {new}");
        assert_eq!(hits_in(tree, &upper, old, new).len(), hits.len(), "as {upper}: {new}");
        assert_eq!(hits_in(tree, path, new, &windows), [], "against itself: {new}");
    }
}

fn letter(sign: Sign) -> &'static str {
    match sign {
        Sign::InstallHook => "H",
        Sign::PackageSource => "S",
        _ => "N",
    }
}

//! Random histories, in which the same few versions of a few paths keep coming back.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::world::{Script, WORKFLOW, put_as};

/// `d` and `d/e` are files in some commits and folders in others; `d.txt` sorts between the two.
const PATHS: [&str; 9] = ["a", "b", "d", "d.txt", "d/e", "d/e/z", "d/x", "f/y", WORKFLOW];
const MODES: [&str; 6] = ["100644", "100644", "100644", "100755", "120000", "160000"];

#[derive(Clone, Copy)]
struct File {
    mode: &'static str,
    version: u8,
}

/// Each path's file, if any, and the number of the commit that last touched it.
type Files = BTreeMap<&'static str, (Option<File>, usize)>;

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn set(files: &mut Files, path: &'static str, file: Option<File>, at: usize) {
    let inside = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}/"));
    for (other, (old, touched)) in files.iter_mut() {
        if file.is_some() && old.is_some() && (inside(other, path) || inside(path, other)) {
            (*old, *touched) = (None, at);
        }
    }
    files.insert(path, (file, at));
}

fn edit(rng: &mut Rng, files: &mut Files, at: usize) {
    let path = pick(rng, &PATHS);
    let old = files.get(path).and_then(|(file, _)| *file);
    let new = match rng.u8(..6) {
        0 => None,
        1 => old.map(|file| File { mode: pick(rng, &MODES), ..file }),
        2 => {
            set(files, pick(rng, &PATHS), old, at);
            None
        }
        _ => Some(File { mode: pick(rng, &MODES), version: rng.u8(..4) }),
    };
    set(files, path, new, at);
}

/// Mostly what an honest merge gives; sometimes any parent's version.
fn merge(rng: &mut Rng, parents: &[&Files]) -> Files {
    let mut files = Files::new();
    for path in PATHS {
        let versions: Vec<_> =
            parents.iter().map(|files| files.get(path).copied().unwrap_or((None, 0))).collect();
        let latest = *versions.iter().max_by_key(|(_, touched)| touched).unwrap();
        let (file, touched) = if rng.u8(..6) == 0 { pick(rng, &versions) } else { latest };
        set(&mut files, path, file, touched);
    }
    files
}

fn script_of(files: &Files) -> String {
    let line = |(path, (file, _)): (&&str, &(Option<File>, usize))| {
        file.map(|File { mode, version }| match mode {
            "160000" => format!("M 160000 {:040} {path}\n", version + 1),
            _ => put_as(
                mode,
                path,
                &format!("{}version {version}", "a line that makes deltas worthwhile ".repeat(4)),
            ),
        })
    };
    files.iter().filter_map(line).fold("deleteall\n".to_owned(), |all, line| all + &line)
}

fn parents(rng: &mut Rng, earlier: &[Vec<usize>], reach: usize) -> Vec<usize> {
    let count = if earlier.is_empty() {
        0
    } else {
        pick(rng, &[0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 4])
    };
    match earlier.last() {
        // The same parents again: a criss-cross after a merge, and a rewritten commit otherwise.
        Some(last) if rng.u8(..6) == 0 => last.iter().rev().copied().collect(),
        _ => {
            let recent = earlier.len().saturating_sub(reach)..earlier.len();
            let mut parents =
                Vec::from_iter(BTreeSet::from_iter((0..count).map(|_| rng.usize(recent.clone()))));
            rng.shuffle(&mut parents);
            parents
        }
    }
}

pub fn random(rng: &mut Rng) -> Script {
    let (count, reach, dates) = (rng.usize(6..60), rng.usize(2..9), rng.u8(..5));
    let (mut script, mut graph, mut trees) = (Script::default(), Vec::new(), Vec::<Files>::new());
    for at in 0..count {
        let parents = parents(rng, &graph, reach);
        let mut files = match parents.as_slice() {
            [] => Files::new(),
            parents => merge(rng, &Vec::from_iter(parents.iter().map(|&parent| &trees[parent]))),
        };
        let edits = if parents.len() > 1 { rng.u8(..5) / 4 } else { rng.u8(..4) };
        (0..edits).for_each(|_| edit(rng, &mut files, at + 1));
        let days = match dates {
            0 => at as i64,
            1 => 0,
            2 => -(at as i64),
            3 => rng.i64(-500..500),
            _ => at as i64 - if rng.u8(..3) == 0 { 500 } else { 0 },
        };
        let marks: Vec<_> = parents.iter().map(|parent| format!(":{}", parent + 1)).collect();
        script.commit(
            &marks,
            1_700_000_000 + days * 86_400,
            &format!("Commit {at}"),
            &script_of(&files),
        );
        graph.push(parents);
        trees.push(files);
    }
    script
}

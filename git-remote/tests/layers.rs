//! Each module of the library may name only those below it, and the domain names nothing that does I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{UseTree, visit::Visit};

/// Each module, and the others that it may use. `docs/architecture.md` draws this.
const MAY_USE: [(&str, &str); 11] = [
    ("cli", "server fronts operations settings clock domain"),
    ("server", "fronts operations store forge metrics settings clock domain"),
    ("fronts", "operations settings clock domain"),
    ("operations", "store forge metrics settings domain"),
    ("store", "clock domain"),
    ("forge", "domain"),
    ("metrics", "domain"),
    ("settings", "domain"),
    ("internal_error", "domain"),
    ("clock", "domain"),
    ("domain", ""),
];

/// Outside paths, and the only modules or files that may name them.
const ONLY_IN: [(&str, &str); 12] = [
    ("sqlx", "store"),
    ("axum", "fronts server"),
    ("clap", "cli"),
    ("reqwest", "fronts cli settings"),
    (
        "github_client",
        "forge settings domain/mod.rs fronts/sign_in/provider.rs cli/doctor.rs cli/github.rs cli/github/create.rs",
    ),
    ("tokio", "cli server fronts operations store forge internal_error"),
    ("tracing", "server fronts operations store metrics internal_error"),
    ("std::fs", "cli server operations store forge settings"),
    ("std::net", "cli server fronts settings"),
    ("std::time::Instant", "server fronts"),
    ("std::time::SystemTime", ""),
    ("jiff::Timestamp::now", "clock"),
];

/// Every path that a file names, in a `use` item or in code.
#[derive(Default)]
struct Paths(BTreeSet<String>);

impl Paths {
    fn add(&mut self, prefix: &str, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.add(&format!("{prefix}{}::", path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add(prefix, item)),
            UseTree::Name(name) => drop(self.0.insert(format!("{prefix}{}::", name.ident))),
            UseTree::Rename(name) => drop(self.0.insert(format!("{prefix}{}::", name.ident))),
            UseTree::Glob(_) => drop(self.0.insert(format!("{prefix}*::"))),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add("", &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let text: String = path.segments.iter().map(|it| format!("{}::", it.ident)).collect();
        self.0.insert(
            text.replace("Timestamp::now", "jiff::Timestamp::now").replace("jiff::jiff", "jiff"),
        );
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// What is wrong with the file at `name`, below `src`.
fn faults(name: &str, source: &str) -> Vec<String> {
    let mut paths = Paths::default();
    paths.visit_file(&syn::parse_file(source).expect("the source parses"));
    let parents =
        Vec::from_iter(name.trim_end_matches(".rs").split('/').filter(|part| *part != "mod"));
    let (module, may_use) = (parents[0], BTreeMap::from(MAY_USE)[parents[0]]);
    let is_wrong = |path: &String| {
        let from_root =
            path.strip_prefix("crate::").or(path.strip_prefix(&"super::".repeat(parents.len())));
        let used =
            from_root.and_then(|path| path.split("::").next()).filter(|used| *used != module);
        let is_misplaced = |(start, places): &(&str, &str)| {
            path.starts_with(&format!("{start}::"))
                && !places.split(' ').any(|it| it == module || it == name)
        };
        // In a test module of a file at the top, `super::*` is that file.
        used.is_some_and(|used| used != "*" && !may_use.split(' ').any(|it| it == used))
            || ONLY_IN.iter().any(is_misplaced)
    };
    paths
        .0
        .into_iter()
        .filter(is_wrong)
        .map(|path| format!("{name} names {}", path.trim_end_matches(':')))
        .collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .expect("the folder exists")
        .map(|it| it.expect("it can be read").path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn no_import_points_the_wrong_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for file in files(&source) {
        let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
        if !["lib.rs", "main.rs"].contains(&name) {
            found.extend(faults(name, &fs::read_to_string(&file).unwrap()));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    for (name, source) in [
        ("store/a.rs", "use crate::{domain::Time, operations::{push::Intake}};"),
        ("fronts/api/mod.rs", "fn f() { super::super::store::get(); }"),
        ("forge/a.rs", "fn f(_: Vec<crate::fronts::Use>) {}"),
        ("domain/a.rs", "use tokio as runtime;"),
        ("domain/a.rs", "fn f() { Timestamp::now(); }"),
        ("operations/a.rs", "use axum::body::Body;"),
    ] {
        assert_eq!(faults(name, source).len(), 1, "{name}: {source}");
    }
}

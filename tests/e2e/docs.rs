//! The docs link to pages that exist, and name tests that exist.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found =
        paths.flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

#[test]
fn every_local_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]+)[#)]").unwrap();
    let top = ["README.md", "CONTRIBUTING.md"].map(|name| root().join(name));
    for page in files(&root().join("docs"), "md").into_iter().chain(top) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            assert!(page.with_file_name(&found[1]).exists(), "{} in {}", &found[1], page.display());
        }
    }
}

#[test]
fn each_threat_names_a_test() {
    let sources = ["tests/e2e", "pack-review/tests"]
        .iter()
        .flat_map(|folder| files(&root().join(folder), "rs"));
    let sources: String = sources.map(|path| fs::read_to_string(path).unwrap()).collect();
    let page = fs::read_to_string(root().join("docs/threat-model.md")).unwrap();
    let threats = page.split_once("## Fuzzing").unwrap().0.lines();
    for row in threats.filter(|line| line.starts_with("| ") && !line.starts_with("| Threat")) {
        for name in row.trim_end_matches(" |").rsplit(" | ").next().unwrap().split(", ") {
            assert!(sources.contains(&format!("fn {}()", name.trim_matches('`'))), "{name}");
        }
    }
}

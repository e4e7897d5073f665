//! The files for operators name only settings, routes and commands that the binary has.

use std::{fs, path::Path};

use regex::Regex;
use tests::*;

/// The first group of each match of `pattern` in the file at `path`, which must have one.
fn found_in(path: &str, pattern: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path));
    let (pattern, text) = (Regex::new(pattern).unwrap(), text.unwrap());
    let found = Vec::from_iter(pattern.captures_iter(&text).map(|it| it[1].to_owned()));
    assert!(!found.is_empty(), "{path} has no {pattern}");
    found
}

#[test]
fn every_setting_probe_and_health_check_exists() {
    let world = World::new();
    let reference = world.cli(&["reference"]);
    for path in [
        "Dockerfile",
        "docs/deploy.md",
        "docs/deploy/compose.yml",
        "docs/deploy/kubernetes.yml",
        "docs/deploy/vaubaan.service",
    ] {
        for name in found_in(path, r"(VAUBAAN_\w+)") {
            let is_file_of_secret = (name.strip_suffix("_FILE"))
                .is_some_and(|secret| reference.contains(&format!("| `{secret}` (secret) |")));
            assert!(is_file_of_secret || reference.contains(&format!("| `{name}` ")), "{name}");
        }
    }
    for route in found_in("docs/deploy/kubernetes.yml", r"httpGet: \{ path: ([^,]+),") {
        world.gateway.request(Method::GET, &route).call().has_status(200).says("ok");
    }

    let check = found_in("Dockerfile", r#"HEALTHCHECK .* CMD \["vaubaan", (.*)\]"#).remove(0);
    let check = Vec::from_iter(check.split(", ").map(|word| word.trim_matches('"')));
    world.gateway.local_command(&check).run().succeeds();
    world.gateway.kill();
    world.gateway.local_command(&check).run().exits(1);
}

//! Being an integration test, this also makes `cargo test` build the binary that the end-to-end tests run.

use std::process::Command;

#[test]
fn the_reference_page_is_current() {
    let output = Command::new(env!("CARGO_BIN_EXE_vaubaan")).arg("reference").output().unwrap();
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference.md"))
            .unwrap();
    assert!(
        String::from_utf8(output.stdout).unwrap() == page,
        "run: cargo run --bin vaubaan reference > docs/reference.md"
    );
}

//! Reads arbitrary bytes as the other texts that a push brings: workflows, secrets, keys and paths.

#![no_main]

use std::sync::LazyLock;

use pack_review::{RepoPath, Scanner, Signers, workflow};

static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::builtin);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut halves = input.splitn(2, |&byte| byte == 0);
    workflow::explain(halves.next(), halves.next());
    let text = String::from_utf8_lossy(input);
    SCANNER.mask(&text);
    if let Ok(signers) = Signers::parse(&[text.into_owned()]) {
        let _ = signers.verify(input, input);
    }
    let path = RepoPath::from(input);
    assert_eq!(path.to_string().parse(), Ok(path), "a path survives its quoted form");
});

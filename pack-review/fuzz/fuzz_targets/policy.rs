//! Reads arbitrary text as a policy and as a gitleaks rule file, and uses whatever loads.

#![no_main]

use pack_review::{Policy, Scanner};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(policy) = Policy::parse(text) {
        policy.may_push("refs/heads/topic", Some("main"));
        policy.is_protected("release/1", Some("main"));
        let stored = policy.to_toml();
        let read_back = Policy::parse(&stored).expect("a stored policy can be read");
        assert_eq!(read_back.to_toml(), stored);
    }
    if let Ok(scanner) = Scanner::with_gitleaks(text) {
        scanner.mask(text);
    }
});

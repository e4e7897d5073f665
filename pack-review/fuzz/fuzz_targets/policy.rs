//! Reads arbitrary text as a policy and as a gitleaks rule file, and uses whatever loads.

#![no_main]

use pack_review::{Policy, Scanner};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(policy) = Policy::parse(text) {
        policy.may_push("refs/heads/topic", Some("main"));
        policy.is_protected("release/1", Some("main"));
    }
    if let Ok(scanner) = Scanner::with_gitleaks(text) {
        scanner.mask(text);
    }
});

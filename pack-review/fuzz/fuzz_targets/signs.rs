//! Reads arbitrary bytes as a path with two versions, for the signs `hidden-text` and `weakened-test`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| pack_review::fuzzing::text(input));

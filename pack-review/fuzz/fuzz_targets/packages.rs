//! Reads arbitrary bytes as a path and two versions of a manifest, a lock file or a settings file.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| pack_review::fuzzing::packages(input));

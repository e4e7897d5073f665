//! Reads arbitrary bytes as a repository's workflows and the files that they run. NUL separates a
//! path from its text, and that from the next path.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| pack_review::fuzzing::ci(input));

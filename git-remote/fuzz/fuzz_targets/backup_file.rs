//! Reads arbitrary bytes as a backup's gzip and JSON Lines.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| vaubaan::fuzzing::backup_file(input));

//! Filters arbitrary bytes as the forge's list of refs or capabilities.

#![no_main]

use git_remote_fuzz::run;

libfuzzer_sys::fuzz_target!(|input: &[u8]| run(vaubaan::fuzzing::listing(input)));

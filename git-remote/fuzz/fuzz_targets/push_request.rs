//! Reads arbitrary bytes as a push request, up to its pack.

#![no_main]

use git_remote_fuzz::run;

libfuzzer_sys::fuzz_target!(|input: &[u8]| run(vaubaan::fuzzing::push_request(input)));

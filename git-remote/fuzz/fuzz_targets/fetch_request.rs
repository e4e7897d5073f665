//! Reads arbitrary bytes as a request to list refs, clone or fetch.

#![no_main]

use git_remote_fuzz::run;

libfuzzer_sys::fuzz_target!(|input: &[u8]| run(vaubaan::fuzzing::fetch_request(input)));

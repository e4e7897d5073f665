//! Restores arbitrary lines as a backup, through the migrations.

#![no_main]

use git_remote_fuzz::run;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    run(vaubaan::fuzzing::restore(input));
});

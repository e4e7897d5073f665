//! The stand-in, as real git and an HTTP client see it.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod compare;
mod faults;
mod git;
mod support;

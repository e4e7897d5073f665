//! The stand-in, as real git and an HTTP client see it.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod activity;
mod app;
mod binary;
mod compare;
mod control;
mod faults;
mod git;
mod lfs;
mod quota;
mod rest;
mod rulesets;
mod schemas;
mod sign_in;
mod statuses;
mod support;

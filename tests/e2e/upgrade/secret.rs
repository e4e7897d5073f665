//! The secret that the fixture has a waiver for.

/// The file that it is in. A waiver's fingerprint covers the path and the value.
pub const PATH: &str = "fixture.txt";

/// A made-up GitHub token. It is computed, so that it is the same on every run and is not committed.
pub fn value() -> String {
    let alphabet = Vec::from_iter(('0'..='9').chain('A'..='Z').chain('a'..='z'));
    "ghp_".chars().chain((0..36).map(|n| alphabet[n * 23 % alphabet.len()])).collect()
}

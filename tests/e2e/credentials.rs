//! GitHub credentials, and that they never leak.

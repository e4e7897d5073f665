//! Signed pushes and commits.

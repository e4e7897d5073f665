//! The corners of git's protocol.

//! `vaubaan demo`.

//! `vaubaan doctor`.

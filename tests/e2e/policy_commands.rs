//! The `vaubaan policy` commands.

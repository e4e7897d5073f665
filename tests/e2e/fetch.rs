//! Clone, fetch and ls-remote.

//! What a push changes.

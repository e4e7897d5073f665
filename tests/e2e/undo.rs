//! Undoing pushes.

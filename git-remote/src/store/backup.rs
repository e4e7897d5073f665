//! Copying every table out and in.

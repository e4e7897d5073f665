//! Held pushes and their decisions.

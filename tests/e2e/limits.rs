//! Limits on size and rate.

//! Push options.

//! Secrets in pushes.

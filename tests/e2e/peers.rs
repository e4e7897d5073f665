//! Other git clients.

//! Notifications that are waiting to be sent.

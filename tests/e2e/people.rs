//! Reviewers and admins.

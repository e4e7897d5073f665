//! A real Gitea as upstream.

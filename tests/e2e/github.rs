//! Behaviour of GitHub that its documentation leaves out, or that only some credentials meet.

mod compare;
mod staging;
mod workflow_permission;

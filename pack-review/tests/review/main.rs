//! The review, through its public interface, against real `git upload-pack`.

#![allow(clippy::unwrap_used)]

mod after;
mod busy;
mod ci_signs;
mod content;
mod history;
mod hostile;
mod manual;
mod moves;
mod notes;
mod oracle;
mod package_signs;
mod requests;
mod rules;
mod signs;
mod upstream;
mod vouching;
mod world;

//! What can go wrong while setting the stand-in up.

use std::{io, net::SocketAddr, path::PathBuf};

/// Why a method of [`Backend`](crate::Backend) failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {0}: {1}; choose another address")]
    Listen(SocketAddr, io::Error),
    /// The git program did not start.
    #[error("cannot run {0:?}: {1}; install git 2.39 or later")]
    NoGit(PathBuf, io::Error),
    /// Git ran and failed, with this message.
    #[error("git failed: {0}")]
    Git(String),
    /// The name is not one that GitHub would give a repository.
    #[error(
        "{0:?} is not a repository name; write OWNER/NAME with letters, digits, '-', '_' and '.'"
    )]
    BadName(String),
    /// The name is in use.
    #[error("the repository {0} already exists; choose another name")]
    Exists(String),
    /// No repository has this name.
    #[error("there is no repository {0}; create it first")]
    NoRepository(String),
    /// The repository has no pull request with this number.
    #[error("there is no pull request {0}; open it first")]
    NoPullRequest(usize),
    /// The pull request's branches conflict.
    #[error("pull request {0} has conflicts; resolve them first")]
    CannotMerge(usize),
    /// The repository has no branch of this name.
    #[error("there is no branch {0:?}; push it first")]
    NoBranch(String),
    /// No App has an installation with this id.
    #[error("there is no installation {0}; install an App first")]
    NoInstallation(u64),
    /// The repository has no issue with this number.
    #[error("there is no issue {0}; open it first")]
    NoIssue(usize),
    /// A local repository could not be copied.
    #[error("cannot copy the repository at {0:?}: {1}")]
    Import(PathBuf, String),
    /// A file or thread could not be made.
    #[error(transparent)]
    Io(#[from] io::Error),
}

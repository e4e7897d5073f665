//! The interface through which a review fetches the objects that the pack lacks.

use std::{io::Write, path::PathBuf, sync::Arc};

use crate::{Cache, Error, Oid};

/// The repository that a push is meant for. Each call is one protocol v2 request.
pub trait Upstream: Send {
    /// Fetches a pack, which must not be thin, and writes it to `pack`. Must return as soon as a
    /// write fails.
    fn fetch(&self, request: &Fetch, pack: &mut dyn Write) -> Result<(), UpstreamError>;

    /// Returns the ids that upstream acknowledges under `wait-for-done`. An acknowledged commit
    /// implies its ancestors. The ids are of commits, except for the delta bases of a thin pack
    /// that has no offset deltas.
    fn has(&self, commits: &[Oid]) -> Result<Vec<Oid>, UpstreamError>;
}

/// The arguments of one `fetch` command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fetch {
    pub wants: Vec<Oid>,
    pub haves: Vec<Oid>,
    pub depth: Option<u32>,
    pub filter: Filter,
}

/// The two filters that GitHub accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// `blob:none`
    NoBlobs,
    /// `tree:0`
    NoTrees,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UpstreamError {
    /// Upstream lacks a wanted object: `not our ref`.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Unavailable(String),
}

impl From<UpstreamError> for Error {
    fn from(error: UpstreamError) -> Self {
        match error {
            UpstreamError::Missing(what) => Self::missing(what),
            UpstreamError::Unavailable(why) => Self::unavailable(why),
        }
    }
}

/// Where the objects of one repository come from.
#[derive(Clone)]
pub struct Source {
    pub upstream: Arc<dyn Upstream + Sync>,
    pub cache: Cache,
    /// The key that keeps this repository's objects apart from other repositories' in `cache`.
    pub repository: String,
    /// A folder for temporary files. The files have no names, so even a killed process leaves none
    /// behind.
    pub scratch: PathBuf,
}

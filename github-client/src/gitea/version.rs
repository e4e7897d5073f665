//! The answer of the route `version`.

use std::fmt;

use crate::{ForgeKind, http::printable};

#[derive(serde::Deserialize)]
pub(crate) struct Version {
    version: String,
}

impl Version {
    pub fn kind(&self) -> ForgeKind {
        // Forgejo adds the version of Gitea whose API it has, as in `11.0.1+gitea-1.22.0`.
        if self.version.contains("+gitea-") { ForgeKind::Forgejo } else { ForgeKind::Gitea }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), printable(&self.version))
    }
}

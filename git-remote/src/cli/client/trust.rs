//! What the CLI trusts a gateway's certificate by.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::Result;
use url::Url;

use crate::{
    server,
    settings::{self, Trust, Values},
};

/// The local gateway's own certificate, or else the system's authorities, the extra ones and git's.
pub(super) fn of_gateway(values: &Values, url: &Url) -> Result<Trust> {
    if let Some(pin) = server::local_pin(values, url)? {
        return Ok(Trust::pinned(pin));
    }
    if url.scheme() != "https" {
        return Ok(Trust::system_and(None)?);
    }
    // A file that only git was told about is git's to complain of.
    let files = files_of_git(url).flat_map(fs::read);
    Ok(files.fold(settings::trust(values)?, |trust, pem| trust.and(&pem).unwrap_or(trust)))
}

/// A repository's own configuration is left out, since an agent may have written it.
fn files_of_git(url: &Url) -> impl Iterator<Item = PathBuf> {
    let configured = ["--global", "--system"].into_iter().filter_map(|scope| {
        let query = ["--includes", "--path", "--get-urlmatch", "http.sslCAInfo", url.as_str()];
        let output = Command::new("git").args(["config", scope]).args(query).output().ok()?;
        Some(String::from_utf8(output.stdout).ok()?.lines().next()?.into())
    });
    env::var_os("GIT_SSL_CAINFO").map(PathBuf::from).into_iter().chain(configured)
}

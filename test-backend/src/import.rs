//! Copying a local repository into the stand-in.

use std::{fs, path::Path, process::Stdio};

use crate::{Error, git::Git, repository};

/// Fills the new folder of `target` with the branches, tags and HEAD of the repository at `source`.
pub(crate) fn copy(source: &Path, target: &Git) -> Result<(), Error> {
    try_copy(source, target).map_err(|error| match error {
        Error::Git(reason) => Error::Import(source.into(), reason),
        Error::Io(reason) => Error::Import(source.into(), reason.to_string()),
        other => other,
    })
}

fn try_copy(source: &Path, target: &Git) -> Result<(), Error> {
    fs::read_dir(source)?;
    let source = target.at(source);
    if source.text(&["rev-parse", "--show-object-format"])? != "sha1" {
        return Err(Error::Git("it uses SHA-256, and GitHub hosts only SHA-1 repositories".into()));
    }
    if source.text(&["rev-parse", "--is-shallow-repository"])? == "false" {
        return fetch(&source, target);
    }
    // GitHub hosts no shallow repository, so the oldest commits become roots, and the ids change.
    let scratch = tempfile::tempdir()?;
    let shallow = target.at(scratch.path());
    fetch(&source, &shallow)?;
    repository::initialize(target, &shallow.text(&["branch", "--show-current"])?)?;
    let export =
        ["fast-export", "--all", "--signed-tags=strip", "--reencode=no", "--use-done-feature"];
    let mut export =
        shallow.command(&export).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let imported = target
        .bytes_from(&["fast-import", "--quiet"], export.stdout.take().expect("stdout is piped"));
    export.wait()?;
    imported.map(drop)
}

fn fetch(source: &Git, target: &Git) -> Result<(), Error> {
    let mut refspecs =
        vec!["refs/heads/*:refs/heads/*".to_string(), "refs/tags/*:refs/tags/*".into()];
    let mut branch = source.text(&["branch", "--show-current"])?;
    if branch.is_empty() {
        branch = name_for_detached_head(source)?;
        refspecs.push(format!("HEAD:refs/heads/{branch}"));
    }
    repository::initialize(target, &branch)?;
    if source.text(&["rev-list", "--max-count=1", "--all"])?.is_empty() {
        return Ok(());
    }
    let from = source.text(&["rev-parse", "--absolute-git-dir"])?;
    let mut args = vec!["fetch", "--quiet", "--update-shallow", "--no-write-fetch-head", &from];
    args.extend(refspecs.iter().map(String::as_str));
    target.bytes(&args).map(drop)
}

/// A branch name that is free, or that is already at HEAD.
fn name_for_detached_head(source: &Git) -> Result<String, Error> {
    let head = source.text(&["rev-parse", "HEAD"])?;
    let fits = |name: &String| {
        source
            .text(&["rev-parse", "--verify", &format!("refs/heads/{name}")])
            .ok()
            .is_none_or(|tip| tip == head)
    };
    let by_id = format!("detached-{}", &head[..7]);
    Ok(["main".to_string(), "detached".into()].into_iter().find(fits).unwrap_or(by_id))
}

//! GitHub's rules that depend on a push's objects. The objects are read in a temporary folder, so a
//! refused push adds nothing to the repository.

use std::fs::{self, File};

use super::{
    report::Report,
    rules::{self, HOOK_DECLINED},
};
use crate::{
    Error, RefCommand, Switches,
    access::{Level, Token},
    git::Git,
    repository::Repository,
    server::Call,
};

pub(super) const RULE_VIOLATION: &str = "push declined due to repository rule violations";
const WORKFLOWS: &str = ".github/workflows/";
const RAW_CHANGES: [&str; 4] = ["--raw", "-z", "--no-abbrev", "--no-renames"];

/// An LFS pointer is smaller than this.
const MAX_POINTER_SIZE: u64 = 1024;

/// A version of a file that a new commit brings.
struct FileVersion {
    path: String,
    /// `None` if the commit removes the file.
    blob: Option<String>,
}

pub(super) fn needs_checking(call: &Call, token: &Token) -> bool {
    let switches = &call.switches;
    let any_rule = !token.permissions.allows("workflows", Level::Write)
        || switches.max_file_size.is_some()
        || switches.require_lfs_objects
        || !switches.signed_branch_suffixes.is_empty()
        || [&switches.protected_branches, &switches.blocked_secrets, &switches.restricted_paths]
            .iter()
            .any(|list| !list.is_empty());
    any_rule && call.request.pack_objects.is_some()
}

pub(super) fn check(
    call: &Call,
    repository: &Repository,
    token: &Token,
    pack: File,
    report: &mut Report,
) -> Result<(), Error> {
    let quarantine = tempfile::tempdir()?;
    fs::create_dir(quarantine.path().join("pack"))?;
    let git = repository.git.clone().quarantined(quarantine.path());
    // A broken or incomplete pack is passed on, so that receive-pack refuses it with git's own
    // message.
    if git.bytes_from(&["index-pack", "--stdin", "--fix-thin"], pack).is_err() {
        return Ok(());
    }
    let switches = &call.switches;
    for command @ RefCommand { name, old, new } in &call.request.commands {
        let Some(new) = new else { continue };
        let Ok(versions) = new_versions(&git, new, "--branches") else { continue };
        rules::check_protection(
            switches,
            command,
            || old.as_ref().is_some_and(|old| !git.is_ancestor(old, new)),
            report,
        );
        if !token.permissions.allows("workflows", Level::Write)
            && let Some(path) = forbidden_workflow(&git, switches, command, &versions)?
        {
            let reason = format!(
                "refusing to allow a GitHub App to create or update workflow `{}` without `workflows` permission",
                path.replace('\n', "\\n")
            );
            report.refuse(name, &reason, "");
        }
        if let Some(violation) = violation(&git, switches, command, new, &versions)? {
            let message =
                format!("error: GH013: Repository rule violations found for {name}.\n{violation}");
            report.refuse(name, RULE_VIOLATION, &message);
        }
        if let Some(message) = bad_file(&git, switches, &versions)? {
            report.refuse_all(&call.request, HOOK_DECLINED, &message);
            break;
        }
    }
    Ok(())
}

/// The file versions in the commits that `tip` reaches and the refs `known` do not. A merge
/// contributes only the files that differ from every parent.
fn new_versions(git: &Git, tip: &str, known: &str) -> Result<Vec<FileVersion>, Error> {
    let log =
        ["log", "--format=", "-c"].into_iter().chain(RAW_CHANGES).chain([tip, "--not", known]);
    Ok(parse_changes(&git.text(&Vec::from_iter(log))?))
}

/// Reads what git prints with [`RAW_CHANGES`].
fn parse_changes(log: &str) -> Vec<FileVersion> {
    let mut fields = log.split('\0');
    let mut versions = Vec::new();
    while let Some(record) = fields.find(|field| field.trim_start().starts_with(':')) {
        let blob = record.rsplit(' ').nth(1).filter(|id| id.bytes().any(|digit| digit != b'0'));
        versions.push(FileVersion {
            blob: blob.map(Into::into),
            path: fields.next().unwrap_or_default().into(),
        });
    }
    versions
}

/// The first workflow for which the command needs the `workflows` permission.
fn forbidden_workflow(
    git: &Git,
    switches: &Switches,
    command: &RefCommand,
    versions: &[FileVersion],
) -> Result<Option<String>, Error> {
    if let Some(path) = new_workflow(git, switches, versions)? {
        return Ok(Some(path.into()));
    }
    Ok(match (&command.old, &command.new) {
        (None, Some(tip)) if switches.new_refs_need_current_workflows => {
            outdated_workflow(git, tip)
        }
        _ => None,
    })
}

/// The first workflow of `tip` that the default branch lacks or has with other content. `None` also
/// if the default branch has no commit.
fn outdated_workflow(git: &Git, tip: &str) -> Option<String> {
    let diff =
        ["diff-tree", "-r"].into_iter().chain(RAW_CHANGES).chain(["HEAD", tip, "--", WORKFLOWS]);
    let changes = parse_changes(&git.text(&Vec::from_iter(diff)).ok()?);
    changes.into_iter().find(|version| version.blob.is_some()).map(|version| version.path)
}

/// The first workflow whose path and content no branch has.
fn new_workflow<'a>(
    git: &Git,
    switches: &Switches,
    versions: &'a [FileVersion],
) -> Result<Option<&'a str>, Error> {
    let scope = if switches.custom_refs_exempt_workflows { "refs/" } else { "refs/heads/" };
    for FileVersion { path, blob } in
        versions.iter().filter(|version| version.path.starts_with(WORKFLOWS))
    {
        let Some(blob) = blob else { continue };
        let tips = git.text(&["for-each-ref", "--format=%(objectname)", scope])?;
        let queries: String = tips.lines().map(|tip| format!("{tip}:{path}\n")).collect();
        if !git
            .text_from(&["cat-file", "--batch-check=%(objectname)"], &queries)?
            .lines()
            .any(|id| id == blob)
        {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

fn violation(
    git: &Git,
    switches: &Switches,
    command: &RefCommand,
    tip: &str,
    versions: &[FileVersion],
) -> Result<Option<String>, Error> {
    let restricted = |path: &str| {
        switches.restricted_paths.iter().any(|rule| std::path::Path::new(path).starts_with(rule))
    };
    if let Some(version) = versions.iter().find(|version| restricted(&version.path)) {
        return Ok(Some(format!("- File path is restricted\n  path: {}", version.path)));
    }
    let known = if switches.rescans_moved_commits { "--branches" } else { "--all" };
    if needs_signatures(switches, &command.name) && has_unsigned_commit(git, tip, known)? {
        return Ok(Some("- Commits must have verified signatures.".into()));
    }
    if switches.blocked_secrets.is_empty() || (command.is_custom() && !switches.scans_custom_refs) {
        return Ok(None);
    }
    for FileVersion { path, blob } in new_versions(git, tip, known)? {
        let content =
            blob.and_then(|blob| git.text(&["cat-file", "blob", &blob]).ok()).unwrap_or_default();
        if switches.blocked_secrets.iter().any(|secret| content.contains(secret)) {
            return Ok(Some(format!(
                "- GITHUB PUSH PROTECTION\n  - Push cannot contain secrets\n    path: {path}"
            )));
        }
    }
    Ok(None)
}

fn needs_signatures(switches: &Switches, name: &str) -> bool {
    name.starts_with("refs/heads/")
        && switches.signed_branch_suffixes.iter().any(|suffix| name.ends_with(suffix))
}

fn has_unsigned_commit(git: &Git, tip: &str, known: &str) -> Result<bool, Error> {
    let commits = git.text(&["rev-list", "--header", tip, "--not", known])?;
    Ok(commits.split_terminator('\0').any(|commit| !commit.contains("\ngpgsig ")))
}

/// The message for a file that is too large, or for pointers to LFS objects that were never uploaded.
fn bad_file(
    git: &Git,
    switches: &Switches,
    versions: &[FileVersion],
) -> Result<Option<String>, Error> {
    if switches.max_file_size.is_none() && !switches.require_lfs_objects {
        return Ok(None);
    }
    let files: Vec<_> = versions
        .iter()
        .filter_map(|version| Some((&version.path, version.blob.as_ref()?)))
        .collect();
    let queries: String = files.iter().map(|(_, blob)| format!("{blob}\n")).collect();
    let sizes = git.text_from(&["cat-file", "--batch-check=%(objectsize)"], &queries)?;
    let megabytes = |bytes: u64| format!("{:.2} MB", bytes as f64 / f64::from(1 << 20));
    let mut unknown = Vec::new();
    for ((path, blob), size) in files.into_iter().zip(sizes.lines()) {
        // A submodule's commit is not here, and has no size.
        let Ok(size) = size.parse() else { continue };
        if let Some(limit) = switches.max_file_size.filter(|limit| size > *limit) {
            let (size, limit) = (megabytes(size), megabytes(limit));
            return Ok(Some(format!(
                "error: File {path} is {size}; this exceeds GitHub's file size limit of {limit}\n\
                 error: GH001: Large files detected."
            )));
        }
        if switches.require_lfs_objects && size < MAX_POINTER_SIZE {
            let pointer = git.text(&["cat-file", "-p", blob])?;
            let oid =
                pointer.strip_prefix("version https://git-lfs.github.com/spec/v1\noid sha256:");
            let oid = oid.and_then(|rest| rest.lines().next());
            unknown.extend(
                oid.filter(|oid| !git.dir().join("lfs").join(oid).exists()).map(String::from),
            );
        }
    }
    let (count, list) = (unknown.len(), unknown.join("\n    "));
    Ok((count > 0).then(|| format!("error: GH008: Your push referenced at least {count} unknown Git LFS objects:\n    {list}")))
}

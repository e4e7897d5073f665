//! Files that are install hooks as a whole.

use gix::bstr::ByteSlice;

use super::{evidence::Evidence, formats, paths};
use crate::signs::{Basis, Content, Hit, Sign, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    BuildScript,
    SetupScript,
    PathFile,
    /// Any change counts. The text says who runs the file, and when.
    Other(&'static str),
}

pub(super) fn hit(
    code: Code,
    path: &str,
    old: Option<&Content>,
    new: &Content,
    tree: &dyn Tree,
) -> Option<Hit> {
    let (folder, bytes) = (paths::split(path).0, new.as_ref().map(|bytes| bytes.as_slice()));
    let runs = match code {
        Code::BuildScript if old.is_none() && cargo_runs_build_rs(tree, folder) => {
            "Cargo runs it on build"
        }
        Code::SetupScript if old.is_none() && !is_module(tree, folder, bytes.ok()) => {
            "pip runs it on install"
        }
        Code::PathFile if !bytes.is_ok_and(is_checkpoint) => {
            "Python reads it, and runs its imports, at every start once it is installed"
        }
        Code::Other(runs) => runs,
        _ => return None,
    };
    let bytes = match bytes {
        Ok(bytes) => bytes,
        Err(why) => {
            return Some(Hit::unreadable(
                Sign::InstallHook,
                path,
                why,
                old.is_some_and(Result::is_err),
            ));
        }
    };
    let old_bytes = old.and_then(|old| old.as_ref().ok());
    if old_bytes.is_some_and(|old| lines(old).eq(lines(bytes))) {
        return None;
    }
    let sentence =
        format!("{path} {}: {runs}.", if old.is_none() { "is new" } else { "has changed" });
    let mut hit = Hit::new(Sign::InstallHook, Basis::File, sentence);
    if let Ok(text) = formats::text(bytes, formats::MANIFEST_MIB) {
        let mut before = lines(old_bytes.map_or(&[], |old| old));
        let changed = text.lines().find(|line| before.next() != Some(line.as_bytes()));
        let offset = changed.and_then(|line| super::syntax::offset_in(text, line));
        hit.lines.extend(offset.map(|offset| Evidence::new(path, text).line_at(offset)));
    }
    Some(hit)
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).lines()
}

/// Whether the folder has a `Cargo.toml` that does not turn `build.rs` off or name another script.
fn cargo_runs_build_rs(tree: &dyn Tree, folder: &str) -> bool {
    let Some(path) = paths::find(tree, folder, "Cargo.toml") else { return false };
    let Some(Ok(bytes)) = tree.read(&path) else { return true };
    let manifest =
        formats::text(&bytes, formats::MANIFEST_MIB).and_then(super::syntax::toml::parse);
    !manifest.is_ok_and(|manifest| manifest.at("package.build").text() == Some("false"))
}

/// Whether a `setup.py` is an ordinary module of a Python package, and not a project's script.
fn is_module(tree: &dyn Tree, folder: &str, bytes: Option<&[u8]>) -> bool {
    let has = |name| paths::find(tree, folder, name).is_some();
    let builds = |bytes: &[u8]| bytes.contains_str("setuptools") || bytes.contains_str("distutils");
    !folder.is_empty()
        && has("__init__.py")
        && !has("pyproject.toml")
        && !has("setup.cfg")
        && !bytes.is_none_or(builds)
}

/// PyTorch saves models as `*.pth` too. Python runs only lines that start with `import`.
fn is_checkpoint(bytes: &[u8]) -> bool {
    let is_data = bytes.contains(&0) || bytes.starts_with(b"version https://git-lfs.");
    is_data && !bytes.contains_str("import ") && !bytes.contains_str("import\t")
}

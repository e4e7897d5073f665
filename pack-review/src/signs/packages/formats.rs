//! Which files are read, by which reader, and for which signs.

use super::{cargo, code::Code, go, model::Model, npm, paths, python, syntax::Outcome};
use crate::signs::{
    Sign::{self, InstallHook, NewPackage, PackageSource},
    Tree,
};

pub(super) const MANIFEST_MIB: usize = 1;
const LOCK_MIB: usize = 32;

const ALL: &[Sign] = &[InstallHook, PackageSource, NewPackage];
const PACKAGES: &[Sign] = &[PackageSource, NewPackage];
pub(super) const SETTINGS: &[Sign] = &[InstallHook, PackageSource];
const SOURCES: &[Sign] = &[PackageSource];

type Reader = fn(&str, &mut Model) -> Outcome;

#[derive(Clone, Copy)]
pub(super) struct Format {
    pub signs: &'static [Sign],
    pub is_lock_file: bool,
    max_mib: usize,
    /// `None` for a binary format.
    reader: Option<Reader>,
}

pub(super) fn of(path: &str) -> Option<Format> {
    let manifest = |signs, reader: Reader| Format {
        signs,
        is_lock_file: false,
        max_mib: MANIFEST_MIB,
        reader: Some(reader),
    };
    let lock = |signs, reader: Reader| Format {
        signs,
        is_lock_file: true,
        max_mib: LOCK_MIB,
        reader: Some(reader),
    };
    let path = path.to_ascii_lowercase();
    let (folder, name) = paths::split(&path);
    let parent = paths::split(folder).1;
    Some(match name {
        "package.json" => manifest(ALL, npm::manifest::read),
        "pnpm-workspace.yaml" => manifest(ALL, npm::manifest::read_pnpm_workspace),
        ".npmrc" => manifest(SETTINGS, npm::settings::read_npmrc),
        ".yarnrc" => manifest(SETTINGS, npm::settings::read_yarnrc),
        ".yarnrc.yml" => manifest(SETTINGS, npm::settings::read_yarnrc_yml),
        "bunfig.toml" => manifest(SETTINGS, npm::settings::read_bunfig),
        "package-lock.json" | "npm-shrinkwrap.json" => lock(ALL, npm::package_lock::read),
        "pnpm-lock.yaml" => lock(ALL, npm::pnpm_lock::read),
        "yarn.lock" => lock(PACKAGES, npm::yarn_lock::read),
        "bun.lock" => lock(ALL, npm::bun_lock::read),
        "bun.lockb" => Format { signs: ALL, is_lock_file: false, max_mib: LOCK_MIB, reader: None },
        "cargo.toml" => manifest(ALL, cargo::read_manifest),
        "config" | "config.toml" if parent == ".cargo" => manifest(SETTINGS, cargo::read_config),
        "cargo.lock" => lock(PACKAGES, cargo::read_lock),
        "pyproject.toml" => manifest(ALL, python::project::read),
        "uv.toml" => manifest(SOURCES, python::project::read_uv_toml),
        "pip.conf" | "pip.ini" => manifest(SOURCES, python::pip::read_conf),
        "uv.lock" => lock(PACKAGES, python::locks::read_uv),
        "poetry.lock" => lock(PACKAGES, python::locks::read_poetry),
        "go.mod" => manifest(PACKAGES, go::read_mod),
        "go.work" => manifest(SOURCES, go::read_mod),
        "go.sum" | "go.work.sum" => lock(PACKAGES, go::read_sum),
        _ if is_requirements(&path) => {
            Format { is_lock_file: false, ..lock(PACKAGES, python::pip::read_requirements) }
        }
        _ => return None,
    })
}

pub(super) fn is_requirements(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let (folder, name) = paths::split(&path);
    let parent = paths::split(folder).1;
    let Some((stem, "txt" | "in" | "pip")) = name.rsplit_once('.') else { return false };
    let words = ["requirements", "constraints"];
    words.iter().any(|word| stem.contains(word) || (parent == *word && stem != "readme"))
}

pub(super) fn code_of(path: &str) -> Option<Code> {
    let path = format!("/{}", path.to_ascii_lowercase());
    let name = paths::split(&path).1;
    Some(match name {
        "build.rs" => Code::BuildScript,
        "setup.py" => Code::SetupScript,
        "binding.gyp" => Code::Other("npm runs node-gyp with it on install"),
        "sitecustomize.py" | "usercustomize.py" => {
            Code::Other("Python runs it at every start once it is on the module path")
        }
        _ if name.ends_with(".pth") => Code::PathFile,
        _ if name.starts_with(".pnpmfile.") || name == "pnpmfile.js" => {
            Code::Other("pnpm runs it on install")
        }
        _ if name.ends_with("js")
            && (path.contains("/.yarn/releases/") || path.contains("/.yarn/plugins/")) =>
        {
            Code::Other("Yarn runs it at every start")
        }
        _ => return None,
    })
}

/// The errors complete "It …".
pub(super) fn text(bytes: &[u8], max_mib: usize) -> Result<&str, String> {
    if bytes.len() > max_mib << 20 {
        return Err(format!("is larger than {max_mib} MiB"));
    }
    let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}'))
}

impl Format {
    /// The text that the offsets of a model refer to.
    pub fn text<'a>(&self, bytes: &'a [u8]) -> Result<&'a str, String> {
        text(bytes, self.max_mib)
    }

    pub fn read<'a>(
        &self,
        path: &'a str,
        bytes: &[u8],
        tree: Option<&'a dyn Tree>,
    ) -> Result<Model<'a>, String> {
        let reader = self.reader.ok_or("is in a binary format")?;
        let text = self.text(bytes)?;
        // Following a lock file's links could cost a request, and the file would be parsed again.
        let mut model = Model::new(path, tree.filter(|_| !self.is_lock_file));
        if !text.trim().is_empty() {
            reader(text, &mut model).map_err(|why| super::source::redacted(&why))?;
        }
        if model.is_full() {
            return Err("has too many dependencies or settings".to_owned());
        }
        model.lock.finish()?;
        Ok(model)
    }
}

//! Finds `package.json` files: the one for a folder, and those of a workspace's members.

use std::rc::Rc;

use serde_json::Value as Json;

use super::{
    Role, Walk,
    address::{below, join, parent},
    paths::File,
};
use crate::signs::{
    FileKind,
    ci::{files::Source, text::is_known},
};

const MAX_MANIFEST_SIZE: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Package {
    pub file: File,
    pub source: Rc<Source>,
    pub manifest: Rc<Json>,
}

impl Package {
    pub fn folder(&self) -> &str {
        parent(&self.file.named)
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    pub fn script_names(&self) -> impl Iterator<Item = &String> {
        self.manifest["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys())
    }

    pub fn line_of_script(&self, name: &str) -> usize {
        let text = &self.source.text;
        let scripts = text.find("\"scripts\"").unwrap_or(0);
        let key = text[scripts..].find(&format!("\"{name}\":")).unwrap_or(0);
        self.source.line_at(scripts + key)
    }
}

impl Walk<'_> {
    fn package(&self, file: File) -> Option<Package> {
        let source = self.read(&file)?;
        let manifest = self.files.parsed.packages.get(&file.path, || {
            let parsed = match source.text.len() {
                ..=MAX_MANIFEST_SIZE => {
                    serde_json::from_str(&source.text).map_err(|_| "is not valid JSON")
                }
                _ => Err("is larger than 1 MiB"),
            };
            self.files.or_unreadable(&file.path, parsed).map(Rc::new)
        })?;
        Some(Package { file, source, manifest })
    }

    /// The package that a command in `folder` works on. Its manifest is in reach, like one that
    /// would be nearer.
    pub(super) fn nearest_package(&mut self, folder: &str, role: Role) -> Option<Package> {
        self.reach_word(folder, "package.json", role);
        let file = self.locate(&join(self.nearest(folder, "package.json")?, "package.json"))?;
        self.record(&file, role);
        self.package(file)
    }

    /// The top package of the workspace that `package` is in, and the patterns of its members.
    pub(super) fn workspace(&self, package: &Package) -> (Package, Vec<String>) {
        let upwards = std::iter::successors(Some(package.folder()), |it| {
            self.nearest(parent(it), "package.json")
        });
        let packages =
            upwards.filter_map(|it| self.package(self.locate(&join(it, "package.json"))?));
        let mut workspaces = packages.map(|top| (self.member_patterns(&top), top));
        let has_package = |(patterns, top): &(Vec<String>, Package)| match below(
            package.folder(),
            top.folder(),
        ) {
            Some("") => !patterns.is_empty(),
            path => patterns
                .iter()
                .any(|it| path.zip(self.glob(it)).is_some_and(|(path, glob)| glob.is_match(path))),
        };
        workspaces
            .find(has_package)
            .map_or((package.clone(), Vec::new()), |(patterns, top)| (top, patterns))
    }

    fn member_patterns(&self, top: &Package) -> Vec<String> {
        let listed = &top.manifest["workspaces"];
        let listed = listed.as_array().or(listed["packages"].as_array()).into_iter().flatten();
        let pnpm = self.locate(&join(top.folder(), "pnpm-workspace.yaml"));
        let pnpm = pnpm
            .filter(|it| it.kind == Some(FileKind::File))
            .and_then(|it| self.files.yaml(&it.path));
        let of_pnpm = pnpm.iter().filter_map(|it| it.get("packages")).flat_map(|it| it.texts());
        let patterns =
            listed.filter_map(Json::as_str).chain(of_pnpm).take_while(|it| self.spend(it.len()));
        patterns.map(|it| it.trim_start_matches("./").trim_end_matches('/').to_owned()).collect()
    }

    pub(super) fn members(&self, top: &Package, patterns: &[String]) -> Vec<Package> {
        let key = format!("{} {} {}", top.file.code as u8, top.file.path, top.file.named);
        let members = self.files.parsed.members.get(&key, || self.find_members(top, patterns));
        members.into_iter().take_while(|_| self.spend(0)).collect()
    }

    fn find_members(&self, top: &Package, patterns: &[String]) -> Vec<Package> {
        let (excluded, included): (Vec<_>, Vec<_>) =
            patterns.iter().partition(|it| it.starts_with('!'));
        let excluded = Vec::from_iter(excluded.iter().filter_map(|it| self.glob(&it[1..])));
        let files = included
            .iter()
            .flat_map(|it| self.matching(&join(top.folder(), &format!("./{it}/package.json"))));
        let is_kept = |file: &File| {
            let path = below(&file.named, top.folder()).unwrap_or_default();
            self.spend(excluded.len() * 16)
                && !excluded.iter().any(|it| it.is_match(path) || it.is_match(parent(path)))
        };
        files.filter(is_kept).filter_map(|file| self.package(file)).collect()
    }

    /// The members of the workspace that the filters select. One that is not understood selects all.
    pub(super) fn selected(&self, package: &Package, filters: &[&str]) -> Vec<Package> {
        let (top, patterns) = self.workspace(package);
        let selects = |filter: &str, member: &Package| {
            let name = member.manifest["name"].as_str().unwrap_or_default();
            let path = below(member.folder(), top.folder()).unwrap_or_default();
            let filter = filter.trim_start_matches("./").trim_end_matches('/');
            let is_plain = is_known(filter)
                && !filter.contains(['!', '[', '{', '^'])
                && !filter.contains("...");
            let fits =
                |it: &str| it == filter || self.glob(filter).is_some_and(|glob| glob.is_match(it));
            !is_plain
                || below(path, filter).is_some()
                || [name, super::file_name(name), path].into_iter().any(fits)
        };
        let mut members = self.members(&top, &patterns);
        members.retain(|member| {
            filters.is_empty() || filters.iter().any(|it| self.spend(0) && selects(it, member))
        });
        members
    }
}

//! From a word of a command to the repository's files: checkouts, symbolic links and patterns.

use std::rc::Rc;

use globset::{GlobBuilder, GlobMatcher};

use super::{
    Reached, Role, Walk,
    actions::OWN_COMMIT,
    address::{below, child, file_name, is_pattern, join, parent},
};
use crate::signs::{
    FileKind,
    ci::{
        context::WORKSPACE,
        files::Source,
        text::{UNKNOWNS, is_known, shown},
    },
};

/// Linux's own limits.
const MAX_LINKS: usize = 40;
const MAX_ADDRESS: usize = 4096;
/// What compiling one pattern costs, as bytes of text.
const PATTERN_COST: usize = 16 << 10;
const LEAVES: &str = "is a symbolic link that leaves the repository";

/// Whose code a checkout has. Where one folder gets several, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Code {
    OtherRepository,
    /// This repository, at a commit that the agent cannot change.
    Base,
    Head,
}

pub(super) struct Checkout {
    pub address: String,
    pub code: Code,
}

/// A path of the repository, which need not exist.
#[derive(Clone)]
pub(super) struct File {
    /// With symbolic links resolved, like `address`.
    pub path: String,
    pub address: String,
    pub kind: Option<FileKind>,
    /// The address before symbolic links were resolved.
    pub named: String,
    pub code: Code,
    /// The symbolic links on the way.
    links: Vec<String>,
}

impl Walk<'_> {
    pub(super) fn check_out(&mut self, address: &str, code: Code) {
        self.reach.has_head |= code == Code::Head;
        if self.spend(self.checkouts.len() * 4096) {
            self.checkouts.push(Checkout { address: address.to_owned(), code });
        }
    }

    /// The checkout that an address is in, and the path in it.
    pub(super) fn checkout_of<'p>(&self, address: &'p str) -> Option<(&Checkout, &'p str)> {
        let around =
            self.checkouts.iter().filter_map(|it| Some((it, below(address, &it.address)?)));
        around.max_by_key(|(checkout, _)| (checkout.address.len(), checkout.code))
    }

    /// The checkouts of the agent's code that steps have made.
    fn heads(&self) -> impl Iterator<Item = &Checkout> {
        self.checkouts.iter().filter(|it| it.code == Code::Head && it.address != OWN_COMMIT)
    }

    pub(super) fn may_hold_head(&self, folder: &str) -> bool {
        self.heads().any(|it| !is_known(folder) || below(&it.address, folder).is_some())
            || self.checkout_of(folder).is_some_and(|(checkout, _)| checkout.code == Code::Head)
    }

    /// What is at an address, if that is in this repository.
    pub(super) fn locate(&self, address: &str) -> Option<File> {
        let (checkout, path) = self.checkout_of(address)?;
        if checkout.code == Code::OtherRepository || path.len() > MAX_ADDRESS {
            return None;
        }
        let mut ahead = Vec::from_iter(path.rsplit('/').map(str::to_owned));
        let (mut path, mut kind, mut links) = (String::new(), Some(FileKind::Folder), Vec::new());
        while let Some(name) = ahead.pop().filter(|_| kind != Some(FileKind::Submodule)) {
            match name.as_str() {
                "" | "." => continue,
                ".." if path.is_empty() => return self.dead_end(checkout, links, LEAVES),
                ".." => path.truncate(parent(&path).len()),
                _ => path = child(&path, &name),
            }
            self.spend(path.len()).then_some(())?;
            kind =
                if path.is_empty() { Some(FileKind::Folder) } else { self.files.tree.kind(&path) };
            if kind == Some(FileKind::Link) {
                let target = self.files.source(&path);
                links.push(path.clone());
                match target {
                    None => break,
                    Some(target) if target.text.starts_with('/') => {
                        return self.dead_end(checkout, links, LEAVES);
                    }
                    Some(target) if links.len() > MAX_LINKS || target.text.len() > MAX_ADDRESS => {
                        return self.dead_end(checkout, links, "is a symbolic link without end");
                    }
                    Some(target) => ahead.extend(target.text.rsplit('/').map(str::to_owned)),
                }
                path.truncate(parent(&path).len());
                kind = Some(FileKind::Folder);
            }
        }
        let (named, address) = (address.to_owned(), join(&checkout.address, &format!("./{path}")));
        Some(File { path, address, kind, named, code: checkout.code, links })
    }

    /// The last of the links, which cannot be followed.
    fn dead_end(&self, checkout: &Checkout, mut links: Vec<String>, why: &str) -> Option<File> {
        let path = links.pop()?;
        self.files.mark_unreadable(&path, why);
        let (address, code) = (join(&checkout.address, &path), checkout.code);
        Some(File {
            path,
            named: address.clone(),
            address,
            kind: Some(FileKind::Link),
            code,
            links,
        })
    }

    pub(super) fn is(&self, address: &str, kind: FileKind) -> bool {
        self.locate(address).is_some_and(|file| file.kind == Some(kind))
    }

    /// What is at an address, or all that matches it if it is a pattern.
    pub(super) fn matching(&self, address: &str) -> Vec<File> {
        let exact = self.locate(address);
        if !is_pattern(address) || exact.as_ref().is_some_and(|file| file.kind.is_some()) {
            return Vec::from_iter(exact);
        }
        let Some((checkout, pattern)) = self.checkout_of(address) else { return Vec::new() };
        let mut found = vec![checkout.address.clone()];
        for name in pattern.split('/').take_while(|_| self.spend(0)) {
            found = match name {
                "**" => self.with_folders_below(found),
                _ if is_pattern(name) => {
                    let glob = self.glob(name);
                    let all = found.iter().flat_map(|folder| self.children(folder));
                    let fits = |it: &String| {
                        glob.as_ref().is_some_and(|glob| glob.is_match(file_name(it)))
                    };
                    all.map(|(address, _)| address).filter(fits).collect()
                }
                _ => found.iter().map(|folder| child(folder, name)).collect(),
            };
        }
        found.iter().filter_map(|it| self.locate(it)).filter(|it| it.kind.is_some()).collect()
    }

    fn children(&self, address: &str) -> Vec<(String, FileKind)> {
        let folder = self.locate(address).filter(|it| it.kind == Some(FileKind::Folder));
        let listed = folder.map(|folder| self.files.tree.list(&folder.path)).unwrap_or_default();
        let affordable = listed.into_iter().take_while(|_| self.spend(0));
        affordable.map(|(name, kind)| (child(address, &name), kind)).collect()
    }

    fn with_folders_below(&self, mut folders: Vec<String>) -> Vec<String> {
        let mut next = 0;
        while let Some(folder) = folders.get(next) {
            let inner = self.children(folder).into_iter().filter(|it| it.1 == FileKind::Folder);
            folders.extend(inner.map(|it| it.0).filter(|it| file_name(it) != "node_modules"));
            next += 1;
        }
        folders
    }

    /// An unknown part of the pattern matches like `*`.
    pub(super) fn glob(&self, pattern: &str) -> Option<GlobMatcher> {
        let pattern = shown(pattern);
        self.spend(0).then_some(())?;
        self.files.parsed.globs.get(&pattern, || {
            let is_small = pattern.len() <= 256 && pattern.matches('{').count() <= 8;
            is_small.then(|| self.spend(PATTERN_COST))?;
            let mut glob = GlobBuilder::new(&pattern);
            let glob = glob.literal_separator(true).case_insensitive(true).build();
            Some(glob.ok()?.compile_matcher())
        })
    }

    /// Puts the files that `word` names in reach, and returns them.
    pub(super) fn reach_word(&mut self, folder: &str, word: &str, role: Role) -> Vec<File> {
        let address = join(folder, word);
        if address.starts_with(UNKNOWNS) {
            return self
                .guess(&address)
                .inspect(|file| self.record(file, role))
                .into_iter()
                .collect();
        }
        let Some((checkout, path)) = self.checkout_of(&address) else {
            if word.starts_with("..")
                && self.checkout_of(folder).is_some_and(|(it, _)| it.code == Code::Head)
                && below(&address, WORKSPACE).is_none()
            {
                self.cannot_read(&format!(
                    "names {}, which is outside the repository",
                    shown(word)
                ));
            }
            return Vec::new();
        };
        if is_pattern(path)
            && path.chars().all(|it| matches!(it, '/' | '.') || UNKNOWNS.contains(&it))
        {
            return Vec::new();
        }
        if checkout.code == Code::Head && is_pattern(path) && !self.is(&address, FileKind::File) {
            let pattern = self.glob(path);
            if pattern.is_none() {
                return Vec::new();
            }
            let reached = Reached { role, link: self.next_link(path), exists: false, pattern };
            self.reach.files.entry(shown(path)).or_insert(reached);
        }
        let mut files = self.matching(&address);
        files.retain(|file| file.kind != Some(FileKind::Folder));
        files.iter().for_each(|file| self.record(file, role));
        files
    }

    /// An unknown folder may be the one of the script being read, or the top one.
    fn guess(&self, address: &str) -> Option<File> {
        let rest = address.split_once('/').map(|(_, rest)| rest).filter(|it| is_known(it))?;
        let top = &self.heads().next()?.address;
        let folders = [join(top, parent(&self.place.source.path)), top.clone()];
        let mut files = folders.iter().filter_map(|folder| self.locate(&join(folder, rest)));
        files.find(|file| file.kind == Some(FileKind::File))
    }

    /// Puts the first of `names` that exists in reach, and returns it. The names before it are in
    /// reach too, since a file of such a name would be taken instead.
    pub(super) fn reach_first(&mut self, folder: &str, names: &[impl AsRef<str>]) -> Option<File> {
        names.iter().find_map(|name| {
            let file = self.locate(&join(folder, name.as_ref()))?;
            self.record(&file, Role::Runs);
            (file.kind == Some(FileKind::File)).then_some(file)
        })
    }

    pub(super) fn record(&mut self, file: &File, role: Role) {
        if file.code != Code::Head || file.kind == Some(FileKind::Folder) || !is_known(&file.path) {
            return;
        }
        let outer = self.link.clone();
        let links = file.links.iter().map(|path| (path.as_str(), true));
        let in_submodule =
            (file.kind == Some(FileKind::Submodule)).then_some((".gitmodules", true));
        for (path, exists) in links.chain([(&*file.path, file.kind.is_some())]).chain(in_submodule)
        {
            if !self.reach.files.contains_key(path) {
                let link = self.next_link(path);
                self.link = Some(link.clone());
                self.reach
                    .files
                    .insert(path.to_owned(), Reached { role, link, exists, pattern: None });
            }
        }
        self.link = outer;
    }

    /// A file's text. The base's files matter only once the agent's code is there for them to run.
    pub(super) fn read(&self, file: &File) -> Option<Rc<Source>> {
        let matters = file.kind == Some(FileKind::File) && self.reach.has_head;
        matters.then(|| self.files.source(&file.path)).flatten()
    }
}

//! Follows a JavaScript, Python or Ruby script to the files that it imports and the commands that
//! it starts, where it spells them out.
//!
//! A script's helpers are followed to the end. A file of the project proper that it imports is in
//! reach too, and what that file imports counts as running the project.

use std::rc::Rc;

use super::{
    Place, Role, Walk,
    address::{below, extension, join, parent},
    command::Command,
    mentions::{Kind, Mention, mentions},
    paths::File,
    programs::{Language, language_of},
    shell::Dialect,
};
use crate::signs::{
    FileKind,
    ci::text::{UNKNOWN, is_among, is_known},
};

/// A script with more helpers than this is a project of its own.
const MAX_HELPERS: usize = 100;
const TOOL_FOLDERS: &str =
    ".github .gitea .forgejo .ci ci scripts script tools tool tooling hack bin dev tasks";
const SOURCE_FOLDERS: &str = "src lib app";

/// The script that a command started, whose imports are being followed.
struct Entry<'a> {
    language: Language,
    command: Command<'a>,
    /// The address of the folder that the script is in.
    folder: String,
    /// The path of that folder, unless the script is a part of the project proper.
    home: Option<String>,
    followed: Vec<String>,
}

pub(super) fn is_among_tools(path: &str) -> bool {
    parent(path).split('/').any(|folder| is_among(folder, TOOL_FOLDERS))
}

impl Entry<'_> {
    fn has_helper(&self, path: &str) -> bool {
        let is_at_home = |home: &String| {
            parent(path) == home || (!home.is_empty() && below(path, home).is_some())
        };
        self.followed.len() < MAX_HELPERS
            && (is_among_tools(path) || self.home.as_ref().is_some_and(is_at_home))
    }
}

impl Walk<'_> {
    pub(super) fn program_file(&mut self, file: &File, language: Language, command: Command) {
        let folder = parent(&file.address).to_owned();
        let is_project = parent(&file.path).split('/').any(|it| is_among(it, SOURCE_FOLDERS))
            || (language == Language::Python
                && self.is(&join(&folder, "__init__.py"), FileKind::File));
        let home = (!is_project).then(|| parent(&file.path).to_owned());
        let followed = vec![file.path.clone()];
        let mut entry = Entry { language, command, folder: folder.clone(), home, followed };
        let source = self.place.source.clone();
        self.follow_mentions(&source.text, &folder, &mut entry);
    }

    pub(super) fn inline_program(&mut self, text: &str, language: Language, command: Command) {
        let (folder, home) = (command.folder.to_owned(), Some(String::new()));
        let mut entry = Entry { language, command, folder, home, followed: Vec::new() };
        self.follow_mentions(text, command.folder, &mut entry);
    }

    fn mentions(&self, text: &str, language: Language) -> Rc<[Mention]> {
        if language == Language::Other || !self.spend(text.len() / 8) {
            return Rc::default();
        }
        let key = format!("{}{text}", language as u8);
        self.files.parsed.mentions.get(&key, || mentions(text, language).into())
    }

    fn follow_mentions(&mut self, text: &str, folder: &str, entry: &mut Entry) {
        let first_line = self.place.number;
        for mention in self.mentions(text, entry.language).iter() {
            self.place.number = first_line + mention.line;
            match &mention.kind {
                _ if !self.spend(0) => break,
                Kind::Process(texts) => self.process(texts, folder, entry.command),
                Kind::Import(module, names) => {
                    for file in self.imported(module, names, folder, entry) {
                        self.follow_import(&file, entry);
                    }
                }
            }
        }
        self.place.number = first_line;
    }

    fn follow_import(&mut self, file: &File, entry: &mut Entry) {
        if entry.followed.contains(&file.path) || extension(&file.path) == "json" {
            return;
        }
        if !entry.has_helper(&file.path) {
            return self.runs_project(&file.address, &file.path);
        }
        entry.followed.push(file.path.clone());
        let Some(source) = self.read(file) else { return };
        self.enter(&file.path, entry.command.folder, |walk| {
            walk.place = Place::new(source.clone(), 1);
            walk.follow_mentions(&source.text, parent(&file.address), entry);
        });
    }

    /// Puts the files of an import in reach, and returns those that exist.
    fn imported(
        &mut self,
        module: &str,
        names: &[String],
        folder: &str,
        entry: &Entry,
    ) -> Vec<File> {
        match entry.language {
            Language::Python => self.python_import(module, names, folder, entry),
            Language::Ruby => {
                let name = format!("{}.rb", module.trim_end_matches(".rb"));
                self.reach_word(folder, &name, Role::Runs)
            }
            // Data is not run.
            _ if extension(module) == "json" => Vec::new(),
            _ => match module.strip_prefix(UNKNOWN) {
                Some(rest) => Vec::from_iter(
                    self.javascript_module(&format!("{}{rest}", entry.command.folder)),
                ),
                None => Vec::from_iter(self.javascript_module(&join(folder, module))),
            },
        }
    }

    /// Puts the file that Node would load for an address in reach, or the likely names of one.
    pub(super) fn javascript_module(&mut self, address: &str) -> Option<File> {
        let written = extension(address);
        let has_extension = language_of(written).is_some();
        let typed = address.strip_suffix(written).filter(|_| has_extension);
        let candidates: Vec<String> = match typed {
            Some(stem) => {
                vec![address.to_owned(), format!("{stem}{}", written.replace("js", "ts"))]
            }
            None => ["", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", "/index.js", "/index.ts"]
                .map(|ending| format!("{address}{ending}"))
                .into(),
        };
        let existing = candidates.iter().position(|it| self.is(it, FileKind::File));
        if existing.is_none() && self.is(&join(address, "package.json"), FileKind::File) {
            self.runs_project(address, "node");
            return None;
        }
        let count = existing.map_or(if has_extension { 1 } else { 3 }, |index| index + 1);
        self.reach_first("", &candidates[..count])
    }

    fn python_import(
        &mut self,
        module: &str,
        names: &[String],
        folder: &str,
        entry: &Entry,
    ) -> Vec<File> {
        let relative = module.trim_start_matches('.');
        let roots = match module.len() - relative.len() {
            0 => vec![entry.folder.clone(), entry.command.folder.to_owned()],
            dots => vec![join(folder, &format!("./{}", "../".repeat(dots - 1)))],
        };
        // Python searches the script's folder first, so a new module there would be imported.
        let (root, top) = (roots[0].clone(), relative.split('.').next().unwrap_or(relative));
        if !top.is_empty() {
            self.reach_first(&root, &[format!("{top}/__init__.py"), format!("{top}.py")]);
        }
        let mut files = Vec::new();
        for root in roots {
            files.extend(self.python_files(&root, relative));
            for name in names {
                files.extend(self.python_files(&root, &format!("{relative}.{name}")));
            }
        }
        files.iter().for_each(|file| self.record(file, Role::Runs));
        files
    }

    /// The files that importing a module runs: those of its packages, and its own.
    fn python_files(&self, root: &str, module: &str) -> Vec<File> {
        let (mut address, mut files) = (root.to_owned(), Vec::new());
        for name in module.split('.').filter(|name| !name.is_empty()) {
            address = format!("{address}/{name}");
            let both = [format!("{address}/__init__.py"), format!("{address}.py")];
            files.extend(both.iter().filter_map(|it| self.locate(it)).find(|it| it.kind.is_some()));
            if !self.is(&address, FileKind::Folder) {
                break;
            }
        }
        files
    }

    /// Follows `python -m`. The command's words are the module and its arguments.
    pub(super) fn python_module(&mut self, command: Command) {
        let module = &command.words[0];
        let files = self.python_files(command.folder, &format!("{module}.__main__"));
        for file in &files {
            self.record(file, Role::Runs);
            self.follow_file(file, Some(Language::Python), command);
        }
        if !files.is_empty() || !is_known(module) {
            return;
        }
        // The working directory comes first in Python's search, so a new file there would be run.
        self.reach_word(command.folder, &format!("{}.py", module.replace('.', "/")), Role::Runs);
        let top = module.split('.').next().unwrap_or(module);
        if module == "build"
            || self.is(&join(command.folder, &format!("src/{top}")), FileKind::Folder)
        {
            self.runs_project(command.folder, &format!("python -m {module}"));
        }
        self.command(command);
    }

    fn process(&mut self, texts: &[String], folder: &str, command: Command) {
        self.script(&texts.join(" "), Dialect::Fragment, command);
        // A path is often joined from the script's own folder and a name.
        let names = texts.iter().filter(|it| language_of(extension(it)).is_some());
        for address in names.map(|name| join(folder, name.trim_start_matches([UNKNOWN, '/']))) {
            if self.is(&address, FileKind::File) {
                self.run_file(&address, None, command.with_words(&[]));
            }
        }
    }
}

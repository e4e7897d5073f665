//! The manifests, lock files and settings that decide which packages a command installs.

use super::{
    Place, Role, Walk,
    address::{join, parent},
    command::Command,
    options::Options,
    programs::{INSTALLERS, PYTHON_PROJECT, UV_OPTIONS},
};
use crate::signs::{FileKind, ci::text::is_known};

const PIP_OPTIONS: &str = "-r --requirement --requirements -c --constraint --constraints -e \
    --editable -i --index-url --extra-index-url -f --find-links -t --target --prefix --root -p \
    --python --group --cache-dir -w --wheel-dir -d --dest";
const REQUIREMENTS: &str = "-r --requirement --requirements -c --constraint --constraints";

impl Walk<'_> {
    pub(super) fn install(&mut self, command: Command) {
        let pip = [
            "pip install|wheel|download",
            "uv pip install|sync",
            "pipx install",
            "uv tool install",
            "pip-sync",
        ];
        let listed =
            INSTALLERS.iter().find_map(|(pattern, names)| Some((command.is(pattern)?, *names)));
        let bare_bundle = (command.words == ["bundle"]).then_some((1, "Gemfile Gemfile.lock"));
        if let Some((length, names)) = listed.or(bare_bundle) {
            let options = Options::anywhere(command.arguments(), "-C --directory --working-dir");
            let folder =
                join(command.folder, options.value("-C --directory --working-dir").unwrap_or("."));
            self.enter(&command.name(length), &folder, |walk| walk.manifests(&folder, names));
        } else if let Some(length) = pip.iter().find_map(|pattern| command.is(pattern)) {
            let are_files = command.name(length).ends_with("sync");
            self.enter(&command.name(length), command.folder, |walk| {
                walk.pip(&command.words[length..], are_files, command.folder, command.folder);
            });
        } else if let Some(length) = command.is("uv sync|run|add") {
            self.enter(&command.name(length), command.folder, |walk| walk.uv(length, command));
        } else if let Some(length) = command.is("conda|mamba|micromamba env create|update") {
            let file = Options::anywhere(command.arguments(), "-f --file").value("-f --file");
            self.enter(&command.name(length), command.folder, |walk| {
                walk.reach_word(command.folder, file.unwrap_or("environment.yml"), Role::Installs);
            });
        }
    }

    /// Puts the files in reach, in the nearest folder that has the first of them.
    fn manifests(&mut self, folder: &str, names: &str) {
        let first = names.split(' ').next().unwrap_or(names);
        let folder = self.nearest(folder, first).unwrap_or(folder);
        self.reach_all(folder, names);
    }

    pub(super) fn reach_all(&mut self, folder: &str, names: &str) {
        for name in names.split_whitespace() {
            self.reach_word(folder, name, Role::Installs);
        }
    }

    /// The first of `folder` and those above it that has a file of this name.
    pub(super) fn nearest<'f>(&self, folder: &'f str, name: &str) -> Option<&'f str> {
        let upwards = std::iter::successors(Some(folder), |it| Some(parent(it)));
        let mut inside = upwards
            .take_while(|it| is_known(it) && self.checkout_of(it).is_some() && !it.is_empty());
        inside.find(|it| self.is(&join(it, name), FileKind::File))
    }

    fn uv(&mut self, length: usize, command: Command) {
        let (own, rest) = Options::leading(&command.words[length..], UV_OPTIONS);
        let options =
            Options::anywhere(&command.words[1..command.words.len() - rest.len()], UV_OPTIONS);
        for file in own.values("--with-requirements") {
            self.requirements(command.folder, file, command.folder);
        }
        let folder = join(command.folder, options.value("--directory --project").unwrap_or("."));
        // A script with its own list of packages is run outside the project.
        let script = rest.first().and_then(|it| self.locate(&join(&folder, it)));
        let has_own_packages =
            script.and_then(|it| self.read(&it)).is_some_and(|it| it.text.contains("# /// script"));
        if has_own_packages {
            self.reach_word(&folder, &format!("{}.lock", rest[0]), Role::Installs);
        } else if !own.has("--no-project --no-sync --script") {
            self.manifests(&folder, "pyproject.toml uv.toml setup.py");
            self.manifests(&folder, "uv.lock pyproject.toml");
        }
    }

    /// Follows pip's arguments, or the words of a line of a requirements file in `home`.
    fn pip(&mut self, words: &[String], are_files: bool, home: &str, folder: &str) {
        let options = Options::anywhere(words, PIP_OPTIONS);
        let files = options.operands.iter().copied().filter(|_| are_files);
        for file in files.chain(options.values(REQUIREMENTS)) {
            self.requirements(home, file, folder);
        }
        let group = options.has("--group").then_some(".");
        for package in
            options.operands.iter().copied().chain(options.values("-e --editable")).chain(group)
        {
            let path = package.split('[').next().unwrap_or(package);
            if !path.starts_with(['.', '/']) && (!path.contains('/') || path.contains(':')) {
                continue;
            }
            let address = join(folder, path);
            if self.is(&address, FileKind::Folder) {
                self.reach_all(&address, PYTHON_PROJECT);
            } else {
                self.reach_word(folder, path, Role::Installs);
            }
        }
    }

    fn requirements(&mut self, home: &str, word: &str, folder: &str) {
        for file in self.reach_word(home, word, Role::Installs) {
            let Some(source) = self.read(&file).filter(|it| self.spend(it.text.len())) else {
                continue;
            };
            self.enter(&file.path, folder, |walk| {
                for (index, line) in source.text.lines().map(str::trim).enumerate() {
                    if line.starts_with(['-', '.'])
                        && !line.starts_with("--hash")
                        && walk.spend(line.len())
                    {
                        walk.place = Place::new(source.clone(), index + 1);
                        let words = line.split_whitespace().take_while(|it| !it.starts_with('#'));
                        walk.pip(
                            &Vec::from_iter(words.map(str::to_owned)),
                            false,
                            parent(&file.address),
                            folder,
                        );
                    }
                }
            });
        }
    }
}

//! Decides what one command does with the repository's files, from its program and arguments.

use super::{
    Role, Walk,
    address::{extension, file_name, join},
    options::Options,
    programs::{self, INTERPRETERS, OWN_FILES, PROJECT_COMMANDS, WRAPPERS, Wrapper, matched},
    shell::Dialect,
    variables::Variables,
};
use crate::signs::{
    FileKind,
    ci::text::{Choices, UNKNOWN, is_among, is_known, unknown},
};

/// Commands that the shell has built in, or that only take data.
const INERT: &str = "[ test set unset export local declare readonly exit return true false : printf \
    mkdir rm cp mv ls chmod grep sed tee touch sleep wait break continue";

#[derive(Clone, Copy)]
pub(super) struct Command<'a> {
    /// The program and its arguments, expanded.
    pub words: &'a [String],
    /// The address of the working directory.
    pub folder: &'a str,
    pub variables: &'a Variables,
    pub input: &'a Stream,
}

impl<'a> Command<'a> {
    pub fn with_words(self, words: &'a [String]) -> Self {
        Self { words, ..self }
    }

    pub fn in_folder(self, folder: &'a str) -> Self {
        Self { folder, ..self }
    }

    pub fn arguments(&self) -> &'a [String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The program's name without its folder, version or Windows extension.
    pub fn program(&self) -> &'a str {
        let name = file_name(self.words.first().map_or("", String::as_str));
        let name = name
            .rsplit_once('.')
            .filter(|it| is_among(it.1, "exe cmd bat"))
            .map_or(name, |it| it.0);
        let name = name.split_once('@').map_or(name, |it| it.0);
        let unversioned =
            name.trim_end_matches(|it: char| it.is_ascii_digit() || matches!(it, '.' | UNKNOWN));
        if is_among(unversioned, "python pypy pip") { unversioned } else { name }
    }

    /// How many words name the command, if it is the one of `pattern`.
    pub fn is(&self, pattern: &str) -> Option<usize> {
        matched(pattern, self.program(), self.words)
    }

    /// The first words, as a chain shows them.
    pub fn name(&self, length: usize) -> String {
        let subcommands = self.words.iter().take(length).skip(1).map(String::as_str);
        Vec::from_iter([self.program()].into_iter().chain(subcommands)).join(" ")
    }
}

/// What a command reads or writes.
#[derive(Clone, Default)]
pub(super) enum Stream {
    #[default]
    Unknown,
    Text(Choices),
    /// The content of the files that these words name.
    Files(Vec<String>),
}

impl Stream {
    pub fn texts(&self) -> Choices {
        if let Self::Text(texts) = self { texts.clone() } else { unknown() }
    }

    /// Adds what the command writes with other values of its words.
    pub fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Text(all), Self::Text(more)) | (Self::Files(all), Self::Files(more)) => {
                all.extend(more)
            }
            (_, Self::Unknown) => {}
            (_, other) => *self = other,
        }
    }
}

impl Walk<'_> {
    /// Follows a command, and returns what it writes.
    pub(super) fn command(&mut self, command: Command) -> Stream {
        let Some(first) = command.words.first().filter(|it| !is_among(it, INERT)) else {
            return Stream::Unknown;
        };
        if let Some(output) = self.output_of(command) {
            return output;
        }
        self.nested(|walk| {
            walk.run_program_file(first, command);
            walk.known_program(command);
        });
        Stream::Unknown
    }

    /// Follows the program itself, where it is one of the repository's files.
    fn run_program_file(&mut self, program: &str, command: Command) {
        let is_installed = program.split('/').any(|it| is_among(it, "node_modules .venv venv"));
        if program.contains('/') || is_among(extension(program), "bat cmd") {
            if !is_installed || self.is(&join(command.folder, program), FileKind::File) {
                self.run_file(program, None, command);
            }
            return;
        }
        let search_paths = command.variables.get("PATH").unwrap_or_default();
        let folders = search_paths.iter().flat_map(|it| it.split(':')).filter(|it| is_known(it));
        for folder in folders.filter(|_| is_known(program)).map(|it| join(command.folder, it)) {
            if self.is(&folder, FileKind::Folder) {
                self.run_file(&format!("{folder}/{program}"), None, command);
            }
        }
    }

    fn known_program(&mut self, command: Command) {
        if let Some(length) = PROJECT_COMMANDS.iter().find_map(|it| command.is(it)) {
            self.runs_project(command.folder, &command.name(length));
        }
        for (_, names) in OWN_FILES.iter().filter(|it| command.is(it.0).is_some()) {
            self.enter(command.program(), command.folder, |walk| walk.own_files(names, command));
        }
        self.install(command);
        if let Some((wrapper, length)) =
            WRAPPERS.iter().find_map(|it| Some((it, command.is(it.command)?)))
        {
            return self.unwrap(wrapper, length, command);
        }
        match command.program() {
            "npm" | "pnpm" | "yarn" | "bun" => self.package_manager(command),
            "node" if command.words.get(1).is_some_and(|it| it == "--run") => {
                self.package_manager(command)
            }
            "run-s" | "run-p" | "npm-run-all" | "turbo" | "lerna" | "nx" => {
                self.script_runner(command)
            }
            "make" | "gmake" | "mingw32-make" => self.make(command),
            "just" => self.just(command),
            "git" | "gh" | "hub" => self.git(command),
            "concurrently" | "cross-env-shell" => {
                for script in Options::anywhere(command.arguments(), "-n -c --names").operands {
                    let script = script
                        .strip_prefix("npm:")
                        .map_or(script.to_owned(), |it| format!("run-s {it}"));
                    self.script(&script, Dialect::Fragment, command);
                }
            }
            _ => match INTERPRETERS.iter().find_map(|it| Some((it, command.is(it.command)?))) {
                Some((interpreter, length)) => self.interpret(interpreter, length, command),
                None => self.other_program(command),
            },
        }
    }

    /// Follows the files that a program looks for in its working directory and the folders above.
    fn own_files(&mut self, names: &str, command: Command) {
        for name in names.split(' ') {
            let folder = self.nearest(command.folder, name).unwrap_or(command.folder);
            for file in self.reach_word(folder, name, Role::Runs) {
                if let Some(language) = programs::language_of(extension(name)) {
                    self.follow_file(&file, Some(language), command.with_words(&[]));
                }
            }
        }
    }

    fn unwrap(&mut self, wrapper: &Wrapper, length: usize, command: Command) {
        let before = Options::anywhere(&command.words[1..length], wrapper.with_value);
        let (options, rest) = Options::leading(&command.words[length..], wrapper.with_value);
        if command.program() == "command" && options.has("-v -V") {
            return;
        }
        let mut rest = rest.get(wrapper.operands..).unwrap_or_default();
        let mut variables = command.variables.clone();
        while let Some((first, others)) = rest.split_first() {
            match first.split_once('=') {
                Some((name, value)) => {
                    variables.set(name, vec![value.to_owned()], &self.files.budget)
                }
                None if first == "--" => {}
                None => break,
            }
            rest = others;
        }
        let folder = options.value(wrapper.folder).or(before.value(wrapper.folder));
        let folder = join(command.folder, folder.unwrap_or("."));
        let mut words = rest.to_vec();
        if command.program() == "xargs" {
            let item = command.input.texts().swap_remove(0);
            let placeholder = options.value("-I").filter(|it| !it.is_empty());
            words
                .iter_mut()
                .filter(|it| Some(it.as_str()) == placeholder)
                .for_each(|it| it.clone_from(&item));
            words.push(item);
        } else if options.has("-m --module") && command.program() == "uv" {
            words.splice(0..0, ["python".to_owned(), "-m".to_owned()]);
        } else if words.first().is_some_and(|it| extension(it) == "py") {
            words.insert(0, "python".to_owned());
        }
        self.command(Command { words: &words, folder: &folder, variables: &variables, ..command });
    }
}

//! Decides what one command does with the repository's files, from its program and arguments.

use super::{
    Role, Walk,
    options::Options,
    paths::{Code, extension, file_name, join, parent},
    programs::{self, INTERPRETERS, OWN_FILES, PROJECT_COMMANDS, WRAPPERS, Wrapper, matched},
    shell::Dialect,
    variables::Variables,
};
use crate::signs::{
    FileKind,
    ci::{
        context::TEMP,
        text::{Choices, HEAD, UNKNOWN, is_among, is_known, unknown},
    },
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
            self.enter(command.program(), command.folder, |walk| {
                names
                    .split(' ')
                    .for_each(|name| drop(walk.reach_word(command.folder, name, Role::Runs)));
            });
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

    /// The arguments of any other program are data, except in these forms.
    fn other_program(&mut self, command: Command) {
        let (arguments, folder) = (command.arguments(), command.folder);
        let options = Options::anywhere(arguments, "-c --config -f -P -jar");
        let configs = options.values("-c --config").into_iter();
        for config in configs.filter(|it| programs::language_of(extension(it)).is_some()) {
            self.run_file(config, None, command.with_words(&[]));
        }
        let named = match (command.program(), options.operands.as_slice()) {
            ("awk" | "gawk", _) => options.values("-f"),
            ("cmake", _) => options.values("-P"),
            ("java", operands) => operands
                .iter()
                .copied()
                .filter(|it| extension(it) == "java")
                .chain(options.value("-jar"))
                .collect(),
            ("go", ["run", operands @ ..]) => return self.go_run(operands, command),
            ("docker" | "podman", ["run", ..]) => return self.container(command),
            _ => Vec::new(),
        };
        named.iter().for_each(|word| drop(self.reach_word(folder, word, Role::Runs)));
        // As in `mise exec -- bash tools/ship.sh` and `nix develop --command ./ship.sh`.
        let start = arguments.iter().position(|it| is_among(it, "-- --command"));
        let inner = command.with_words(start.map_or(&[][..], |index| &arguments[index + 1..]));
        let executes = arguments.first().is_some_and(|it| is_among(it, "exec x run develop shell"));
        if executes && command.program() != "cargo" {
            self.command(inner);
        }
    }

    /// A Go program among the repository's tools is a script. Any other is the project.
    fn go_run(&mut self, operands: &[&str], command: Command) {
        for file in operands.iter().take_while(|it| extension(it) == "go") {
            self.reach_word(command.folder, file, Role::Runs);
        }
        let package = operands.first().filter(|it| it.starts_with('.') && extension(it) != "go");
        let package = package.and_then(|it| self.locate(&join(command.folder, it)));
        if let Some(package) =
            package.filter(|it| super::imports::is_among_tools(&format!("{}/", it.path)))
        {
            self.reach_word(&package.address, "*.go", Role::Runs);
        }
    }

    /// A container that has the checkout mounted may run any of it.
    fn container(&mut self, command: Command) {
        let options = Options::anywhere(command.arguments(), "-v --volume");
        for (outside, inside) in
            options.values("-v --volume").iter().filter_map(|it| it.split_once(':'))
        {
            let (folder, inside) =
                (join(command.folder, outside), inside.split(':').next().unwrap_or(inside));
            if !outside.starts_with(['.', '/']) || !self.is(&folder, FileKind::Folder) {
                continue;
            }
            self.runs_project(&folder, &command.name(2));
            for word in options.operands.iter().map(|it| super::below(it, inside).unwrap_or(it)) {
                if extension(word) == "sh" && self.is(&join(&folder, word), FileKind::File) {
                    self.run_file(word, None, command.in_folder(&folder).with_words(&[]));
                }
            }
        }
    }

    /// Notes when the agent's code comes into a checkout.
    fn git(&mut self, command: Command) {
        let (options, rest) = Options::leading(command.arguments(), "-C -c");
        let names_head = rest.iter().any(|it| it.contains(HEAD) || it.contains("pull/"));
        let folder = join(command.folder, options.value("-C").unwrap_or("."));
        let rest = Vec::from_iter(rest.iter().map(String::as_str));
        let only_creates = matches!(rest[..], [_, "-b" | "-B" | "-c" | "-C", _]);
        let target = match rest[..] {
            ["pr", "checkout", ..] => ".",
            ["fetch", ..] => return self.has_fetched_head |= names_head,
            _ if only_creates || !(names_head || self.has_fetched_head) => return,
            [
                "checkout" | "switch" | "merge" | "pull" | "reset" | "rebase" | "cherry-pick"
                | "restore",
                ..,
            ] => ".",
            ["worktree", "add", ref rest @ ..] => {
                rest.iter().find(|it| !it.starts_with('-')).unwrap_or(&".")
            }
            ["clone", .., last] if names_head => {
                if last.contains(':') {
                    "."
                } else {
                    last
                }
            }
            _ => return,
        };
        let top =
            self.checkout_of(&folder).filter(|_| target == ".").map(|it| it.0.address.clone());
        self.check_out(&top.unwrap_or_else(|| join(&folder, target)), Code::Head);
    }

    /// What the commands write with which scripts work out paths.
    fn output_of(&mut self, command: Command) -> Option<Stream> {
        let operands = Options::anywhere(command.arguments(), "").operands;
        let text = match (command.words[0].as_str(), &operands[..]) {
            ("echo", _) => operands.join(" "),
            ("cat", []) => return Some(command.input.clone()),
            ("cat", files) => {
                return Some(Stream::Files(files.iter().map(|it| it.to_string()).collect()));
            }
            ("pwd", _) => command.folder.to_owned(),
            ("mktemp", _) => format!("{TEMP}/{UNKNOWN}"),
            ("dirname", [path]) if path.contains('/') => {
                parent(path.trim_end_matches('/')).to_owned()
            }
            ("dirname", [path]) if is_known(path) => ".".to_owned(),
            ("basename", [path]) => file_name(path).to_owned(),
            ("realpath" | "readlink", [path]) => {
                let address = join(command.folder, path);
                self.locate(&address).map_or(address, |file| file.address)
            }
            ("git", ["rev-parse"]) if command.words.iter().any(|it| it == "--show-toplevel") => {
                self.checkout_of(command.folder)?.0.address.clone()
            }
            ("find", [folder, ..]) => self.find(folder, command),
            _ => return None,
        };
        Some(Stream::Text(vec![text]))
    }

    /// Follows `-exec`, and returns a pattern of what is found.
    fn find(&mut self, folder: &str, command: Command) -> String {
        let name = Options::anywhere(command.arguments(), "-name -iname").value("-name -iname");
        let found = name.map_or(UNKNOWN.into(), |name| format!("{folder}/**/{name}"));
        let executed = command.words.iter().skip_while(|it| *it != "-exec").skip(1);
        let executed = executed.take_while(|it| !is_among(it, "; +")).take(64);
        let words =
            Vec::from_iter(executed.map(|it| if it == "{}" { &found } else { it }).cloned());
        self.nested(|walk| drop(walk.command(command.with_words(&words))));
        found
    }
}

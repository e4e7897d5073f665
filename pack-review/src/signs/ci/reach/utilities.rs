//! Programs that each have a rule of their own: git, containers, and those that work out paths.

use super::{
    Role, Walk,
    address::{extension, file_name, join, parent},
    command::{Command, Stream},
    options::Options,
    paths::Code,
    programs,
};
use crate::signs::{
    FileKind,
    ci::{
        context::TEMP,
        text::{HEAD, UNKNOWN, is_among, is_known},
    },
};

impl Walk<'_> {
    /// The arguments of any other program are data, except in these forms.
    pub(super) fn other_program(&mut self, command: Command) {
        let (arguments, folder) = (command.arguments(), command.folder);
        let options = Options::anywhere(arguments, "-c --config -f -P -jar");
        let configs = options.values("-c --config").into_iter();
        for config in configs.filter(|it| programs::language_of(extension(it)).is_some()) {
            self.run_file(config, None, command.with_words(&[]));
        }
        let named = match (command.program(), options.operands.as_slice()) {
            // A program whose name is unknown may be an interpreter.
            (program, [script, ..])
                if !is_known(program) && self.is(&join(folder, script), FileKind::File) =>
            {
                let language = programs::language_of(extension(script));
                return language
                    .into_iter()
                    .for_each(|it| self.run_file(script, Some(it), command));
            }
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
    pub(super) fn git(&mut self, command: Command) {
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
    pub(super) fn output_of(&mut self, command: Command) -> Option<Stream> {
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

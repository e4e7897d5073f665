//! Follows npm, pnpm, Yarn and Bun: the scripts of `package.json`, and installs.

use super::{
    Place, Role, Walk,
    address::{extension, join},
    command::Command,
    options::Options,
    programs::{INTERPRETERS, language_of},
    shell::Dialect,
    workspaces::Package,
};
use crate::signs::{
    FileKind,
    ci::text::{is_among, is_known},
};

const FOLDER_OPTIONS: &str = "--prefix -C --dir --cwd";
const OTHER_OPTIONS: &str = "--filter -F --workspace --registry --loglevel --reporter --tag --access \
    --cache --omit --include --exclude --from --package --workspace-concurrency --network-timeout";
const INSTALLS: &str =
    "install i ci clean-install add update up upgrade dedupe rebuild fetch focus";
const ON_INSTALL: &str = "preinstall install postinstall prepublish preprepare prepare postprepare";
const ON_PACK: &str = "prepack prepare postpack";
const ON_PUBLISH: &str = "prepublishOnly prepack prepare postpack publish postpublish";
/// Subcommands that run none of the package's code.
const INERT: &str = "audit cache config set get view info show ls list outdated why whoami login \
    store bin root pm init link dist-tag pkg help licenses npm prune";

/// Subcommands of the others that Yarn takes for the names of scripts.
const NOT_IN_YARN: &str = "ci i update fetch get show view ls store root pm pkg t x";

/// For each package manager, the files that decide what it installs, and the settings that it
/// also reads to run a script.
const FILES: &[(&str, &str, &str)] = &[
    ("npm", "package-lock.json npm-shrinkwrap.json", ".npmrc"),
    ("pnpm", "pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs .pnpmfile.mjs", ".npmrc"),
    ("yarn", "yarn.lock .yarn/releases/* .yarn/plugins/**/*", ".npmrc .yarnrc .yarnrc.yml"),
    ("bun", "bun.lock bun.lockb", ".npmrc bunfig.toml"),
];

/// A package manager's command, taken apart.
struct Request<'a> {
    command: Command<'a>,
    subcommand: &'a str,
    /// The words after the subcommand.
    rest: &'a [String],
    options: Options<'a>,
    /// The filters that select members of the workspace, if the command is for members.
    members: Option<Vec<&'a str>>,
    with_value: &'a str,
}

impl Walk<'_> {
    pub(super) fn package_manager(&mut self, command: Command) {
        let (manager, arguments) = (command.program(), command.arguments());
        // npm's `-w` takes a workspace's name. pnpm's takes nothing.
        let selects = if manager == "npm" { "-w --workspace" } else { "--filter -F --workspace" };
        let with_value = format!("{FOLDER_OPTIONS} {OTHER_OPTIONS} {selects}");
        let own = arguments.split(|it| it == "--").next().unwrap_or_default();
        let options = Options::anywhere(own, &with_value);
        let mut members = Some(options.values(selects)).filter(|it| {
            !it.is_empty()
                || options.has("--recursive --workspaces -ws")
                || (manager == "pnpm" && options.has("-r"))
        });
        let mut words = Options::leading(arguments, &with_value).1;
        match words {
            [first, name, rest @ ..] if first == "workspace" => {
                (members, words) = (Some(vec![name.as_str()]), rest)
            }
            [first, second, rest @ ..] if first == "workspaces" && second == "foreach" => {
                (members, words) = (Some(Vec::new()), Options::leading(rest, &with_value).1);
            }
            [first, rest @ ..] if first == "workspaces" => {
                (members, words) = (Some(Vec::new()), rest)
            }
            _ => {}
        }
        let (subcommand, rest) = match words.split_first() {
            _ if manager == "node" => ("run", words),
            Some((first, _)) if manager == "yarn" && is_among(first, NOT_IN_YARN) => ("run", words),
            Some((first, rest)) => (first.as_str(), rest),
            None if manager == "yarn" && !options.has("-v --version") => ("install", words),
            None => return,
        };
        if options.has("-g --global") || subcommand == "global" || is_among(subcommand, INERT) {
            return;
        }
        for folder in self.folders(command.folder, options.value(FOLDER_OPTIONS).unwrap_or(".")) {
            let (command, members) = (command.in_folder(&folder), members.clone());
            let options = Options::anywhere(own, &with_value);
            self.subcommand(
                &Request { command, subcommand, rest, options, members, with_value: &with_value },
                words,
            );
        }
    }

    /// `words` are the subcommand and what follows it.
    fn subcommand(&mut self, request: &Request, words: &[String]) {
        let Request { command, subcommand, rest, .. } = *request;
        let (manager, operands) = (command.program(), Options::leading(rest, request.with_value).1);
        let name = format!("{manager} {subcommand}");
        match subcommand {
            _ if is_among(subcommand, INSTALLS) => {
                self.enter(&name, command.folder, |walk| walk.install_packages(request));
            }
            "exec" | "x" | "dlx" => {
                let members = request.members.as_ref().map(|_| self.packages(request));
                let folders = members.iter().flatten().map(Package::folder);
                for folder in folders.chain(members.is_none().then_some(command.folder)) {
                    self.command(command.in_folder(folder).with_words(operands));
                }
            }
            "pack" | "publish" => self.enter(&name, command.folder, |walk| {
                walk.reach_all(command.folder, ".npmrc");
                for package in walk
                    .packages(request)
                    .iter()
                    .filter(|_| !request.options.has("--ignore-scripts"))
                {
                    walk.hooks(
                        package,
                        if subcommand == "pack" { ON_PACK } else { ON_PUBLISH },
                        command,
                    );
                }
            }),
            "test" | "build" if manager == "bun" => {}
            "run" | "run-script" => self.run_by_name(&name, operands, request),
            "t" => self.run_by_name(manager, &["test".to_owned()], request),
            _ if manager == "npm" && !is_among(subcommand, "test start stop restart version") => {}
            _ => self.run_by_name(manager, words, request),
        }
    }

    fn packages(&mut self, request: &Request) -> Vec<Package> {
        let package = self.nearest_package(request.command.folder, Role::Runs);
        match (package, &request.members) {
            (Some(package), Some(filters)) => self.selected(&package, filters),
            (package, _) => Vec::from_iter(package),
        }
    }

    /// `words` are a script's name and its arguments. Without such a script, package managers other
    /// than npm run a program or a file of that name.
    fn run_by_name(&mut self, prefix: &str, words: &[String], request: &Request) {
        let (command, Some((name, arguments))) = (request.command, words.split_first()) else {
            return;
        };
        let manager = command.program();
        let is_file = language_of(extension(name)).is_some()
            || self.is(&join(command.folder, name), FileKind::File);
        if manager == "bun" && is_file {
            let words = [&["node".to_owned()], words].concat();
            let node = INTERPRETERS
                .iter()
                .filter(|it| command.with_words(&words).is(it.command).is_some());
            return node.for_each(|node| self.interpret(node, 1, command.with_words(&words)));
        }
        let passed = arguments.splitn(2, |it| it == "--").last().unwrap_or_default();
        let passed = if manager == "npm" && passed.len() == arguments.len() { &[] } else { passed };
        let mut is_script = false;
        self.enter(&format!("{prefix} {name}"), command.folder, |walk| {
            let settings = FILES.iter().find(|it| it.0 == manager).map_or("", |it| it.2);
            for package in walk.packages(request) {
                is_script |= walk.run_scripts(&package, name, command.with_words(passed));
                walk.reach_all(package.folder(), settings);
            }
        });
        if !is_script && name == "test" {
            self.runs_project(command.folder, &format!("{prefix} test"));
        } else if !is_script && manager != "npm" {
            self.command(command.with_words(words));
        }
    }

    /// Runs the scripts that `pattern` names, each with its hooks. False if there are none.
    fn run_scripts(&mut self, package: &Package, pattern: &str, command: Command) -> bool {
        let is_pattern = !is_known(pattern) || pattern.contains(['*', '{']);
        let glob = is_pattern.then(|| self.glob(pattern)).flatten();
        let fits =
            |name: &&String| *name == pattern || glob.as_ref().is_some_and(|it| it.is_match(name));
        let names =
            Vec::from_iter(package.script_names().take_while(|_| self.spend(0)).filter(fits));
        // A member that has no such script could gain one.
        self.record(&package.file, Role::Runs);
        for name in &names {
            self.hooks(package, &format!("pre{name}"), command);
            self.run_script(package, name, command);
            self.hooks(package, &format!("post{name}"), command);
        }
        !names.is_empty()
    }

    fn hooks(&mut self, package: &Package, names: &str, command: Command) {
        self.record(&package.file, Role::Runs);
        for name in names.split(' ').filter(|name| package.script(name).is_some()) {
            self.enter(name, package.folder(), |walk| {
                walk.run_script(package, name, command.with_words(&[]))
            });
        }
    }

    /// The command's words are appended to the script.
    fn run_script(&mut self, package: &Package, name: &str, command: Command) {
        let Some(script) = package.script(name) else { return };
        if !self.spend(package.source.text.len() / 8 + command.variables.size())
            || !self.is_new((package.folder(), name, command.words, command.variables))
        {
            return;
        }
        let place = Place::new(package.source.clone(), package.line_of_script(name));
        let outer = std::mem::replace(&mut self.place, place);
        let passed = command.words.iter().map(|word| format!(" '{}'", word.replace('\'', "")));
        let script = format!("{script}{}", String::from_iter(passed));
        self.script(&script, Dialect::Fragment, command.in_folder(package.folder()));
        self.place = outer;
    }

    fn install_packages(&mut self, request: &Request) {
        let command = request.command;
        let package = self.nearest_package(command.folder, Role::Installs);
        let workspace = package.map(|package| self.workspace(&package));
        let folder = workspace.as_ref().map_or(command.folder, |(top, _)| top.folder());
        for (_, files, settings) in FILES.iter().filter(|it| it.0 == command.program()) {
            self.reach_all(folder, &format!("{files} {settings}"));
        }
        let Some((top, patterns)) = &workspace else { return };
        let members = self.members(top, patterns);
        for package in [top].into_iter().chain(&members) {
            self.record(&package.file, Role::Installs);
            if !request.options.has("--ignore-scripts") {
                self.hooks(package, ON_INSTALL, command);
            }
        }
        if !request.options.has("--ignore-scripts") {
            self.reach_word(top.folder(), "binding.gyp", Role::Runs);
        }
    }

    /// Follows a program that runs scripts by name, of this package or of all its workspace.
    pub(super) fn script_runner(&mut self, command: Command) {
        let options = Options::anywhere(command.arguments(), "--filter -F --scope -t --target");
        let is_for_members = is_among(command.program(), "turbo lerna nx");
        let names = options.operands.iter().copied().chain(options.values("-t --target"));
        for name in names.filter_map(|it| it.split(' ').next()).filter(|it| *it != "run") {
            self.enter(&format!("{} {name}", command.program()), command.folder, |walk| {
                let Some(package) = walk.nearest_package(command.folder, Role::Runs) else {
                    return;
                };
                let filters = options.values("--filter -F --scope");
                let packages =
                    if is_for_members { walk.selected(&package, &filters) } else { vec![package] };
                for package in packages {
                    walk.run_scripts(&package, name, command.with_words(&[]));
                }
            });
        }
    }
}

//! Follows a step that uses an action: a checkout, one of the repository's own, or another's.

use super::{
    Place, Role, Walk,
    address::{join, parent},
    paths::{Code, File},
    programs::{ACTIONS, COMMAND_INPUTS, Language},
    shell::Dialect,
    steps::Surroundings,
};
use crate::{
    signs::{
        FileKind,
        ci::{
            context::{Context, WORKSPACE, entries},
            jobs::local_path,
            text::{BASE, HEAD, UNKNOWN, is_among, is_known},
            value::Value,
        },
    },
    workflow::{steps::without_version, yaml::Node},
};

/// Where the runner puts the commit that is running, for `uses: $/…`.
pub(super) const OWN_COMMIT: &str = "/runner/actions";

fn action_name(step: &Node) -> String {
    without_version(step.text_of("uses").unwrap_or_default().trim()).to_lowercase()
}

pub(super) fn is_checkout(step: &Node) -> bool {
    let name = action_name(step);
    name.ends_with("/checkout") && local_path(&name).is_none()
}

fn input<'a>(step: &'a Node, name: &str) -> Option<&'a Node> {
    entries(step.get("with")).find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|it| it.1)
}

fn input_text<'a>(step: &'a Node, name: &str) -> &'a str {
    input(step, name).and_then(Node::text).unwrap_or_default()
}

impl Walk<'_> {
    pub(super) fn use_action(&mut self, step: &Node, around: &Surroundings) {
        if let Some(path) = step.text_of("uses").and_then(local_path) {
            let top = if action_name(step).starts_with('$') { OWN_COMMIT } else { WORKSPACE };
            self.local_action(&join(top, &format!("./{path}")), step, around);
        } else if is_checkout(step) {
            let code = checked_out(step, &around.context);
            for path in around.context.texts(input_text(step, "path")) {
                // A folder whose name is unknown may be any.
                let path = if is_known(&path) || code != Code::Head { &path } else { "." };
                self.check_out(&join(WORKSPACE, path), code);
            }
        } else {
            self.remote_action(step, around);
        }
    }

    fn remote_action(&mut self, step: &Node, around: &Surroundings) {
        let (name, context) = (action_name(step), &around.context);
        let name = context.platform.without_host(&name);
        let folder = ["working-directory", "working_directory", "workdir", "cwd"]
            .into_iter()
            .find_map(|key| input(step, key)?.text());
        for folder in context.texts(folder.unwrap_or(".")).iter().map(|it| join(WORKSPACE, it)) {
            let command = around.command(&folder);
            for (_, needed, script) in ACTIONS.iter().filter(|(action, ..)| *action == name) {
                if needed.is_empty() || !matches!(input_text(step, needed), "" | "false") {
                    self.script(script, Dialect::Fragment, command);
                }
            }
            for (key, value) in entries(step.get("with")) {
                let language = match (name, key.rsplit(['-', '_']).next().unwrap_or(key)) {
                    ("actions/github-script", "script") => Language::JavaScript,
                    ("changesets/action", "version") => Language::Shell,
                    (_, "args" | "entrypoint") if name.starts_with("docker://") => Language::Shell,
                    (_, last) if is_among(last, COMMAND_INPUTS) || key == "inlineScript" => {
                        Language::Shell
                    }
                    _ => continue,
                };
                self.place.number = value.line();
                for text in context.texts(value.text().unwrap_or_default()) {
                    self.run_text(&text, language, command);
                }
            }
        }
    }

    fn local_action(&mut self, folder: &str, step: &Node, around: &Surroundings) {
        self.reach.actions.extend(self.locate(folder).map(|it| it.path));
        let Some(file) = self.reach_first(folder, &["action.yml", "action.yaml"]) else {
            return self.dockerfile(folder, "Dockerfile", around);
        };
        let (Some(action), Some(source)) =
            (self.files.yaml(&file.path), self.files.source(&file.path))
        else {
            return;
        };
        let Some(runs) = action.get("runs") else { return };
        let mut inner = around.clone();
        inner.context = around.context.with_inputs(action.get("inputs"), step.get("with"));
        inner.context.set("github.action_path", vec![Value::Text(folder.to_owned())]);
        let platform = around.context.platform;
        platform
            .variables("ACTION_PATH")
            .for_each(|name| inner.set(&name, vec![folder.to_owned()]));
        inner.defaults.clear();
        self.enter(&file.path, folder, |walk| {
            walk.place = Place::new(source, 1);
            walk.steps(runs, &inner);
            for (key, value) in runs.entries() {
                let Some(name) = value.text() else { continue };
                walk.place.number = value.line();
                match key {
                    "using" if name == "go" && platform.has_go_actions => {
                        for sources in ["**/*.go", "go.mod", "go.sum"] {
                            walk.reach_word(folder, sources, Role::Runs);
                        }
                    }
                    "main" | "pre" | "post" => {
                        walk.run_file(
                            &join(folder, name),
                            Some(Language::JavaScript),
                            inner.command(WORKSPACE),
                        );
                    }
                    "image" if !name.starts_with("docker://") => {
                        walk.dockerfile(folder, name, &inner)
                    }
                    "entrypoint" | "pre-entrypoint" | "post-entrypoint" => {
                        let address = join(folder, name.trim_start_matches('/'));
                        walk.run_file(&address, None, inner.command(WORKSPACE));
                    }
                    _ => {}
                }
            }
        });
    }

    /// An action's image runs what its Dockerfile copies into it.
    fn dockerfile(&mut self, folder: &str, name: &str, around: &Surroundings) {
        let Some(file) = self.reach_first(folder, &[name]) else { return };
        let Some(source) = self.read(&file) else { return };
        self.enter(&file.path, folder, |walk| {
            for (index, line) in source.text.lines().enumerate() {
                walk.place = Place::new(source.clone(), index + 1);
                for copied in copied(line) {
                    walk.copy_into_image(
                        &join(parent(&file.address), &format!("./{copied}")),
                        around,
                    );
                }
            }
        });
    }

    fn copy_into_image(&mut self, address: &str, around: &Surroundings) {
        let folder = self.locate(address).filter(|it| it.kind == Some(FileKind::Folder));
        let files: Vec<File> = match folder {
            Some(top) if top.path.is_empty() => return self.runs_project(address, "docker build"),
            Some(_) => self.reach_word(address, "**/*", Role::Runs),
            None => self.reach_word("", address, Role::Runs),
        };
        for file in files
            .iter()
            .filter(|it| super::programs::language_of(super::extension(&it.path)).is_some())
        {
            self.follow_file(file, None, around.command(WORKSPACE));
        }
    }
}

/// The sources of a `COPY` or `ADD` instruction.
fn copied(line: &str) -> Vec<&str> {
    let mut words = line.split([' ', '\t', ',', '"', '[', ']']).filter(|word| !word.is_empty());
    let copies = words.next().is_some_and(|it| is_among(&it.to_uppercase(), "COPY ADD"));
    let mut sources =
        Vec::from_iter(words.filter(|it| !it.starts_with("--") && !it.contains("://")));
    sources.pop();
    if copies && !line.contains("--from=") { sources } else { Vec::new() }
}

/// Whose code a checkout step gives. A `ref` that cannot be decided counts as the head.
fn checked_out(step: &Node, context: &Context) -> Code {
    let is_other = |name: &String| name.contains('/') && !name.ends_with(UNKNOWN);
    let references = context.texts(input_text(step, "ref"));
    let names_head = references.iter().any(|it| it.contains(HEAD) || it.contains("pull/"));
    if context.texts(input_text(step, "repository")).iter().all(is_other) && !names_head {
        return Code::OtherRepository;
    }
    let Some(event) = &context.event else { return Code::Head };
    let is_head = |reference: &String| match reference.trim_start_matches("refs/heads/") {
        "" => event.runs_head(),
        name if name.contains(BASE) || name.starts_with("refs/tags/") => false,
        name => !is_known(name) || (event.runs_head() && event.branches.has(name, context.budget)),
    };
    if names_head || references.iter().any(is_head) { Code::Head } else { Code::Base }
}

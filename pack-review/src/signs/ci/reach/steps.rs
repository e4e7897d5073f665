//! Follows the steps of a job or a composite action.

use super::{
    Place, Reached, Role, Walk,
    actions::{OWN_COMMIT, is_checkout},
    command::{Command, Stream},
    interpreters::language_of_line,
    paths::Code,
    programs::Language,
    shell::Dialect,
    variables::Variables,
};
use crate::{
    signs::ci::{
        context::{Context, TEMP, WORKSPACE, entries},
        holds::runner_labels,
        jobs::{Job, local_path},
        text::{UNKNOWN, distinct, pairs},
        value::Value,
    },
    workflow::{steps, yaml::Node},
};

const ENV_FILE: &str = "/runner/env";
const PATH_FILE: &str = "/runner/path";

/// What a step gets from its workflow, job and action.
#[derive(Clone)]
pub(super) struct Surroundings<'a> {
    pub context: Context<'a>,
    pub variables: Variables,
    /// The `defaults.run` of the job and of the workflow.
    pub defaults: Vec<Node>,
    /// Whether the runner may be a Windows machine, and whether it may be another.
    systems: (bool, bool),
}

impl Surroundings<'_> {
    pub fn set(&mut self, name: &str, values: Vec<String>) {
        if !values.iter().all(|value| self.context.budget.spend(value.len())) {
            return;
        }
        self.context.set(&format!("env.{name}"), values.iter().cloned().map(Value::Text).collect());
        self.variables.set(name, values, self.context.budget);
    }

    fn add_env(&mut self, holder: &Node) {
        for (name, value) in entries(holder.get("env")) {
            self.set(name, self.context.texts(value.text().unwrap_or_default()));
        }
    }

    fn setting<'s>(&'s self, step: &'s Node, key: &str) -> Option<&'s str> {
        [step].into_iter().chain(&self.defaults).find_map(|it| it.text_of(key))
    }

    /// A command without words, for a script that starts in `folder`.
    pub fn command<'s>(&'s self, folder: &'s str) -> Command<'s> {
        Command { words: &[], folder, variables: &self.variables, input: &Stream::Unknown }
    }
}

impl Walk<'_> {
    pub(super) fn job(&mut self, job: &Job, start: &Context) {
        let runs_head = start.event.as_ref().is_none_or(|event| event.runs_head());
        self.reach.has_head = runs_head;
        for definition in job.definitions() {
            let Some(source) = self.files.source(&definition.path) else { return };
            let uses = definition.job.get("uses");
            self.place = Place::new(source, uses.map_or(1, Node::line));
            // On the other events, a called workflow is read from the default branch.
            if let Some(path) = uses.and_then(Node::text).and_then(local_path) {
                let (link, exists) = (self.next_link(path), self.files.tree.kind(path).is_some());
                self.link = Some(link.clone());
                let reached = Reached { role: Role::Runs, link, exists, pattern: None };
                self.reach.files.extend(runs_head.then(|| (path.to_owned(), reached)));
            }
        }
        let (workflow, job) = (&job.definition.workflow, &job.definition.job);
        if job.get("uses").is_some_and(|uses| uses.text().and_then(local_path).is_none())
            && runs_head
        {
            // Another repository's workflow cannot be read here, and may check out and run anything.
            self.reach.project =
                job.text_of("uses").map(|uses| self.next_link(steps::without_version(uses)));
        }
        let code = if runs_head { Code::Head } else { Code::Base };
        self.check_out(OWN_COMMIT, code);
        // A job may get its code in a way that is not recognised.
        if !steps::of(job).into_iter().any(is_checkout) {
            self.check_out(WORKSPACE, code);
        }
        self.steps(job, &surroundings(workflow, job, start));
    }

    pub(super) fn steps(&mut self, holder: &Node, outer: &Surroundings) {
        for step in steps::of(holder) {
            if !self.spend(0) || !outer.context.may_run(step) {
                continue;
            }
            let mut around = outer.clone();
            around.variables.merge(&self.exported, &self.files.budget);
            for name in self.exported.names() {
                around.set(name, around.variables.get_or_unknown(name));
            }
            around.add_env(step);
            if let Some(script) = step.get("run") {
                self.run_step(step, script, &around);
            } else if let Some(uses) = step.get("uses") {
                self.place.number = uses.line();
                self.use_action(step, &around);
            }
        }
    }

    fn run_step(&mut self, step: &Node, script: &Node, around: &Surroundings) {
        let context = &around.context;
        let targets = context.texts(around.setting(step, "working-directory").unwrap_or("."));
        let folders = distinct(targets.iter().flat_map(|it| self.folders(WORKSPACE, it)).collect());
        let shells = around.setting(step, "shell").map(|shell| context.texts(shell));
        let (windows, others) = around.systems;
        let default = [others.then_some("bash"), windows.then_some("pwsh")];
        let shells =
            shells.unwrap_or_else(|| default.into_iter().flatten().map(str::to_owned).collect());
        let texts = context.texts(script.text().unwrap_or_default());
        for (folder, text) in pairs(&folders, &texts) {
            for shell in &shells {
                self.place.number = script.line();
                let command = around.command(folder);
                if shell.contains("{0}") {
                    self.script(&shell.replace("{0}", TEMP), Dialect::Fragment, command);
                }
                match language_of_line(shell) {
                    Language::Shell if shells.len() == 1 => {
                        self.script(text, Dialect::Posix, command)
                    }
                    Language::Other => self.script(text, Dialect::Fragment, command),
                    language => self.run_text(text, language, command),
                }
            }
        }
    }

    /// Keeps what a command writes to `$GITHUB_ENV` or `$GITHUB_PATH` for the later steps.
    pub(super) fn write_to(&mut self, target: &str, output: &Stream) {
        let (Stream::Text(texts), ENV_FILE | PATH_FILE) = (output, target) else { return };
        for line in texts.iter().flat_map(|text| text.lines()) {
            let entry =
                if target == PATH_FILE { Some(("PATH", line)) } else { line.split_once('=') };
            if let Some((name, value)) = entry {
                let mut written = Variables::default();
                written.set(name, vec![value.to_owned()], &self.files.budget);
                self.exported.merge(&written, &self.files.budget);
            }
        }
    }
}

fn surroundings<'a>(workflow: &Node, job: &Node, start: &Context<'a>) -> Surroundings<'a> {
    let labels = runner_labels(job, start);
    let windows = labels.iter().filter(|label| label.contains("windows")).count();
    let is_one_machine = job.get("runs-on").is_some_and(|it| !it.to_string().contains("${{"));
    let defaults =
        [job, workflow].into_iter().filter_map(|it| it.get("defaults")?.get("run").cloned());
    let mut around = Surroundings {
        context: start.clone(),
        variables: Variables::default(),
        defaults: defaults.collect(),
        systems: (windows > 0, windows == 0 || (windows < labels.len() && !is_one_machine)),
    };
    for (suffix, value) in [
        ("WORKSPACE", WORKSPACE),
        ("ENV", ENV_FILE),
        ("PATH", PATH_FILE),
        ("HEAD_REF", "${{ github.head_ref }}"),
    ] {
        start.platform.variables(suffix).for_each(|name| around.set(&name, start.texts(value)));
    }
    for (name, value) in
        [("RUNNER_TEMP", TEMP), ("HOME", "/runner/home"), ("0", &format!("{TEMP}/{UNKNOWN}"))]
    {
        around.set(name, start.texts(value));
    }
    around.add_env(workflow);
    around.add_env(job);
    around
}

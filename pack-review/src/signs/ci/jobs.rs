//! Lists a tree's jobs that hold something of value, with the events by which an agent starts each.

use std::{collections::BTreeSet, rc::Rc};

use super::{
    Scope,
    context::{Context, entries},
    events::Event,
    files::Files,
    holds::{self, Holds, Secrets},
    matrix,
    value::Value,
    workflows::Workflow,
};
use crate::{
    signs::FileKind,
    workflow::{folders, platform::Platform, triggers, yaml::Node},
};

/// GitHub's own limit on workflows that call each other.
const MAX_CALL_DEPTH: usize = 10;

/// A job as it stands in one file.
#[derive(Clone)]
pub(super) struct Definition {
    pub path: String,
    pub workflow: Node,
    pub id: String,
    pub job: Node,
}

pub(super) struct Job<'a> {
    /// The jobs that call this one's workflow, outermost first.
    pub callers: Vec<Definition>,
    pub definition: Definition,
    pub holds: Holds,
    pub has_default_token: bool,
    /// One context for each event by which the agent can start the job.
    pub starts: Vec<Context<'a>>,
    /// The context when anything starts it.
    pub any_start: Context<'a>,
}

impl Job<'_> {
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.callers.iter().chain([&self.definition])
    }

    /// The path of the workflow that the event starts.
    pub fn workflow(&self) -> &str {
        &self.callers.first().unwrap_or(&self.definition).path
    }

    /// The ids of the callers and the job, as GitHub shows them: `release / publish`.
    pub fn name(&self) -> String {
        Vec::from_iter(self.definitions().map(|it| it.id.as_str())).join(" / ")
    }
}

/// What a workflow gets from its caller, or from the event.
struct Given<'a> {
    callers: Vec<Definition>,
    starts: Vec<Context<'a>>,
    any_start: Context<'a>,
    secrets: Rc<Secrets>,
    permissions: Option<Node>,
}

/// The jobs of one workflow and of those that it calls.
pub(super) fn of_value<'a>(
    workflow: &Workflow,
    files: &'a Files,
    scope: Scope<'a>,
) -> Vec<Job<'a>> {
    let (path, platform) = (workflow.path.as_str(), workflow.platform);
    let mut lister = Lister { files, scope, platform, jobs: Vec::new() };
    files.within_budget(path, || {
        let Some(workflow) = files.yaml(path) else { return };
        let events = Event::of_workflow(&workflow, platform, scope, &files.budget);
        let given = Given {
            callers: Vec::new(),
            starts: events
                .into_iter()
                .map(|it| Context::new(platform, Some(it), &files.budget))
                .collect(),
            any_start: Context::new(platform, None, &files.budget),
            secrets: Rc::new(Secrets::Own),
            permissions: None,
        };
        lister.workflow(path, &workflow, given);
    });
    lister.jobs
}

struct Lister<'a, 'tree> {
    files: &'a Files<'tree>,
    scope: Scope<'a>,
    /// That of the workflow that the event starts, which also runs those that it calls.
    platform: &'static Platform,
    jobs: Vec<Job<'a>>,
}

impl<'a> Lister<'a, '_> {
    fn workflow(&mut self, path: &str, workflow: &Node, given: Given<'a>) {
        let skipped = Vec::from_iter(given.starts.iter().map(|it| self.skipped(workflow, it)));
        for (id, job) in entries(workflow.get("jobs")) {
            let texts = [job].into_iter().chain(workflow.get("env")).flat_map(Node::texts);
            if !self.files.budget.spend(texts.map(|it| 16 + it.len()).sum::<usize>() + 1024) {
                return;
            }
            let open = given.starts.iter().zip(&skipped).filter(|(_, it)| !it.contains(id));
            let permissions = job.get("permissions").or(workflow.get("permissions"));
            let of_job = Given {
                callers: given.callers.clone(),
                starts: open.map(|(start, _)| in_job(start, job)).collect(),
                any_start: in_job(&given.any_start, job),
                secrets: given.secrets.clone(),
                permissions: permissions.or(given.permissions.as_ref()).cloned(),
            };
            let (path, id) = (path.to_owned(), id.to_owned());
            let definition = Definition { path, workflow: workflow.clone(), id, job: job.clone() };
            match job.text_of("uses").and_then(local_path) {
                Some(called) => self.call(called, definition, of_job),
                None => self.job(definition, of_job),
            }
        }
    }

    fn job(&mut self, definition: Definition, given: Given<'a>) {
        let Given { callers, starts, any_start, secrets, permissions } = given;
        let (job, policy, platform) = (&definition.job, self.scope.policy, self.platform);
        // A called workflow does not get the caller's `env`.
        let env = definition.workflow.get("env").filter(|_| job.get("uses").is_none());
        let mut holds = secrets.of_job(job, env, platform, policy);
        holds.extend(holds::token(permissions.as_ref(), platform, policy));
        let holders = callers.iter().chain([&definition]).flat_map(|it| [&it.workflow, &it.job]);
        holds.extend(holds::oidc_token(holders, platform));
        for context in starts.iter().chain(starts.is_empty().then_some(&any_start)) {
            holds.extend(holds::runner(&holds::runner_labels(job, context), platform));
        }
        if !holds.is_empty() && self.files.budget.spend(holds.len() * 64) {
            let has_default_token = permissions.is_none();
            self.jobs.push(Job {
                callers,
                definition,
                holds,
                has_default_token,
                starts,
                any_start,
            });
        }
    }

    fn call(&mut self, path: &str, caller: Definition, mut given: Given<'a>) {
        let is_cycle = caller.path == path || given.callers.iter().any(|it| it.path == path);
        if is_cycle || given.callers.len() >= MAX_CALL_DEPTH {
            let why = "calls workflows in a cycle, or more than 10 deep";
            return self.files.mark_unreadable(&caller.path, why);
        }
        let is_file = folders::is_callable(self.platform, path)
            && self.files.tree.kind(path) == Some(FileKind::File);
        let Some(workflow) = is_file.then(|| self.files.yaml(path)).flatten() else {
            // Whoever adds the file gets all that the caller passes.
            return self.job(caller, given);
        };
        let call = triggers(&workflow).get("workflow_call").copied().flatten();
        let inputs = call.and_then(|call| call.get("inputs"));
        for context in given.starts.iter_mut().chain([&mut given.any_start]) {
            *context = context.with_inputs(inputs, caller.job.get("with"));
        }
        given.secrets =
            Rc::new(given.secrets.passed_by(&caller.job, self.platform, self.scope.policy));
        given.callers.push(caller);
        self.workflow(path, &workflow, given);
    }

    /// The ids of the jobs that cannot run on this start, or not before a person approves.
    fn skipped<'w>(&self, workflow: &'w Node, start: &Context) -> BTreeSet<&'w str> {
        let mut skipped = BTreeSet::new();
        let mut gated = BTreeSet::new();
        loop {
            let before = skipped.len();
            for (id, job) in entries(workflow.get("jobs")) {
                if skipped.contains(id) || !self.files.budget.spend(0) {
                    continue;
                }
                if self.platform.has_environments
                    && job.get("environment").is_some()
                    && holds::is_gated(job, &in_job(start, job), self.scope.policy)
                {
                    gated.insert(id);
                }
                if gated.contains(id) || !may_run(job, start, &skipped, &gated) {
                    skipped.insert(id);
                }
            }
            if skipped.len() == before {
                return skipped;
            }
        }
    }
}

/// The path that a `uses` names in this repository, after `./` or `$/`.
pub(super) fn local_path(uses: &str) -> Option<&str> {
    let path = uses.trim().strip_prefix(['.', '$'])?.strip_prefix('/')?;
    Some(path.trim_start_matches("./"))
}

fn in_job<'a>(context: &Context<'a>, job: &Node) -> Context<'a> {
    let mut context = context.clone();
    matrix::apply(job, &mut context);
    context
}

fn may_run(job: &Node, start: &Context, skipped: &BTreeSet<&str>, gated: &BTreeSet<&str>) -> bool {
    let condition = job.text_of("if").unwrap_or_default().to_lowercase();
    let asks_for_status = ["always", "cancelled", "failure", "success"]
        .iter()
        .any(|function| condition.contains(&format!("{function}(")));
    let mut context = start.clone();
    let needs = job.get("needs").map(Node::texts).unwrap_or_default();
    start.budget.spend(needs.len() * 16);
    for id in needs.into_iter().filter(|id| skipped.contains(id)) {
        if !asks_for_status {
            return false;
        }
        let result = if gated.contains(id) { "failure" } else { "skipped" };
        context.set(&format!("needs.{id}.result"), vec![Value::Text(result.to_owned())]);
        context.set("success()", vec![Value::Bool(false)]);
    }
    context.may_run(job)
}

//! The sign `workflow-gain`: compares the jobs that hold something of value before and after a change.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    STACK_SIZE, Scope,
    context::entries,
    exposed::{is_document, listed},
    files::Files,
    holds::{Hold, names_hosted_image},
    jobs::{self, Definition, Job},
    reach::{self, below, file_name},
    text::is_among,
    workflows::{self, Workflow},
};
use crate::{
    Forge,
    signs::{Basis, FileKind, Hit, Sign, Tree},
    text::regex,
    workflow::{
        folders::{self, is_workflow},
        platform::Platform,
        steps, triggers,
        yaml::Node,
    },
};

/// The keys of a job or a step that do not change what is run. What a job holds, and whether it is
/// exposed, are compared apart from these, and so is each step under `parallel`.
const IDLE_IN_JOB: &str =
    "name if needs permissions runs-on timeout-minutes concurrency continue-on-error";
const IDLE_IN_STEP: &str = "name timeout-minutes continue-on-error parallel";

/// Whether a change to this path can be a `workflow-gain`.
pub(crate) fn may_gain(path: &str) -> bool {
    let path = path.to_lowercase();
    let is_of = |folder: &folders::Folder| {
        let actions = format!("{}/actions", folder.top());
        path == folder.top() || [folder.path, &actions].iter().any(|it| below(&path, it).is_some())
    };
    folders::ALL.iter().any(is_of) || is_among(file_name(&path), "action.yml action.yaml")
}

/// The `workflow-gain` hits of one commit, each with its path among `changed`.
///
/// Workflows that the forge does not run count too: a mirror may run them, and a merge can remove
/// the folder that replaces them without a change of its own.
pub(crate) fn gains<'a>(
    before: &dyn Tree,
    after: &dyn Tree,
    changed: &[&'a str],
    scope: Scope,
) -> Vec<(&'a str, Hit)> {
    let changed = Vec::from_iter(changed.iter().copied().filter(|path| may_gain(path)));
    if changed.is_empty() {
        return Vec::new();
    }
    let forge = if scope.forge == Forge::GitHub { Forge::Git } else { scope.forge };
    stacker::grow(STACK_SIZE, || {
        let (before, after) = (Files::new(before), Files::new(after));
        let mut hits = Vec::new();
        let replaced = workflows::of(&before, forge).into_iter();
        let replaced =
            BTreeMap::from_iter(replaced.filter_map(|it| Some((it.path, it.replaced_by?))));
        let removed = folders::may_replace_all(forge).filter(|folder| {
            workflows::has_files(folder, &before) && !workflows::has_files(folder, &after)
        });
        for workflow in workflows::of(&after, forge) {
            let new_jobs = jobs::of_value(&workflow, &after, scope);
            hits.extend(in_workflows(&workflow, &new_jobs, [&before, &after], &changed, scope));
            hits.extend(
                new_jobs.iter().flat_map(|job| in_other_files(job, &after, &changed, forge)),
            );
            let earlier = replaced.get(&workflow.path).copied().or(removed.map(|it| it.path));
            if let (Some(folder), None) = (earlier, workflow.replaced_by) {
                hits.extend(by_removing(folder, &new_jobs, &after, &changed));
            }
        }
        hits.extend(
            changed.iter().filter_map(|path| Some((*path, unreadable(path, &after, forge)?))),
        );
        hits
    })
}

/// The gains of one workflow's jobs from changes to it and to the workflows that it calls.
fn in_workflows<'a>(
    workflow: &Workflow,
    new_jobs: &[Job],
    [before, after]: [&Files; 2],
    changed: &[&'a str],
    scope: Scope,
) -> Vec<(&'a str, Hit)> {
    let changed_in = |job: &Job| {
        Vec::from_iter(
            changed.iter().copied().filter(|it| job.definitions().any(|own| own.path == *it)),
        )
    };
    if new_jobs.iter().all(|job| changed_in(job).is_empty()) {
        return Vec::new();
    }
    let path = &workflow.path;
    let existed = before.tree.kind(path) == Some(FileKind::File);
    let old_jobs = if existed { jobs::of_value(workflow, before, scope) } else { Vec::new() };
    let old_jobs = BTreeMap::from_iter(old_jobs.iter().map(|job| (job.name(), job)));
    let mut hits = Vec::new();
    for job in new_jobs {
        let old = old_jobs.get(&job.name()).map(|old| (*old, before));
        let Some(what) = gain(old, job, after) else { continue };
        let text = format!("{}, job {}, {what}.", file_name(path), job.name());
        let hit = Hit::new(Sign::WorkflowGain, Basis::File, text);
        hits.extend(changed_in(job).into_iter().map(|path| (path, hit.clone())));
    }
    hits
}

/// The gain from removing `folder`, after which the forge runs the workflow of `jobs` instead. It
/// names one job, and is given to one path.
fn by_removing<'a>(
    folder: &str,
    jobs: &[Job],
    files: &Files,
    changed: &[&'a str],
) -> Option<(&'a str, Hit)> {
    let (job, path) = (jobs.first()?, changed.iter().find(|path| below(path, folder).is_some())?);
    let (workflow, what) = (job.workflow(), gain(None, job, files)?);
    let text = format!("Without {folder}, {workflow} runs, and its job {} {what}.", job.name());
    Some((path, Hit::new(Sign::WorkflowGain, Basis::File, text)))
}

/// Completes "The job …".
fn gain(old: Option<(&Job, &Files)>, new: &Job, files: &Files) -> Option<String> {
    let worded = |holds: &mut dyn Iterator<Item = &Hold>| {
        listed(&Vec::from_iter(holds.map(Hold::to_string)))
    };
    let holds = worded(&mut new.holds.iter());
    let were_exposed = old.map(|(job, files)| exposing_events(job, files)).unwrap_or_default();
    let events = Vec::from_iter(exposing_events(new, files).difference(&were_exposed).copied());
    if !events.is_empty() {
        return Some(format!("is now exposed on {}, with {holds}", events.join(" and ")));
    }
    let Some((old, _)) = old else { return Some(format!("now holds {holds}")) };
    let more = worded(&mut new.holds.iter().filter(|hold| !hold.is_within(&old.holds)));
    if !more.is_empty() {
        return Some(format!("now also holds {more}"));
    }
    let runs = |it: &Definition| what_runs(it, new.any_start.platform);
    let is_same = old.definitions().map(runs).eq(new.definitions().map(runs));
    (!is_same).then(|| format!("runs something different with {holds}"))
}

fn exposing_events(job: &Job, files: &Files) -> BTreeSet<&'static str> {
    let events = job.starts.iter().filter_map(|start| Some((start, start.event.as_ref()?)));
    let exposing = events.filter(|(start, event)| {
        event.runs_head()
            || files.within_budget(job.workflow(), || reach::follow(job, start, files).has_head)
    });
    exposing.map(|(_, event)| event.name).collect()
}

/// All that decides what a job runs, in a form that can be compared.
fn what_runs(
    Definition { workflow, job, .. }: &Definition,
    platform: &Platform,
) -> impl PartialEq + use<> {
    let rest = |node: &Node, idle: &str| {
        let kept = node.entries().filter(|(key, _)| !is_among(key, idle));
        Vec::from_iter(kept.map(|(key, value)| (key.to_owned(), value.clone())))
    };
    let steps = Vec::from_iter(steps::of(job).into_iter().map(|step| rest(step, IDLE_IN_STEP)));
    let matrix = job
        .get("strategy")
        .and_then(|it| it.get("matrix"))
        .map(|it| without_versions(it, platform));
    let inputs =
        triggers(workflow).into_values().flatten().flat_map(|it| entries(it.get("inputs")));
    let defaults =
        inputs.filter_map(|(name, input)| Some((name.to_owned(), input.get("default")?.clone())));
    let shared = ["env", "defaults"].map(|key| workflow.get(key).cloned());
    // Without hosted runners, any other label may be a machine with more access.
    let runner = job.get("runs-on").filter(|_| !platform.has_hosted_runners).cloned();
    (
        runner,
        rest(job, &format!("{IDLE_IN_JOB} steps strategy")),
        steps,
        matrix,
        shared,
        Vec::from_iter(defaults),
    )
}

/// A matrix's values, each after the keys that lead to it, except for versions and hosted runners' images.
fn without_versions(matrix: &Node, platform: &Platform) -> BTreeSet<Vec<String>> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"^(?:(?:pypy|py|v|go)-?)?[0-9]{1,4}(?:\.(?:[0-9]{1,4}|x)){0,3}(?:t|-dev)?$|^(?:stable|beta|nightly|latest)$",
        )
    });
    let is_image = |text: &str| {
        platform.has_hosted_runners
            && names_hosted_image(text)
            && text.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '.'))
    };
    let (mut values, mut ahead) = (BTreeSet::new(), vec![("", matrix)]);
    while let Some((key, node)) = ahead.pop() {
        let text = node.text().filter(|text| !VERSION.is_match(text) && !is_image(text));
        values.extend(
            text.map(|text| vec![key[..key.floor_char_boundary(64)].to_owned(), text.to_owned()]),
        );
        ahead.extend(node.items().iter().map(|item| (key, item)).chain(node.entries()));
    }
    values
}

/// The changed actions and scripts that the job runs, on any event.
fn in_other_files<'a>(
    job: &Job,
    files: &Files,
    changed: &[&'a str],
    forge: Forge,
) -> Vec<(&'a str, Hit)> {
    let others = || changed.iter().copied().filter(|path| !is_workflow(forge, path));
    if others().next().is_none() {
        return Vec::new();
    }
    let reach = files.within_budget(job.workflow(), || reach::follow(job, &job.any_start, files));
    let holds = listed(&Vec::from_iter(job.holds.iter().map(Hold::to_string)));
    let is_run = |path: &str| {
        let lower = path.to_lowercase();
        let is_in_action =
            |folder: &String| !folder.is_empty() && below(&lower, &folder.to_lowercase()).is_some();
        reach.files.iter().any(|(name, it)| {
            below(&name.to_lowercase(), &lower).is_some()
                || it.pattern.as_ref().is_some_and(|it| it.is_match(path))
        }) || (!is_document(path) && reach.actions.iter().any(is_in_action))
    };
    let hit = |path| {
        let text = format!(
            "{path} runs in {}, job {}, with {holds}.",
            file_name(job.workflow()),
            job.name()
        );
        (path, Hit::new(Sign::WorkflowGain, Basis::File, text))
    };
    others().filter(|path| is_run(path)).map(hit).collect()
}

/// A hit if what the path's change gains cannot be told. It stops a push even if the old version was
/// as unreadable, because a rule that asks only for gains would otherwise let any change through.
fn unreadable(path: &str, files: &Files, forge: Forge) -> Option<Hit> {
    let hit = |path: &str, why: &str| Hit::unreadable(Sign::WorkflowGain, path, why, false);
    if matches!(files.tree.kind(path), Some(FileKind::Link | FileKind::Submodule)) {
        return Some(hit(path, "is a symbolic link or a submodule"));
    }
    let all = files.unreadable();
    // A file that cannot be read may use any action, and call any workflow that can be called.
    let is_callable =
        || files.yaml(path).is_some_and(|it| triggers(&it).contains_key("workflow_call"));
    let may_be_used = if is_workflow(forge, path) { is_callable() } else { !is_document(path) };
    let user = all.iter().find(|it| may_be_used && may_gain(&it.path));
    // A folder that could not be listed may have any workflow.
    let is_above = |folder: &str| {
        below(path, folder).is_some() && files.tree.kind(folder) == Some(FileKind::Folder)
    };
    let file = all.iter().find(|it| it.path == path || is_above(&it.path)).or(user)?;
    Some(hit(&file.path, &file.why))
}

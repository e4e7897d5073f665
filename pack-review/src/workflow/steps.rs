//! Changes to the steps of a job or a composite action.

use std::collections::BTreeSet;

use super::{Notes, expressions, quote, yaml::Node};

/// The steps of a job or an action, in the order of the file. A `parallel` step is followed by the
/// steps in it.
pub(crate) fn of(job: &Node) -> Vec<&Node> {
    listed_under("steps", job)
}

fn listed_under<'a>(key: &str, holder: &'a Node) -> Vec<&'a Node> {
    let steps = holder.get(key).map(Node::items).unwrap_or_default();
    steps.iter().flat_map(|step| [vec![step], listed_under("parallel", step)].concat()).collect()
}

pub(super) fn compare(subject: &str, old: &Node, new: &Node, notes: &mut Notes) {
    compare_actions(subject, old, new, notes);
    let (before, after) = (script_lines(old), script_lines(new));
    let added = Vec::from_iter(after.iter().copied().filter(absent_from(&before)));
    let removed = Vec::from_iter(before.iter().copied().filter(absent_from(&after)));
    for line in added.iter().filter(|line| pipes_download_to_shell(line)) {
        notes.risky(format!("{subject} runs a script that it downloads: {}.", quote(line)));
    }
    for (verb, lines) in [("now runs", &added), ("no longer runs", &removed)] {
        match lines[..] {
            [] => {}
            [line] => notes.plain(format!("{subject} {verb} {}.", quote(line))),
            [line, ..] => notes.plain(format!(
                "{subject} {verb} {} script lines, starting with {}.",
                lines.len(),
                quote(line)
            )),
        }
    }
    let platform = notes.platform;
    let untrusted =
        |job| BTreeSet::from_iter(scripts(job).flat_map(|it| expressions::untrusted(it, platform)));
    for expression in untrusted(new).difference(&untrusted(old)) {
        let expression = quote(format!("${{{{ {expression} }}}}"));
        notes.risky(format!("{subject} puts {expression} into a script, so whoever chooses that text can run commands."));
    }
    compare_settings(subject, old, new, notes);
}

fn absent_from<'a>(list: &[&'a str]) -> impl Fn(&&'a str) -> bool {
    let set = BTreeSet::from_iter(list.iter().copied());
    move |item| !set.contains(item)
}

/// Each step's `run`, or the `script` input that `actions/github-script` takes.
fn scripts(job: &Node) -> impl Iterator<Item = &str> {
    of(job).into_iter().filter_map(|step| {
        step.get("run").or(step.get("with").and_then(|with| with.get("script")))?.text()
    })
}

fn script_lines(job: &Node) -> Vec<&str> {
    scripts(job).flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty()).collect()
}

fn pipes_download_to_shell(line: &str) -> bool {
    let runs_input = |command: &str| {
        let program =
            command.split_whitespace().find(|word| *word != "sudo" && !word.starts_with('-'));
        matches!(program, Some("sh" | "bash" | "zsh" | "python" | "python3" | "node" | "iex"))
    };
    ["curl ", "wget ", "iwr "].iter().any(|tool| line.contains(tool))
        && line.split('|').skip(1).any(runs_input)
}

/// The actions of a job's steps, or the workflow that it calls.
fn actions(job: &Node) -> Vec<&str> {
    of(job).into_iter().chain([job]).filter_map(|step| step.get("uses")?.text()).collect()
}

pub(crate) fn without_version(action: &str) -> &str {
    action.split('@').next().unwrap_or(action)
}

fn compare_actions(subject: &str, old: &Node, new: &Node, notes: &mut Notes) {
    let (before, after) = (actions(old), actions(new));
    let names = |actions: &[&str]| {
        BTreeSet::from_iter(actions.iter().map(|it| without_version(it).to_lowercase()))
    };
    let (names_before, names_after) = (names(&before), names(&after));
    for action in after.iter().copied().filter(absent_from(&before)) {
        let name = without_version(action).to_lowercase();
        let version =
            action.split_once('@').map_or("", |(_, version)| version.trim_start_matches("sha256:"));
        let local = action.starts_with("./") || action.starts_with("$/");
        let pinned = matches!(version.len(), 40 | 64)
            && version.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_new = !names_before.contains(&name);
        let by_github = name.starts_with("actions/") || name.starts_with("github/");
        let verb = if is_new { "now uses" } else { "switches to" };
        let caveat = if pinned || local {
            ""
        } else {
            ", which is not pinned to a commit, so its owner can change it"
        };
        notes.add(
            !local && (!pinned || (is_new && !by_github)),
            format!("{subject} {verb} {}{caveat}.", quote(action)),
        );
    }
    for name in names_before.difference(&names_after) {
        notes.plain(format!("{subject} no longer uses {}.", quote(name)));
    }
}

/// Compares the steps' inputs, conditions, environment and the like. Steps need not have ids, so a
/// step that uses an action is identified by the action's name.
fn compare_settings(subject: &str, old: &Node, new: &Node, notes: &mut Notes) {
    let settings = |job| {
        BTreeSet::from_iter(of(job).into_iter().flat_map(|step| {
            let action = step.get("uses").and_then(Node::text).map(without_version);
            let owner = action.map_or("a script".to_owned(), quote);
            let others = step
                .entries()
                .filter(|(key, _)| !matches!(*key, "name" | "id" | "uses" | "run" | "parallel"));
            others.map(move |(key, value)| (owner.clone(), key, value.to_string()))
        }))
    };
    let (before, after) = (settings(old), settings(new));
    if of(old).is_empty() {
        return;
    }
    let mut changed = BTreeSet::new();
    for (owner, key, value) in after.difference(&before) {
        changed.insert((owner, key));
        let text = format!("{subject} sets {} to {} for {owner}.", quote(key), quote(value));
        notes.add(matches!(*key, "continue-on-error" | "if"), text);
    }
    for (owner, key, _) in
        before.difference(&after).filter(|(owner, key, _)| !changed.contains(&(owner, key)))
    {
        notes.plain(format!("{subject} no longer sets {} for {owner}.", quote(key)));
    }
}

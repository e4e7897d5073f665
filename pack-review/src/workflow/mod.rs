//! Says in words what a change to a workflow or action does.
//!
//! The notes help a reviewer read the diff. They decide nothing, and a change without risky notes is not thereby safe.

pub(crate) mod expressions;
pub(crate) mod folders;
pub(crate) mod jobs;
pub(crate) mod platform;
pub(crate) mod steps;
pub(crate) mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use platform::Platform;
use yaml::Node;

use crate::{Forge, RepoPath};

const MAX_NOTES: usize = 50;
const MAX_QUOTED: usize = 100;

/// Triggers that people without write access can fire, in a run that has the repository's secrets.
const UNTRUSTED_TRIGGERS: &[&str] = &[
    "pull_request_target",
    "pull_request_review",
    "pull_request_review_comment",
    "workflow_run",
    "issue_comment",
    "issues",
    "discussion",
    "discussion_comment",
    "fork",
    "watch",
];

/// One sentence about a change.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The change gives the workflow more access or removes a check, or the file could not be read.
    pub risky: bool,
    /// Plain text that quotes the file in backticks. Escape it like any other text from a push.
    pub text: String,
}

/// Whether the path is that of a workflow or of an action's definition, in any letter case.
pub fn is_workflow(path: &RepoPath) -> bool {
    let path = path.to_string().to_lowercase();
    let stem = path.strip_suffix(".yml").or_else(|| path.strip_suffix(".yaml"));
    stem.is_some_and(|stem| {
        folders::containing(Forge::Git, stem).is_some() || stem.rsplit('/').next() == Some("action")
    })
}

/// Compares two versions of a workflow or an `action.yml`; `None` means that the file is absent on that side.
///
/// Risky notes come first. Versions that differ always give at least one note.
pub fn explain(old: Option<&[u8]>, new: Option<&[u8]>) -> Vec<Note> {
    explain_by(&platform::GITHUB, old, new)
}

/// Like [`explain`], which takes the file to run at GitHub, for the file at `path` on any forge.
pub fn explain_on(
    forge: Forge,
    path: &RepoPath,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Vec<Note> {
    explain_by(folders::platform(forge, &path.to_string().to_lowercase()), old, new)
}

fn explain_by(platform: &'static Platform, old: Option<&[u8]>, new: Option<&[u8]>) -> Vec<Note> {
    let mut notes = Notes { platform, list: Vec::new() };
    match (old.map(yaml::parse), new.map(yaml::parse)) {
        _ if old == new => {}
        (_, None) => notes.risky("Deletes the file, so nothing in it runs any more."),
        (_, Some(Err(fault))) => {
            notes.risky(format!("The file {fault}, so it cannot be explained. Read it yourself."))
        }
        (Some(Ok(old)), Some(Ok(new))) if old == new => {
            notes.plain("Changes only comments or layout.")
        }
        (Some(Ok(old)), Some(Ok(new))) => {
            compare(&old, &new, &mut notes);
            if notes.list.is_empty() {
                notes.plain(
                    "Changes names, order or details that are not explained here. Read the diff.",
                );
            }
        }
        (old, Some(Ok(new))) => {
            notes.plain(match old {
                None => "Adds the file.",
                Some(_) => "The old version cannot be read, so everything is described as new.",
            });
            compare(&Node::empty(), &new, &mut notes);
        }
    }
    notes.finish()
}

fn compare(old: &Node, new: &Node, notes: &mut Notes) {
    compare_triggers(old, new, notes);
    compare_secrets("The workflow", old.get("env"), new.get("env"), notes);
    jobs::compare(old, new, notes);
    if old.get("runs") != new.get("runs") {
        let empty = Node::empty();
        let (old, new) = (old.get("runs").unwrap_or(&empty), new.get("runs").unwrap_or(&empty));
        steps::compare("The action", old, new, notes);
        compare_secrets("The action", Some(old), Some(new), notes);
        compare_rest("The action", old, new, &["steps"], notes);
    }
    let explained = ["name", "run-name", "description", "on", "permissions", "jobs", "runs"];
    compare_rest("The file", old, new, &explained, notes);
}

/// The events that start a workflow, each with its filters.
pub(crate) fn triggers(root: &Node) -> BTreeMap<&str, Option<&Node>> {
    let Some(on) = root.get("on") else { return BTreeMap::new() };
    let named = on
        .text()
        .into_iter()
        .chain(on.items().iter().filter_map(Node::text))
        .map(|name| (name, None));
    named
        .chain(
            on.entries()
                .map(|(name, filter)| (name, Some(filter).filter(|it| it.text().is_none()))),
        )
        .collect()
}

fn is_untrusted_trigger(name: &str) -> bool {
    UNTRUSTED_TRIGGERS.iter().any(|open| open.eq_ignore_ascii_case(name))
}

fn compare_triggers(old: &Node, new: &Node, notes: &mut Notes) {
    let (old, new) = (triggers(old), triggers(new));
    for (name, filter) in &new {
        let (open, trigger) = (is_untrusted_trigger(name), quote(name));
        match (old.get(name), filter) {
            (None, _) if open => notes.risky(format!(
                "Adds the trigger {trigger}: people without write access can start a run that has the repository's secrets."
            )),
            (None, _) => notes.plain(format!("Adds the trigger {trigger}.")),
            (Some(before), _) if before == filter => {}
            (Some(_), None) => notes.add(open, format!("Removes the filters of the trigger {trigger}.")),
            (Some(_), Some(filter)) => notes.add(open, format!("Changes the trigger {trigger} to {}.", quote(filter))),
        }
    }
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        notes
            .add(name.starts_with("pull_request"), format!("Removes the trigger {}.", quote(name)));
    }
}

fn compare_secrets(subject: &str, old: Option<&Node>, new: Option<&Node>, notes: &mut Notes) {
    let platform = notes.platform;
    let read = |node: Option<&Node>| {
        expressions::secrets(node.into_iter().flat_map(Node::texts), platform)
    };
    for name in read(new).difference(&read(old)) {
        notes.risky(match name.as_str() {
            "" => format!("{subject} now reads all secrets, or one whose name is computed."),
            name => format!("{subject} now uses the secret {}.", quote(name)),
        });
    }
}

/// Adds a note that names the changed keys other than those in `explained`.
fn compare_rest(subject: &str, old: &Node, new: &Node, explained: &[&str], notes: &mut Notes) {
    let keys: BTreeSet<_> = old.entries().chain(new.entries()).map(|(key, _)| key).collect();
    for key in
        keys.into_iter().filter(|key| !explained.contains(key) && old.get(key) != new.get(key))
    {
        let existed = old.entries().next().is_some();
        let weakens_a_check = existed && matches!(key, "if" | "continue-on-error");
        let picks_code = matches!(key, "container" | "services" | "image" | "environment");
        let is_oidc = notes.platform.oidc_key == Some(key);
        match new.get(key) {
            Some(value) => {
                notes.add(
                    weakens_a_check || picks_code || is_oidc,
                    format!("{subject} sets {} to {}.", quote(key), quote(value)),
                );
            }
            None => notes.add(
                matches!(key, "if" | "environment"),
                format!("{subject} no longer sets {}.", quote(key)),
            ),
        }
    }
}

/// Formats text from the file for a note: on one line, and cut if long.
fn quote(text: impl ToString) -> String {
    let text = Vec::from_iter(text.to_string().split_whitespace()).join(" ").replace('`', "'");
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

struct Notes {
    /// What runs the file that the notes are about.
    platform: &'static Platform,
    list: Vec<Note>,
}

impl Notes {
    fn add(&mut self, risky: bool, text: impl Into<String>) {
        self.list.push(Note { risky, text: text.into() });
    }

    fn risky(&mut self, text: impl Into<String>) {
        self.add(true, text);
    }

    fn plain(&mut self, text: impl Into<String>) {
        self.add(false, text);
    }

    fn finish(mut self) -> Vec<Note> {
        let mut seen = BTreeSet::new();
        self.list.retain(|note| seen.insert(note.text.clone()));
        self.list.sort_by_key(|note| !note.risky);
        if self.list.len() > MAX_NOTES {
            let rest = self.list.split_off(MAX_NOTES);
            self.add(
                rest[0].risky,
                format!("There are {} more changes. Read the diff.", rest.len()),
            );
        }
        self.list
    }
}

#[cfg(test)]
mod tests;

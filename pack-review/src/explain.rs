//! Makes a judgement's findings fit to show: masks their evidence, and adds notes on workflows.

use std::collections::HashMap;

use crate::{
    Change, Entry, Finding, Forge, PathNote, RepoPath, Scanner, Sign,
    content::shown_text,
    error::Result,
    facts::Facts,
    policy::Judgement,
    signs::gather::Files,
    store::Store,
    workflow::{self, is_workflow},
};

const MAX_SENTENCE: usize = 1_000;
const MAX_LINE: usize = 300;
/// The most steps of a chain, and the most lines, in one item of evidence.
const MAX_STEPS: usize = 16;
/// The most notes in one finding, and in one push.
const MAX_NOTES: usize = 100;
const MAX_NOTES_IN_PUSH: usize = 1_000;
/// The most changes to workflows that are explained in one push.
const MAX_WORKFLOWS: usize = 50;

/// The old and the new version of a workflow.
type Versions<'a> = (&'a RepoPath, Option<Entry>, Option<Entry>);

pub(crate) fn explain(
    forge: Forge,
    judgement: &mut Judgement,
    facts: &Facts,
    store: &mut Store,
    scanner: &Scanner,
) -> Result<()> {
    let (files, mut known, mut room) = (Files::new(store), HashMap::new(), MAX_NOTES_IN_PUSH);
    let refs = HashMap::<_, _>::from_iter(facts.refs.iter().map(|it| (&it.update.name, it)));
    let mut findings = Vec::new();
    for finding in judgement.findings.iter_mut().chain(&mut judgement.warnings) {
        let changes = refs.get(&finding.name).map_or(&[][..], |it| &it.changes);
        let changes = changes.iter().map(|&at| &facts.changes[at as usize].change);
        let workflows = changed_workflows(finding, changes);
        for versions in &workflows {
            if known.len() < MAX_WORKFLOWS {
                known.insert(*versions, None);
            }
        }
        findings.push((finding, workflows));
    }
    files.complete(|| {
        for (versions, notes) in known.iter_mut().filter(|(_, notes)| notes.is_none()) {
            *notes = workflow_notes(forge, &files, scanner, *versions);
        }
    })?;
    for (finding, workflows) in findings {
        let notes = workflows.iter().filter_map(|it| known.get(it)?.clone()).flatten();
        finding.notes.extend(notes);
        finding.notes.sort_by_key(|note| !note.risky);
        finding.notes.truncate(MAX_NOTES.min(room));
        room -= finding.notes.len();
        mask_evidence(finding, scanner);
    }
    Ok(())
}

/// What a ref's `changes` do to each workflow of the finding. Where they end as they began, it is
/// what the first of them does. A finding of a sign that is not about workflows has none.
fn changed_workflows<'a>(
    finding: &Finding,
    changes: impl Iterator<Item = &'a Change>,
) -> Vec<Versions<'a>> {
    let paths =
        Vec::from_iter(finding.paths.iter().filter(|it| is_workflow(it)).take(MAX_WORKFLOWS));
    if paths.is_empty() || finding.evidence.iter().any(|it| it.sign != Sign::WorkflowGain) {
        return Vec::new();
    }
    let mut first_and_last = vec![None; paths.len()];
    for change in changes {
        if let Ok(at) = paths.binary_search(&&change.path) {
            first_and_last[at].get_or_insert((change, change)).1 = change;
        }
    }
    let versions = |(first, last): (&'a Change, &'a Change)| {
        let old = if last.commit.is_none() { last.old } else { first.old };
        (&first.path, old, if old == last.new { first.new } else { last.new })
    };
    first_and_last.into_iter().flatten().map(versions).collect()
}

/// `None` if a version must be fetched first.
fn workflow_notes(
    forge: Forge,
    files: &Files,
    scanner: &Scanner,
    (path, old, new): Versions,
) -> Option<Vec<PathNote>> {
    let read = |version: Option<Entry>| match version.filter(|it| !it.is_submodule()) {
        Some(entry) => files.read(entry.id).map(|content| content.map(Some)),
        None => Some(Ok(None)),
    };
    let note = |risky, text| PathNote { path: path.clone(), risky, text };
    let (old, new) = (read(old), read(new));
    let masked =
        |content: Option<std::sync::Arc<Vec<u8>>>| content.map(|it| scanner.mask_file(path, &it));
    Some(match (old?, new?) {
        (Ok(old), Ok(new)) => {
            let notes =
                workflow::explain_on(forge, path, masked(old).as_deref(), masked(new).as_deref());
            notes.into_iter().map(|it| note(it.risky, it.text)).collect()
        }
        (_, Err(why)) | (Err(why), _) => {
            vec![note(true, format!("A version of the file {why}. Read it yourself."))]
        }
    })
}

fn mask_evidence(finding: &mut Finding, scanner: &Scanner) {
    let mask = |text: &mut String, max| *text = shown_text(scanner, text.trim().as_bytes(), max);
    for evidence in &mut finding.evidence {
        mask(&mut evidence.text, MAX_SENTENCE);
        evidence.chain.truncate(MAX_STEPS);
        evidence.chain.iter_mut().for_each(|step| mask(step, MAX_LINE));
        evidence.lines.truncate(MAX_STEPS);
        for line in &mut evidence.lines {
            let masked = scanner.mask_file(&line.path.as_bytes().into(), line.text.as_bytes());
            line.text = String::from_utf8_lossy(&masked).into_owned();
            mask(&mut line.path, MAX_LINE);
            mask(&mut line.text, MAX_LINE);
        }
    }
    if let Some(first) = finding.evidence.first() {
        finding.message = format!("{} {}", finding.message, first.text);
    }
}

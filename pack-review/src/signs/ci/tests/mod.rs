//! Tables of workflows and files, with the jobs and the reach that they must give.

mod bounds;
mod gain;
mod gitea;
mod jobs;
mod reach;

use std::{collections::BTreeMap, sync::Arc};

use super::{Exposure, Jobs, Scope, exposure};
use crate::{
    Forge, Policy,
    signs::{Content, FileKind, Tree},
};

const CI: &str = ".github/workflows/ci.yml";

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Any number of files. A text that starts with `-> ` is a link's target, and `<submodule>` is one.
struct Repository(BTreeMap<String, String>);

impl Repository {
    fn new(workflow: &str, files: Pairs) -> Self {
        let all = [(CI, workflow)].into_iter().chain(files.iter().copied());
        Self(all.map(|(path, text)| (path.to_owned(), text.to_owned())).collect())
    }

    fn exposure(&self, settings: &str) -> Exposure {
        self.exposure_on(Forge::GitHub, settings)
    }

    fn exposure_on(&self, forge: Forge, settings: &str) -> Exposure {
        exposure(self, Scope { forge, policy: &policy(settings), default_branch: Some("main") })
    }
}

impl Tree for Repository {
    fn kind(&self, path: &str) -> Option<FileKind> {
        match self.0.get(path).map(String::as_str) {
            Some("<submodule>") => Some(FileKind::Submodule),
            Some(text) if text.starts_with("-> ") => Some(FileKind::Link),
            Some(_) => Some(FileKind::File),
            None => (!self.list(path).is_empty()).then_some(FileKind::Folder),
        }
    }

    fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let below =
            self.0.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        let entries = below.filter_map(|rest| match rest.split_once('/') {
            Some((name, _)) => Some((name.to_owned(), FileKind::Folder)),
            None => Some((rest.to_owned(), self.kind(&format!("{prefix}{rest}"))?)),
        });
        BTreeMap::from_iter(entries).into_iter().collect()
    }

    fn read(&self, path: &str) -> Option<Content> {
        Some(Ok(Arc::new(self.0.get(path)?.trim_start_matches("-> ").into())))
    }
}

fn policy(settings: &str) -> Policy {
    Policy::parse(&format!("extends = 'guarded'\n{settings}")).unwrap()
}

/// A workflow whose one job is exposed, checks out the branch, and then has these steps.
fn with_steps(steps: &str) -> String {
    let steps = steps.replace('\n', "\n      ");
    format!(
        "on: push\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    env: {{ KEY: '${{{{ secrets.AWS_KEY }}}}' }}\n    \
         steps:\n      - uses: actions/checkout@v4\n      {steps}\n"
    )
}

fn running(script: &str) -> String {
    with_steps(&format!("- run: |\n    {}", script.replace('\n', "\n    ")))
}

/// Checks a list of paths: one with `!` before it must be out of reach, and any other in reach.
/// `PROJECT` stands for running the whole project.
#[track_caller]
fn assert_reach(workflow: &str, files: Pairs, expected: &str) {
    let exposure = Repository::new(workflow, files).exposure("");
    assert_eq!(exposure.unreadable, [], "{workflow}");
    for entry in expected.split_whitespace() {
        let found = match entry.trim_start_matches('!') {
            "PROJECT" => exposure.runs_project("src/any.c", Jobs::All),
            path => exposure.reach(path, Jobs::All),
        };
        let files = Vec::from_iter(exposure.jobs.iter().map(|job| (&job.files, &job.patterns)));
        assert_eq!(found.is_some(), !entry.starts_with('!'), "{entry} in {files:?} of\n{workflow}");
    }
}

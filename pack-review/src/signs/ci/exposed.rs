//! The exposed jobs of a tree, and the hits for a change to a file that they run.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use serde::Serialize;

use super::{
    Jobs, Scope, advice,
    files::Files,
    jobs::Job,
    reach::{self, Link, Reached, Role, extension, file_name},
    text::is_among,
    workflows::Workflow,
};
use crate::signs::{Basis, Hit, Sign};

/// How many of the things that a job holds a sentence names.
const NAMED_HOLDS: usize = 3;
/// Extensions and names of files that no build runs.
const DOCUMENTS: &str = "md markdown rst adoc asciidoc pdf png jpg jpeg gif svg webp avif ico bmp";
const NOTICES: &str =
    "readme license licence copying notice authors changelog changes contributors";

/// The jobs that an agent can start with its own code, and that hold something of value.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Exposure {
    pub jobs: Vec<ExposedJob>,
    /// The files that had to be read and could not be. Jobs and files may be missing for that.
    pub unreadable: Vec<UnreadableFile>,
    /// The paths of all workflows that the forge runs, exposed or not.
    pub workflows: Vec<String>,
    /// What the files do not say and was taken from the policy, one sentence each.
    pub assumptions: Vec<String>,
    /// For each path in reach and each folder above it, in lower case: indices of a job and of its `reached`.
    #[serde(skip)]
    index: HashMap<String, Vec<(usize, usize)>>,
    #[serde(skip)]
    patterns: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExposedJob {
    /// The path of the workflow that the event starts.
    pub workflow: String,
    /// The job's id. In a called workflow, it follows the caller's: `release / publish`.
    pub job: String,
    pub triggers: Vec<String>,
    /// The patterns of the `push` filter that let the agent's branches through.
    pub branches: Vec<String>,
    pub holds: Vec<String>,
    /// The paths in reach, whether they exist or not.
    pub files: Vec<String>,
    /// Those of `files` that do not exist.
    pub absent: Vec<String>,
    /// Patterns such as `hooks/*.sh`. A new file that matches one is in reach.
    pub patterns: Vec<String>,
    /// For each file and pattern, the commands and files that lead to it, and then itself.
    pub chains: BTreeMap<String, Vec<String>>,
    pub runs_project: bool,
    /// The chain to the command that runs the whole project.
    pub project_chain: Vec<String>,
    /// Each way to close the job, as a sentence.
    pub remedies: Vec<String>,
    #[serde(skip)]
    reached: Vec<OnEvent<(String, Reached)>>,
    #[serde(skip)]
    project: Vec<OnEvent<Arc<Link>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnreadableFile {
    pub path: String,
    /// Completes "It …".
    pub why: String,
}

/// Something that a job runs on one event.
#[derive(Clone, Debug)]
struct OnEvent<T> {
    what: T,
    uses_default_branch: bool,
}

impl<T> OnEvent<T> {
    fn among(&self, jobs: Jobs) -> Option<&T> {
        (jobs == Jobs::All || self.uses_default_branch).then_some(&self.what)
    }
}

impl ExposedJob {
    /// `None` if no event gives the job the agent's code.
    pub(super) fn new(job: &Job, files: &Files) -> Option<Self> {
        let (mut events, mut reached, mut project) = (Vec::new(), Vec::new(), Vec::new());
        for (start, event) in job.starts.iter().filter_map(|it| Some((it, it.event.as_ref()?))) {
            let reach = files.within_budget(job.workflow(), || reach::follow(job, start, files));
            let uses_default_branch = event.uses_default_branch();
            events.extend(reach.has_head.then_some(event));
            reached
                .extend(reach.files.into_iter().map(|what| OnEvent { what, uses_default_branch }));
            project.extend(reach.project.map(|what| OnEvent { what, uses_default_branch }));
        }
        let paths = |keep: fn(&Reached) -> bool| {
            let kept = reached.iter().filter(|it| keep(&it.what.1)).map(|it| it.what.0.clone());
            Vec::from_iter(BTreeSet::from_iter(kept))
        };
        let push = events.iter().find(|event| event.name == "push");
        let branches =
            push.map(|it| it.branches.open_patterns("", &files.budget)).unwrap_or_default();
        (!events.is_empty()).then(|| Self {
            workflow: job.workflow().to_owned(),
            job: job.name(),
            triggers: events.iter().map(|event| event.name.to_owned()).collect(),
            holds: job.holds.iter().map(ToString::to_string).collect(),
            files: paths(|it| it.pattern.is_none()),
            absent: paths(|it| it.pattern.is_none() && !it.exists),
            patterns: paths(|it| it.pattern.is_some()),
            chains: reached
                .iter()
                .rev()
                .map(|it| (it.what.0.clone(), names(&it.what.1.link)))
                .collect(),
            runs_project: !project.is_empty(),
            project_chain: project.first().map(|it| names(&it.what)).unwrap_or_default(),
            remedies: advice::remedies(job, &events, &branches),
            branches: branches.iter().map(|it| it.to_string()).collect(),
            reached: reached.clone(),
            project: project.clone(),
        })
    }

    fn hit(&self, sign: Sign, subject: &str, link: &Link) -> Hit {
        let (chain, holds) = (names(link), listed(&self.holds));
        let is_direct = sign == Sign::CiReach && chain.len() == 1 && subject.starts_with(&chain[0]);
        let how = if is_direct { String::new() } else { format!(" ({})", chain.join(" → ")) };
        let text = format!(
            "{subject} in {}, job {}, with {holds}{how}.",
            file_name(&self.workflow),
            self.job
        );
        let mut lines = Vec::from_iter(link.chain().into_iter().map(|it| (*it.line).clone()));
        lines.dedup();
        Hit { chain, lines, ..Hit::new(sign, Basis::File, text) }
    }
}

impl Exposure {
    pub(super) fn new(
        jobs: Vec<ExposedJob>,
        workflows: Vec<Workflow>,
        unreadable: Vec<UnreadableFile>,
        scope: Scope,
    ) -> Self {
        let (mut index, mut patterns) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (number, job) in jobs.iter().enumerate() {
            for (entry, OnEvent { what: (path, reached), .. }) in job.reached.iter().enumerate() {
                patterns.extend(reached.pattern.is_some().then_some((number, entry)));
                // A link or a submodule in place of a folder decides what is below it.
                let path = path.to_lowercase();
                for end in path.match_indices('/').map(|it| it.0).chain([path.len()]) {
                    index.entry(path[..end].to_owned()).or_default().push((number, entry));
                }
            }
        }
        Self {
            jobs,
            unreadable,
            assumptions: advice::assumptions(scope, &workflows),
            workflows: workflows.into_iter().map(|it| it.path).collect(),
            index,
            patterns,
        }
    }

    /// The `ci-reach` hit for a change to `path`, which matches in any letter case.
    pub(crate) fn reach(&self, path: &str, jobs: Jobs) -> Option<Hit> {
        let entry = |&(job, entry): &(usize, usize)| {
            Some((&self.jobs[job], self.jobs[job].reached[entry].among(jobs)?))
        };
        let named = self.index.get(&path.to_lowercase()).into_iter().flatten().filter_map(entry);
        let matched = self.patterns.iter().filter_map(entry).filter(|(_, (_, reached))| {
            reached.pattern.as_ref().is_some_and(|pattern| pattern.is_match(path))
        });
        let (job, (_, reached)) = named.chain(matched).next()?;
        let verb = match reached.role {
            Role::Runs => "runs",
            Role::Installs => "decides what is installed",
        };
        Some(job.hit(Sign::CiReach, &format!("{path} {verb}"), &reached.link))
    }

    /// The `ci-runs-project` hit for a change to `path`. Its text is the same for every path.
    pub(crate) fn runs_project(&self, path: &str, jobs: Jobs) -> Option<Hit> {
        let mut all = self.jobs.iter().filter(|_| !is_document(path));
        let (job, link) =
            all.find_map(|job| Some((job, job.project.iter().find_map(|it| it.among(jobs))?)))?;
        Some(job.hit(Sign::CiRunsProject, "The project's code runs", link))
    }
}

/// Whether the file is plain documentation or an image.
pub(super) fn is_document(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let stem = name.trim_end_matches(".txt").split('-').next().unwrap_or_default();
    is_among(extension(&name), DOCUMENTS)
        || (is_among(stem, NOTICES) && is_among(&format!(".{}", extension(&name)), ". .txt"))
}

fn names(link: &Link) -> Vec<String> {
    link.chain().into_iter().map(|link| link.name.clone()).collect()
}

/// What a job holds, as a part of a sentence.
pub(super) fn listed(holds: &[String]) -> String {
    let worded = |hold: &String| {
        if hold.starts_with("self-hosted") { format!("a {hold}") } else { hold.clone() }
    };
    let mut parts = Vec::from_iter(holds.iter().take(NAMED_HOLDS).map(worded));
    parts
        .extend((holds.len() > NAMED_HOLDS).then(|| format!("{} more", holds.len() - NAMED_HOLDS)));
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}
